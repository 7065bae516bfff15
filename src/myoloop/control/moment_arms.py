"""Moment arms along each joint's range, and the routing mistakes that they reveal."""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from myoloop.body.robot import Robot
from myoloop.jit import Floats

NEGLIGIBLE_ARM = 1e-6  # m
_NEGLIGIBLE_JUMP = 1e-3  # m
_STEPS = 100


class Sweep(NamedTuple):
    """One joint moved through its range in K steps, with the others at home."""

    angles: Floats  # (K,)
    arms: Floats  # (K, M) −∂l/∂θ in m: positive where the muscle pulls the angle up


class Jump(NamedTuple):
    """A break in a muscle's length, as when a wire slips to the other side of a wrap."""

    size: float  # m
    posture: Floats  # (N,)


def sweep_joint(robot: Robot, joint: int) -> Sweep:
    """Return every muscle's moment arm about one joint."""
    postures = np.tile(robot.home, (_STEPS, 1))
    lower, upper = robot.joint_limits[joint]
    postures[:, joint] = np.linspace(lower, upper, _STEPS)
    return Sweep(postures[:, joint], np.array([-robot.muscle_jacobian(posture)[:, joint] for posture in postures]))


def idle_muscles(robot: Robot, postures: Iterable[Floats]) -> list[str]:
    """Name the muscles that turn no joint in any of the postures."""
    longest_arm = np.max([np.abs(robot.muscle_jacobian(posture)).max(axis=1) for posture in postures], axis=0)
    return [name for name, arm in zip(robot.muscle_names, longest_arm, strict=True) if arm < NEGLIGIBLE_ARM]


def length_jumps(robot: Robot, postures: Iterable[Floats]) -> dict[str, Jump]:
    """Return the largest jump of each muscle that has one, on straight moves from each posture to the next."""
    jumps: dict[str, Jump] = {}
    for start, end in pairwise(postures):
        path = np.linspace(start, end, _STEPS)
        unexplained = _unexplained_lengthening(robot, path)
        for muscle in np.flatnonzero(unexplained.max(axis=0) > _NEGLIGIBLE_JUMP):
            name, step = robot.muscle_names[muscle], unexplained[:, muscle].argmax()
            if name not in jumps or unexplained[step, muscle] > jumps[name].size:
                jumps[name] = Jump(unexplained[step, muscle], path[step])
    return jumps


def _unexplained_lengthening(robot: Robot, path: Floats) -> Floats:
    """(K − 1, M) how far each step's Δl lies outside the values of G·Δθ at its two ends, in m."""
    lengths, slopes = np.empty((2, len(path), len(robot.muscles)))
    for index, posture in enumerate(path):
        geometry = robot.posed(posture)
        lengths[index], slopes[index] = geometry.lengths, geometry.dense_jacobian() @ (path[1] - path[0])
    change, ends = np.diff(lengths, axis=0), np.array([slopes[:-1], slopes[1:]])
    return np.abs(change - change.clip(ends.min(axis=0), ends.max(axis=0)))
