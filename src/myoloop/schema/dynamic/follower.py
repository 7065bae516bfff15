"""A dynamic schema that follows a robot: it fills in lost sensors, notices what is odd, and adapts its bias."""

from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize

from myoloop.errors import InputError
from myoloop.jit import Floats
from myoloop.schema.dynamic.recurrence import Unrolled
from myoloop.schema.dynamic.schema import DynamicSchema, checked_rows
from myoloop.schema.dynamic.trace import Trace
from myoloop.schema.soap import Singles

EVIDENCE = 5.0  # s of the past, on which the bias is judged
_BIAS_STEPS = 8
_BIAS_DOUBT = 1e-3  # the weight of the bias's distance from where it was


class _Period(NamedTuple):
    command: Floats
    reading: Floats
    estimate: Floats


class Follower:
    """Give it each period's command and reading. `bias` is a label, a bias, or None for the neutral one.

    Attributes:
        bias: (P,) the one in use.
        estimate: (D,) the last reading, with its predictions for what was not read.
        anomaly: (D,) how far each was from its prediction, in σ. It is 0 where there was nothing to compare.
    """

    def __init__(self, schema: DynamicSchema, bias: str | ArrayLike | None = None) -> None:
        self.schema, self.bias = schema, schema.bias(bias)
        self._memory = schema.channels.network.memory
        self._past: deque[_Period] = deque(maxlen=max(self._memory, round(EVIDENCE / schema.channels.period)) + 1)
        self.estimate, self.anomaly = schema.reading_scales.mean.copy(), np.zeros(len(schema.entries))

    def __len__(self) -> int:
        """The periods that it remembers."""
        return len(self._past)

    @property
    def command(self) -> Floats:
        """(U,) the last."""
        self._require_past(1)
        return self._past[-1].command

    def update(self, command: ArrayLike, reading: ArrayLike) -> None:
        """One period has passed: the (U,) command is reached, and the sensors read (D,), with NaN for any lost."""
        schema = self.schema
        reached, read = (
            checked_rows("a command", [np.asarray(command)], len(schema.command_scales.mean))[0],
            np.array(reading, float),
        )
        if read.shape != self.estimate.shape:
            raise InputError(f"a reading must be {len(self.estimate)} numbers, not an array of shape {read.shape}")
        is_read = np.isfinite(read)
        expected = (
            self.predict([reached])[0]
            if self._past
            else np.where(is_read, read, schema.simulate([reached], self.bias)[0])
        )
        self.estimate = np.where(is_read, read, expected)
        self.anomaly = np.abs(self.estimate - expected) / schema.noise
        self._past.append(_Period(reached, np.where(is_read, read, np.nan), self.estimate))

    def follow(self, trace: Trace) -> None:
        """Take all the periods of a trace."""
        self.schema.require_fit(trace)
        for command, reading in zip(trace.commands, trace.readings, strict=True):
            self.update(command, reading)

    def forget(self) -> None:
        """Drop the past, as after a gap or for a new grasp. The bias stays."""
        self._past.clear()

    def predict(self, commands: ArrayLike) -> Floats:
        """(T, D) the readings when each of the next (T, U) commands has been reached."""
        ahead = checked_rows("commands", commands, len(self.command))
        before, readings, estimates = self._recent(self._memory)
        readings = np.vstack([readings, np.full((len(ahead) - 1, readings.shape[1]), np.nan)])
        return self.schema.run(np.vstack([before, ahead]), readings, self.bias, estimates[0])[-len(ahead) :]

    def begin(self, unrolled: Unrolled) -> Singles:
        """Make a run start from now. Return the (D,) scaled reading for its first step."""
        self._require_past(1)
        schema, (commands, readings, estimates) = self.schema, self._recent(self._memory)
        scaled, past = schema.scaled(readings)[:, None], Unrolled(schema.weights, len(readings) - 1)
        schema.start(past, scaled[0], schema.scaled(estimates[0]))
        if len(readings) > 1:
            past.forward(scaled[:-1], schema.inputs(commands[:, None], scaled[:-1], self.bias))
        unrolled.predictions[0], unrolled.states[0] = past.predictions[-1], past.states[-1]
        return scaled[-1, 0]

    def misfits(self) -> dict[str, float]:
        """How badly each label's bias explains the last seconds."""
        evidence = _Evidence(self.schema, *self._recent(len(self._past), fewest=2)[:2])
        return {label: evidence.loss(bias)[0] for label, bias in self.schema.biases.items()}

    def recognise(self) -> str:
        """Take the bias that best explains the last seconds, among those of the labels. Return that label."""
        misfits = self.misfits()
        label = min(misfits, key=misfits.__getitem__)
        self.bias = self.schema.bias(label)
        return label

    def adapt(self) -> None:
        """Move the bias alone towards what explains the last seconds, within the span of those that were trained."""
        evidence, before = _Evidence(self.schema, *self._recent(len(self._past), fewest=2)[:2]), self.bias

        def loss(bias: Floats) -> tuple[float, Floats]:
            value, slope = evidence.loss(bias)
            return value + _BIAS_DOUBT * np.sum((bias - before) ** 2) / 2, slope + _BIAS_DOUBT * (bias - before)

        known = np.array([*self.schema.biases.values(), 0 * before])
        margin = np.ptp(known, axis=0) / 4
        bounds = np.transpose([known.min(axis=0) - margin, known.max(axis=0) + margin])
        found = minimize(loss, np.clip(before, *bounds.T), jac=True, bounds=bounds, options={"maxiter": _BIAS_STEPS})
        self.bias = found.x if np.isfinite(found.fun) else before

    def _recent(self, count: int, fewest: int = 1) -> tuple[Floats, ...]:
        self._require_past(fewest)
        return tuple(np.array(column[-count:]) for column in zip(*self._past, strict=True))

    def _require_past(self, periods: int) -> None:
        if len(self._past) < periods:
            raise InputError(f"that needs {periods} of the robot's periods, and `update` has given {len(self._past)}")


class _Evidence:
    """Short runs through the past, from commands alone and from a first reading. The bias must explain them."""

    def __init__(self, schema: DynamicSchema, commands: Floats, readings: Floats) -> None:
        steps = min(schema.channels.network.horizon, len(commands) - 1)
        starts = np.unique(np.linspace(0, len(commands) - 1 - steps, 6).astype(int))
        rows = np.tile(starts, 2) + np.arange(steps + 1)[:, None]
        scaled = schema.scaled(readings)[rows]
        self._schema, self._targets, self._shown = schema, scaled[1:], np.full_like(scaled[1:], np.nan)
        self._shown[0, : len(starts)] = scaled[0, : len(starts)]
        self._unrolled, self._inputs = (
            Unrolled(schema.weights, *rows[1:].shape),
            schema.inputs(commands[rows], self._shown, schema.bias(None)),
        )
        schema.start(self._unrolled, self._shown[0])

    def loss(self, bias: Floats) -> tuple[float, Floats]:
        """The mean of log(1 + error²), in spreads, and its gradient."""
        columns = self._schema.bias_columns
        self._inputs[..., columns] = bias
        errors = np.nan_to_num(self._unrolled.forward(self._shown, self._inputs) - self._targets)
        slopes = self._unrolled.backward(2 * errors / (1 + errors**2) / errors.size)
        return float(np.log1p(errors**2).mean(dtype=float)), slopes[..., columns].sum(axis=(0, 1), dtype=float)
