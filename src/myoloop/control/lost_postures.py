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

    def held_ranges(self) -> Floats:
        """(N, 2) ranges of the joints within which every posture tried was held, or NaN if there are none.

        They are cut from the whole range greedily: each cut takes off the most lost postures per held one.
        """
        ranges, postures, is_held = self._robot.joint_limits.copy(), self.postures, self.is_held
        while is_held.any() and not is_held.all():
            order = np.argsort(postures, axis=0)
            inwards = np.array([order, order[::-1]])  # (2, K, N) from each end of each joint
            gains = np.cumsum(~is_held[inwards], axis=1) / (1 + np.cumsum(is_held[inwards], axis=1))
            gains *= np.ptp(postures, axis=0) > 0
            end, depth, joint = np.unravel_index(gains[:, :-1].argmax(), gains[:, :-1].shape)
            kept = inwards[end, depth + 1 :, joint]
            ranges[joint, end], postures, is_held = postures[kept[0], joint], postures[kept], is_held[kept]
        return ranges if is_held.any() else np.full_like(ranges, np.nan)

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
        angles, whole = self.postures[~self.is_held], np.ptp(self.postures, axis=0)
        widths = np.divide(np.ptp(angles, axis=0), whole, out=np.ones_like(whole), where=whole > 0)
        if len(weak) >= _FEWEST_TO_PLACE and widths[joint := int(widths.argmin())] < _NARROW:
            text += f"; they have {names[joint]} between {angles[:, joint].min():.2f} and {angles[:, joint].max():.2f}"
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
