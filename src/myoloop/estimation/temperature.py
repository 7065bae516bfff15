"""The temperature of each motor's core, which no sensor reaches (Eqs. 24 and 25)."""

import math

import numpy as np

from myoloop.body.heat import CORE_CONSTANTS, HOUSING_CONSTANTS, corners, modes, winding_resistance
from myoloop.body.robot import Actuator, Robot
from myoloop.jit import Record, Records, bind, inner_kernel, records
from myoloop.stage import Stage

_LEAST_POWER = 0.25  # of what it can shed for ever: a motor found too hot cools on this, and still holds some load
_APPROACH_TIME = 0.5  # s, over which a core may close the gap to its limit


class Temperature(Stage):
    """Bounds each core's temperature from above, for all constants within their tolerances.

    The core stands x_fast above the housing, and that x_slow above the air. Under the loss P = R(c₁)·i², each follows

        ẋ = (P − x/r) / c

    A sensor gives the housing, and then r and c of x_fast are R₁ and C₁. Without one, they are the model's `modes`.
    No one motor is the worst, since a small c heats fastest and a large c cools slowest. So the bound takes the
    greatest R and r, the least c while x rises, and the greatest while it falls. No true x can then cross it.

    Attributes:
        motors: (M,) `core` and `housing` in °C, if the motor had rested before the start. `safe_current` in A keeps
            the core under its limit even if it had not.
        worst: (M,) `core` and `housing` if the core was at its limit at the start; the two tables soon agree. Also
            the winding's `resistance` (Ω), and what `allowed_loss` reads.
    """

    name = "temperature"
    saved = ("motors", "worst")

    def __init__(self, robot: Robot, sensed: Records, dt: float) -> None:
        super().__init__()
        self.motors = records(len(robot.muscles), "core housing safe_current")
        self.worst = records(len(robot.muscles), "core housing resistance steady_loss capacity least_loss limit")
        indices = np.flatnonzero(robot.muscles["actuator"] == Actuator.WINCH)
        winches = robot.muscles[indices]
        models = _worst_models(winches)
        models["muscle"] = indices

        ambient, limit = winches["ambient_temperature"], winches["max_temperature"]
        room = (limit - ambient) * (1 - winches["starts_cold"])
        for table in (self.motors, self.worst):
            table["core"] = table["housing"] = np.nan
            table["core"][indices] = table["housing"][indices] = ambient
        self.worst["core"][indices] += room
        self.worst["housing"][indices] += room * models["slow_share"]
        self.worst["limit"][indices] = limit
        self.worst["capacity"][indices] = 1 / (models["fast_heating"] + models["slow_heating"])
        to_air = corners(winches, ("core_to_housing", "housing_to_air"))[-1]
        sustainable = (limit - ambient) / (to_air["core_to_housing"] + to_air["housing_to_air"])
        self.worst["least_loss"][indices] = _LEAST_POWER * sustainable
        self.update = bind(_warm, models, sensed, dt, self.motors, self.worst)


@inner_kernel
def allowed_loss(worst: Record, margin: float, rate: float) -> float:
    """The loss in W under which the core closes in on `margin` K below its limit, at `rate` (1/s) times the gap."""
    return max(worst.steady_loss + worst.capacity * (worst.limit - margin - worst.core) * rate, worst.least_loss)


def _worst_models(winches: Records) -> Records:
    """Return, for the fast and the slow part, the least 1/r (`shedding`), and 1/c for `heating` and `cooling`.

    `slow_share` is the most of the core's rise that the slow part can have reached with the core within its limit.
    """
    parts = " ".join(f"{part}_shedding {part}_heating {part}_cooling" for part in ("fast", "slow"))
    models = records(
        len(winches), f"resistance ambient slow_share to_air per_joule {parts}", muscle=int, has_sensor=bool
    )
    extremes = corners(winches, CORE_CONSTANTS + HOUSING_CONSTANTS)
    models["has_sensor"] = has_sensor = winches["temperature_sensor"] > 0
    models["resistance"], models["ambient"] = extremes["resistance"].max(axis=0), winches["ambient_temperature"]
    models["to_air"] = 1 / extremes["housing_to_air"].max(axis=0)
    models["per_joule"] = 1 / extremes["housing_capacity"].min(axis=0)
    resistances, capacities = modes(extremes)
    models["slow_share"] = (resistances[1] / resistances.sum(axis=0)).max(axis=0)
    resistances[0] = np.where(has_sensor, extremes["core_to_housing"], resistances[0])
    capacities[0] = np.where(has_sensor, extremes["core_capacity"], capacities[0])
    capacities[1] = np.where(has_sensor, np.inf, capacities[1])  # a measured housing is not modelled
    for part, resistance, capacity in zip(("fast", "slow"), resistances, capacities, strict=True):
        models[f"{part}_shedding"] = 1 / resistance.max(axis=0)
        models[f"{part}_heating"], models[f"{part}_cooling"] = 1 / capacity.min(axis=0), 1 / capacity.max(axis=0)
    return models


@inner_kernel
def _warm(models: Records, sensed: Records, dt: float, motors: Records, worsts: Records) -> None:
    for model in models:
        index = np.uint64(model.muscle)
        motor, worst = motors[index], worsts[index]
        _advance(model, sensed[index], dt, motor)
        _advance(model, sensed[index], dt, worst)
        worst.resistance, worst.steady_loss = winding_resistance(model, worst.core), _steady_loss(model, worst)
        motor.safe_current = math.sqrt(allowed_loss(worst, 0.0, 1 / _APPROACH_TIME) / worst.resistance)


@inner_kernel
def _advance(model: Record, seen: Record, dt: float, state: Record) -> None:
    if model.has_sensor and seen.is_sound:
        state.core, state.housing = max(state.core, seen.temperature), seen.temperature
    loss = winding_resistance(model, state.core) * seen.current**2
    fast, slow = _shed(model, state)
    state.core += max((loss - fast) * model.fast_heating, (loss - fast) * model.fast_cooling) * dt
    rise = 0.0
    if not model.has_sensor:
        rise = max((loss - slow) * model.slow_heating, (loss - slow) * model.slow_cooling) * dt
    elif not seen.is_sound:  # a stopped robot goes on holding, while its last reading grows old
        rise = max(max(loss, fast) - (state.housing - model.ambient) * model.to_air, 0.0) * model.per_joule * dt
    state.core, state.housing = state.core + rise, state.housing + rise


@inner_kernel
def _shed(model: Record, state: Record) -> tuple[float, float]:
    """x/r in W, of the fast and of the slow part."""
    return (state.core - state.housing) * model.fast_shedding, (state.housing - model.ambient) * model.slow_shedding


@inner_kernel
def _steady_loss(model: Record, state: Record) -> float:
    """The loss in W that keeps the core as it is: one part then cools as fast as the other heats."""
    fast, slow = _shed(model, state)
    if model.has_sensor:
        return fast
    fast_weight = model.fast_cooling if fast > slow else model.fast_heating
    slow_weight = model.slow_heating if fast > slow else model.slow_cooling
    return (fast * fast_weight + slow * slow_weight) / (fast_weight + slow_weight)
