"""A dense Kalman filter whose update is spread over ticks, one scalar measurement at a time."""

import numpy as np

from myoloop.jit import Floats, Ints, bind, inner_kernel

_ENTRIES_PER_SECOND = 5e7  # of the covariance that are rewritten: a few hundredths of a core
_OUTLIER = 5.0  # σ: a measurement further off counts as if it were this far


class SequentialFilter:
    """Measurements are `values` = `rows`·x + noise, of independent `variances`. An infinite one leaves its row out.

    Attributes:
        mean, covariance: of x.
        state: every array that it carries between ticks, by name.
    """

    def __init__(self, size: int, measurements: int, dt: float) -> None:
        self.mean, self.covariance = np.zeros(size), np.zeros((size, size))
        self.rows, self.values, self.variances = np.zeros((measurements, size)), *np.zeros((2, measurements))
        self._span = np.zeros(2, int)  # the next row, and the row to stop at
        self._kept, self._sigmas = np.zeros((2, size))
        self.state = {
            name: getattr(self, name) for name in ("mean", "covariance", "rows", "values", "variances", "_span")
        }
        at_once = max(1, int(_ENTRIES_PER_SECOND * dt / max(size, 1) ** 2))
        self._forget = bind(_forget, self._kept, self._sigmas, self.mean, self.covariance)
        self._advance = bind(
            _advance, self.rows, self.values, self.variances, at_once, self._span, self.mean, self.covariance,
            np.zeros(size),
        )  # fmt: skip

    @property
    def is_paused(self) -> bool:
        return bool(self._span[0] < len(self.rows))

    def forget(self, kept: Floats, sigmas: Floats) -> None:
        """x ← kept·x + noise, such that an entry which is never measured settles at its `sigmas`."""
        self._kept[:], self._sigmas[:] = kept, sigmas
        self._forget()

    def begin(self, pause_before: int) -> None:
        self._span[:] = 0, pause_before

    def resume(self) -> None:
        self._span[1] = len(self.rows)

    def advance(self) -> bool:
        """Take in dt's share of the rows. Return whether it has reached the pause, or the end."""
        return self._advance()

    def surprise(self) -> tuple[Floats, Floats]:
        """The innovation of the rows that are left, and its covariance."""
        left = slice(self._span[0], None)
        used = np.flatnonzero(self.rows[left].any(axis=0))
        rows = self.rows[left, used]
        covariance = rows @ self.covariance[np.ix_(used, used)] @ rows.T + np.diag(self.variances[left])
        return self.values[left] - rows @ self.mean[used], covariance


@inner_kernel
def _forget(kept: Floats, sigmas: Floats, mean: Floats, covariance: Floats) -> None:
    for i in range(len(mean)):
        mean[i] *= kept[i]
        scale = kept[i]
        for j in range(len(mean)):
            covariance[i, j] *= scale * kept[j]
        covariance[i, i] += (1.0 - scale**2) * sigmas[i] ** 2


@inner_kernel
def _advance(
    rows: Floats,
    values: Floats,
    variances: Floats,
    count: int,
    span: Ints,
    mean: Floats,
    covariance: Floats,
    gain: Floats,
) -> bool:
    size = len(mean)
    while count and span[0] < span[1]:
        row, surprise, variance = rows[span[0]], values[span[0]], variances[span[0]]
        span[0] += 1
        if not variance < np.inf:
            continue
        count -= 1
        for j in range(size):
            gain[j] = 0.0
        for i in range(size):
            if row[i] != 0.0:
                entry = row[i]
                surprise -= entry * mean[i]
                for j in range(size):
                    gain[j] += entry * covariance[i, j]
        for i in range(size):
            variance += row[i] * gain[i]
        scale = 1.0 / np.sqrt(max(variance, (surprise / _OUTLIER) ** 2))
        for i in range(size):  # scaled alike on both sides, the covariance stays exactly symmetric
            gain[i] *= scale
            mean[i] += gain[i] * scale * surprise
        for i in range(size):
            entry = gain[i]
            for j in range(size):
                covariance[i, j] -= entry * gain[j]
    return span[0] == span[1]
