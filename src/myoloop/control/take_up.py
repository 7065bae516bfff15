"""Taking up slack before holding a posture. Until the wires are taut, their lengths say nothing of the posture."""

from myoloop.body.robot import Actuator, Robot
from myoloop.body.winch import dry_friction
from myoloop.jit import Bools, Floats, Records, kernel, records
from myoloop.settings import Settings, setting
from myoloop.stage import Stage

_SETTLE_TIME = 0.25  # s with every wire taut, for the estimate to find the posture
_WAKING_TIME = 1.5  # s: a motor whose current does not show by then is no longer waited for


class TakeUpSettings(Settings):
    speed: float = setting(0.02, "m/s", "At which slack wire is reeled in", 0.002, 0.2)
    timeout: float = setting(10.0, "s", "A wire that is still slack after this stops the robot", 0.5, 120)
    ramp_time: float = setting(0.25, "s", "Over which the force of a motor that was off rises from zero", 0.02, 1)


class SlackWire(Exception):
    """A wire has had its time, and is still slack."""


class TakeUp(Stage):
    """Reels each wire in until it is just taut, which disturbs a resting limb least. A taut one stays where it is.

    A motor that was off starts from no force, and is waited for until its current shows that it has come on.
    """

    name = "take_up"
    declaration = TakeUpSettings
    saved = ("_clock", "_motors")

    def __init__(self, robot: Robot, dt: float) -> None:
        super().__init__()
        self._robot, self._dt = robot, dt
        self._clock = records(1, "elapsed taut")
        self._motors = records(len(robot.muscles), was_off=bool, is_waking=bool)

    def begin(self, was_off: Bools | bool = False) -> None:
        self._clock[0] = 0.0, 0.0
        self._motors["was_off"] = self._motors["is_waking"] = was_off

    def update(self, sensed: Records, motions: Records, bandwidth: float, forces: Floats) -> bool:
        """Fill the forces. Return whether the posture can be trusted."""
        self._clock["elapsed"] += self._dt
        elapsed, motors = float(self._clock["elapsed"][0]), self._motors
        _reel(self.tuning, self._robot.muscles, sensed, motions, bandwidth, elapsed, motors, forces)
        slack = (motions["steady_tension"] <= sensed["slack_below"]) & ~sensed["is_latched"]
        self._clock["taut"] = 0.0 if slack.any() or motors["is_waking"].any() else self._clock["taut"] + self._dt
        if slack.any() and elapsed > self.tuning["timeout"][0]:
            raise SlackWire(f"muscle {self._robot.muscle_names[slack.argmax()]} stays slack: is its wire broken?")
        return bool(self._clock["taut"][0] > _SETTLE_TIME)


@kernel
def _reel(
    tuning: Records,
    muscles: Records,
    sensed: Records,
    motions: Records,
    bandwidth: float,
    elapsed: float,
    motors: Records,
    forces: Floats,
) -> None:
    ramp = min(elapsed / tuning[0].ramp_time, 1.0)
    for index, muscle in enumerate(muscles):
        seen, motion, motor = sensed[index], motions[index], motors[index]
        if muscle.actuator != Actuator.WINCH or seen.is_latched:
            forces[index], motor.is_waking = 0.0, False
            continue
        wanting = min(max(1.0 - motion.steady_tension / (1.6 * seen.slack_below), 0.0), 1.0)
        slip = motion.velocity + wanting * tuning[0].speed
        # All of it until nearly taut, since with late readings the gain is too low to push through the rest.
        friction = min(4.0 * wanting, 1.0) * dry_friction(muscle, seen.tension)
        force = seen.tension + muscle.mass * bandwidth * slip + friction
        forces[index] = force * ramp if motor.was_off else force
        is_on = ramp == 1.0 and motion.steady_drive > 0.5 * max(motion.steady_tension, seen.slack_below)
        motor.is_waking &= not is_on and elapsed < _WAKING_TIME
