"""The baseline of planning: the same network, cost and optimiser, with gradients by backpropagation in eager torch.

It is given the network's state and the bounds for free, which our planner works out within its own time.
"""

import time

import numpy as np
import torch
from scipy.optimize import Bounds, minimize

from myoloop.schema.dynamic.planner import STRAYING, Problem
from myoloop.schema.dynamic.recurrence import LEAK, Unrolled


def unroll(weights, prediction, state, readings, inputs):
    """(T, ..., D) as `Unrolled.forward`, from tensors. A reading of None is all masked."""
    first, second, last, stride, floor, ceiling = weights
    one, predictions = torch.ones_like(state[..., :1]), []
    for reading, given in zip(readings, inputs, strict=True):
        taken = prediction if reading is None else torch.where(reading.isnan(), prediction, reading)
        known = torch.cat([taken, (taken - prediction) / stride, given], -1)
        share, candidate, gate, value = (torch.cat([known, state], -1) @ first).chunk(4, -1)
        state, gated = torch.lerp(state, _squashed(candidate), _gate(share)), _gate(gate) * value
        gate, value = (torch.cat([state, gated, one], -1) @ second).chunk(2, -1)
        free = taken + stride * (torch.cat([known, state, gated, _gate(gate) * value], -1) @ last)
        prediction = torch.lerp(free.clamp(floor, ceiling), free, float(LEAK))
        predictions.append(prediction)
    return torch.stack(predictions)


def _squashed(values):
    return values * torch.rsqrt(1 + values * values)


def _gate(values):
    return 0.5 + 0.5 * _squashed(values)


def _tensor(values):
    return torch.tensor(np.asarray(values), dtype=torch.float32)


class EagerPlanner:
    """Plans to hold `contact` at `first`, as `planner` does for the goal of `holding`."""

    def __init__(self, planner, first):
        torch.set_num_threads(1)
        self._follower, self._settings = planner.follower, planner.settings
        schema = self._follower.schema
        self._weights = [_tensor(part) for part in schema.weights]
        self._columns = torch.tensor([entry.startswith("contact/") for entry in schema.entries])
        mean, spread = (part[self._columns] for part in schema.reading_scales[:2])
        self._target, self._shares = _tensor((first - mean) / spread), _tensor(spread**2 / np.mean(spread**2))
        self._strides = np.zeros((self._settings.horizon, len(schema.channels.commands)))

    def plan(self, now, goal):
        """Return the plan's whole cost, and the seconds that it took."""
        settings, problem = self._settings, Problem(self._follower, now, goal, self._settings.horizon, 0.0)
        cost, bounds = self._cost(problem), Bounds(problem.least.ravel(), problem.most.ravel())
        start, began = np.clip(self._strides.ravel(), bounds.lb, bounds.ub), time.process_time()
        found = minimize(cost, start, method="L-BFGS-B", jac=True, bounds=bounds, options=settings.options)
        self._strides[:-1] = found.x.reshape(self._strides.shape)[1:]
        return found.fun, time.process_time() - began

    def _cost(self, problem):
        follower, horizon, effort = self._follower, self._settings.horizon, self._settings.effort
        schema, scales, count = follower.schema, follower.schema.command_scales, len(follower.command)
        run, shown = Unrolled(schema.weights, horizon), np.full((horizon, 1, len(schema.entries)), np.nan, np.float32)
        shown[0] = follower.begin(run)
        rest = _tensor(schema.inputs(np.zeros((horizon + 1, 1, count)), shown, follower.bias)[:, 0, 2 * count :])
        begin = (
            _tensor(run.predictions[0, 0]),
            _tensor(run.states[0, 0]),
            [_tensor(shown[0, 0])] + [None] * (horizon - 1),
        )
        last, low, high = (_tensor(scales.scaled(part)) for part in (follower.command, problem.lowest, problem.highest))
        step = _tensor(scales.stride / scales.spread)

        def cost(flat):
            strides = _tensor(flat.reshape(horizon, count)).requires_grad_()
            commands = last + step * strides.cumsum(0)
            errors = (
                unroll(self._weights, *begin, torch.cat([commands, strides, rest], 1))[:, self._columns] - self._target
            )
            value = ((self._shares * errors**2).sum() + effort * (strides**2).sum()) / horizon
            value = value + STRAYING * ((commands - commands.clamp(low, high)) ** 2).sum()
            value.backward()
            return value.item(), strides.grad.double().numpy().ravel()

        return cost
