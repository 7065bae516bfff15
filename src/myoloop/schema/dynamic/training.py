"""Training a dynamic schema through time, under masks that are drawn at random."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.ndimage import uniform_filter1d
from threadpoolctl import threadpool_limits

from myoloop.body.robot import Robot
from myoloop.errors import InputError
from myoloop.jit import Bools, Floats, Ints
from myoloop.schema.dynamic.channels import MAX_ENTRIES
from myoloop.schema.dynamic.recurrence import Unrolled, new_layers
from myoloop.schema.dynamic.scales import Scales, scales_of
from myoloop.schema.dynamic.schema import DynamicSchema, input_count, require_alike
from myoloop.schema.dynamic.trace import Trace
from myoloop.schema.dynamic.windows import Windows
from myoloop.schema.schema import Progress
from myoloop.schema.soap import Singles, Soap

FEWEST_PERIODS = 50
_BATCH = 32
_RATE, _FINER = 0.03, 0.3  # the second is its share when training goes on
_DECAY, _THINNING = 0.4, 0.06  # a muscle's friction is its own, so most weights should be zero
_BLIND, _PARTIAL, _NAMELESS = 0.05, 0.1, 0.05  # shares of the windows: commands alone, some channels lost, no bias
_LOUDEST = 2.0  # times the median window's gradient. One that runs away would drown the batch
_BIAS_SIZE = 0.5  # of each label's at the start


def train_dynamic(
    robot: Robot, traces: Sequence[Trace], seed: int = 0, progress: Progress | None = None
) -> DynamicSchema:
    """Learn a schema from nothing. The traces' channels say how large, and for how long."""
    stretches, random = _stretches(traces), np.random.default_rng(seed)
    channels, entries = stretches[0].channels, list(stretches[0].entries)
    channels.require_fit(robot)
    layers = new_layers(len(entries), input_count(channels), channels.network.units, random)
    labels = list(dict.fromkeys(part.label for part in stretches))
    biases = random.normal(0, _BIAS_SIZE * (len(labels) > 1), (len(labels), channels.network.bias_size))
    named = dict(zip(labels, biases, strict=True))
    blank = DynamicSchema(robot, channels, entries, *scales_of(stretches), layers, named, np.ones(len(entries)))
    return _trained(blank, stretches, channels.network.steps, _RATE, random, progress)


