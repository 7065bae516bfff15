"""Model predictive control on a dynamic schema."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import Bounds, minimize

from myoloop.errors import InputError, MyoloopError
from myoloop.jit import Bools, Floats
from myoloop.schema.dynamic.follower import Follower
from myoloop.schema.dynamic.goals import Cost, Forecast, Goal
from myoloop.schema.dynamic.recurrence import Unrolled
from myoloop.schema.dynamic.schema import checked_rows
from myoloop.settings import Settings, setting, validated

STRAYING = 10.0  # the weight of a command's distance from those that were trained on, in spreads


class PlanFailed(MyoloopError):
    """There is no plan. Hold the last command."""


class PlannerSettings(Settings):
    horizon: int = setting(10, "periods", "How far ahead it plans", 1, 200)
    effort: float = setting(0.01, "", "The cost of changing a command by its usual stride in a period", 0, 1e6)
    iterations: int = setting(20, "", "The most that one plan takes. It starts from the last", 1, 1000)

    @property
    def options(self) -> dict[str, float]:
        """For L-BFGS-B. Its tolerances are absolute for a cost below 1, and a good plan's is far below."""
        return {"maxiter": self.iterations, "maxfun": 2 * self.iterations, "ftol": 1e-10, "gtol": 1e-8}


class Planner:
    """Finds the changes of command Δ that minimise cost + effort·mean(Σ(Δ/stride)²), by L-BFGS-B through the network.

    No command leaves the range, or changes faster, than those that the schema was trained on. `settings` are those of
    `PlannerSettings`.

    Attributes:
        forecast: of the last plan, or None.
        value: the last plan's whole cost.
    """

    def __init__(self, follower: Follower, **settings: float) -> None:
        self.settings = validated(PlannerSettings, settings)
        self.follower, self.value = follower, np.nan
        self.forecast: Forecast | None = None
        self.forget()

    def forget(self) -> None:
        """Start the next plan from holding still."""
        self._strides = np.zeros((self.settings.horizon, len(self.follower.schema.channels.commands)))

    def plan(self, now: float, cost: Cost, guess: ArrayLike | None = None, goal: Goal | None = None) -> Floats:
        """Return the (U,) command to reach one period after `now`, when the follower's last reading was made.

        `guess` is (H, U) commands to start from. Raise `PlanFailed` if the cost is not finite. If a `goal` is only a
        part of the cost, give it too, so that it can dictate commands.
        """
        problem = Problem(self.follower, now, cost, self.settings.horizon, self.settings.effort, goal)
        first = self._strides if guess is None else problem.strides(guess)
        self.forget()
        bounds = Bounds(problem.least.ravel(), problem.most.ravel())
        start = np.clip(first.ravel(), bounds.lb, bounds.ub)
        found = minimize(problem, start, method="L-BFGS-B", jac=True, bounds=bounds, options=self.settings.options)
        strides = found.x.reshape(first.shape)
        self._strides[:-1], self.value = strides[1:], float(found.fun)
        self.forecast = problem.forecast(np.clip(problem.commands(strides), problem.lowest, problem.highest))
        return self.forecast.values[0, -strides.shape[1] :].copy()


def stray_muscle(follower: Follower) -> str | None:
    """One whose length command is further outside its trained range than the widest such range is wide."""
    scales, command, muscles = follower.schema.command_scales, follower.command, list(follower.schema.channels.muscles)
    outside = np.maximum(scales.lowest - command, command - scales.highest)[: len(muscles)]
    return muscles[outside.argmax()] if outside.max() > (scales.highest - scales.lowest)[: len(muscles)].max() else None


