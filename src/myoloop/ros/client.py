"""A plain client of a running graph, for the demo, the benchmarks and the tests."""

import os
import secrets
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from numpy.typing import ArrayLike
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import QoSProfile
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from myoloop.errors import MyoloopError
from myoloop.ros import qos
from myoloop.ros.context import ros_context
from myoloop.ros.messages import set_seconds
from myoloop.ros.processes import child_process

START_TIMEOUT = 600.0  # s: a first run compiles the kernels
_LOWERING_PATIENCE = 60.0  # s
_SUBJECT_OF_EACH_NODE = {"state", "joints", "commands"}
_GLOBAL_TOPICS = ("/clock", "/diagnostics", "/tf", "/tf_static")


class Client:
    """Talks to a graph. Every wait ends in an error if the graph's `process` ends, or after `timeout` s.

    Attributes:
        statuses: the newest diagnostics, by subject.
    """

    def __init__(self, node: Node, process: subprocess.Popen[bytes] | None = None) -> None:
        self.node, self.process = node, process
        self.statuses: dict[str, DiagnosticStatus] = {}
        self._executor = SingleThreadedExecutor(context=node.context)
        self._executor.add_node(node)
        self._publishers: dict[str, Publisher] = {}
        self._services: dict[str, Any] = {}
        node.create_subscription(DiagnosticArray, "/diagnostics", self._note, qos.STATE)

    def spin_until(self, deadline: float) -> None:
        """Handle messages until that time on `time.monotonic`."""
        while (left := deadline - time.monotonic()) > 0:
            self._executor.spin_once(left)

    def wait_for(self, what: str, condition: Callable[[], object], timeout: float = 60.0) -> None:
        deadline = time.monotonic() + timeout
        while not condition():
            if self.process and self.process.poll() is not None:
                raise MyoloopError(f"the graph ended with status {self.process.returncode}, before {what}")
            if time.monotonic() > deadline:
                raise MyoloopError(f"waited {timeout:g} s in vain for {what}")
            self._executor.spin_once(0.02)

    def diagnostic(self, subject: str) -> dict[str, str]:
        """The newest values on that subject."""
        return {pair.key: pair.value for pair in self.statuses[subject].values}

    def record(self, kind: type, topic: str, profile: QoSProfile | int = 1000) -> list[Any]:
        """Return a list that collects the topic's messages, once it holds the first."""
        messages: list[Any] = []
        self.node.create_subscription(kind, topic, messages.append, profile)
        self.wait_for(f"a message on {topic}", lambda: messages)
        return messages

    def publisher(self, kind: type, topic: str) -> Publisher:
        """Return the topic's publisher, once the graph listens to it."""
        if topic not in self._publishers:
            self._publishers[topic] = self.node.create_publisher(kind, topic, qos.GOAL)
            self.wait_for(f"a subscriber to {topic}", self._publishers[topic].get_subscription_count)
        return self._publishers[topic]

    def publish(self, topic: str, message: Any) -> None:
        self.publisher(type(message), topic).publish(message)

    def call(self, kind: Any, service: str, timeout: float = 60.0, repeats: int = 1, **request: Any) -> Any:
        """Return the last answer. `repeats` are sent without waiting, so they must fit in the service's queue."""
        if service not in self._services:
            self._services[service] = self.node.create_client(kind, service)
            self.wait_for(f"the service {service}", self._services[service].service_is_ready, timeout)
        answers = [self._services[service].call_async(kind.Request(**request)) for _ in range(repeats)]
        self.wait_for(f"an answer from {service}", lambda: all(answer.done() for answer in answers), timeout)
        return answers[-1].result()

    def _note(self, message: DiagnosticArray) -> None:
        self.statuses |= {status.name.rpartition(": ")[2]: status for status in message.status}


@contextmanager
def private_graph(arguments: Sequence[str], ros_arguments: Sequence[str] = (), **options: Any) -> Iterator[Client]:
    """Run `myoloop up` in a new namespace, global topics included, so that it and any other robot leave each other be.

    `options` are for `subprocess.Popen`.
    """
    namespace = f"/myoloop_{os.getpid()}_{secrets.token_hex(3)}"
    remaps = ["--ros-args", *(word for topic in _GLOBAL_TOPICS for word in ("-r", f"{topic}:={namespace}{topic}"))]
    command = [sys.executable, "-m", "myoloop", "up", *arguments, "--namespace", namespace, *remaps, *ros_arguments]
    with child_process(command, _LOWERING_PATIENCE, **options) as process, ros_context(remaps) as context:
        node = Node("client", context=context, namespace=namespace, start_parameter_services=False)
        try:
            client = Client(node, process)
            client.wait_for(
                "its first diagnostics", lambda: client.statuses.keys() >= _SUBJECT_OF_EACH_NODE, START_TIMEOUT
            )
            yield client
        finally:
            node.destroy_node()


def trajectory_message(names: Sequence[str], times: ArrayLike, positions: ArrayLike) -> JointTrajectory:
    """A trajectory that starts now, with (K,) times and (K, joints) positions."""
    message = JointTrajectory(joint_names=list(names))
    for seconds, posture in zip(np.asarray(times, float), np.asarray(positions, float), strict=True):
        message.points.append(JointTrajectoryPoint(positions=posture.tolist()))
        set_seconds(message.points[-1].time_from_start, seconds)
    return message
