"""A trained dynamic schema, and its file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike

import numpy as np
from numpy.typing import ArrayLike

from myoloop.body.robot import Robot
from myoloop.errors import InputError, unknown
from myoloop.jit import Bools, Floats
from myoloop.schema.dynamic.channels import Channels
from myoloop.schema.dynamic.recurrence import Unrolled, Weights, new_layers
from myoloop.schema.dynamic.scales import Scales
from myoloop.schema.dynamic.trace import Trace, channel_of
from myoloop.schema.kinds import DYNAMIC
from myoloop.schema.soap import Singles
from myoloop.schema.storage import read_schema, write_schema

_FARTHEST = 30.0  # spreads from the mean, at which a wild reading is cut off
_LAYERS = ("first", "second", "last")


@dataclass(frozen=True, eq=False)
class DynamicSchema:
    """x(t + 1) = h(x(t), Δl_ref, m, p): Eqs. 35–37, with a parametric bias p. It never changes.

    Arrays of D readings and U commands are in the sensors' own units. A reading of NaN is masked.

    Attributes:
        entries: (D,) the readings' names.
        biases: (P,) for each label that it was trained on. Zeros stand for any of them.
        noise: (D,) the σ of its predictions one period ahead.
    """

    robot: Robot
    channels: Channels
    entries: Sequence[str]
    reading_scales: Scales
    command_scales: Scales
    layers: Sequence[Singles]
    biases: Mapping[str, Floats]
    noise: Floats

    def simulate(self, commands: ArrayLike, bias: str | ArrayLike | None = None, past: Trace | None = None) -> Floats:
        """(T, D) the readings when each of (T, U) commands has been reached.

        It starts from the end of `past`. Without one, it has only the commands to go by.
        """
        ahead = checked_rows("commands", commands, len(self.channels.commands))
        if past is None:
            before, readings = ahead[:1], np.full((1, len(self.entries)), np.nan)
        else:
            self.require_fit(past)
            past = past[-self.channels.network.memory :]
            before, readings = checked_rows("commands", past.commands, ahead.shape[1]), past.readings
        hidden = np.full((len(ahead) - 1, len(self.entries)), np.nan)
        return self.run(np.vstack([before, ahead]), np.vstack([readings, hidden]), self.bias(bias))[-len(ahead) :]

    def bias(self, given: str | ArrayLike | None) -> Floats:
        """(P,) that of a label, the one given, or the neutral one."""
        size = self.channels.network.bias_size
        if isinstance(given, str):
            if given not in self.biases:
                raise InputError(unknown("label", given, self.biases))
            return self.biases[given].copy()
        return np.zeros(size) if given is None else checked_rows("a bias", [np.asarray(given)], size)[0]

    def require_fit(self, trace: Trace) -> None:
        require_alike(trace, self.channels, self.entries)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a `.npz` file, which `load_dynamic` reads."""
        arrays = {
            "channels": self.channels.model_dump_json(),
            "entries": self.entries,
            "labels": list(self.biases),
            "biases": list(self.biases.values()),
            "reading_scales": self.reading_scales,
            "command_scales": self.command_scales,
            "noise": self.noise,
        } | dict(zip(_LAYERS, self.layers, strict=True))
        write_schema(path, self.robot, DYNAMIC, {name: np.array(values) for name, values in arrays.items()})

    @cached_property
    def weights(self) -> Weights:
        scales = self.reading_scales
        rest = (values.astype(np.float32) for values in (scales.stride / scales.spread, *scales.bounds()))
        return Weights(*self.layers, *rest)

    @cached_property
    def membership(self) -> Bools:
        """(D, C) whether an entry is of a channel."""
        return np.equal.outer([channel_of(entry) for entry in self.entries], list(self.channels.sensors))

    def run(self, commands: Floats, readings: Floats, bias: Floats, guess: Floats | None = None) -> Floats:
        """(T, ..., D) what each of (T, ..., D) readings is followed by, under (T + 1, ..., U) commands.

        `guess` stands for those of the first readings that are masked.
        """
        shape = readings.shape
        scaled = self.scaled(readings).reshape(shape[0], -1, shape[-1])
        commands = commands.reshape(len(commands), scaled.shape[1], -1)
        unrolled = Unrolled(self.weights, *scaled.shape[:2])
        self.start(unrolled, scaled[0], 0.0 if guess is None else self.scaled(guess))
        return self.unscaled(unrolled.forward(scaled, self.inputs(commands, scaled, bias))).reshape(shape)

    def scaled(self, readings: Floats) -> Singles:
        return np.clip(self.reading_scales.scaled(readings), -_FARTHEST, _FARTHEST).astype(np.float32)

    def unscaled(self, predictions: Singles) -> Floats:
        return self.reading_scales.unscaled(predictions.astype(float))

    def start(self, unrolled: Unrolled, first: Singles, guess: Singles | float = 0.0) -> None:
        """Begin at the first scaled readings, with no surprise."""
        unrolled.predictions[0] = np.where(np.isnan(first), guess, first)

    def inputs(self, commands: Floats, readings: Singles, bias: Floats | Singles) -> Singles:
        """(T, B, K) the network's u: the next command, its change, the bias, the share of each channel read, and 1."""
        scales, count = self.command_scales, commands.shape[-1]
        inputs = np.ones((*readings.shape[:2], input_count(self.channels)), np.float32)
        inputs[..., :count], inputs[..., count : 2 * count] = scales.scaled(commands[1:]), np.diff(commands, axis=0)
        inputs[..., count : 2 * count] /= scales.stride
        inputs[..., self.bias_columns] = bias
        shares = (self.membership / self.membership.sum(axis=0)).astype(np.float32)
        inputs[..., self.bias_columns.stop : -1] = np.isfinite(readings).astype(np.float32) @ shares
        return inputs

    @cached_property
    def bias_columns(self) -> slice:
        first = 2 * len(self.channels.commands)
        return slice(first, first + self.channels.network.bias_size)


