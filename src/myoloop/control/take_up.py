"""Taking up slack before holding a posture. Until the wires are taut, their lengths say nothing of the posture."""

from myoloop.body.robot import Actuator, Robot
from myoloop.body.winch import dry_friction
from myoloop.jit import Floats, Records, kernel, records
from myoloop.settings import Settings, setting
from myoloop.stage import Stage

_SETTLE_TIME = 0.25  # s with every wire taut, for the estimate to find the posture


class TakeUpSettings(Settings):
    speed: float = setting(0.02, "m/s", "At which slack wire is reeled in", 0.002, 0.2)
    timeout: float = setting(10.0, "s", "A wire that is still slack after this stops the robot", 0.5, 120)


class SlackWire(Exception):
    """A wire has had its time, and is still slack."""


class TakeUp(Stage):
    """Reels each wire in until it is just taut, which disturbs a resting limb least. A taut one stays where it is."""

    name = "take_up"
    declaration = TakeUpSettings
    saved = ("_clock",)

    def __init__(self, robot: Robot, dt: float) -> None:
        super().__init__()
        self._robot, self._dt = robot, dt
        self._clock = records(1, "elapsed taut")

    def begin(self) -> None:
        self._clock[0] = 0.0, 0.0

    def update(self, sensed: Records, motions: Records, bandwidth: float, forces: Floats) -> bool:
        """Fill the forces. Return whether the posture can be trusted."""
        _reel(self.tuning, self._robot.muscles, sensed, motions, bandwidth, forces)
        slack = motions["steady_tension"] <= sensed["slack_below"]
        self._clock["elapsed"] += self._dt
        self._clock["taut"] = 0.0 if slack.any() else self._clock["taut"] + self._dt
        if slack.any() and self._clock["elapsed"][0] > self.tuning["timeout"][0]:
            raise SlackWire(f"muscle {self._robot.muscle_names[slack.argmax()]} stays slack: is its wire broken?")
        return bool(self._clock["taut"][0] > _SETTLE_TIME)


@kernel
def _reel(
    tuning: Records, muscles: Records, sensed: Records, motions: Records, bandwidth: float, forces: Floats
) -> None:
    for index, muscle in enumerate(muscles):
        forces[index] = 0.0
        if muscle.actuator == Actuator.WINCH:
            tension = sensed[index].tension
            wanting = min(max(1.0 - motions[index].steady_tension / (1.6 * sensed[index].slack_below), 0.0), 1.0)
            slip = motions[index].velocity + wanting * tuning[0].speed
            forces[index] = tension + muscle.mass * bandwidth * slip + wanting * dry_friction(muscle, tension)
