"""Recording a running graph from its topics, in another process."""

import heapq
import math
import time
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PointStamped, PoseStamped
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from sensor_msgs.msg import JointState

from myoloop.body.robot import Robot
from myoloop.control.controller import Phase
from myoloop.learning.transcript import MUSCLES, POINT, POSE, TOPICS, Transcript
from myoloop.ros.messages import to_seconds
from myoloop.schema.recording import Recording

_BACKLOG = 3000  # messages on each topic, or 30 s of states; beyond that, the oldest are lost
_LONGEST_SILENCE = 1.0  # s between two reports that still vouch for the time between them
_MARKERS = {POINT: PointStamped, POSE: PoseStamped}


class _Report(NamedTuple):
    time: float
    is_working: bool
    latched: set[str]


class Listener:
    """Keeps what was sensed between two reports on /diagnostics that the robot is active and homed.

    Either spin the node, or call `poll` now and then. Both raise `InputError` if the topics are of another robot.

    Attributes:
        obstacle: why nothing is being recorded, or None.
    """

    def __init__(self, node: Node, robot: Robot) -> None:
        self._node, self._transcript = node, Transcript(robot)
        self._prefix = (node.get_namespace() + "/").lstrip("/")
        self._unvouched: deque[tuple[str, Any]] = deque(maxlen=_BACKLOG)
        self._last, self._is_homed = _Report(0.0, False, set()), False
        self.obstacle: str | None = "the robot has not been heard from"
        reliable = QoSProfile(depth=_BACKLOG)
        lossy = QoSProfile(depth=_BACKLOG, reliability=ReliabilityPolicy.BEST_EFFORT)  # which hears any camera
        self._subscriptions = [node.create_subscription(DiagnosticArray, "/diagnostics", self._note, reliable)]
        for topic in TOPICS:
            kind, profile = (_MARKERS[topic], lossy) if topic in _MARKERS else (JointState, reliable)
            self._subscriptions.append(node.create_subscription(kind, topic, partial(self._hold, topic), profile))

    def poll(self) -> None:
        """Take the messages that wait, in the order in which they arrived."""
        for subscription, message in in_order_of_arrival(self._subscriptions):
            subscription.callback(message)

    @property
    def time(self) -> float:
        """On the robot's clock, as of its last report."""
        return self._last.time

    @property
    def duration(self) -> float:
        """Of what `take` would return, in s."""
        return self._transcript.duration

    def take(self) -> Recording:
        """Return what has been collected, and start anew."""
        return self._transcript.take()

    def _hold(self, topic: str, message: Any) -> None:
        self._unvouched.append((topic, message))

    def _note(self, message: DiagnosticArray) -> None:
        for status in message.status:
            if status.name == f"{self._prefix}estimator: joints":
                self._is_homed = any((pair.key, pair.value) == ("homed", "True") for pair in status.values)
            elif status.name == f"{self._prefix}hardware_interface: state":
                values = {pair.key: pair.value for pair in status.values}
                self.obstacle = obstacle(self._node, values["phase"], self._is_homed)
                self._vouch(
                    _Report(to_seconds(message.header.stamp), not self.obstacle, {*values["latched"].split(", ")})
                )

    def _vouch(self, report: _Report) -> None:
        before, self._last = self._last, report
        held, self._unvouched = self._unvouched, deque(maxlen=_BACKLOG)
        if not (before.is_working and report.is_working and 0 < report.time - before.time < _LONGEST_SILENCE):
            return
        lost = before.latched | report.latched
        for topic, message in held:
            if topic == MUSCLES and any(lost):
                lengths = zip(message.name, message.position, strict=False)
                message.position = [math.nan if name in lost else length for name, length in lengths]
            stamp = to_seconds(message.header.stamp)
            if abs(stamp - report.time) < 2 * _LONGEST_SILENCE or (topic in _MARKERS and not stamp):
                self._transcript.add(topic, message)


def obstacle(node: Node, phase: str, is_homed: bool) -> str | None:
    """Why what the node hears of the robot in its namespace is of no use to learn from, if that is so."""
    if node.count_publishers(topic := node.resolve_topic_name(MUSCLES)) > 1:
        return f"something else publishes {topic}, such as a bag or a second graph"
    if phase != Phase.ACTIVE.value:
        return f"the robot is {phase}"
    return None if is_homed else "the robot is not homed"


def in_order_of_arrival(subscriptions: Iterable[Subscription]) -> Iterator[tuple[Subscription, Any]]:
    """Take the messages that wait."""
    queues = [_arrivals(subscription, time.time_ns()) for subscription in subscriptions]
    return (arrival[1:] for arrival in heapq.merge(*queues, key=lambda arrival: arrival[0]))


def _arrivals(subscription: Subscription, until: int) -> Iterator[tuple[int, Subscription, Any]]:
    """It ends with the first message that came after `until`, in ns, so that a fast sender cannot keep it going."""
    while taken := subscription.handle.take_message(subscription.msg_type, subscription.raw):
        message, details = taken
        yield details["received_timestamp"], subscription, message
        if details["received_timestamp"] > until:
            return
