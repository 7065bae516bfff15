"""Learn a running robot's body, and hand each better schema to its controller.

It runs until Ctrl-C, and may start before or after the graph. `myoloop up ROBOT --learn FILE` starts both.
If the file holds a dynamic schema, it updates that, and a planner takes up each better one.

    myoloop learner arm --schema arm.npz
"""

import argparse
import os
from functools import partial
from pathlib import Path

from myoloop.body.loading import load_robot
from myoloop.body.robot import Robot
from myoloop.cli._companion import add_companion_arguments, serve
from myoloop.errors import InputError
from myoloop.schema.adoptable import load_adoptable
from myoloop.schema.body_schema import BodySchema
from myoloop.schema.dynamic import DynamicSchema, load_dynamic
from myoloop.schema.groups import load_groups
from myoloop.schema.kinds import is_dynamic
from myoloop.schema.schema import Groups


def add_groups_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--groups", type=Path, metavar="FILE", help="in which the muscles are learned (default: limbs)")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--schema", type=Path, metavar="FILE", help="to resume from and save to (default: the robot's name, with .npz)")
    add_groups_argument(parser)
    add_companion_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from myoloop.ros.learner import DynamicLearnerNode, StaticLearnerNode  # the other commands work without ROS

    robot = load_robot(args.robot)
    path = args.schema or Path(f"{robot.name}.npz")
    saved, groups = learning_from(path, args.groups, robot)
    if isinstance(saved, DynamicSchema):
        return serve(partial(DynamicLearnerNode, path, saved), args)
    return serve(partial(StaticLearnerNode, robot, path, saved, groups), args)


def learning_from(
    path: Path, groups: Path | None, robot: Robot
) -> tuple[BodySchema | DynamicSchema | None, Groups | None]:
    """Return the schema to resume from, if there is one, and the groups. Refuse a file that could not be saved."""
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise InputError(f"{path}: cannot be written: {path.parent} is not a writable folder")
    if path.exists() and is_dynamic(path, robot):
        if groups:
            raise InputError(f"--groups goes with a static schema, and {path} is a dynamic one")
        return load_dynamic(path, robot), None
    return load_adoptable(path, robot) if path.exists() else None, load_groups(groups, robot) if groups else None
