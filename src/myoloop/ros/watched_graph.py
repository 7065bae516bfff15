"""A graph that is running already, as any kind of babbling needs to know it."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.exceptions import InvalidNamespaceException
from rclpy.node import Node
from sensor_msgs.msg import JointState

from myoloop.body.robot import Robot
from myoloop.errors import InputError
from myoloop.jit import Bools
from myoloop.ros import qos
from myoloop.ros.client import Client
from myoloop.ros.context import ros_context
from myoloop.ros.messages import to_seconds
from myoloop.ros.reports import Reports

DISCOVERY_TIME = 10.0  # s on the wall clock, as is the other
LONGEST_SILENCE = 3.0


@contextmanager
def babbling_node(namespace: str, ros_arguments: Sequence[str]) -> Iterator[Node]:
    with ros_context(ros_arguments) as context:
        try:
            node = Node(f"babbling_{os.getpid()}", context=context, namespace=namespace, start_parameter_services=False)
        except InvalidNamespaceException as error:
            raise InputError(str(error)) from None
        try:
            yield node
        finally:
            node.destroy_node()


class WatchedGraph:
    """A `Watched` robot in another process."""

    def __init__(self, node: Node, robot: Robot, client: Client | None = None) -> None:
        self.client, self._robot = client or Client(node), robot
        self._reported = Reports(node, robot)
        self._commanded, self._heard_at = JointState(), 0.0
        node.create_subscription(DiagnosticArray, "/diagnostics", self._reported.note, qos.STATE)
        node.create_subscription(JointState, "commanded/joint_states", self._note_commanded, qos.STATE)
        self.client.wait_for(
            f"a robot in the namespace {node.get_namespace()}",
            lambda: self._heard_at and self._reported.is_complete,
            DISCOVERY_TIME,
        )
        self._reported.require_robot(set(robot.joint_names) <= set(self._commanded.name))

    @property
    def time(self) -> float:
        return to_seconds(self._commanded.header.stamp)

    @property
    def lost(self) -> Bools:
        return self._reported.lost

    @property
    def trouble(self) -> str | None:
        if time.monotonic() - self._heard_at > LONGEST_SILENCE:
            return "the robot's clock stands still: its graph has ended, or runs in lockstep"
        return self._reported.trouble

    def _note_commanded(self, message: JointState) -> None:
        if message.header.stamp != self._commanded.header.stamp or not self._heard_at:  # lockstep begins at 0
            self._commanded, self._heard_at = message, time.monotonic()
