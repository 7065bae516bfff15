"""A robot as a dynamic schema meets it: each period, one command goes in and one reading comes out."""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from myoloop.backends.plant import holding
from myoloop.bags.states import all_states
from myoloop.bags.topics import COMMANDED_MUSCLES
from myoloop.body.robot import Robot
from myoloop.control.inputs import LengthRamp
from myoloop.errors import InputError, MyoloopError, unknown
from myoloop.jit import Floats, Ints
from myoloop.learning.collecting import WatchedLoop
from myoloop.loop import Loop
from myoloop.schema.dynamic.channels import MAX_ENTRIES, Address, Channels
from myoloop.schema.dynamic.schema import checked_rows
from myoloop.schema.dynamic.trace import Trace, columns

SOURCE = "planner"
_MOST_PERIODS = 100_000  # that are kept until they are taken
_NEAR_HOME = 0.01  # m, of each length command


class RobotStopped(MyoloopError):
    """It takes no commands now. What was collected is still good."""


class Port(ABC):
    """Periods end at the multiples of `channels.period` on the robot's clock.

    Attributes:
        entries: (D,) the readings' names.
        time, command, reading: when the last period ended, the (U,) command that stood then, and what was read (D,).
    """

    entries: list[str]
    time: float
    command: Floats
    reading: Floats

    def __init__(self, channels: Channels) -> None:
        self.channels = channels
        self._rows: deque[Floats] = deque(maxlen=_MOST_PERIODS)

    @abstractmethod
    def _send(self, ramp: LengthRamp) -> None:
        """Raise `Refused` if it is turned down."""

    @abstractmethod
    def _await_period(self) -> tuple[float, Floats, Floats]:
        """Let the robot run to the end of a period. Return `time`, `command` and `reading`, or raise `RobotStopped`."""

    @abstractmethod
    def _is_behind(self) -> bool:
        """Whether the robot has run on since `time`."""

    def catch_up(self) -> None:
        """Renew `time`, `command` and `reading` if the robot has run on, as under commands that went another way."""
        if self._is_behind():
            self.wait()

    def wait(self) -> Floats:
        """Send nothing, as while joint commands move the muscles, and return the next reading."""
        self.time, self.command, self.reading = self._await_period()
        self._rows.append(np.hstack([self.time, self.command, self.reading]))
        return self.reading

    def step(self, command: ArrayLike) -> Floats:
        """Ramp to a (U,) command over one period, and return the reading at its end."""
        self._send(ramp_to(self.channels, command, self.time))
        return self.wait()

    def read(self, name: str) -> Floats:
        """The part of `reading` that is of one channel or entry."""
        return self.reading[columns(name, self.entries)]

    def take(self, label: str = "") -> Trace:
        """Return the periods since the last call, from the last one before them."""
        rows, count = np.array(self._rows), len(self.command)
        self._rows = deque([self._rows[-1]], maxlen=_MOST_PERIODS)
        return Trace(self.channels, self.entries, rows[:, 0], rows[:, 1 : 1 + count], rows[:, 1 + count :], label)


def ramp_to(channels: Channels, command: ArrayLike, start: float, source: str = SOURCE) -> LengthRamp:
    """What reaches a (U,) command in the period from `start`."""
    (values,), count = checked_rows("a command", [np.asarray(command)], len(channels.commands)), len(channels.muscles)
    stiffness = values[count:] if isinstance(channels.stiffness, tuple) else channels.stiffness
    return LengthRamp(list(channels.muscles), values[:count], source, stiffness, None, channels.period, start)


def is_at_home(port: Port, robot: Robot) -> bool:
    """Whether the lengths that are commanded are about those of the robot's home."""
    muscles = [robot.muscle_names.index(name) for name in port.channels.muscles]
    home = holding(robot, robot.home, None)["length"][muscles]
    return bool(np.abs(port.command[: len(muscles)] - home).max() <= _NEAR_HOME)


def channels_match(ours: Channels, theirs: Channels) -> bool:
    """Whether they read and command the same, whatever their networks and their babbling."""
    return len({(*x.addresses.items(), *x.commands, x.stiffness, x.period) for x in (ours, theirs)}) == 1


def chosen(channel: str, address: Address, names: Sequence[str], count: int) -> tuple[list[str], Ints]:
    """Return a channel's entries, and where they are among a field's `count` values. Unnamed ones go by their index."""
    if not 0 < (len(address.entries) or count) <= MAX_ENTRIES:
        raise InputError(
            f"sensors.{channel}: {address.topic}.{address.field} has {count:,} values, not 1 to {MAX_ENTRIES:,}"
        )
    places = {name: index for index, name in enumerate(names if len(names) == count else map(str, range(count)))}
    for entry in address.entries:
        if entry not in places:
            raise InputError(f"sensors.{channel}: in {address.topic}, {unknown('entry', entry, places)}")
    entries = address.entries or tuple(places)
    return [f"{channel}/{entry}" for entry in entries], np.array([places[entry] for entry in entries])


def command_addresses(channels: Channels) -> list[Address]:
    """Where the graph shows the command that stands, whoever sent it."""
    fields = ("position", "velocity") if isinstance(channels.stiffness, tuple) else ("position",)
    return [Address(COMMANDED_MUSCLES, field, tuple(channels.muscles)) for field in fields]


class LoopPort(Port):
    """A robot in this process. Its channels are the graph's state topics. Making one runs it to the end of a period."""

    def __init__(self, loop: Loop, channels: Channels) -> None:
        super().__init__(channels)
        channels.require_fit(loop.robot)
        self._loop, self._watched = loop, WatchedLoop(loop)
        self._states = {state.topic: state for state in all_states(loop)}
        self._commands = [self._found("muscles", address)[1:] for address in command_addresses(channels)]
        found = [self._found(name, address) for name, address in channels.addresses.items()]
        self.entries = [entry for entries, *_ in found for entry in entries]
        self._sensors = [(address, places) for _, address, places in found]
        self.wait()

    def _send(self, ramp: LengthRamp) -> None:
        self._require_working()
        self._loop.send(ramp)

    def _await_period(self) -> tuple[float, Floats, Floats]:
        loop, period, early = self._loop, self.channels.period, self._loop.backend.dt / 2
        end = period * (math.floor((loop.controller.time + early) / period) + 1)
        while loop.controller.time < end - early:
            loop.step()
        self._require_working()
        return end, self._values(self._commands), self._values(self._sensors)

    def _is_behind(self) -> bool:
        return self._loop.controller.time > self.time + self._loop.backend.dt

    def _require_working(self) -> None:
        if trouble := self._watched.trouble:
            raise RobotStopped(trouble)

    def _found(self, channel: str, address: Address) -> tuple[list[str], Address, Ints]:
        if (state := self._states.get(address.topic)) is None:
            raise InputError(f"sensors.{channel}: without ROS, {unknown('topic', address.topic, self._states)}")
        fields: Mapping[str, Floats] = state.fields()
        if address.field not in fields:
            raise InputError(f"sensors.{channel}: in {address.topic}, {unknown('field', address.field, fields)}")
        entries, places = chosen(channel, address, state.names, len(fields[address.field]))
        return entries, address, places

    def _values(self, wanted: Sequence[tuple[Address, Ints]]) -> Floats:
        return np.concatenate([self._states[topic].fields()[field][places] for (topic, field, _), places in wanted])
