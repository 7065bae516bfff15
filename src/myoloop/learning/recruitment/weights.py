"""Effort weights that make tension allocation spare the noisy muscles."""

from os import PathLike

import numpy as np
from numpy.typing import ArrayLike

from myoloop.body.robot import Robot
from myoloop.body.robot_file import EFFORT_WEIGHTS
from myoloop.control.inputs import EffortWeights
from myoloop.errors import InputError, unknown
from myoloop.jit import Floats
from myoloop.learning.recruitment.site import Site
from myoloop.uncertainty import Recruitment, load_recruitment

_MOST_FACTOR = 100.0  # either way: a few samples tell no more, and a dearer muscle would leave torque unmade


def noise_weights(robot: Robot, recruitment: Recruitment, posture: ArrayLike | None = None) -> Floats:
    """(M,) entries of W₁, for the least variance of the torque at an (N,) posture: by default, at home.

    Tensions fᵢ with the σ cᵢ·fᵢ give the torque a summed variance of Σ |Gᵢ|²·cᵢ²·fᵢ². So the robot file's weight of
    each measured muscle is multiplied by |Gᵢ|²·cᵢ², over the geometric mean of those.
    """
    if recruitment.context.keys() >= set(Site._fields):
        Site.of(recruitment, robot)
    for name in set(recruitment.names) - set(robot.muscle_names):
        raise InputError(unknown("muscle", name, robot.muscle_names))
    muscles, tables = [robot.muscle_names.index(name) for name in recruitment.names], recruitment.tables
    shares = np.ptp(tables.noise_variance, axis=1) / np.ptp(tables.mean, axis=1) ** 2
    arms = robot.muscle_jacobian(robot.home if posture is None else posture)[muscles]
    logs = np.log(shares * np.maximum(np.sum(arms**2, axis=1), 1e-6 * np.max(arms**2)))
    weights = robot.muscles["effort_weight"].copy()
    weights[muscles] *= np.exp(logs - logs.mean()).clip(1 / _MOST_FACTOR, _MOST_FACTOR)
    return weights.clip(*EFFORT_WEIGHTS)


def load_noise_weights(path: str | PathLike[str], robot: Robot) -> EffortWeights:
    """The input that gives a controller the `noise_weights` of a recruitment file."""
    recruitment = load_recruitment(path)
    try:
        return EffortWeights(dict(zip(robot.muscle_names, noise_weights(robot, recruitment).tolist(), strict=True)))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
