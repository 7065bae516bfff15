"""Muscle stiffness control (Kawaharazuka et al., Eq. 19), and the tension loop below it."""

import math

import numpy as np

from myoloop.body.hill import hill_tension
from myoloop.body.robot import Actuator, Robot
from myoloop.body.winch import dry_friction, elastic_stiffness
from myoloop.control.setpoints import Mode
from myoloop.jit import Floats, Record, Records, bind, inner_kernel, records
from myoloop.settings import Settings, setting
from myoloop.stage import Stage

_MAX_PHASE_PER_TICK = 0.2  # rad: a faster loop would not survive a tick or two of delay
_FRICTION_SPEED = 0.003  # m/s over which friction compensation changes sign
_HANDOVER_LEEWAY = 0.05  # of the greatest tension: how far from the measured one a handover may begin
_WASHOUT_TIME = 0.03  # s, after which a muscle with no stiffness no longer resists steady motion


class StiffnessSettings(Settings):
    stiffness: float = setting(20_000.0, "N/m", "k, for joint commands and for lengths sent without one", 100, 1e6)
    tension_gain: float = setting(2.0, "", "Of a winch's tension loop, where the bandwidth leaves room", 0, 10)
    damping_ratio: float = setting(0.7, "", "Of each muscle's own loop", 0.4, 1.2)
    bandwidth: float = setting(100.0, "rad/s", "Caps each muscle's gains; at most a fifth of the rate", 10, 150)
    handover_time: float = setting(0.3, "s", "In which a muscle that changes hands blends 95% of the way", 0.05, 5)


class Stiffness(Stage):
    """Finds the force u that each actuator should make:

        f_ref = bias + max(0, k·(l − l_ref))
        u     = f_ref + K·(f_ref − f) + D·(l̇ − l̇_ref) − m·l̈_ref − friction(l̇_ref)

    k, K and D are bounded by each muscle's own mass m, so that one set of settings is stable on any robot and rate.
    A Hill muscle has no tension loop or friction, and its m is the skeleton's. Reflexes adjust l_ref, k, f_ref and u.

    Attributes:
        force: (M,) u in N. The supervisor overwrites it with what it let through.
        mass: (M,) m in kg.
        posture_stiffness: (M,) the k in force for joint commands.
        muscles: (M,) the `velocity` that each is expected to have, its fading `blend`, and its last setpoint.
    """

    name = "stiffness"
    declaration = StiffnessSettings
    saved = ("muscles",)

    def __init__(
        self,
        robot: Robot,
        setpoints: Records,
        adjustments: Records,
        sensed: Records,
        motions: Records,
        period: Floats,
        dt: float,
    ) -> None:
        super().__init__()
        self._period = period
        self.mass = np.where(robot.muscles["actuator"] == Actuator.WINCH, robot.muscles["mass"], robot.felt_mass)
        self.force, self.posture_stiffness = np.zeros((2, len(robot.muscles)))
        self.muscles = records(len(robot.muscles), "velocity blend length stiffness bias")
        self._control = bind(
            _control, self.tuning, robot.muscles, self.mass, setpoints, adjustments, sensed, motions, dt, self.muscles,
            self.force, later=(float, bool),
        )  # fmt: skip
        self.on_tuned = self.bound_gains
        self.bound_gains()

    def start_from(self, motions: Records) -> None:
        """Make the next handover begin at the present tensions."""
        self.muscles[:] = 0
        self.muscles["bias"] = motions["steady_tension"]

    def update(self, is_handover: bool) -> None:
        """Refresh `force`. On a handover, f_ref starts from what the old setpoint would give, and fades to the new."""
        self._control(self.bandwidth, is_handover)

    def bound_gains(self) -> None:
        """Fit the gains to the settings, and to the period of `Delay`."""
        self.bandwidth = min(float(self.tuning["bandwidth"][0]), _MAX_PHASE_PER_TICK / float(self._period[0]))
        np.minimum(self.tuning["stiffness"][0], self.mass * self.bandwidth**2, out=self.posture_stiffness)


@inner_kernel
def _control(
    tuning: Records,
    muscles: Records,
    masses: Floats,
    setpoints: Records,
    adjustments: Records,
    sensed: Records,
    motions: Records,
    dt: float,
    states: Records,
    forces: Floats,
    bandwidth: float,
    is_handover: bool,
) -> None:
    settings = tuning[0]
    fade = math.exp(-3 * dt / settings.handover_time)
    for index, muscle in enumerate(muscles):
        setpoint, motion, state, mass = setpoints[index], motions[index], states[index], masses[index]
        stiffest, reflex = mass * bandwidth**2, adjustments[index]
        stiffness = min(setpoint.stiffness, stiffest) * (1.0 - reflex.softening)
        length, velocity = setpoint.length + reflex.release, 0.0
        if setpoint.stiffness > 0.0:
            state.velocity = velocity = setpoint.velocity + reflex.rate
        else:
            state.velocity += (motion.velocity - state.velocity) * dt / (dt + _WASHOUT_TIME)
        slip = motion.velocity - state.velocity

        if setpoint.mode == Mode.CURRENT:
            bias = muscle.force_constant * setpoint.level
        elif setpoint.mode == Mode.ACTIVATION:
            bias = hill_tension(muscle, motion.length, state.velocity, setpoint.level)
        else:
            bias = max(setpoint.bias, muscle.min_tension)
        wanted = _law(muscle, motion.length, length, stiffness, bias)
        if is_handover:
            # Only the step in the setpoint is blended, never the feedback. The old one may not have been reached.
            before = _law(muscle, motion.length, state.length, state.stiffness, state.bias) + state.blend
            leeway = _HANDOVER_LEEWAY * muscle.max_tension
            state.blend = min(max(before, motion.steady_tension - leeway), motion.steady_tension + leeway) - wanted
        state.length, state.stiffness, state.bias = length + velocity * dt, stiffness, bias
        tug = sensed[index].tug * (setpoint.stiffness > 0.0)  # with no stiffness, a loose spool gathers speed anyway
        wanted = max(wanted + state.blend + reflex.trim + tug, 0.0)
        if reflex.ceiling < reflex.force_limit:  # or that limit does the capping, and with a steady current
            wanted = min(wanted, reflex.ceiling)
        state.blend = state.blend * fade if abs(state.blend) > 1e-6 else 0.0

        if setpoint.mode == Mode.CURRENT or setpoint.mode == Mode.ACTIVATION:
            force = wanted
        elif muscle.actuator == Actuator.HILL:
            force = wanted + 2.0 * settings.damping_ratio * math.sqrt(mass * stiffness) * slip
        else:
            springs = stiffness + elastic_stiffness(muscle, motion.steady_tension)
            gain = min(max((stiffest - stiffness) / springs, 0.0), settings.tension_gain) * muscle.tension_sensor
            damping = 2.0 * settings.damping_ratio * math.sqrt(mass * min((1.0 + gain) * springs, stiffest))
            direction = min(max(velocity / _FRICTION_SPEED, -1.0), 1.0)
            friction = dry_friction(muscle, wanted) * direction + muscle.gear_damping * velocity
            force = wanted + gain * (wanted - sensed[index].tension) + damping * slip
            force -= mass * setpoint.acceleration + friction

        forces[index] = min(force, reflex.force_limit) * (1.0 - reflex.coasting)


@inner_kernel
def _law(muscle: Record, length: float, reference: float, stiffness: float, bias: float) -> float:
    return min(bias + max(0.0, stiffness * (length - reference)), muscle.max_tension)
