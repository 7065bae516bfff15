"""Steer a running robot to the goals on `planner/goal`, by a dynamic body schema.

With no goal it commands nothing, and publishes what the schema estimates, predicts and recognises. It runs until
Ctrl-C, and may start before or after the graph. `myoloop up ROBOT --plan FILE` starts both.

    myoloop planner arm --schema wrist.npz --ros-args -p planner.horizon:=15
"""

import argparse
from functools import partial
from pathlib import Path

from myoloop.body.loading import load_robot
from myoloop.cli._companion import add_companion_arguments, serve
from myoloop.errors import InputError
from myoloop.schema.dynamic import Cost, load_dynamic
from myoloop.user_code import imported


def add_cost_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cost", metavar="MODULE:NAME", help="a cost of your own, which the planner adds to each goal")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--schema", required=True, type=Path, metavar="FILE", help="of `myoloop learn --channels`")
    add_cost_argument(parser)
    add_companion_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from myoloop.ros.planner import PlannerNode  # the other commands work without ROS

    schema = load_dynamic(args.schema, load_robot(args.robot))
    return serve(partial(PlannerNode, args.schema, schema, named_cost(args.cost)), args)


def named_cost(name: str | None) -> Cost | None:
    if name is None:
        return None
    found = imported("--cost", name, "MODULE:NAME")
    if isinstance(found, type) or not callable(found):
        raise InputError(f"--cost {name}: it must be a function of a forecast, or an object that is called as one")
    return found
