"""What was commanded and read, period by period."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from myoloop.errors import InputError, unknown
from myoloop.jit import Floats, Ints
from myoloop.schema.dynamic.channels import Channels


@dataclass(frozen=True, eq=False)
class Trace:
    """T periods in one situation, in the sensors' own units. Slicing picks some.

    Attributes:
        entries: (D,) the readings' names, each `CHANNEL/ENTRY`.
        times: (T,) on the robot's clock, in s. A step of more than a period is a gap.
        commands: (T, U) as they stood at those times, in the order of `channels.commands`.
        readings: (T, D). NaN is one that was not made.
        label: names the object or situation. Traces of one label share a parametric bias.
    """

    channels: Channels
    entries: Sequence[str]
    times: Floats
    commands: Floats
    readings: Floats
    label: str = ""

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice) -> Self:
        return replace(self, times=self.times[rows], commands=self.commands[rows], readings=self.readings[rows])

    @property
    def duration(self) -> float:
        return len(self) * self.channels.period

    def of(self, name: str) -> Floats:
        """(T, K) the values of a channel, of one entry or of a command."""
        names = [*self.entries, *self.channels.commands]
        return np.hstack([self.readings, self.commands])[:, columns(name, names)]

    def stretches(self) -> list[Self]:
        """Its parts of two periods or more that have no gap, and whose commands are all known."""
        is_known = np.isfinite(self.commands.sum(axis=1))
        is_joined = (np.abs(np.diff(self.times) / self.channels.period - 1) < 0.5) & is_known[1:] & is_known[:-1]
        edges = np.flatnonzero(np.diff(is_joined, prepend=False, append=False)).reshape(-1, 2)
        return [self[first : last + 1] for first, last in edges]


def channel_of(entry: str) -> str:
    return entry.partition("/")[0]


def columns(name: str, entries: Sequence[str]) -> Ints:
    """Where an entry is, or all those of a channel."""
    if not (found := [index for index, entry in enumerate(entries) if name in (entry, channel_of(entry))]):
        raise InputError(unknown("channel or entry", name, [*dict.fromkeys(map(channel_of, entries)), *entries]))
    return np.array(found)
