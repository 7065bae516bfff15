"""The winch: motor, gearbox and spool, then a wire through its guides to an elastic element at the bone.

Lengths are of wire paid out, so a positive velocity lets the muscle go and a positive current reels it in.
"""

import math

from myoloop.jit import Record, inner_kernel
from myoloop.settings import Settings, setting

_GUIDE_SLIP = 2e-4  # m of travel over which the guides' friction turns round
_PLAY = 1e-4  # m
_DRAG_TIME = 0.45  # s


def _tolerance(constant: str, default: float = 0.15) -> float:
    return setting(default, "", f"Share by which the true `{constant}` may differ, either way", 0, 0.9)


class Winch(Settings):
    """One winch. The defaults describe a 40 W brushless motor behind a 53:1 gearbox."""

    min_tension: float = setting(10.0, "N", "Keeps the wire taut", 1e-4, 1e5)
    max_tension: float = setting(400.0, "N", "The limit, at the bone too", 0.01, 1e5)
    tension_margin: float = setting(0.15, "", "Share of it left unused: guide friction hides that much", 0, 0.5)
    max_speed: float = setting(0.3, "m/s", "Wire speed that the supervisor allows", 1e-3, 20)
    max_temperature: float = setting(110.0, "°C", "Limit on the motor's core", 30, 250)
    spool_radius: float = setting(0.006, "m", "Radius at the wire's centre", 5e-4, 0.5)
    gear_ratio: float = setting(53.0, "", "Motor turns per spool turn", 0.1, 1e4)
    torque_constant: float = setting(0.007, "N·m/A", "Of the motor", 1e-7, 20)
    rotor_inertia: float = setting(2.3e-7, "kg·m²", "Of motor, gearbox and spool, seen from the motor", 1e-13, 1)
    no_load_speed: float = setting(3500.0, "rad/s", "Motor speed at which back-EMF meets the supply", 0.1, 2e4)
    max_current: float = setting(10.0, "A", "Of the driver", 0.01, 500)
    resistance: float = setting(0.8, "Ω", "Of the winding, at 25 °C", 1e-3, 500)
    gear_friction: float = setting(5.0, "N", "Gearbox friction with no load, at the wire", 0, 1e4)
    gear_load_friction: float = setting(0.08, "", "Further gearbox friction, as a share of tension", 0, 0.8)
    gear_damping: float = setting(20.0, "N·s/m", "Viscous gearbox friction, at the wire", 0, 1e5)
    encoder_counts: float = setting(64.0, "", "Counts per motor turn", 1, 1e9)
    elastic_scale: float = setting(10.0, "N", "f₀ in f = f₀·(exp(k·stretch) − 1)", 1e-4, 1e6)
    elastic_rate: float = setting(150.0, "1/m", "k in that law", 0.01, 1e4)
    elastic_damping: float = setting(0.003, "s", "The element's damping over its stiffness", 0, 0.1)
    core_to_housing: float = setting(2.0, "K/W", "Thermal resistance R₁", 0.01, 500)
    housing_to_air: float = setting(10.0, "K/W", "Thermal resistance R₂", 0.01, 500)
    core_capacity: float = setting(2.4, "J/K", "Heat capacity C₁", 0.05, 1e5)
    housing_capacity: float = setting(28.0, "J/K", "Heat capacity C₂", 0.05, 1e6)
    resistance_tolerance: float = _tolerance("resistance", 0.05)
    core_to_housing_tolerance: float = _tolerance("core_to_housing")
    housing_to_air_tolerance: float = _tolerance("housing_to_air")
    core_capacity_tolerance: float = _tolerance("core_capacity")
    housing_capacity_tolerance: float = _tolerance("housing_capacity")
    ambient_temperature: float = setting(25.0, "°C", "Of the air around the motor", -40, 100)
    tension_sensor: bool = setting(True, "", "Whether it has a load cell; if not, tension is estimated from current")
    temperature_sensor: bool = setting(True, "", "Whether the housing has a sensor")
    starts_cold: bool = setting(False, "", "A promise that the motor has cooled down before every start")

    def at_the_wire(self) -> dict[str, float]:
        """Return the motor's constants as the wire feels them: kg, N/A, m/s and m."""
        travel = self.spool_radius / self.gear_ratio  # m of wire per radian of the motor
        return {
            "mass": self.rotor_inertia / travel**2,
            "force_constant": self.torque_constant / travel,
            "free_speed": self.no_load_speed * travel,
            "resolution": 2 * math.pi * travel / self.encoder_counts,
        }


@inner_kernel
def elastic_tension(winch: Record, stretch: float, stretch_rate: float) -> float:
    """f = f₀·(exp(k·n) − 1) + τ·(∂f/∂n)·ṅ in N, and zero when slack."""
    if stretch <= 0.0:
        return 0.0
    static = winch.elastic_scale * math.expm1(min(winch.elastic_rate * stretch, 20.0))
    return max(0.0, static + winch.elastic_damping * elastic_stiffness(winch, static) * stretch_rate)


@inner_kernel
def elastic_stretch(winch: Record, tension: float) -> float:
    """n = ln(1 + f/f₀) / k in m: the stretch that holds a tension at rest."""
    return math.log(1.0 + max(tension, 0.0) / winch.elastic_scale) / winch.elastic_rate


@inner_kernel
def elastic_stiffness(winch: Record, tension: float) -> float:
    """∂f/∂n = k·(f + f₀), in N/m."""
    return winch.elastic_rate * (max(tension, 0.0) + winch.elastic_scale)


@inner_kernel
def dry_friction(winch: Record, tension: float) -> float:
    """The gearbox's Coulomb friction at the wire, in N."""
    return winch.gear_friction + winch.gear_load_friction * max(tension, 0.0)


@inner_kernel
def delivered_current(winch: Record, current: float, velocity: float) -> float:
    """The current in A that the driver can force through the winding, against back-EMF. Zero coasts."""
    if current == 0.0:
        return 0.0
    stall = winch.torque_constant * winch.no_load_speed / winch.resistance
    current = min(
        max(current, stall * (velocity / winch.free_speed - 1.0)), stall * (velocity / winch.free_speed + 1.0)
    )
    return min(max(current, -winch.max_current), winch.max_current)


@inner_kernel
def spool_velocity(winch: Record, velocity: float, tension: float, current: float, dt: float) -> float:
    """Step m·v̇ = f − k_f·i − b·v − friction. Friction is implicit, so a spool sticks and does not creep."""
    momentum = winch.mass * velocity + dt * (tension - winch.force_constant * current)
    left = max(0.0, abs(momentum) - dt * dry_friction(winch, tension))
    return math.copysign(left, momentum) / (winch.mass + dt * winch.gear_damping)


@inner_kernel
def guide_drag(drag: float, travel: float) -> float:
    """Step Dahl's friction state: towards +1 as wire is reeled in, towards −1 as it is paid out."""
    settled = -math.copysign(1.0, travel)
    return drag + (settled - drag) * abs(travel) / (abs(travel) + _GUIDE_SLIP)


@inner_kernel
def follow_drag(followed: float, drag: float, length: float, dt: float) -> tuple[float, float]:
    """Step that state from a measured length. Noise is no travel, so the length is followed through a little play.

    A spool that holds still trembles, which works the friction off.
    """
    now = min(max(followed, length - _PLAY), length + _PLAY)
    return now, guide_drag(drag * _DRAG_TIME / (_DRAG_TIME + dt), now - followed)
