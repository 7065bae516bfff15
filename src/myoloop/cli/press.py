"""Make the forces on `target_force` with a limb that is held against a sensor, by its recruitment curves.

It runs until Ctrl-C, beside a graph that is up. `myoloop up ROBOT --press FILE` starts both.

    myoloop press leg --curves leg.npz --ros-args -p press.rule:=deterministic
"""

import argparse
from functools import partial
from pathlib import Path

from myoloop.body.loading import load_robot
from myoloop.cli._companion import add_companion_arguments, serve
from myoloop.learning.recruitment.press import load_press


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--curves", required=True, type=Path, metavar="FILE", help="fitted to the bag of a sweep")
    add_companion_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from myoloop.ros.press import PressNode  # the other commands work without ROS

    robot = load_robot(args.robot)
    return serve(partial(PressNode, robot, load_press(args.curves, robot)), args)
