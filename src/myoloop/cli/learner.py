"""Learn a running robot's body, and hand each better schema to its controller.

It runs until Ctrl-C, and may start before or after the graph. `myoloop up ROBOT --learn FILE` starts both.

    myoloop learner arm --schema arm.npz
"""

import argparse
import os
import signal
from contextlib import suppress
from pathlib import Path

from myoloop.body.loading import load_robot
from myoloop.body.robot import Robot
from myoloop.errors import InputError
from myoloop.schema.adoptable import load_adoptable
from myoloop.schema.body_schema import BodySchema
from myoloop.schema.groups import load_groups
from myoloop.schema.schema import Groups


def add_groups_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--groups", type=Path, metavar="FILE", help="in which the muscles are learned (default: limbs)")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("robot", metavar="ROBOT", help="the one that the graph runs: a built-in name, a robot YAML or an MJCF file")
    add("--schema", type=Path, metavar="FILE", help="to resume from and save to (default: the robot's name, with .npz)")
    add_groups_argument(parser)
    add("--namespace", default="", help="of the graph")
    add("--ros-args", nargs=argparse.REMAINDER, default=[], help="remappings and log levels")


def run(args: argparse.Namespace) -> int:
    from myoloop.ros.learner import run_learner  # the other commands work without ROS

    robot = load_robot(args.robot)
    path = args.schema or Path(f"{robot.name}.npz")
    saved, groups = learning_from(path, args.groups, robot)
    with suppress(KeyboardInterrupt):
        for kind in signal.SIGINT, signal.SIGTERM:  # a script's background job starts with the first ignored
            signal.signal(kind, signal.default_int_handler)
        run_learner(robot, path, saved, groups, args.namespace, ["--ros-args", *args.ros_args])
    return 0


def learning_from(path: Path, groups: Path | None, robot: Robot) -> tuple[BodySchema | None, Groups | None]:
    """Return the schema to resume from, if there is one, and the groups. Refuse a file that could not be saved."""
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise InputError(f"{path}: cannot be written: {path.parent} is not a writable folder")
    return load_adoptable(path, robot) if path.exists() else None, load_groups(groups, robot) if groups else None
