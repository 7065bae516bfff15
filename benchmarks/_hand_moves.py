"""Opening `hand`, grasping with it, and how far it can then be moved. All of it uses the sensors alone."""

import numpy as np

from myoloop import LengthRamp, Loop
from myoloop.jit import Floats

PERIOD, STIFFNESS = 0.1, 5000.0  # s and N/m
VIEW = (0.9, 0.25)  # rad: the camera's azimuth and elevation
WRIST, FINGERS = slice(0, 3), slice(3, 8)  # of the muscles
GRIP = np.array([50.0, 28.0, 28.0, 28.0, 28.0])  # N in each flexor: the thumb opposes four fingers
# The change of each length command from a grasp's, in m, within which any combination keeps hold of the object.
TRAVEL = np.array([[-0.008, 0.008]] + [[-0.007, 0.007]] * 2 + [[-0.005, 0.004]] * 5)

_OPEN_TENSION = 15.0  # N in the wrist's flexor
_CLOSING_STEP = 0.004  # m in a period, for a finger that pulls nothing yet
_STRAIGHTENING = 0.3  # share of the wrist's angles worked off in a period


def ramp(loop: Loop, lengths: Floats) -> None:
    """Take the (8,) length commands there in one period."""
    loop.send(LengthRamp(loop.robot.muscle_names, lengths, stiffness=STIFFNESS, duration=PERIOD))
    loop.run(PERIOD - loop.backend.dt)


def open_hand(loop: Loop, seconds: float = 1.5) -> Floats:
    """Have the object taken, straighten the wrist and open the fingers. Return the length commands."""
    loop.backend.scene.act("take")
    lengths = _holding_straight(loop, loop.robot.min_tension[FINGERS])
    start = loop.controller.arbiter.setpoints["length"].copy()
    for share in np.minimum(np.linspace(0, 2, round(seconds / PERIOD) + 1)[1:], 1):
        ramp(loop, start + share * (lengths - start))
    return lengths


def grasp(loop: Loop, name: str, seconds: float = 3.0) -> Floats:
    """Open the hand, be given an object, and close each finger until its flexor pulls `GRIP`. Return the commands."""
    lengths = open_hand(loop)
    loop.backend.scene.act(f"give {name}")
    arms, aim = loop.robot.muscle_jacobian(loop.robot.home)[WRIST, :2], np.zeros(2)
    for _ in range(round(seconds / PERIOD)):
        pulls = loop.controller.motion.muscles["steady_tension"][FINGERS]
        lengths[FINGERS] -= _CLOSING_STEP * (1 - pulls / GRIP)
        aim -= _STRAIGHTENING * loop.readings.joints["position"][:2]
        lengths[WRIST] = _holding_straight(loop, pulls)[WRIST] + arms @ aim
        ramp(loop, lengths)
    for _ in range(5):
        ramp(loop, lengths)
    return lengths


def _holding_straight(loop: Loop, pulls: Floats) -> Floats:
    """(8,) the commands that, by the robot file, hold the home posture while the fingers' flexors pull so many N."""
    robot = loop.robot
    arms = robot.muscle_jacobian(robot.home)[:, :2]
    extensors = np.linalg.solve(arms[1:3].T, -_OPEN_TENSION * arms[0] - pulls @ arms[FINGERS])
    tensions = np.array([_OPEN_TENSION, *extensors, *pulls])
    stretch = np.log1p(tensions / robot.muscles["elastic_scale"]) / robot.muscles["elastic_rate"]
    return robot.muscle_lengths(robot.home) - stretch - (tensions - robot.min_tension) / STIFFNESS
