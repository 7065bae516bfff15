"""Which postures a robot can still be sent to without some of its muscles."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from myoloop.body.robot import JointDrive, Robot
from myoloop.control.reserve import MARGIN, Reserve
from myoloop.errors import InputError, unknown
from myoloop.jit import Bools, Floats

_HELD = -1
_FEWEST_TO_PLACE = 10  # lost postures, before their span says where they lie
_NARROW = 0.75  # of a joint's range


class PostureSurvey:
    """Random postures over the whole range, judged as the controller judges a goal. `str` sums it up.

    Attributes:
        postures: (K, N). Passive joints stay at home.
        weak_joints: (K,) the joint that cannot be held or told in each, or −1.
        lost: (M,) the muscles that are done without.
    """

    def __init__(self, robot: Robot, reserve: Reserve, count: int, seed: int = 0) -> None:
        self._robot, self._reserve = robot, reserve
        lower, upper = np.where(robot.joints["drive"] != JointDrive.PASSIVE, robot.joint_limits.T, robot.home)
        self.postures = np.random.default_rng(seed).uniform(lower, upper, (count, len(lower)))
        self.weak_joints, self.lost = np.full(count, _HELD), np.zeros(len(robot.muscles), bool)

    @property
    def is_held(self) -> Bools:
        """(K,)"""
        return self.weak_joints == _HELD

    @property
    def share(self) -> float:
        """Of the postures that are held, from 0 to 1."""
        return float(self.is_held.mean())

    @property
    def held_ranges(self) -> Floats:
        """(N, 2) each joint's span over the postures that are held, or NaN if none is."""
        return _spans(self.postures[self.is_held])

    @property
    def lost_ranges(self) -> Floats:
        """(N, 2) the same over those that are lost. A posture outside any one of these spans was always held."""
        return _spans(self.postures[~self.is_held])

    def can_hold(self, posture: ArrayLike) -> bool:
        """Judge any posture θ (N,)."""
        return self._reserve.lack(self.lost, self._robot.posed(posture).posture, MARGIN) is None

    def judge(self, index: int) -> None:
        """Try one of `postures`, which is little enough work for a tick."""
        lack = self._reserve.lack(self.lost, self.postures[index], MARGIN)
        self.weak_joints[index] = _HELD if lack is None else lack.joint

    def __str__(self) -> str:
        names, weak = self._robot.joint_names, self.weak_joints[~self.is_held]
        without = " and ".join(self._robot.muscle_names[muscle] for muscle in np.flatnonzero(self.lost).tolist())
        if not len(weak):
            return f"without {without}, all {len(self.postures)} postures tried over the range can still be held"
        text = f"without {without}, {len(weak)} of {len(self.postures)} postures tried over the range are lost"
        counts = np.bincount(weak)
        text += f", {'all' if counts.max() == len(weak) else counts.max()} for want of {names[counts.argmax()]}"
        spans, whole = self.lost_ranges, np.ptp(self.postures, axis=0)
        widths = np.divide(spans[:, 1] - spans[:, 0], whole, out=np.ones_like(whole), where=whole > 0)
        if len(weak) >= _FEWEST_TO_PLACE and widths[joint := int(widths.argmin())] < _NARROW:
            text += f"; they have {names[joint]} between {spans[joint, 0]:.2f} and {spans[joint, 1]:.2f}"
        return text


def postures_without(robot: Robot, muscles: Sequence[str], count: int = 1000, seed: int = 0) -> PostureSurvey:
    """Survey what is left to a robot that has lost these muscles. `robot` may be a schema's learned `body`."""
    if isinstance(muscles, str) or not len(muscles):
        raise InputError(f"give a list of at least one muscle to do without, not {muscles!r}")
    for name in muscles:
        if name not in robot.muscle_names:
            raise InputError(unknown("muscle", name, robot.muscle_names))
    if count < 1:
        raise InputError(f"a survey needs at least 1 posture, not {count}")
    survey = PostureSurvey(robot, Reserve(robot), count, seed)
    survey.lost[:] = np.isin(robot.muscle_names, list(muscles))
    for index in range(count):
        survey.judge(index)
    return survey


def _spans(postures: Floats) -> Floats:
    if not len(postures):
        return np.full((postures.shape[1], 2), np.nan)
    return np.column_stack([postures.min(axis=0), postures.max(axis=0)])
