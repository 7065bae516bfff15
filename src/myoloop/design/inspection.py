"""Putting a layout through what `myoloop check` tries, on the whole robot."""

from collections.abc import Iterator

import numpy as np

from myoloop.body.robot import Robot
from myoloop.control.holding import sample_postures, torque_shortfall
from myoloop.control.moment_arms import length_jumps
from myoloop.jit import Bools


class Inspection:
    """Faults that the robot already has are not held against a layout."""

    def __init__(self, original: Robot) -> None:
        self._original, self._postures = original, list(sample_postures(original, 200, 0).values())

    def suspects(self, robot: Robot) -> Bools:
        """(M,) the muscles whose length now jumps, or that cross a joint which now gives way."""
        jumping = set(length_jumps(robot, self._postures))
        if jumping:
            jumping -= set(length_jumps(self._original, self._postures))
        suspects = np.array([name in jumping for name in robot.muscle_names])
        suspects[robot.layout.rows[np.isin(robot.layout.columns, list(self._weakened(robot)))]] = True
        return suspects

    def _weakened(self, robot: Robot) -> Iterator[int]:
        for posture in self._postures:
            if (lack := torque_shortfall(robot, posture)).any() and not torque_shortfall(self._original, posture).any():
                yield from np.flatnonzero(lack).tolist()
