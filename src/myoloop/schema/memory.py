"""The samples that a learner keeps: as many different ones as fit, and of two alike the newer."""

import numpy as np
from scipy.spatial.distance import cdist

from myoloop.body.robot import Robot
from myoloop.schema.samples import Samples

_MOST_SAMPLES, _FEWEST_SAMPLES = 3000, 600
_MOST_ENTRIES = 1e7  # of G, over all the samples: a fit holds a few arrays of that size
_SAME, _NEAR = 0.01, 0.1  # of the joints' ranges
_PLENTY = 400  # samples, beyond which near ones go too: a crowd in one corner would outvote the rest
_TENSION_WEIGHT, _DRAG_WEIGHT = 1.0, 0.02  # of a change by the greatest tension, and of a wire's direction


def capacity(robot: Robot) -> int:
    return int(np.clip(_MOST_ENTRIES / (len(robot.muscles) * len(robot.joints)), _FEWEST_SAMPLES, _MOST_SAMPLES))


def thinned(robot: Robot, samples: Samples) -> Samples:
    """Drop the samples that a later one repeats, and then the least different until the rest fit."""
    most = capacity(robot)
    kept = samples[:0]
    for first in range(0, len(samples), most // 2):  # a piece at a time, so that the time grows as the length
        kept = _thinned(robot, kept + samples[first : first + most // 2], most)
    return kept


def _thinned(robot: Robot, samples: Samples, most: int) -> Samples:
    tensions = np.nan_to_num(samples.tensions) / robot.max_tension
    spans = np.maximum(np.ptp(robot.joint_limits, axis=1), 1e-6)
    points = np.hstack([samples.postures / spans, _TENSION_WEIGHT * tensions, _DRAG_WEIGHT * samples.drags])
    distances = cdist(points, points)
    distances[np.tri(len(points), dtype=bool)] = np.inf
    # A sample that shows the marker is never replaced by one that does not.
    is_seen = np.isfinite(samples.tips).all(axis=1)
    distances[np.ix_(is_seen, ~is_seen)] = np.inf
    heirs, gaps, is_kept = distances.argmin(axis=1), distances.min(axis=1), np.ones(len(points), bool)
    for left in range(len(points), 0, -1):
        dropped = gaps.argmin()
        if left <= most and gaps[dropped] > (_NEAR if left > _PLENTY else _SAME):
            break
        is_kept[dropped], gaps[dropped], distances[:, dropped] = False, np.inf, np.inf
        orphans = np.flatnonzero((heirs == dropped) & is_kept)
        heirs[orphans], gaps[orphans] = distances[orphans].argmin(axis=1), distances[orphans].min(axis=1)
    return samples[is_kept]
