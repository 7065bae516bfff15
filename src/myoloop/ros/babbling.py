"""Babbling on a graph that is running already, through its topics."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.exceptions import InvalidNamespaceException
from rclpy.node import Node
from sensor_msgs.msg import JointState
from trajectory_msgs import msg as trajectory_msgs

from myoloop.body.robot import Robot
from myoloop.control.inputs import JointTrajectory
from myoloop.errors import InputError, MyoloopError, Refused
from myoloop.jit import Bools, Floats
from myoloop.learning.babbling import SOURCE, Babbler
from myoloop.ros import qos
from myoloop.ros.client import Client, trajectory_message
from myoloop.ros.context import ros_context
from myoloop.ros.listener import Listener
from myoloop.ros.messages import to_seconds
from myoloop.schema.recording import Recording

_GOALS = "joint_trajectory"
_DISCOVERY_TIME = 10.0  # s on the wall clock, as are the others
_LONGEST_SILENCE = 3.0
_STEP_TIME = 0.002
_HALTING_TIME = 0.3


def babble_graph(
    namespace: str,
    seconds: float,
    babbler: Babbler,
    round_time: float,
    is_cancelled: Callable[[], object],
    ros_arguments: Sequence[str] = (),
) -> Iterator[Recording]:
    """As `babble` does on a loop. The robot must be enabled and homed, and is left holding its posture."""
    with ros_context(ros_arguments) as context:
        try:
            node = Node(f"babbling_{os.getpid()}", context=context, namespace=namespace, start_parameter_services=False)
        except InvalidNamespaceException as error:
            raise InputError(str(error)) from None
        try:
            graph, failure = _Graph(node, babbler.robot), None
            try:
                for _ in babbler.steps(graph, seconds):
                    if is_cancelled():
                        break
                    graph.client.spin_until(time.monotonic() + _STEP_TIME)
                    if graph.listener.duration >= round_time:
                        yield graph.listener.take()
            except MyoloopError as error:
                failure = error
            finally:
                graph.halt()
            if babbler.made:
                yield graph.listener.take()
            if failure:
                raise failure
        finally:
            node.destroy_node()


class _Graph:
    """A `Subject` in another process."""

    def __init__(self, node: Node, robot: Robot) -> None:
        self.client, self.listener, self._robot = Client(node), Listener(node, robot), robot
        self._prefix = (node.get_namespace() + "/").lstrip("/")
        self._reported: dict[str, str] = {}
        self._commanded, self._heard_at, self._arrives_at = JointState(), 0.0, 0.0
        node.create_subscription(DiagnosticArray, "/diagnostics", self._note_reports, qos.STATE)
        node.create_subscription(JointState, "commanded/joint_states", self._note_commanded, qos.STATE)
        self.client.wait_for(
            f"a robot in the namespace {node.get_namespace()}",
            lambda: self._heard_at and self._reported.keys() >= {"phase", "homed", "refused"},
            _DISCOVERY_TIME,
        )
        if self._reported["robot"] != robot.name or not set(robot.joint_names) <= set(self._commanded.name):
            raise InputError(f"the graph runs another robot, {self._reported['robot']}, and not {robot.name}")
        self.client.publisher(trajectory_msgs.JointTrajectory, _GOALS)
        with suppress(MyoloopError):  # `trouble` says why
            self.client.wait_for("readings", lambda: not self.listener.obstacle, 1.0)
        if not self.trouble:  # the first readings prove that the muscles are this robot's
            self.client.wait_for("the robot's readings", lambda: self.listener.duration, _DISCOVERY_TIME)

    @property
    def time(self) -> float:
        return to_seconds(self._commanded.header.stamp)

    @property
    def posture(self) -> Floats:
        angles = dict(zip(self._commanded.name, self._commanded.position, strict=True))
        return np.array([angles[name] for name in self._robot.joint_names])

    @property
    def lost(self) -> Bools:
        return np.isin(self._robot.muscle_names, self._reported["latched"].split(", "))

    @property
    def trouble(self) -> str | None:
        if time.monotonic() - self._heard_at > _LONGEST_SILENCE:
            return "the robot's clock stands still: its graph has ended, or runs in lockstep"
        reason = self._reported["stop_reason"]
        return f"the robot has stopped: {reason}" if reason else self.listener.obstacle

    def send(self, move: JointTrajectory) -> None:
        """A topic gives no answer, so this waits until the robot either sets off or counts a refusal."""
        start, refused = self.posture, self._reported["refused"]
        message = trajectory_message(move.names, move.times, move.positions)
        message.header.frame_id = SOURCE
        self.client.publish(_GOALS, message)
        self._arrives_at = due = self.time + float(np.max(move.times))

        def is_refused() -> bool:
            return self._reported["refused"] != refused

        def is_under_way() -> bool:
            return bool((self.posture != start).any()) or self.time > due

        self.client.wait_for("the move to begin", lambda: is_refused() or is_under_way() or self.trouble)
        if is_refused() and not is_under_way():
            self._arrives_at = 0.0
            raise Refused(self._reported["last_refusal"].partition(": ")[2])

    def halt(self) -> None:
        """Bring a move that is under way to rest. The last readings arrive meanwhile."""
        if self.time < self._arrives_at:
            message = trajectory_msgs.JointTrajectory()
            message.header.frame_id = SOURCE
            self.client.publish(_GOALS, message)
        self.client.spin_until(time.monotonic() + _HALTING_TIME)

    def _note_commanded(self, message: JointState) -> None:
        if message.header.stamp != self._commanded.header.stamp:
            self._commanded, self._heard_at = message, time.monotonic()

    def _note_reports(self, message: DiagnosticArray) -> None:
        """Every robot reports on the one topic."""
        subjects = "hardware_interface: state", "estimator: joints", "stiffness_controller: commands"
        for status in message.status:
            if status.name in [self._prefix + subject for subject in subjects]:
                self._reported |= {pair.key: pair.value for pair in status.values} | {"robot": status.hardware_id}
