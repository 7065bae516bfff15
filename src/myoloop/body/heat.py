"""A motor's heat: a core and a housing, joined by thermal resistances."""

from myoloop.jit import Record, inner_kernel

COPPER_RISE = 0.0039  # of resistance, per K
RATED_AT = 25.0  # °C, where data sheets give a winding's resistance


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
