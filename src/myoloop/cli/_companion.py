"""What the commands share that run a node beside the graph."""

import argparse
from collections.abc import Callable
from typing import Any


def add_companion_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("robot", metavar="ROBOT", help="the one that the graph runs: a built-in name, a robot YAML or an MJCF file")
    add("--namespace", default="", help="of the graph")
    add("--ros-args", nargs=argparse.REMAINDER, default=[], help="remappings, parameters and log levels")


def serve(kind: Callable[..., Any], args: argparse.Namespace) -> int:
    """Run the `Companion` that `kind(context, namespace)` makes, until a signal."""
    from myoloop.ros.companion import run_companion  # the other commands work without ROS

    run_companion(kind, args.namespace, ["--ros-args", *args.ros_args])
    return 0
