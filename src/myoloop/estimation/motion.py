"""Each muscle's velocity, and its length and tension with the noise taken off."""

import math

from myoloop.body.robot import Actuator, Robot
from myoloop.body.winch import dry_friction
from myoloop.jit import Records, bind, inner_kernel, records
from myoloop.settings import Settings, setting
from myoloop.stage import Stage

_STEADY_TIME = 0.03  # s, of the tension's low-pass filter


class MotionSettings(Settings):
    bandwidth: float = setting(250.0, "rad/s", "Of the muscle velocity observer; at most half the rate", 100, 3000)
    force_tolerance: float = setting(1.0, "", "Scales the force on a spool that may go unexplained", 0.5, 100)


class Motion(Stage):
    """A critically damped observer of length, velocity and acceleration.

    A winch's observer is told the push of its current and tension, so its velocity does not lag them. The third state
    takes up what that leaves out, which is mostly friction. If it is far more, a sensor is stuck or a winch jammed.

    Attributes:
        muscles: (M,) `length` (m), `velocity` (m/s) and `steady_tension` (N).
    """

    name = "motion"
    declaration = MotionSettings
    saved = ("muscles",)

    def __init__(self, robot: Robot, sensed: Records, dt: float) -> None:
        super().__init__()
        self._robot = robot
        self.muscles = records(
            len(robot.muscles),
            "length velocity unexplained steady_tension steady_unexplained steady_acceleration",
            started=bool,
        )
        self._observe = bind(_observe, self.tuning, robot.muscles, sensed, dt, self.muscles)

    def update(self) -> str | None:
        """Take in the screened readings. Name a winch whose sensors contradict each other, if there is one."""
        index = self._observe()
        if index < 0:
            return None
        name = self._robot.muscle_names[index]
        return f"muscle {name}: its current, tension and motion disagree; a sensor is stuck, or the winch is jammed"


@inner_kernel
def _observe(tuning: Records, muscles: Records, sensed: Records, dt: float, motions: Records) -> int:
    suspect, pole = -1, math.exp(-min(tuning[0].bandwidth * dt, 0.5))
    to_length, to_velocity = 1 - pole**3, 1.5 * (1 - pole**2) * (1 - pole) / dt
    to_acceleration, to_steady = (1 - pole) ** 3 / dt**2, dt / (dt + _STEADY_TIME)
    for index, muscle in enumerate(muscles):
        seen, motion = sensed[index], motions[index]
        pushed = 0.0
        if muscle.actuator == Actuator.WINCH:
            pushed = (seen.tension - muscle.force_constant * seen.current) / muscle.mass
        if seen.doubt > 0.0 or not motion.started:
            motion.length, motion.velocity, motion.unexplained = seen.length, 0.0, -pushed
            motion.steady_tension = motion.steady_tension if motion.started else seen.tension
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
        if muscle.tension_sensor and seen.fresh:  # an estimate from the current cannot contradict it
            motion.steady_unexplained += to_steady * (motion.unexplained - motion.steady_unexplained)
            motion.steady_acceleration += to_steady * (acceleration - motion.steady_acceleration)
            friction = dry_friction(muscle, motion.steady_tension) + muscle.gear_damping * abs(motion.velocity)
            # Friction may be twice as stated, and inertia off by a half.
            plausible = 2.0 * friction + 0.5 * muscle.mass * abs(motion.steady_acceleration) + 0.2 * seen.tension_slop
            if muscle.mass * abs(motion.steady_unexplained) > tuning[0].force_tolerance * plausible:
                suspect = index
    return suspect
