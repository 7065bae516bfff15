"""A motor's heat: a core and a housing, joined by thermal resistances."""

import itertools

import numpy as np

from myoloop.jit import Floats, Record, Records, inner_kernel

COPPER_RISE = 0.0039  # of resistance, per K
RATED_AT = 25.0  # °C, where data sheets give a winding's resistance
CORE_CONSTANTS = ("resistance", "core_to_housing", "core_capacity")
HOUSING_CONSTANTS = ("housing_to_air", "housing_capacity")


def corners(motors: Records, constants: tuple[str, ...]) -> Records:
    """Return (2ᴷ, M) copies of the motors, with K constants at either end of their tolerances in every combination."""
    signs = np.array(list(itertools.product((-1, 1), repeat=len(constants))))
    copies = np.empty((len(signs), len(motors)), motors.dtype)
    copies[:] = motors
    for constant, sign in zip(constants, signs.T, strict=True):
        copies[constant] *= 1 + np.outer(sign, motors[f"{constant}_tolerance"])
    return copies


def modes(motors: Records) -> tuple[Floats, Floats]:
    """Return the resistances r (K/W) and capacities c (J/K) of the fast and the slow mode, each (2, *motors.shape).

    Under a loss P, the core is x_fast + x_slow above the air, where ẋ = (P − x/r)/c for each (Foster's network).
    """
    core_rate = 1 / (motors["core_to_housing"] * motors["core_capacity"])
    housing_rate = (1 / motors["core_to_housing"] + 1 / motors["housing_to_air"]) / motors["housing_capacity"]
    coupling = core_rate / (motors["core_to_housing"] * motors["housing_capacity"])
    spread = np.sqrt((core_rate - housing_rate) ** 2 + 4 * coupling)
    rates = np.array([core_rate + housing_rate + spread, core_rate + housing_rate - spread]) / 2
    capacities = motors["core_capacity"] * spread / np.abs(rates - housing_rate)
    return 1 / (rates * capacities), capacities


@inner_kernel
def winding_resistance(motor: Record, core: float) -> float:
    """R(c₁) = R·(1 + α·(c₁ − 25 °C)), in Ω."""
    return motor.resistance * (1.0 + COPPER_RISE * (core - RATED_AT))


@inner_kernel
def heat_rates(motor: Record, current: float, core: float, housing: float) -> tuple[float, float]:
    """Return ċ₁ and ċ₂ in K/s, for a current in A and temperatures in °C.

    ċ₁ = (R(c₁)·i² − (c₁ − c₂)/R₁) / C₁
    ċ₂ = ((c₁ − c₂)/R₁ − (c₂ − cₐ)/R₂) / C₂
    """
    to_housing = (core - housing) / motor.core_to_housing
    to_air = (housing - motor.ambient_temperature) / motor.housing_to_air
    loss = winding_resistance(motor, core) * current**2
    return (loss - to_housing) / motor.core_capacity, (to_housing - to_air) / motor.housing_capacity
