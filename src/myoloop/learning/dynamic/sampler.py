"""From serialised messages, live or in a bag, to one command and one reading for each period."""

import math
import statistics
import struct
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from myoloop.bags.topics import COMMANDED, COMMANDED_MUSCLES, ESTIMATES
from myoloop.body.robot import Robot
from myoloop.errors import InputError
from myoloop.jit import Floats
from myoloop.learning.dynamic.fields import Field
from myoloop.learning.dynamic.port import command_addresses
from myoloop.schema.dynamic.channels import Channels
from myoloop.schema.dynamic.trace import Trace, channel_of

CLOCK = COMMANDED_MUSCLES  # its stamps tell the robot's time
LEEWAY = 0.0025  # s: a stamp this near to a period's end counts as at it
_OTHER_CLOCK = 1.0  # s from the robot's time, beyond which a stamp is not believed
_MISSED, _LONGEST_SILENCE = 3, 3.0  # a topic is lost after so many of its usual intervals, or so many s
_STIFFNESS_LEEWAY = np.array([0.9, 1.1])
_MOST_WAITING = 1000  # messages of one topic, within one period


class Period(NamedTuple):
    """The command is NaN where it is unknown, or no length. The reading is NaN where it was not made."""

    time: float
    command: Floats
    reading: Floats


class Sampler:
    """Takes messages in the order of their arrival, and unpacks only the last of each period, by `decode(topic, data)`.

    Unless the `entries` are given, it finds them in each topic's first message, and periods begin after that.
    If it `is_for_learning`, a command at another stiffness than the channels' counts as unknown.

    Attributes:
        topics: those that it needs, with the `CLOCK` first.
        now: the robot's time.
        end: of the period that is under way.
        restarts: how often the clock has gone back.
        flaws: by channel, why the last period's message was of no use.
    """

    def __init__(
        self,
        robot: Robot,
        channels: Channels,
        decode: Callable[[str, bytes], Any],
        entries: Sequence[str] = (),
        is_for_learning: bool = False,
    ) -> None:
        self._springs = _STIFFNESS_LEEWAY * channels.stiffness if is_for_learning else np.array([0, np.inf])
        self._robot, self._period, self._decode = robot, channels.period, decode
        self._sensors = {
            name: Field(name, address, [entry for entry in entries if channel_of(entry) == name])
            for name, address in channels.addresses.items()
        }
        muscles, commands = [f"muscles/{name}" for name in channels.muscles], command_addresses(channels)
        self._commands = [Field("muscles", address, muscles) for address in commands]
        self._stiffness = Field("muscles", commands[0]._replace(field="velocity"), muscles)
        self.topics = list(dict.fromkeys([CLOCK, *(field.address.topic for field in self._sensors.values())]))
        self._streams: dict[str, _Stream] = {}
        self.now, self.end, self.restarts = -math.inf, math.inf, 0
        self.flaws: dict[str, str] = {}

    @property
    def entries(self) -> list[str]:
        """(D,) or none, while some are not known."""
        fields = self._sensors.values()
        return [entry for field in fields for entry in field.entries] * all(field.entries for field in fields)

    @property
    def unheard(self) -> list[str]:
        return [topic for topic in self.topics if topic not in self._streams]

    @property
    def is_due(self) -> bool:
        """Whether the clock stands at the period's end. Other messages of that moment may still come."""
        return self.now >= self.end - LEEWAY

    @property
    def is_complete(self) -> bool:
        """Whether each topic that had a message at the last period's very end has one at this one's."""
        return all(stream.newest >= self.now or not stream.is_in_step for stream in self._streams.values())

    def add(self, topic: str, data: bytes) -> list[Period]:
        """Return the periods that this message shows to be over."""
        if topic not in self._streams:
            self._begin(topic, data)
        stream = self._streams[topic]
        stamp, periods = stamp_of(data) if stream.is_stamped else 0.0, []
        if topic == CLOCK:
            if not 0 <= stamp - self.now <= _LONGEST_SILENCE:
                self._jump(stamp)
            while stamp > self.end + LEEWAY:
                periods += self.close()
            self.now = stamp
        stream.add(stamp if stamp and abs(stamp - self.now) <= _OTHER_CLOCK else self.now, self.now, data)
        return periods

    def close(self) -> list[Period]:
        """End the period that is under way."""
        end, self.end = self.end, self._period * (round(self.end / self._period) + 1)
        found = {topic: stream.last(end, self._period) for topic, stream in self._streams.items()}
        if not self.entries:
            return []
        messages, readings = {topic: self._decode(topic, data) for topic, data in found.items() if data}, []
        self.flaws = {}
        for name, field in self._sensors.items():
            readings.append(np.full(len(field.entries), np.nan))
            try:
                if field.address.topic in messages:
                    readings[-1] = field.values(messages[field.address.topic])
            except InputError as error:
                self.flaws[name] = str(error)
        commands = np.full((len(self._commands), len(self._stiffness.entries)), np.nan)
        if CLOCK in messages:  # a muscle that is given a tension or a current has no stiffness
            stiffness = self._stiffness.values(messages[CLOCK])
            is_spring = (self._springs[0] < stiffness) & (stiffness < self._springs[1])
            commands = np.where(is_spring, [field.values(messages[CLOCK]) for field in self._commands], np.nan)
        return [Period(end, commands.ravel(), np.concatenate(readings))]

    def _begin(self, topic: str, data: bytes) -> None:
        message = self._decode(topic, data)
        for field in self._sensors.values():
            if field.address.topic == topic and not field.entries:  # these two add coupled joints, and omit unknown
                field.find_entries(message, self._robot.joint_names * (topic in (ESTIMATES, COMMANDED)))
        stamp = getattr(getattr(message, "header", None), "stamp", None)
        self._streams[topic] = _Stream(stamp is not None and stamp_of(data) == stamp.sec + stamp.nanosec / 1e9)

    def _jump(self, stamp: float) -> None:
        if stamp < self.now:
            self.restarts += 1
            self._streams = {topic: _Stream(stream.is_stamped) for topic, stream in self._streams.items()}
        self.end = self._period * math.ceil((stamp - LEEWAY) / self._period)


