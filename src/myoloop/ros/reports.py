"""What a graph in another process says of itself on /diagnostics."""

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node

from myoloop.body.robot import Robot
from myoloop.errors import InputError
from myoloop.jit import Bools
from myoloop.ros.listener import obstacle

_SUBJECTS = "hardware_interface: state", "estimator: joints", "stiffness_controller: commands"


class Reports(dict[str, str]):
    """The newest values of the robot in a node's namespace, by their keys."""

    def __init__(self, node: Node, robot: Robot) -> None:
        self._node, self._robot = node, robot
        self._names = [f"{node.get_namespace()}/{subject}".lstrip("/") for subject in _SUBJECTS]

    @property
    def is_complete(self) -> bool:
        return self.keys() >= {"phase", "homed", "refused"}

    @property
    def lost(self) -> Bools:
        return np.isin(self._robot.muscle_names, self["latched"].split(", "))

    @property
    def trouble(self) -> str | None:
        if reason := self["stop_reason"]:
            return f"the robot has stopped: {reason}"
        return obstacle(self._node, self["phase"], self["homed"] == "True")

    def may_be_in(self, serialised: bytes) -> bool:
        """Every node of every robot reports on the one topic, and unpacking them all is slow."""
        return any(name.encode() in serialised for name in self._names)

    def note(self, message: DiagnosticArray) -> None:
        for status in message.status:
            if status.name in self._names:
                self.update({pair.key: pair.value for pair in status.values}, robot=status.hardware_id)

    def require_robot(self, has_its_parts: bool = True) -> None:
        if self["robot"] != self._robot.name or not has_its_parts:
            raise InputError(f"the graph runs another robot, {self['robot']}, and not {self._robot.name}")
