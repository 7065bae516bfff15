"""The moments that a static schema learns from: a recording, smoothed and thinned."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import scipy  # its `signal` is slow to load, and loads on first use
from scipy.ndimage import convolve1d, maximum_filter1d

from myoloop.body.winch import follow_drag
from myoloop.jit import Bools, Floats, Ints, kernel
from myoloop.schema.recording import RATE, Recording

SAMPLE_RATE = 10.0  # Hz
_SMOOTHING, _DIFFERENCING = 9, 21  # rows
LONGEST_GAP = 0.045  # s between two rows that is bridged
_LONGEST_MARKER_GAP = 0.15  # s


@dataclass(frozen=True, eq=False)
class Samples:
    """S moments. Indexing picks some, and `+` joins two sets.

    Attributes:
        times: (S,) in s.
        lengths, tensions: (S, M). The length is NaN where the muscle is masked.
        drags: (S, M) from +1 where the wire was last reeled in to −1 where it was paid out; 0 after a rest.
        postures: (S, N) from the encoders where `is_encoded`, and else the controller's estimate.
        velocities, accelerations: (S, N) of the joints.
        tips: (S, 3) the marker, or NaN.
    """

    times: Floats
    lengths: Floats
    tensions: Floats
    drags: Floats
    postures: Floats
    is_encoded: Bools
    velocities: Floats
    accelerations: Floats
    tips: Floats

    @classmethod
    def of(cls, recording: Recording) -> "Samples":
        """Take a sample every tenth of a second, away from the recording's gaps."""
        gaps = np.flatnonzero(np.diff(recording.times) > LONGEST_GAP) + 1
        return cls.joined([_of_stretch(recording, rows) for rows in np.split(np.arange(len(recording.times)), gaps)])

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, chosen: slice | Ints | Bools) -> Self:
        return type(self)(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def __add__(self, later: Self) -> Self:
        return self.joined([self, later])


def _of_stretch(recording: Recording, rows: Ints) -> Samples:
    """The samples of rows that have no gap between them."""
    times = recording.times[rows]
    grid = np.arange(times[0], times[-1] + 1e-9, 1 / RATE) if len(times) else times
    chosen = np.arange(_DIFFERENCING // 2, len(grid) - _DIFFERENCING // 2, round(RATE / SAMPLE_RATE))
    lengths, tensions, estimates, encoders = (
        interpolated(grid, times, table[rows])
        for table in (recording.lengths, recording.tensions, recording.estimates, recording.encoders)
    )
    lengths, is_encoded = _filtered(lengths, _SMOOTHING), np.isfinite(_filtered(encoders, _DIFFERENCING))
    postures = np.where(np.isfinite(encoders), encoders, estimates)
    tips = interpolated(grid[chosen], recording.marker_times, recording.markers, _LONGEST_MARKER_GAP)
    samples = Samples(
        grid[chosen],
        lengths[chosen],
        _filtered(tensions, _SMOOTHING)[chosen],
        _drags(lengths)[chosen],
        _filtered(postures, _SMOOTHING)[chosen],
        is_encoded[chosen],
        _filtered(postures, _DIFFERENCING, 1)[chosen],
        _filtered(postures, _DIFFERENCING, 2)[chosen],
        tips,
    )
    return samples[np.flatnonzero(np.isfinite(samples.accelerations).all(axis=1))]


def interpolated(wanted: Floats, times: Floats, table: Floats, longest_gap: float = np.inf) -> Floats:
    """Rows between those of a table. They are NaN outside it, in its gaps, and beside what is not finite."""
    if len(times) < 2:
        return np.full((len(wanted), table.shape[1]), np.nan)
    table = np.where(np.isfinite(table), table, np.nan)
    after = np.clip(np.searchsorted(times, wanted), 1, len(times) - 1)
    gap = np.maximum(times[after] - times[after - 1], 1e-9)
    share = (wanted - times[after - 1]) / gap
    share[(gap > longest_gap) | (np.abs(share - 0.5) > 0.5 + 1e-6)] = np.nan
    return table[after - 1] + share[:, None] * (table[after] - table[after - 1])


def _filtered(table: Floats, rows: int, derivative: int = 0) -> Floats:
    """Savitzky and Golay's filter, of the third degree. A NaN spoils its whole window."""
    weights, is_lost = scipy.signal.savgol_coeffs(rows, 3, derivative, 1 / RATE), ~np.isfinite(table)
    smooth = convolve1d(np.where(is_lost, 0.0, table), weights, axis=0, mode="nearest")
    return np.where(maximum_filter1d(is_lost, rows, axis=0), np.nan, smooth)


@kernel
def _drags(lengths: Floats) -> Floats:
    drags = np.zeros_like(lengths)
    for muscle in range(lengths.shape[1]):
        followed, drag = np.nan, 0.0
        for row in range(len(lengths)):
            if np.isnan(followed) or np.isnan(lengths[row, muscle]):
                followed, drag = lengths[row, muscle], 0.0
            else:
                followed, drag = follow_drag(followed, drag, lengths[row, muscle], 1 / RATE)
            drags[row, muscle] = drag
    return drags
