"""What the benchmarks of the motor boards share."""

from pathlib import Path

import myoloop
from myoloop.backends.boards.emulators.rehearsal import EmulatedHardware

RATE = 500
EXAMPLES = Path(__file__).parents[1] / "examples/hardware"
FAMILIES = {name: EXAMPLES / f"arm_{name}.yaml" for name in ("dynamixel", "odrive", "odrive_06", "moteus")}


def emulated(robot, family, **body):
    return EmulatedHardware(robot, RATE, hardware=FAMILIES[family], **body)


def move(loop, goal, seconds):
    loop.send(myoloop.JointTrajectory(loop.robot.joint_names, [seconds], [goal]))
