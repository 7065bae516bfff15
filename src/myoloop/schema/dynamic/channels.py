"""The channels file: what a dynamic schema reads, what it commands, and how large it is."""

import re
from os import PathLike
from pathlib import Path
from typing import Annotated, NamedTuple, Self

from pydantic import AfterValidator, model_validator

from myoloop.body.robot import Robot
from myoloop.body.yaml_file import Source
from myoloop.errors import InputError, unknown
from myoloop.settings import Settings, setting, versioned

FORMAT = 1
MAX_CHANNELS, MAX_ENTRIES = 32, 1024  # the second counts all their values
LENGTH, STIFFNESS = "length_command", "stiffness_command"  # the names of the commands, among those of the channels
_ADDRESS = re.compile(r"(/?\w+(?:/\w+)*)\.(\w+(?:\.\w+)*)(?:\[([^][]+)\])?", re.ASCII)


class Address(NamedTuple):
    """Where a channel's numbers are: `TOPIC.FIELD`, or `TOPIC.FIELD[a, b]` for some entries, by name or by index."""

    topic: str
    field: str
    entries: tuple[str, ...]

    @classmethod
    def parsed(cls, text: str) -> Self:
        if not (found := _ADDRESS.fullmatch(text.strip())):
            raise ValueError("give TOPIC.FIELD, as in muscle_states.effort or joint_states.position[elbow]")
        topic, field, chosen = found.groups()
        entries = tuple(entry.strip() for entry in chosen.split(",")) if chosen else ()
        if len(set(entries)) < len(entries):
            raise ValueError("an entry is named twice")
        return cls(topic, field, entries)


def _address(text: str) -> str:
    Address.parsed(text)
    return text


def _travel(bounds: tuple[float, float]) -> tuple[float, float]:
    if max(map(abs, bounds)) > 0.5:
        raise ValueError("must be in metres and at most 0.5: this looks like millimetres")
    if not bounds[0] < bounds[1]:
        raise ValueError("give the lower bound first")
    return bounds


class Network(Settings):
    """The size of a dynamic schema's network, and its training."""

    units: int = setting(48, "", "Of each of its layers", 4, 256)
    bias_size: int = setting(4, "", "Of the parametric bias", 1, 32)
    memory: int = setting(20, "periods", "How far back it looks", 1, 200)
    horizon: int = setting(20, "periods", "How far ahead it is trained to see", 1, 200)
    steps: int = setting(1000, "", "Of training", 1, 100_000)
    restraint: float = setting(1.0, "", "On its weights. More suits scarce or noisy data, less fits finer detail", 0, 5)
    knee: float = setting(0.1, "spreads", "An error beyond this counts by its size, and not by its square", 0.001, 100)
    drift: float = setting(
        0.0, "", "Of the slow differences between runs, how much training adds at random. Try 0.7 for grasps", 0, 3
    )


class Channels(Settings):
    """The top level of a channels file."""

    format: int = setting(FORMAT, "", "The version of this format", 1)
    sensors: dict[str, Annotated[str, AfterValidator(_address)]] = setting(
        ..., "", "By a name of your choice, `TOPIC.FIELD`, or `TOPIC.FIELD[a, b]` for some of its entries"
    )
    muscles: dict[str, Annotated[tuple[float, float], AfterValidator(_travel)]] = setting(
        ..., "m", "Those that it commands, each with the least and the most that babbling adds to its first length"
    )
    stiffness: float | tuple[float, float] = setting(
        20_000.0, "N/m", "Of their commands. Given a range, it is commanded too"
    )
    period: float = setting(0.1, "s", "Between two commands, and two readings; a multiple of 0.01", 0.02, 2)
    network: Network = setting(Network(), "", "Its size and training")

    @model_validator(mode="before")
    @classmethod
    def _not_from_the_future(cls, given: object) -> object:
        return versioned(given, FORMAT, "`sensors:` and `muscles:`")

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if not (0 < len(self.sensors) <= MAX_CHANNELS and self.muscles):
            raise ValueError(f"give 1 to {MAX_CHANNELS} `sensors`, and at least one of the `muscles`")
        for name in self.sensors:
            if name in (LENGTH, STIFFNESS) or not re.fullmatch(r"\w+", name):
                raise ValueError(f"sensors: {name!r:.100} must be one word, other than {LENGTH} and {STIFFNESS}")
        least, most = self.stiffness if isinstance(self.stiffness, tuple) else (self.stiffness, 1e6 + 1)
        if not 10 <= least < most <= 1e6 + 1:
            raise ValueError("stiffness: must lie from 10 to 1,000,000 N/m, and a range must rise")
        if abs(100 * self.period - round(100 * self.period)) > 1e-9:
            raise ValueError("period: must be a multiple of 0.01 s, at which the state topics come")
        return self

    @property
    def addresses(self) -> dict[str, Address]:
        return {name: Address.parsed(text) for name, text in self.sensors.items()}

    @property
    def commands(self) -> list[str]:
        """The names of a command's U values: each muscle's length, and then each one's stiffness if that varies."""
        kinds = (LENGTH, STIFFNESS) if isinstance(self.stiffness, tuple) else (LENGTH,)
        return [f"{kind}/{muscle}" for kind in kinds for muscle in self.muscles]

    def require_fit(self, robot: Robot) -> None:
        for name in self.muscles:
            if name not in robot.muscle_names:
                raise InputError(f"muscles: {unknown('muscle', name, robot.muscle_names)}")


def load_channels(path: str | PathLike[str], robot: Robot) -> Channels:
    source = Source(Path(path))
    channels = source.validate(Channels, source.read_yaml())
    try:
        channels.require_fit(robot)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return channels
