"""What was measured of one muscle, and the signs that no recruitment curve fits it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from myoloop.errors import InputError
from myoloop.jit import Floats

FEWEST_LEVELS, MAX_SAMPLES, MAX_MUSCLES, MAX_AXES = 5, 2000, 1000, 100
_LARGEST = 1e100  # whose square is still a number
_WEAK, _DEAD = 0.05, 0.01  # of a strong muscle's force
_WEAK_NOISES, _DEAD_NOISES = 8.0, 4.0  # times the noise at rest, which a weak muscle and any other must pass
_FALLEN = 0.25  # of its peak
_DECLINED, _BY_CHANCE = 0.2, 1e-3  # a lesser fall, of its peak, counts if noise would so seldom make it


@dataclass(frozen=True, eq=False, init=False)
class Samples:
    """(n,) levels of command, from 0 at rest, and the (n, D) steady forces that they added. Any units will do."""

    levels: Floats
    forces: Floats

    def __init__(self, levels: ArrayLike, forces: ArrayLike) -> None:
        tried, made = np.array(levels, float), np.array(forces, float)
        made = made[:, None] if made.ndim == 1 else made
        if tried.ndim != 1 or made.ndim != 2 or len(made) != len(tried) or not 0 < made.shape[1] <= MAX_AXES:
            raise InputError(f"give n levels and n forces of 1 to {MAX_AXES} axes, not {tried.shape} and {made.shape}")
        if len(tried) > MAX_SAMPLES:
            raise InputError(f"it has {len(tried):,} samples, and the limit is {MAX_SAMPLES:,}")
        if not ((np.abs(made) < _LARGEST).all() and ((tried >= 0) & (tried < _LARGEST)).all()):
            raise InputError("levels and forces must be finite, and no level may be negative")
        vars(self).update(levels=tried, forces=made)

    def __len__(self) -> int:
        return len(self.levels)

    def __add__(self, other: Self) -> "Samples":
        return Samples(np.hstack([self.levels, other.levels]), np.vstack([self.forces, other.forces]))

    @property
    def greatest(self) -> float:
        return float(np.linalg.norm(self.forces, axis=1).max())

    def direction(self) -> Floats:
        """(D,) the unit vector that its forces lie along best."""
        line = np.linalg.svd(self.forces, full_matrices=False)[2][0]
        along = self.forces @ line
        return line * np.sign(along[np.abs(along).argmax()])


def flaws(samples: Mapping[str, Samples], fewest: int = FEWEST_LEVELS) -> dict[str, str]:
    """By muscle, why its samples cannot be fitted."""
    found = {}
    for name, own in samples.items():
        if (count := len(np.unique(own.levels))) < fewest or not own.levels.any():
            found[name] = f"too few points: a curve needs {fewest} different levels, and it has {count}"
    usable = {name: own for name, own in samples.items() if name not in found}
    if not usable:
        return found
    at_rest = np.vstack([own.forces[own.levels == 0] for own in usable.values()])
    noise = np.median(np.linalg.norm(at_rest, axis=1)) if len(at_rest) else 0.0
    strongest = np.quantile([own.greatest for own in usable.values()], 0.75, method="higher")
    for name, own in usable.items():
        along = own.forces @ own.direction() if own.greatest else np.zeros(len(own))
        first, last = (along[own.levels == level].mean() for level in (own.levels.min(), own.levels.max()))
        falls, is_flat = last < max(_FALLEN * along.max(), first / 2), not np.ptp(along) + own.levels.min()
        falls = falls or _declines(own.levels, along)
        if own.greatest < _WEAK * strongest:  # it must then be clean, since noise alone can look like a curve
            is_dead = falls or own.greatest < max(_WEAK_NOISES * noise, _DEAD * strongest)
        else:
            is_dead = len(at_rest) >= FEWEST_LEVELS and own.greatest < _DEAD_NOISES * noise
        if is_dead or is_flat or not own.greatest:
            found[name] = dead(own)
        elif falls:
            found[name] = (
                f"its curve falls, from {along.max():.3g} at level {own.levels[along.argmax()]:.3g} to {last:.3g} at "
                "the highest. Check the order of the levels, and leave out those at which it tires or slips"
            )
    return {name: found[name] for name in samples if name in found}


def _declines(levels: Floats, forces: Floats) -> bool:
    """Whether a straight line, from the level of the peak on, falls by more than the scatter about it explains."""
    tried, group, counts = np.unique(levels, return_inverse=True, return_counts=True)
    means = np.bincount(group, forces) / counts
    is_past = group >= means.argmax()
    if is_past.sum() < 4 or means.argmax() == len(tried) - 1:
        return False
    spans, freedom = levels[is_past] - levels[is_past].mean(), is_past.sum() - 2
    slope = spans @ forces[is_past] / (spans @ spans)
    error = np.sqrt(np.var(forces[is_past] - slope * spans) * is_past.sum() / freedom / (spans @ spans))
    return bool(-slope * np.ptp(spans) > _DECLINED * means.max() and slope < stdtrit(freedom, _BY_CHANCE) * error)


def dead(samples: Samples) -> str:
    return (
        f"it seems dead: its force, of at most {samples.greatest:.3g}, does not rise clear of the noise. "
        "Check its wiring, and that the forces are changes from rest"
    )
