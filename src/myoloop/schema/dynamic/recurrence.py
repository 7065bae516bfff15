"""The recurrent network, forwards and backwards through time. Training, planning and adapting all run on this.

For a scaled reading x with its mask m, the last prediction x̂, and the exogenous inputs u:

    x̃ = m·x + (1 − m)·x̂,  e = (x̃ − x̂)/s          what is not read is taken from the prediction
    (z, c, g, v) = [x̃, e, u, h]·W₁
    h' = h + σ(z)·(τ(c) − h),  a = σ(g)·v
    b = σ(g₂)·v₂,  (g₂, v₂) = [h', a, 1]·W₂
    x̂' = bound(x̃ + s·[x̃, e, u, h', a, b]·W₃)

s is each entry's usual change in a period. τ(y) = y/√(1 + y²) and σ = (1 + τ)/2 cost far less than tanh.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from myoloop.jit import kernel
from myoloop.schema.soap import Singles

LEAK = np.float32(0.1)  # the slope beyond an entry's bounds
_HALF, _ONE = np.float32(0.5), np.float32(1)


class Weights(NamedTuple):
    """The three layers, and for each of the D entries its `stride` s and its bounds."""

    first: Singles
    second: Singles
    last: Singles
    stride: Singles
    floor: Singles
    ceiling: Singles

    @property
    def units(self) -> int:
        return self.first.shape[1] // 4


def new_layers(entries: int, inputs: int, units: int, random: np.random.Generator) -> list[Singles]:
    """They predict that nothing changes."""
    given = 2 * entries + inputs
    shapes = (given + units, 4 * units), (2 * units + 1, 2 * units)
    hidden = [random.normal(0, rows**-0.5, (rows, columns)).astype(np.float32) for rows, columns in shapes]
    return [*hidden, np.zeros((given + 3 * units, entries), np.float32)]


class Unrolled:
    """The network over T steps of B sequences. Its arrays are overwritten by each run.

    Attributes:
        predictions, states: (T + 1, B, D) x̂ and (T + 1, B, H) h. Set their first rows to start from them.
    """

    def __init__(self, weights: Weights, steps: int, batch: int = 1) -> None:
        self.weights, layers = weights, weights[:3]
        self.predictions = np.zeros((steps + 1, batch, len(weights.stride)), np.float32)
        self.states = np.zeros((steps + 1, batch, weights.units), np.float32)
        self._ins = tuple(np.ones((steps, batch, len(layer)), np.float32) for layer in layers)
        self._outs, self._slopes = (
            tuple(np.zeros((steps, batch, layer.shape[1]), np.float32) for layer in layers) for _ in range(2)
        )

    def forward(self, readings: Singles, inputs: Singles) -> Singles:
        """Return (T, B, D) x̂' from readings of that shape, with NaN where they are masked, and (T, B, K) inputs."""
        self._readings, self._inputs = np.ascontiguousarray(readings), np.ascontiguousarray(inputs)
        _forward(*self.weights, self._readings, self._inputs, self.predictions, self.states, *self._ins, *self._outs)
        return self.predictions[1:]

    def backward(self, slopes: ArrayLike) -> Singles:
        """Return a loss's gradient in the inputs, from its gradient in the last run's result."""
        by_input, given = np.empty_like(self._inputs), np.ascontiguousarray(slopes, np.float32)
        run = self._readings, self.predictions, self.states, self._outs[0], self._outs[1]
        by_first, by_second, by_last = self._slopes
        _backward(*self.weights, *run, given, by_first, by_second, by_last, by_input)
        return by_input

    def restrain(self, most: float) -> Singles:
        """Scale down each sequence's gradient to at most so many times the median's size. Return the (B,) factors."""
        sizes = np.sqrt(np.einsum("tbk,tbk->b", self._slopes[2], self._slopes[2]))
        factors = np.minimum(1, most * np.median(sizes) / (sizes + np.float32(1e-30)))
        for slopes in self._slopes:
            slopes *= factors[:, None]
        return factors

    def layer_gradients(self) -> list[Singles]:
        """The same loss's gradient in the three layers."""
        pairs = zip(self._ins, self._slopes, strict=True)
        return [ins.reshape(-1, ins.shape[2]).T @ slopes.reshape(-1, slopes.shape[2]) for ins, slopes in pairs]


@kernel
def _squashed(y: np.float32) -> tuple[np.float32, np.float32]:
    """τ(y) and its slope."""
    root = _ONE / np.sqrt(_ONE + y * y)
    return y * root, root * root * root


@kernel
def _gated(gates: Singles, values: Singles, out: Singles) -> None:
    for unit in range(len(out)):
        out[unit] = _HALF * (_ONE + _squashed(gates[unit])[0]) * values[unit]


@kernel
def _gated_back(gates: Singles, values: Singles, slopes: Singles, by_gate: Singles, by_value: Singles) -> None:
    for unit in range(len(slopes)):
        level, slope = _squashed(gates[unit])
        by_gate[unit], by_value[unit] = (
            _HALF * slope * values[unit] * slopes[unit],
            _HALF * (_ONE + level) * slopes[unit],
        )


@kernel
def _copy(source: Singles, target: Singles) -> None:
    for index in range(len(source)):  # numba's own assignment of a slice is several times slower
        target[index] = source[index]


