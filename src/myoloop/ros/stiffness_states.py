"""The `stiffness_states` message: how stiff each joint and the end effector are, and how stiff they could be."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike
from sensor_msgs.msg import JointState

from myoloop.control.controller import Controller, Phase
from myoloop.errors import Refused
from myoloop.ros.messages import StateMessage

_TIP_AXES = {"tip/x": (1, 0, 0), "tip/y": (0, 1, 0), "tip/z": (0, 0, 1)}


class StiffnessStates:
    """Joints and axes that have no variable stiffness are left out."""

    def __init__(self, controller: Controller, publish: Callable[[JointState], None]) -> None:
        self._controller, self._publish = controller, publish
        self._subjects: dict[str, str | ArrayLike] = {}
        joints: dict[str, str | ArrayLike] = {name: name for name in controller.robot.joint_names}
        for name, subject in (joints | _TIP_AXES).items():
            with suppress(Refused):
                controller.variable_stiffness.present(subject)
                self._subjects[name] = subject
        self._message = StateMessage(list(self._subjects), "position", "velocity", "effort")

    def send(self) -> Iterator[None]:
        controller, stage = self._controller, self._controller.variable_stiffness
        if controller.phase is Phase.ACTIVE and controller.estimator.is_homed:
            rows = np.zeros((len(self._subjects), 3))
            for row, subject in zip(rows, self._subjects.values(), strict=True):
                row[:2] = stage.range(subject)
                yield
                row[2] = stage.present(subject)
                yield
            self._publish(self._message.filled(controller.time, *rows.T))
