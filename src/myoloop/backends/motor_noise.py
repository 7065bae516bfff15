"""Signal-dependent noise: each simulated muscle's strength wanders, so its force varies in proportion to its drive."""

import math

import numpy as np
from numpy.typing import ArrayLike

from myoloop.errors import InputError
from myoloop.jit import Floats

MOST = 0.3  # beyond which a strength would often be negative
_SPREAD = 3.0  # the factor, either way, within which muscles differ
_LAG = 0.5  # s


class MotorNoise:
    """strength = 1 + share·n, where n is white noise through two lags, with a σ of 1.

    Attributes:
        shares: (M,) as given, or drawn log-uniformly about the one number that was given.
    """

    def __init__(self, given: ArrayLike, count: int, seed: int, dt: float) -> None:
        shares, self._random = np.array(given, float), np.random.default_rng([seed, 2])
        if shares.shape not in ((), (count,)) or not ((shares >= 0) & (shares <= MOST)).all():
            raise InputError(f"motor noise must be 1 or {count} shares from 0 to {MOST:g}, not {given!r:.100}")
        if not shares.ndim:
            shares = np.minimum(shares * _SPREAD ** self._random.uniform(-1, 1, count), MOST)
        self.shares, self._kept = shares, (kept := math.exp(-dt / _LAG))
        self._kick = (1 - kept) * (1 + kept) * math.sqrt((1 - kept**2) / (1 + kept**2))
        self._rough, self._smooth = np.zeros((2, count))

    def advance(self) -> Floats:
        """(M,) the strengths for the next tick."""
        self._rough = self._kept * self._rough + self._kick * self._random.standard_normal(len(self.shares))
        self._smooth = self._kept * self._smooth + self._rough
        return np.maximum(1 + self.shares * self._smooth, 0.0)
