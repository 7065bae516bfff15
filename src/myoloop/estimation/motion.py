"""Each muscle's velocity, and its length and tension with the noise taken off."""

import math

from myoloop.body.robot import Actuator, Robot
from myoloop.body.winch import dry_friction
from myoloop.estimation.symptoms import Fault
from myoloop.jit import Floats, Records, bind, inner_kernel, records
from myoloop.settings import Settings, setting
from myoloop.stage import Stage

_STEADY_TIME = 0.03  # s, of the tension's low-pass filter
LOAD_TIME = 0.2  # s: slow enough to be from before a fault, when that is found


class MotionSettings(Settings):
    bandwidth: float = setting(250.0, "rad/s", "Of the muscle velocity observer; at most half the rate", 100, 3000)
    force_tolerance: float = setting(1.0, "", "Scales the force on a spool that may go unexplained", 0.5, 100)


class Motion(Stage):
    """A critically damped observer of length, velocity and acceleration.

    A winch's observer is told the push of its current and tension, so its velocity does not lag them. The third state
    takes up what that leaves out, which is mostly friction. If it is far more, a sensor is stuck or a winch jammed.
    A reversed current leaves twice the motor's force unexplained, and a reversed encoder with it twice the tension.

    Attributes:
        muscles: (M,) `length` (m), `velocity` (m/s), `steady_tension` and the slower `load` (N), the motor's
            `steady_drive` (N), the `excess` of unexplained force over what is plausible (N), and the `fault` in that.
    """

    name = "motion"
    declaration = MotionSettings
    saved = ("muscles",)

    def __init__(self, robot: Robot, sensed: Records, period: Floats, dt: float) -> None:
        super().__init__()
        numbers = "length velocity unexplained load excess "
        numbers += "steady_tension steady_unexplained steady_acceleration steady_drive"
        self.muscles = records(len(robot.muscles), numbers, fault=int, started=bool)
        self.update = bind(_observe, self.tuning, robot.muscles, sensed, period, dt, self.muscles)


@inner_kernel
def _observe(tuning: Records, muscles: Records, sensed: Records, period: Floats, dt: float, motions: Records) -> None:
    pole, to_load = math.exp(-min(tuning[0].bandwidth, 0.5 / period[0]) * dt), dt / (dt + LOAD_TIME)
    to_length, to_velocity = 1 - pole**3, 1.5 * (1 - pole**2) * (1 - pole) / dt
    to_acceleration, to_steady = (1 - pole) ** 3 / dt**2, dt / (dt + _STEADY_TIME)
    for index, muscle in enumerate(muscles):
        seen, motion = sensed[index], motions[index]
        pushed = 0.0
        if muscle.actuator == Actuator.WINCH:
            pushed = (seen.tension - muscle.force_constant * seen.current) / muscle.mass
        if seen.doubt > 0.0 or not motion.started:
            motion.length, motion.velocity, motion.unexplained = seen.length, 0.0, -pushed
            motion.steady_unexplained, motion.fault = 0.0, 0
            if not motion.started:
                motion.steady_tension = motion.load = seen.tension
            motion.started = motion.started or seen.fresh
            continue
        acceleration = pushed + motion.unexplained if seen.fresh else 0.0  # too noisy to coast on
        motion.length += (motion.velocity + 0.5 * acceleration * dt) * dt
        motion.velocity += acceleration * dt
        if seen.fresh:
            # An old reading corrects the state of its own time, and the correction is carried forward from there.
            age = seen.age
            surprise = seen.length + age * (motion.velocity - 0.5 * age * acceleration) - motion.length
            motion.length += (to_length + age * (to_velocity + 0.5 * age * to_acceleration)) * surprise
            motion.velocity += (to_velocity + age * to_acceleration) * surprise
            motion.unexplained += to_acceleration * surprise
        motion.steady_tension += to_steady * (seen.tension - motion.steady_tension)
        motion.load += to_load * (seen.tension - motion.load)
        motion.steady_drive += to_steady * (muscle.force_constant * seen.current - motion.steady_drive)
        if muscle.tension_sensor and seen.fresh:  # an estimate from the current cannot contradict it
            motion.steady_unexplained += to_steady * (motion.unexplained - motion.steady_unexplained)
            motion.steady_acceleration += to_steady * (acceleration - motion.steady_acceleration)
            friction = dry_friction(muscle, motion.steady_tension) + muscle.gear_damping * abs(motion.velocity)
            # Friction may be twice as stated, and inertia off by a half.
            plausible = 2.0 * friction + 0.5 * muscle.mass * abs(motion.steady_acceleration)
            force, tolerance = muscle.mass * motion.steady_unexplained, tuning[0].force_tolerance
            motion.excess, motion.fault = abs(force) - tolerance * plausible, 0
            if motion.excess > tolerance * 0.2 * seen.tension_slop:
                # No wire pushes, and none pulls far harder than a motor that is holding it.
                is_backwards = force < -1.4 * motion.steady_tension or force > 1.3 * motion.steady_drive > 0.0
                motion.fault = (Fault.BACKWARDS if is_backwards else Fault.CONTRADICTION).value