def retrained(
    schema: DynamicSchema,
    traces: Sequence[Trace],
    steps: int | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> DynamicSchema:
    """Go on from a schema's weights. A new label gains a bias, and the planner may then use the new commands too."""
    stretches = _stretches(traces)
    schema.require_fit(stretches[0])
    biases = {part.label: schema.bias(None) for part in stretches} | dict(schema.biases)
    old, new = schema.command_scales, Scales.of(schema.channels.commands, [part.commands for part in stretches])
    wider = old._replace(
        lowest=np.minimum(old.lowest, new.lowest),
        highest=np.maximum(old.highest, new.highest),
        fastest=np.maximum(old.fastest, new.fastest),
    )
    start, steps = replace(schema, biases=biases, command_scales=wider), steps or schema.channels.network.steps
    return _trained(start, stretches, steps, _FINER * _RATE, np.random.default_rng(seed), progress)


def _stretches(traces: Sequence[Trace]) -> list[Trace]:
    for trace in traces:
        require_alike(trace, traces[0].channels, traces[0].entries)
    stretches = [part for trace in traces for part in trace.stretches()]
    if (periods := sum(map(len, stretches))) < FEWEST_PERIODS:
        raise InputError(f"there is too little to learn from: {periods} periods, where {FEWEST_PERIODS} are the least")
    if len(entries := traces[0].entries) > MAX_ENTRIES:
        raise InputError(f"the channels have {len(entries):,} values, and the limit is {MAX_ENTRIES:,}")
    if not any(np.ptp(part.commands, axis=0).any() for part in stretches):
        raise InputError("there is too little to learn from: the commands never change")
    return [replace(part, readings=np.where(np.isinf(part.readings), np.nan, part.readings)) for part in stretches]


def _trained(
    start: DynamicSchema,
    stretches: list[Trace],
    steps: int,
    rate: float,
    random: np.random.Generator,
    progress: Progress | None,
) -> DynamicSchema:
    schema = replace(start, layers=[layer.copy() for layer in start.layers])
    labels, biases = list(schema.biases), np.array(list(schema.biases.values()), np.float32)
    lessons = _Lessons(schema, stretches, np.array([labels.index(part.label) for part in stretches]), random)
    restraint, usual = schema.channels.network.restraint, np.inf
    optimisers = [Soap(layer, steps, rate, restraint * _DECAY, restraint * _THINNING) for layer in schema.layers]
    optimisers.append(Soap(biases, steps, rate))
    with threadpool_limits(1):  # the other cores are the robot's
        for step in range(steps):
            gradients = lessons.gradients(biases)
            size = sum(float(np.vdot(gradient, gradient)) for gradient in gradients) ** 0.5
            if not 0 < size < np.inf:
                continue
            allowed = min(size, 2 * usual)  # a run that blew up must not undo the rest
            usual = allowed if np.isinf(usual) else usual + 0.05 * (allowed - usual)
            for optimiser, gradient in zip(optimisers, gradients, strict=True):
                optimiser.step(gradient * np.float32(allowed / size))
            if progress:
                progress(step / steps)
    return replace(schema, biases=dict(zip(labels, biases.astype(float), strict=True)), noise=lessons.noise(biases))


class _Lessons:
    """Draws windows. Most show the readings for a while, and then only the commands: the two masks of Eq. 37."""

    def __init__(
        self, schema: DynamicSchema, stretches: list[Trace], labels: Ints, random: np.random.Generator
    ) -> None:
        self._schema, self._windows, self._random = schema, Windows(stretches), random
        self._readings, self._labels = schema.scaled(self._windows.readings), labels[self._windows.owners]
        self._memory = schema.channels.network.memory
        self._steps = self._memory + schema.channels.network.horizon - 1
        self._unrolled = Unrolled(schema.weights, self._steps, _BATCH)
        self._drifts = self._slow_residuals() if schema.channels.network.drift else None
        # An image must not drown a speed, nor a speed an image.
        weights = schema.membership @ schema.membership.sum(axis=0) ** -0.5
        self._weights = (weights / weights.sum() / _BATCH).astype(np.float32)

    def gradients(self, biases: Singles) -> list[Singles]:
        """Of the layers and then the biases, on a new batch."""
        random, schema = self._random, self._schema
        kinds, steps = random.random(_BATCH), np.arange(self._steps)[:, None]
        cuts = np.minimum(random.integers(1, 3 * self._memory // 2 + 1, _BATCH), self._memory)
        is_shown = (steps < np.where(kinds < _BLIND, 0, cuts))[..., None].repeat(len(schema.entries), axis=2)
        partial = np.flatnonzero(kinds > 1 - _PARTIAL)
        is_channel_kept = random.random((len(partial), len(schema.channels.sensors))) < 0.7
        is_entry_kept = random.random((len(partial), len(schema.entries))) > 0.1 * (
            random.random((len(partial), 1)) < 0.5
        )
        is_shown[:, partial] = is_channel_kept @ schema.membership.T & is_entry_kept
        is_named = random.random((_BATCH, 1)) > _NAMELESS
        errors, labels = self._errors(is_shown, biases, is_named)
        knee = schema.channels.network.knee
        slopes = np.clip(np.nan_to_num(errors), -knee, knee) * self._weights
        by_bias = self._unrolled.backward(slopes)[..., schema.bias_columns].sum(axis=0) * is_named
        by_bias *= self._unrolled.restrain(_LOUDEST)[:, None]
        by_label = np.equal.outer(np.arange(len(biases)), labels).astype(np.float32) @ by_bias
        return [*self._unrolled.layer_gradients(), by_label * (len(biases) > 1)]

    def noise(self, biases: Singles) -> Floats:
        """(D,) the RMS error one period ahead."""
        shown, spread = np.ones((self._steps, _BATCH, 1), bool), self._schema.reading_scales.spread
        errors = np.vstack([self._errors(shown, biases, True)[0][: self._memory] for _ in range(10)])
        squares, counts = np.nansum(errors**2, axis=(0, 1)), np.isfinite(errors).sum(axis=(0, 1))
        return spread * np.sqrt((squares + 1e-3) / (counts + 1e-3))

    def _errors(self, is_shown: Bools, biases: Singles, is_named: Bools | bool) -> tuple[Singles, Ints]:
        schema, windows = self._schema, self._windows
        # Drawn by its middle, so that the ends of a stretch get their share.
        middles = self._random.integers(len(self._readings), size=_BATCH)
        starts = np.clip(middles - self._memory, windows.firsts[middles], windows.lasts[middles] - 1)
        rows, is_there = windows.rows(starts, self._steps)
        readings = np.where(is_there[..., None], self._readings[rows], np.float32(np.nan))
        labels = self._labels[starts]
        if self._drifts is not None:  # or it would learn each run's offsets by heart, and not read them off the past
            sizes = self._random.normal(0, schema.channels.network.drift, (_BATCH, 1))
            readings += sizes * [self._random.choice(self._drifts[label]) for label in labels]
        shown = np.where(is_shown, readings[:-1], np.float32(np.nan))
        is_guessed = is_shown[0].any(axis=1, keepdims=True) & (self._random.random((_BATCH, 1)) < 0.5)
        schema.start(self._unrolled, shown[0], np.nan_to_num(readings[0]) * is_guessed)
        inputs = schema.inputs(windows.commands[rows], shown, biases[labels] * is_named)
        return self._unrolled.forward(shown, inputs) - readings[1:], labels

    def _slow_residuals(self) -> dict[int, Floats]:
        """By label, (R, D) the slow part of what its commands do not explain linearly."""
        commands, residuals = self._schema.command_scales.scaled(self._windows.commands), {}
        for label in np.unique(self._labels).tolist():
            is_own = self._labels == label
            causes, effects = np.column_stack([commands[is_own], np.ones(is_own.sum())]), self._readings[is_own]
            left = np.nan_to_num(effects - causes @ np.linalg.lstsq(causes, np.nan_to_num(effects))[0])
            residuals[label] = uniform_filter1d(left, self._steps, axis=0)
        return residuals
