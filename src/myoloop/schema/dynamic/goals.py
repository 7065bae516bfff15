"""What a planner is to achieve."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from myoloop.errors import InputError
from myoloop.jit import Floats, Ints
from myoloop.schema.dynamic.schema import DynamicSchema
from myoloop.schema.dynamic.trace import channel_of, columns

MAX_WAYPOINTS = 10_000
_MOST_WEIGHT = 1e9
_STEP_TIME = 1e-3  # s


class Forecast(NamedTuple):
    """What a plan is expected to bring about, at the end of each of its H periods.

    Attributes:
        times: (H,) on the robot's clock, in s.
        values: (H, D + U) the readings and then the commands, in their own units.
        names: (D + U,) of those.
    """

    times: Floats
    values: Floats
    names: Sequence[str]

    def columns(self, name: str) -> Ints:
        """Where a channel or an entry is among the `values`."""
        return columns(name, self.names)


Cost = Callable[[Forecast], tuple[float, Floats]]  # returns a number, and its gradient in the forecast's `values`


class Goal:
    """The mean over the horizon of Σ weight·((value − target)/spread)². A spread is the σ of the channel in training.

    `targets` are by channel, entry or command. Each is one value for all its K entries, or (K,). With (W,) rising
    `times` on the robot's clock, each is (W,) or (W, K): it is joined by straight lines, and held beyond its ends.
    `weights` are by the same names, and 1 by default. A target of NaN asks nothing.

    Attributes:
        is_dictated: (U,) the commands of infinite weight. They follow their targets, and the others are planned.
    """

    def __init__(
        self,
        schema: DynamicSchema,
        targets: Mapping[str, ArrayLike],
        times: ArrayLike | None = None,
        weights: Mapping[str, float] | None = None,
    ) -> None:
        names, count, weights = [*schema.entries, *schema.channels.commands], len(schema.entries), weights or {}
        spreads = np.concatenate([schema.reading_scales.spread, schema.command_scales.spread])
        if not targets:
            raise InputError("a goal needs a target")
        require_targets(weights, targets)
        self._times = np.zeros(1) if times is None else _checked_times(times)
        self._targets, self._weights = np.full((len(self._times), len(names)), np.nan), np.zeros(len(names))
        for name, given in targets.items():
            where, values, weight = columns(name, names), np.array(given, float), weights.get(name, 1.0)
            values = values[:, None] if times is not None and values.ndim == 1 else values
            shape = len(self._times), len(where)
            if values.shape not in [(), shape[1:], shape, (shape[0], 1)] or np.isinf(values).any():
                raise InputError(f"{name}: a target must be finite, and fit {shape[1]} entries at {shape[0]} times")
            if not (
                0 <= weight <= _MOST_WEIGHT or (weight == np.inf and where[0] >= count and np.isfinite(values).all())
            ):
                raise InputError(
                    f"{name}: a weight is 0 to {_MOST_WEIGHT:g}, or inf for a command with no NaN; not {weight}"
                )
            variance = np.mean(spreads[columns(channel_of(names[where[0]]), names)] ** 2)
            self._targets[:, where], self._weights[where] = values, weight / variance
        self.is_dictated = np.isinf(self._weights[count:])
        self._weights[count:][self.is_dictated] = 0.0
        self._asked, self._aims = np.zeros(0), self._targets

    def __call__(self, forecast: Forecast) -> tuple[float, Floats]:
        if forecast.times is not self._asked:  # one plan asks many times
            self._asked, self._aims = forecast.times, self.at(forecast.times)
        errors = np.where(np.isnan(self._aims), 0.0, forecast.values - self._aims)
        weighted = self._weights * errors / len(errors)
        return float(np.vdot(weighted, errors)), 2 * weighted

    def setting_out(self, start: float, now: float, values: Floats) -> Self:
        """The same, but a first point that is still to come is approached evenly from (D + U,) `values` at `start`."""
        if self._times[0] <= now:
            return self
        goal, first = copy.copy(self), np.where(np.isnan(self._targets[0]), np.nan, values)
        goal._times = np.append(min(max(start, now), self._times[0] - _STEP_TIME), self._times)
        goal._targets, goal._asked = np.vstack([first, self._targets]), np.zeros(0)
        return goal

    def at(self, times: Floats) -> Floats:
        """(H, D + U) the targets then."""
        places = np.interp(times, self._times, np.arange(len(self._times))).round(6)
        before, after = self._targets[np.floor(places).astype(int)], self._targets[np.ceil(places).astype(int)]
        return before + (places % 1)[:, None] * (after - before)


def require_targets(weights: Mapping[str, float], targets: Mapping[str, ArrayLike]) -> None:
    if odd := weights.keys() - targets.keys():
        raise InputError(f"{min(odd)} has a weight, but no target")


def _checked_times(given: ArrayLike) -> Floats:
    times = np.array(given, float)
    if not (times.ndim == 1 and 0 < len(times) <= MAX_WAYPOINTS and np.isfinite(times).all()) or any(
        np.diff(times) <= 0
    ):
        raise InputError(f"a goal's times must be 1 to {MAX_WAYPOINTS:,} finite numbers that rise")
    return times
