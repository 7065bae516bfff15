"""Telling a marker that has come off the hand, or a detector that has locked onto something else."""

import math

import numpy as np

from myoloop.estimation.sequential import SequentialFilter
from myoloop.jit import Floats

_UNSEEN_TRAVEL = 0.02  # m that the lengths may move the hand while it is still, through friction or a change of load
_LEAST_SIGHTINGS = 10  # in one place: a worn body's hand can pause for a few while its model's moves on


class StuckMarker:
    """A marker is stuck if it stays in one place while the lengths say that the hand moves.

    The limb follows its estimate, so it would chase such a marker for ever. What the filter has learned since the
    marker came to that place is therefore taken back.

    Attributes:
        state: every array that it carries between ticks, by name.
    """

    def __init__(self, learner: SequentialFilter) -> None:
        self._learner = learner
        self._marker, self._hand = np.zeros((2, 3))  # where each was when the marker came to rest
        self._mean, self._covariance = learner.mean.copy(), learner.covariance.copy()
        self._sightings, self._is_stuck = np.array(0), np.array(False)
        carried = "_marker", "_hand", "_mean", "_covariance", "_sightings", "_is_stuck"
        self.state = {name: getattr(self, name) for name in carried}

    def __bool__(self) -> bool:
        return bool(self._is_stuck)

    def restart(self) -> None:
        self._marker[:], self._is_stuck[...] = np.inf, False

    def watch(self, marker: Floats, hand: Floats, leeway: float, is_stray: bool) -> None:
        """`hand` is where the lengths alone put it. A stray marker is no sign that a stuck one has come free."""
        learner = self._learner
        if math.dist(marker, self._marker) > leeway:
            if not is_stray:
                self._marker[:], self._hand[:], self._sightings[...], self._is_stuck[...] = marker, hand, 1, False
                self._mean[:], self._covariance[:] = learner.mean, learner.covariance
            return
        self._sightings += 1
        has_hand_left = math.dist(hand, self._hand) > leeway + _UNSEEN_TRAVEL
        if has_hand_left and self._sightings >= _LEAST_SIGHTINGS and not self._is_stuck:
            learner.mean[:], learner.covariance[:], self._is_stuck[...] = self._mean, self._covariance, True
