"""What is known of a held limb at one moment, and how that is read out of messages, be they rclpy's or a bag's."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from myoloop.body.robot import Robot
from myoloop.errors import InputError
from myoloop.jit import Floats
from myoloop.learning.transcript import stamp_of


class Row(NamedTuple):
    """What is not known is NaN.

    Attributes:
        asked, passed: (M,) the levels that were commanded, and those that the reflexes and the supervisor let through.
        posture: (N,) the estimate.
        force: (3,) in N, the mean of what the sensor has read since the last row.
    """

    time: float
    asked: Floats
    passed: Floats
    posture: Floats
    force: Floats


class RowReader:
    """Takes messages in the order of their arrival, since a sensor may stamp by a clock of its own.

    Attributes:
        frame: the sensor's, once it has been heard.
    """

    def __init__(self, robot: Robot) -> None:
        self._robot, self._time, self._forces = robot, -math.inf, list[Floats]()
        self.posture = np.full(len(robot.joints), np.nan)
        self.frame: str | None = None

    def add_joints(self, message: Any) -> None:
        self.posture = _in_order(self._robot.joint_names, message.name, message.position)

    def add_wrench(self, message: Any) -> None:
        if self.frame not in (None, frame := message.header.frame_id):
            raise InputError(f"the sensor's frame has changed from {self.frame!r:.100} to {frame!r:.100}")
        self.frame, force = frame, message.wrench.force
        if math.isfinite(force.x + force.y + force.z):
            self._forces.append(np.array([force.x, force.y, force.z]))

    def add_levels(self, message: Any) -> list[Row]:
        """Return the row that it completes. A graph that waits in lockstep repeats itself, and that makes none."""
        if list(message.name) != self._robot.muscle_names:
            raise InputError(f"it is of another robot: its muscles are not those of {self._robot.name}")
        forces, self._forces = self._forces, []
        before, self._time = self._time, stamp_of(message)
        force = np.mean(forces, axis=0) if forces else np.full(3, np.nan)
        row = Row(self._time, np.array(message.effort), np.array(message.position), self.posture, force)
        return [row] * (self._time != before)


def _in_order(wanted: Sequence[str], names: Sequence[str], values: Sequence[float]) -> Floats:
    by_name = dict(zip(names, values, strict=False))
    return np.array([by_name.get(name, np.nan) for name in wanted])
