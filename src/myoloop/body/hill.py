"""The Hill muscle: a contractile element, a spring and a damper in parallel, on a rigid tendon."""

import math

from myoloop.jit import Record, inner_kernel
from myoloop.settings import Settings, setting


class Hill(Settings):
    """One Hill muscle. Its curves default to those of Almanzor et al. (2024)."""

    peak_force: float = setting(..., "N", "F_max, the strongest isometric force", 0.01, 1e5)
    rest_length: float | None = setting(None, "m", "l_ref, the fibre's length at rest; default: slack_length", 1e-4, 10)
    slack_length: float | None = setting(None, "m", "Path length with the fibre at rest; default: at home", -10, 10)
    reference_speed: float = setting(1.0, "m/s", "v_ref, which normalises the fibre's velocity", 1e-3, 100)
    length_optimum: float = setting(1.0, "", "μ of the force-length curve", 0.1, 10)
    length_width: float = setting(1.0, "", "σ of the force-length curve", 0.01, 10)
    speed_amplitude: float = setting(1.8, "", "A of the force-velocity curve", 0.1, 10)
    speed_gain: float = setting(5.0, "", "b of the force-velocity curve", 0, 100)
    passive_stiffness: float = setting(1.0, "", "K of the parallel spring", 0, 100)
    passive_curvature: float = setting(0.0, "", "K₂, for a spring that stiffens as it stretches", 0, 1e4)
    passive_damping: float = setting(1.0, "", "C of the parallel damper", 0, 100)
    min_tension: float = setting(0.0, "N", "The least that allocation asks for", 0, 1e5)
    max_tension: float | None = setting(None, "N", "Never commanded above; default: 2·peak_force", 0.01, 2e5)
    max_speed: float = setting(1.0, "m/s", "Speed that the supervisor allows", 1e-3, 20)


@inner_kernel
def hill_forces(muscle: Record, length: float, velocity: float) -> tuple[float, float]:
    """Return the passive force, and the force that full activation adds, in N. Lengthening is positive.

    passive = F_max·(K·s + K₂·s² + C·v̂), with s = max(0, l̂ − 1)
    active  = F_max·exp(−(l̂ − μ)²/2σ²)·A/(1 + exp(−b·v̂))
    """
    strain = (length - muscle.slack_length) / muscle.rest_length
    speed = velocity / muscle.reference_speed
    stretched = max(strain, 0.0)
    passive = (
        muscle.passive_stiffness + muscle.passive_curvature * stretched
    ) * stretched + muscle.passive_damping * speed
    by_length = math.exp(-0.5 * ((1.0 + strain - muscle.length_optimum) / muscle.length_width) ** 2)
    by_speed = muscle.speed_amplitude / (1.0 + math.exp(-muscle.speed_gain * speed))
    return muscle.peak_force * passive, muscle.peak_force * by_length * by_speed


@inner_kernel
def hill_tension(muscle: Record, length: float, velocity: float, activation: float) -> float:
    """The muscle's pull in N. It cannot push."""
    passive, active = hill_forces(muscle, length, velocity)
    return max(0.0, passive + activation * active)
