"""A running graph as a dynamic schema meets it: period by period, and with why it takes no commands. It never waits."""

import math
import time
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from rclpy.subscription import Subscription
from rclpy.validate_topic_name import validate_topic_name

from myoloop.bags.topics import DIAGNOSTICS
from myoloop.body.robot import Robot
from myoloop.control.controller import Phase
from myoloop.errors import InputError, unknown
from myoloop.learning.dynamic.sampler import CLOCK, Period, Sampler
from myoloop.ros.definitions import message_class
from myoloop.ros.listener import in_order_of_arrival
from myoloop.ros.reports import Reports
from myoloop.ros.watched_graph import LONGEST_SILENCE
from myoloop.schema.dynamic import Channels

_BACKLOG = 1000  # messages on each topic; beyond that, the oldest are lost
_SEARCH_TIME, _STRAGGLER_TIME = 0.2, 0.05  # s on the wall clock, as are the others
_SHORTEST_LULL, _LONGEST_LULL, _STATE_TIME = 0.002, 0.05, 0.01


class _Unserved(ReentrantCallbackGroup):
    """An executor passes over its subscriptions. Asking each directly takes a fraction of the time."""

    def can_execute(self, entity: object) -> bool:
        return False


def unserved_subscription(node: Node, kind: type, topic: str, is_reliable: bool = False) -> Subscription:
    """Its serialised messages wait for `in_order_of_arrival`. Best effort hears either kind of publisher."""
    reliability = ReliabilityPolicy.RELIABLE if is_reliable else ReliabilityPolicy.BEST_EFFORT
    profile = QoSProfile(depth=_BACKLOG, reliability=reliability)
    return node.create_subscription(kind, topic, lambda _: None, profile, callback_group=_Unserved(), raw=True)


class Feed:
    """It subscribes to each channel's topic once that has a publisher, which tells its type.

    Attributes:
        kinds: the topics' types, such as `std_msgs/msg/Float64`.
        witness: is given each message's topic and data.
    """

    def __init__(
        self, node: Node, robot: Robot, channels: Channels, entries: Sequence[str] = (), is_for_learning: bool = False
    ) -> None:
        self._node, self._channels = node, channels
        self.reports, self.sampler = (
            Reports(node, robot),
            Sampler(robot, channels, self._decoded, entries, is_for_learning),
        )
        for name, address in channels.addresses.items():
            try:
                validate_topic_name(address.topic)
                node.resolve_topic_name(address.topic)
            except (InvalidTopicNameException, RuntimeError):
                raise InputError(f"sensors.{name}: {address.topic} cannot be the name of a topic") from None
        self.kinds: dict[str, str] = {}
        self.witness: Callable[[str, bytes], object] = lambda topic, data: None
        self._subscriptions: dict[str, Subscription] = {}
        self._topics: dict[Subscription, str] = {}
        self._heard_at, self._search_at, self._due_at = -math.inf, 0.0, math.inf
        self._is_fit = False
        self._subscribe(DIAGNOSTICS, "diagnostic_msgs/msg/DiagnosticArray")
        self._subscribe(CLOCK, "sensor_msgs/msg/JointState")

    @property
    def trouble(self) -> str | None:
        """Why the robot takes no commands, if it does not."""
        if not self.reports.is_complete or self._heard_at < 0:
            return f"no robot has been heard in the namespace {self._node.get_namespace()}"
        if time.monotonic() - self._heard_at > LONGEST_SILENCE:
            return "the robot is silent: its graph has ended, or is not active"
        return self.reports.trouble

    @property
    def is_taking_up(self) -> bool:
        return self.reports.get("phase") == Phase.TAKING_UP.value and self._heard_at > time.monotonic() - 1

    @property
    def latched(self) -> str | None:
        """That a commanded muscle is latched off, if one is."""
        names = [name for name in self.reports.get("latched", "").split(", ") if name in self._channels.muscles]
        return f"muscle {names[0]} is latched off" if names else None

    @property
    def flaw(self) -> str | None:
        """Why a channel cannot be read, if one cannot."""
        return next(chain(self.sampler.flaws.values(), map(self._absence, self.sampler.unheard)), None)

    @property
    def lull(self) -> float:
        """How long, in real time, no period will end."""
        return min(max(self.sampler.end - self.sampler.now - _STATE_TIME, _SHORTEST_LULL), _LONGEST_LULL)

    def refusal(self, source: str, since: float) -> str | None:
        """Why the graph turned down a ramp of that source, which was to start at `since` or later."""
        reports = self.reports
        is_ours = reports.get("refused_ramp_source") == source and float(reports["refused_ramp_start"]) > since - 1e-3
        return reports["refused_ramp"] if is_ours else None

    def _absence(self, topic: str) -> str:
        """Why nothing has come on a topic."""
        channel = next((name for name, address in self._channels.addresses.items() if address.topic == topic), "")
        if topic in self.kinds:
            return f"sensors.{channel}: " * bool(channel) + f"nothing comes on {topic}"
        prefix, found = self._node.get_namespace().rstrip("/") + "/", self._node.get_topic_names_and_types()
        names = [name.removeprefix(prefix) for name, _ in found]
        return f"sensors.{channel}: {unknown('topic', topic, [name for name in names if name != topic])}"

    def poll(self) -> list[Period]:
        """Return the periods that have ended. Their commands are NaN if the robot was not fit to follow them."""
        now, sampler, periods = time.monotonic(), self.sampler, []
        if now >= self._search_at:
            self._search_at = now + _SEARCH_TIME
            self._search()
        for subscription, data in in_order_of_arrival(self._topics):
            if (topic := self._topics[subscription]) != DIAGNOSTICS:
                self._heard_at = now if topic == CLOCK else self._heard_at
                periods += self._screened(sampler.add(topic, data))
            elif self.reports.may_be_in(data):
                self._note(deserialize_message(data, DiagnosticArray))
            self.witness(topic, data)
        self._due_at = min(self._due_at, now) if sampler.is_due and not periods else math.inf
        if sampler.is_due and (sampler.is_complete or now > self._due_at + _STRAGGLER_TIME):  # as in lockstep
            periods += self._screened(sampler.close())
            self._due_at = math.inf
        return periods

    def close(self) -> None:
        for subscription in self._topics:
            self._node.destroy_subscription(subscription)
        self._topics = {}

    def _note(self, message: DiagnosticArray) -> None:
        self.reports.note(message)
        if self.reports.is_complete:
            self.reports.require_robot()
            self._is_fit = not (self.reports.trouble or self.latched)

    def _screened(self, periods: list[Period]) -> list[Period]:
        return periods if self._is_fit else [period._replace(command=period.command * np.nan) for period in periods]

    def _search(self) -> None:
        for topic in self.sampler.topics:
            if topic not in self.kinds:
                for publisher in self._node.get_publishers_info_by_topic(self._node.resolve_topic_name(topic))[:1]:
                    self._subscribe(topic, publisher.topic_type)

    def _subscribe(self, topic: str, kind: str) -> None:
        subscription = unserved_subscription(self._node, message_class(kind), topic, topic == DIAGNOSTICS)
        self.kinds[topic], self._subscriptions[topic], self._topics[subscription] = kind, subscription, topic

    def _decoded(self, topic: str, data: bytes) -> Any:
        return deserialize_message(data, self._subscriptions[topic].msg_type)