@kernel
def _add(source: Singles, target: Singles) -> None:
    for index in range(len(source)):
        target[index] += source[index]


@kernel
def _forward(
    first: Singles,
    second: Singles,
    last: Singles,
    stride: Singles,
    floor: Singles,
    ceiling: Singles,
    readings: Singles,
    inputs: Singles,
    predictions: Singles,
    states: Singles,
    first_in: Singles,
    second_in: Singles,
    last_in: Singles,
    first_out: Singles,
    second_out: Singles,
    last_out: Singles,
) -> None:
    steps, batch, entries = readings.shape
    units, given = states.shape[2], 2 * entries + inputs.shape[2]
    for step in range(steps):
        for row in range(batch):
            taken, read, guessed = first_in[step, row], readings[step, row], predictions[step, row]
            for entry in range(entries):
                taken[entry] = guessed[entry] if np.isnan(read[entry]) else read[entry]
                taken[entries + entry] = (taken[entry] - guessed[entry]) / stride[entry]
            _copy(inputs[step, row], taken[2 * entries :])
            _copy(states[step, row], taken[given:])
        np.dot(first_in[step], first, first_out[step])
        for row in range(batch):
            sums, old, new = first_out[step, row], states[step, row], states[step + 1, row]
            candidates = sums[units:]
            for unit in range(units):
                share = _HALF * (_ONE + _squashed(sums[unit])[0])
                new[unit] = old[unit] + share * (_squashed(candidates[unit])[0] - old[unit])
            _copy(new, second_in[step, row])
            _gated(sums[2 * units :], sums[3 * units :], second_in[step, row, units : 2 * units])
        np.dot(second_in[step], second, second_out[step])
        for row in range(batch):
            gathered, sums = last_in[step, row], second_out[step, row]
            _copy(first_in[step, row, :given], gathered)
            _copy(second_in[step, row, : 2 * units], gathered[given:])
            _gated(sums, sums[units:], gathered[given + 2 * units :])
        np.dot(last_in[step], last, last_out[step])
        for row in range(batch):
            for entry in range(entries):
                free = first_in[step, row, entry] + stride[entry] * last_out[step, row, entry]
                bounded = min(max(free, floor[entry]), ceiling[entry])
                predictions[step + 1, row, entry] = bounded + LEAK * (free - bounded)


@kernel
def _backward(
    first: Singles,
    second: Singles,
    last: Singles,
    stride: Singles,
    floor: Singles,
    ceiling: Singles,
    readings: Singles,
    predictions: Singles,
    states: Singles,
    first_out: Singles,
    second_out: Singles,
    slopes: Singles,
    by_first_out: Singles,
    by_second_out: Singles,
    by_last_out: Singles,
    by_input: Singles,
) -> None:
    steps, batch, entries = readings.shape
    units, given = states.shape[2], 2 * entries + by_input.shape[2]
    by_prediction, by_state = np.zeros((batch, entries), np.float32), np.zeros((batch, units), np.float32)
    for step in range(steps - 1, -1, -1):
        for row in range(batch):
            for entry in range(entries):
                is_within = floor[entry] <= predictions[step + 1, row, entry] <= ceiling[entry]
                slope = (by_prediction[row, entry] + slopes[step, row, entry]) * (_ONE if is_within else LEAK)
                by_prediction[row, entry], by_last_out[step, row, entry] = slope, slope * stride[entry]
        by_last_in = np.dot(by_last_out[step], last.T)
        for row in range(batch):
            sums, by_sums = second_out[step, row], by_second_out[step, row]
            _gated_back(sums, sums[units:], by_last_in[row, given + 2 * units :], by_sums, by_sums[units:])
        by_second_in = np.dot(by_second_out[step], second.T)
        for row in range(batch):
            sums, by_sums, by_middle = first_out[step, row], by_first_out[step, row], by_second_in[row]
            _add(by_last_in[row, given : given + 2 * units], by_middle)
            candidates, by_candidates, old, carried = sums[units:], by_sums[units:], states[step, row], by_state[row]
            for unit in range(units):
                (level, gate_slope), (candidate, slope) = _squashed(sums[unit]), _squashed(candidates[unit])
                share, by_new = _HALF * (_ONE + level), by_middle[unit] + carried[unit]
                by_sums[unit] = by_new * _HALF * gate_slope * (candidate - old[unit])
                by_candidates[unit], carried[unit] = by_new * share * slope, by_new * (_ONE - share)
            gates, values = slice(2 * units, 3 * units), slice(3 * units, 4 * units)
            _gated_back(sums[gates], sums[values], by_middle[units : 2 * units], by_sums[gates], by_sums[values])
        by_first_in = np.dot(by_first_out[step], first.T)
        for row in range(batch):
            by_taken = by_first_in[row]
            _add(by_last_in[row, :given], by_taken)
            _add(by_taken[given:], by_state[row])
            _copy(by_taken[2 * entries : given], by_input[step, row])
            for entry in range(entries):
                if np.isnan(readings[step, row, entry]):
                    by_prediction[row, entry] += by_taken[entry]
                else:
                    by_prediction[row, entry] = -by_taken[entries + entry] / stride[entry]