def input_count(channels: Channels) -> int:
    return 2 * len(channels.commands) + channels.network.bias_size + len(channels.sensors) + 1


def checked_rows(what: str, given: ArrayLike, width: int) -> Floats:
    rows = np.array(given, float)
    if rows.ndim != 2 or rows.shape[1] != width or not len(rows) or not np.isfinite(rows).all():
        raise InputError(f"{what} must be rows of {width} finite numbers, not an array of shape {rows.shape}")
    return rows


def require_alike(trace: Trace, channels: Channels, entries: Sequence[str]) -> None:
    """Refuse a trace that was read or commanded in another way."""
    theirs = trace.channels
    for what, ours, given in (
        ("readings", list(entries), list(trace.entries)),
        ("commands", channels.commands, theirs.commands),
        ("period", [channels.period], [theirs.period]),
        ("stiffness", [channels.stiffness], [theirs.stiffness]),
    ):
        if ours != given:
            odd = [item for item in [*ours, *given] if item not in ours or item not in given]
            raise InputError(f"the {what} of a trace must be the schema's, but differ in {odd[:4] or 'order'}")


def load_dynamic(path: str | PathLike[str], robot: Robot) -> DynamicSchema:
    """Open a saved dynamic schema."""
    kind, _, arrays = read_schema(path, robot)
    if kind != DYNAMIC:
        raise InputError(f"{path}: it is a static body schema, not a dynamic one")
    try:
        channels, entries = Channels.model_validate_json(str(arrays["channels"])), arrays["entries"].tolist()
        channels.require_fit(robot)
        blank = new_layers(len(entries), input_count(channels), channels.network.units, np.random.default_rng(0))
        shapes = {name: layer.shape for name, layer in zip(_LAYERS, blank, strict=True)} | {
            "reading_scales": (len(Scales._fields), len(entries)),
            "command_scales": (len(Scales._fields), len(channels.commands)),
            "biases": (len(arrays["labels"]), channels.network.bias_size),
            "noise": (len(entries),),
        }
        for name, shape in shapes.items():  # the kernels check no bounds
            if arrays[name].shape != shape or not np.isfinite(arrays[name]).all():
                raise ValueError(f"{name} must be {shape} finite numbers")
        scales = Scales(*arrays["reading_scales"]), Scales(*arrays["command_scales"])
        layers = [np.ascontiguousarray(arrays[name], np.float32) for name in _LAYERS]
        biases = dict(zip(arrays["labels"].tolist(), arrays["biases"], strict=True))
        return DynamicSchema(robot, channels, entries, *scales, layers, biases, arrays["noise"])
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: a damaged body schema ({type(error).__name__}: {error})") from None