class Problem:
    """The whole cost of a plan and its gradient, as functions of its (H·U,) changes, in strides.

    Attributes:
        lowest, highest: (U,) of a command. One that stands outside what was trained on may stay, but go no further.
        least, most: (H, U) change, in strides. For a command that is dictated they are equal.
    """

    def __init__(
        self, follower: Follower, now: float, cost: Cost, horizon: int, effort: float, goal: Goal | None = None
    ) -> None:
        schema, self._cost, self._effort = follower.schema, cost, effort / horizon
        self._schema, self._scales, self._last = schema, schema.command_scales, follower.command
        self.lowest, self.highest = (
            np.minimum(self._scales.lowest, self._last),
            np.maximum(self._scales.highest, self._last),
        )
        self.most = np.tile(self._scales.fastest / self._scales.stride, (horizon, 1))
        self.least = -self.most
        self._times, self._names = (
            now + schema.channels.period * np.arange(1, horizon + 1),
            [*schema.entries, *schema.channels.commands],
        )
        self._unrolled = Unrolled(schema.weights, horizon)
        self._shown = np.full((horizon, 1, len(schema.entries)), np.nan, np.float32)
        self._shown[0] = follower.begin(self._unrolled)
        self._inputs = schema.inputs(np.tile(self._last, (horizon + 1, 1, 1)), self._shown, follower.bias)
        goal = cost if isinstance(cost, Goal) else goal
        if goal and goal.is_dictated.any():
            self._dictate(goal.at(self._times)[:, -len(self._last) :], goal.is_dictated)

    def commands(self, strides: Floats) -> Floats:
        return self._last + np.cumsum(strides, axis=0) * self._scales.stride

    def strides(self, commands: ArrayLike) -> Floats:
        if (rows := checked_rows("a guess", commands, len(self._last))).shape != self.most.shape:
            raise InputError(f"a guess must have a command for each of {len(self.most)} periods, not {len(rows)}")
        return np.diff(rows, axis=0, prepend=self._last[None]) / self._scales.stride

    def forecast(self, commands: Floats) -> Forecast:
        count, inputs = len(self._last), self._inputs[:, 0]
        inputs[:, :count] = self._scales.scaled(commands)
        inputs[0, count : 2 * count] = (commands[0] - self._last) / self._scales.stride
        inputs[1:, count : 2 * count] = (commands[1:] - commands[:-1]) / self._scales.stride
        readings = self._schema.unscaled(self._unrolled.forward(self._shown, self._inputs)[:, 0])
        return Forecast(self._times, np.concatenate([readings, commands], axis=1), self._names)

    def __call__(self, flat: Floats) -> tuple[float, Floats]:
        strides, scales, count = flat.reshape(self.most.shape), self._scales, len(self._last)
        forecast = self.forecast(commands := self.commands(strides))
        value, slopes = self._cost(forecast)
        if np.shape(slopes) != forecast.values.shape:
            raise PlanFailed(f"the cost's gradient must have the shape {forecast.values.shape}, not {np.shape(slopes)}")
        by_input = self._unrolled.backward(slopes[:, None, :-count] * self._schema.reading_scales.spread)[:, 0]
        strayed = (commands - np.minimum(np.maximum(commands, self.lowest), self.highest)) / scales.spread
        by_command = slopes[:, -count:] + (by_input[:, :count] + 2 * STRAYING * strayed) / scales.spread
        gradient = np.cumsum(by_command[::-1], axis=0)[::-1] * scales.stride + by_input[:, count : 2 * count]
        value += self._effort * flat @ flat + STRAYING * np.vdot(strayed, strayed)
        if not np.isfinite(value + gradient.sum()):
            raise PlanFailed("the cost or its gradient is not finite")
        return float(value), gradient.ravel() + 2 * self._effort * flat

    def _dictate(self, targets: Floats, is_dictated: Bools) -> None:
        command, stride = self._last, self._scales.stride
        for period, target in enumerate(np.clip(targets, self.lowest, self.highest)):
            change = np.clip((target - command) / stride, self.least[period], self.most[period])
            self.least[period, is_dictated] = self.most[period, is_dictated] = change[is_dictated]
            command = command + change * stride