class _Message(NamedTuple):
    time: float  # of what it tells
    arrival: float
    data: bytes


class _Stream:
    """One topic's messages, from the newest before the period on."""

    def __init__(self, is_stamped: bool) -> None:
        self.is_stamped, self.is_in_step, self.newest = is_stamped, is_stamped, -math.inf
        self._waiting: deque[_Message] = deque(maxlen=_MOST_WAITING)
        self._intervals: deque[float] = deque(maxlen=9)

    def add(self, time: float, arrival: float, data: bytes) -> None:
        if time > self.newest:
            self._intervals.append(time - self.newest)
        elif time < self.newest:
            return
        elif self._waiting:
            self._waiting.pop()
        self._waiting.append(_Message(time, arrival, data))
        self.newest = time

    def last(self, end: float, period: float) -> bytes | None:
        waiting, self.is_in_step = self._waiting, False
        while len(waiting) > 1 and waiting[1].time <= end + LEEWAY:
            waiting.popleft()
        if not waiting:
            return None
        (time, arrival, data), usual = waiting[0], statistics.median(self._intervals or [math.inf])
        self.is_in_step = self.is_stamped and abs(end - time) <= LEEWAY
        silence = end - max(time, arrival)  # a camera's messages are all old when they come, and it is not lost
        is_lost = silence > max(period, min(_MISSED * usual, _LONGEST_SILENCE))
        return None if is_lost or time > end + LEEWAY else data


def as_trace(channels: Channels, entries: Sequence[str], periods: Sequence[Period], label: str = "") -> Trace:
    times, commands, readings = map(np.array, zip(*periods, strict=True))
    return Trace(channels, entries, times, commands, readings, label)


def stamp_of(data: bytes) -> float:
    """Of a message that begins with its header. CDR's second byte gives the byte order, and the content its fifth."""
    seconds, nanoseconds = struct.unpack_from("<iI" if data[1] % 2 else ">iI", data, 4)
    return seconds + nanoseconds / 1e9
