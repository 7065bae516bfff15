"""Which sightings of the marker are learned from. Like the estimator, a schema believes no stray or stuck one."""

import math
from dataclasses import replace

import numpy as np

from myoloop.body.robot import Robot
from myoloop.estimation.marker import MarkerSettings
from myoloop.jit import Bools, Floats
from myoloop.schema.samples import SAMPLE_RATE, Samples

_STILL = 6.0  # σ of the marker's noise
_UNSEEN_TRAVEL = 0.03  # m more that the estimated hand may move while the real one is still
_SHORTEST_STAY = round(0.5 * SAMPLE_RATE)  # samples


def marker_settings(robot: Robot) -> MarkerSettings:
    return robot.source.validate(MarkerSettings, robot.control.get("marker", {}), ("control", "marker"))


def with_credible_tips(robot: Robot, samples: Samples) -> Samples:
    """Leave out a marker that is far from the estimated hand, or that stays in one place while that moves."""
    seen, tips = np.flatnonzero(np.isfinite(samples.tips).all(axis=1)), np.full_like(samples.tips, np.nan)
    if len(seen) and robot.end_effector is not None:
        settings, markers = marker_settings(robot), samples.tips[seen]
        hands = np.array([robot.tip_position(posture) for posture in samples.postures[seen]])
        is_near = np.linalg.norm(markers - hands, axis=1) < settings.max_error
        is_credible = is_near & ~_is_stuck(markers, hands, _STILL * settings.noise)
        tips[seen[is_credible]] = markers[is_credible]
    return replace(samples, tips=tips)


def _is_stuck(markers: Floats, hands: Floats, leeway: float) -> Bools:
    is_stuck, first = np.zeros(len(markers), bool), 0
    for end in range(1, len(markers) + 1):
        if end == len(markers) or math.dist(markers[end], markers[first]) > leeway:
            travel = np.linalg.norm(hands[first:end] - hands[first], axis=1).max()
            is_stuck[first:end] = end - first >= _SHORTEST_STAY and travel > leeway + _UNSEEN_TRAVEL
            first = end
    return is_stuck
