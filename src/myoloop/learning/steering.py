"""Turning the wheel of the scene `wheel` by joint commands. The static schema stands in for a sensor of its angle."""

import math
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline, PchipInterpolator
from scipy.optimize import least_squares

from myoloop.backends import open_backend
from myoloop.backends.scenes.wheel import knob
from myoloop.body.robot import Robot
from myoloop.control.inputs import JointTrajectory, Tune
from myoloop.errors import InputError, Refused
from myoloop.jit import Floats, Ints
from myoloop.learning.babbling import Babbler
from myoloop.learning.collecting import babble
from myoloop.learning.dynamic.port import Port
from myoloop.learning.wheel_load import WheelLoad, felt_load
from myoloop.loop import Loop
from myoloop.schema import BodySchema, Learner
from myoloop.schema.dynamic import Channels

SETTINGS: dict[str, dict[str, Any]] = {  # of the controller, by stage
    "posture": {"joint_feedback": 5.0, "max_correction": 0.6},
    "stiffness": {"stiffness": 100_000.0},
    "inhibition": {"when": "never"},  # which would soften the arm
    "stretch": {"when": "never"},  # which would take the wheel's friction for blows
}
SENSORS = {"posture": "joint_states.position", "tension": "muscle_states.effort"}
CHANNELS = Channels(sensors=SENSORS, muscles={"biceps": (0.0, 0.01)})  # a port needs a muscle, but none is commanded
REFLEX = f"{WheelLoad.__module__}:{WheelLoad.__name__}"  # for `myoloop up --reflex`
LEARNING_TIME = 90.0  # s
_PRACTICE = PchipInterpolator(
    [0, 1, 6, 7, 16, 17, 20, 21, 24, 25, 27, 28], np.radians([0, 180, -180, 120, -120, 0]).repeat(2)
)
_WAYPOINT_TIME, _NOTICE, _REACHING_TIME, _SETTLING_TIME = 0.05, 0.5, 3.0, 1.0  # s

Send = Callable[[JointTrajectory | Tune], None]


def learn_arm(robot: Robot, worn: int, seconds: float = LEARNING_TIME) -> BodySchema:
    """Babble on that worn body in this process, away from the wheel and with a marker on the hand."""
    loop, learner = Loop(open_backend("mujoco", robot, worn=worn)), Learner(BodySchema(robot))
    for recording in babble(loop, seconds, Babbler(robot, worn), marker=True):
        learner.learn(recording)
    return learner.schema


class Steering:
    """The robot must work with `schema` and have the reflex `WheelLoad`, and the port must have the `SENSORS`."""

    def __init__(self, port: Port, send: Send, schema: BodySchema) -> None:
        self._port, self._send, self._body = port, send, schema.body
        joints, self._postures = steering_postures(schema.robot)
        self._names = [schema.robot.joint_names[joint] for joint in joints]
        self._has_wheel = False

    def take_wheel(self, order: Callable[[str], None]) -> None:
        """Reach for the knob, and `order` the scene to grip. The `SETTINGS` stay in force."""
        port = self._port
        self._send(JointTrajectory(self._names, [_REACHING_TIME], [self._postures(0.0)]))
        self._wait(_REACHING_TIME + _SETTLING_TIME)
        order("grip")
        port.wait()
        for stage, changes in SETTINGS.items():
            self._send(Tune(stage, changes))
        self._has_wheel = True

    def feel_load(self) -> None:
        """Turn the wheel to and fro for 28 s, and bear the load that was felt from then on."""
        self._port.take()
        self.follow(_PRACTICE, _PRACTICE.x[-1])
        felt, body = self._port.take(), self._body
        postures = np.hstack([felt.of(f"posture/{name}") for name in body.joint_names])
        self._send(Tune(WheelLoad.name, felt_load(body, felt.times, postures, felt.of("tension"))))
        self._wait(_SETTLING_TIME)

    def follow(self, road: PchipInterpolator, seconds: float) -> None:
        """The `road`'s pieces are a hold, a turn, a hold, and so on. Nothing is sent in a hold, so the arm rests."""
        if len(road.x) % 2 or not np.allclose(road(road.x[::2]), road(road.x[1::2])):
            raise InputError("a road must begin and end with a hold, and have one between any two turns")
        port, start = self._port, self._port.time
        turns = deque(zip(road.x[1::2], road.x[2::2], strict=False))
        while (time := port.time - start) < seconds - port.channels.period / 2:
            if turns and turns[0][0] < time + _NOTICE:
                begin, end = turns.popleft()
                times = np.linspace(begin, end, round((end - begin) / _WAYPOINT_TIME))[1:]
                self.turn(times - begin, road(times), road(times, 1), start + begin)
            port.wait()

    def turn(self, times: Floats, angles: Floats, speeds: Floats, start: float | None = None) -> None:
        """Send the wheel through (W,) angles at those speeds, at times from `start` or from now."""
        if not self._has_wheel:
            raise Refused("the hand is not on the wheel: `take_wheel` first")
        velocities = self._postures(angles, 1) * speeds[:, None]
        self._send(JointTrajectory(self._names, times, self._postures(angles), velocities, start=start))

    def _wait(self, seconds: float) -> None:
        for _ in range(round(seconds / self._port.channels.period)):
            self._port.wait()


def steering_postures(robot: Robot) -> tuple[Ints, CubicSpline]:
    """The joints that carry the end effector, and their angles against the wheel's, for any number of turns.

    Of all postures that have it on the knob, each is about the nearest to the middle of the joints' ranges.
    """
    if robot.end_effector is None:
        raise InputError(f"{robot.name} has no `end_effector` to steer with")
    angles, (low, high) = np.linspace(0, 2 * np.pi, 37), robot.joint_limits.T
    middle = (low + high) / 2

    def errors(posture: Floats, angle: float) -> Floats:
        strain = np.tan(2.8 * (posture - middle) / (high - low)) / 10
        return np.append(1000 * (robot.tip_position(posture) - knob(angle)), strain)

    fits = [least_squares(errors, middle, bounds=(low, high), args=(angle,)) for angle in angles[:-1]]
    if (miss := max(math.hypot(*fit.fun[:3]) for fit in fits)) > 1:
        raise InputError(f"{robot.name} cannot follow the wheel's knob: it misses by up to {miss:.0f} mm")
    joints = np.flatnonzero(robot.posed(middle).site_jacobian(robot.end_effector).any(axis=0))
    return joints, CubicSpline(angles, [fit.x[joints] for fit in (*fits, fits[0])], bc_type="periodic")
