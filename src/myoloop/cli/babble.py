"""Make gentle moves all over the joints' range, and record a bag for `myoloop learn`.

Ctrl-C ends it early, and keeps what was recorded.

    myoloop babble arm -o babbling --worn 1 --marker           a simulator, as fast as it goes
    myoloop babble arm -o babbling --hardware arm_boards.yaml  motor boards
    myoloop babble arm -o babbling --running                   a graph that is up, with any marker that it hears
    myoloop babble arm -o babbling --channels wrist.yaml       random lengths, for a dynamic schema
"""

import argparse
import sys
from collections.abc import Callable, Generator
from functools import partial
from pathlib import Path

from myoloop.body.loading import load_robot
from myoloop.cli import up
from myoloop.cli._babbling import (
    ROUND_TIME,
    add_babbling_arguments,
    boards_loop,
    checked_backend,
    is_agreed,
    record,
    simulated_loop,
    ticking,
)
from myoloop.cli._length_babbling import babble_channels
from myoloop.cli._options import add_settings, given_settings
from myoloop.errors import InputError
from myoloop.learning.babbling import Babbler, BabblingSettings
from myoloop.learning.collecting import babble
from myoloop.schema.recording import Recording

_Rounds = Generator[Recording, None, None]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_babbling_arguments(parser, duration=150.0)
    add("--range", action="append", default=[], metavar="JOINT=LOW:HIGH", help="bound a joint's goals; repeatable")
    add("--marker", action="store_true", help="simulate a camera that sees the end effector")
    add("--channels", type=Path, metavar="FILE", help="command random lengths to that file's muscles instead")
    add_settings(parser, BabblingSettings)


def run(args: argparse.Namespace) -> int:
    """Return 1 if it is declined or the robot stops, and otherwise 0."""
    from myoloop.learning.bags import BagWriter  # the other commands work without rosbags

    robot, is_on_boards = load_robot(args.robot), checked_backend(args) in up.BOARDS
    if args.channels:
        return babble_channels(robot, args, is_on_boards)
    babbler = Babbler(robot, args.seed, dict(map(_range, args.range)), **given_settings(args, BabblingSettings))
    if not (args.running or args.marker or robot.joints["encoder"].any()):
        remedy = "Use --running to record a marker" if is_on_boards else "Add --marker"
        print(f"Note: {robot.name} has no joint encoders, so nothing will check its angles. {remedy}.", file=sys.stderr)

    with BagWriter(args.output, robot) as bag:
        if (is_on_boards or args.running) and not _is_agreed(babbler, args):
            return 1
        source = _of_graph if args.running else _of_boards if is_on_boards else _of_simulator
        seconds, status = record(args, partial(source, babbler, args), bag.write)
    for reason, count in babbler.skipped.most_common(3):
        print(f"Skipped {count} goal{'s' * (count > 1)}: {reason}")
    print(f"{seconds:.0f} s of {babbler.made} moves are in {args.output}." if seconds else "Nothing was recorded.")
    return status


def _of_simulator(babbler: Babbler, args: argparse.Namespace, is_cancelled: Callable[[], object]) -> _Rounds:
    with simulated_loop(babbler.robot, args) as loop:
        yield from babble(
            loop, args.duration, babbler, marker=args.marker, round_time=ROUND_TIME, is_cancelled=is_cancelled
        )


def _of_boards(babbler: Babbler, args: argparse.Namespace, is_cancelled: Callable[[], object]) -> _Rounds:
    with boards_loop(babbler.robot, args) as loop, ticking(loop, args):
        if not is_cancelled():
            loop.enable()
            yield from babble(loop, args.duration, babbler, is_cancelled=is_cancelled)


def _of_graph(babbler: Babbler, args: argparse.Namespace, is_cancelled: Callable[[], object]) -> _Rounds:
    from myoloop.ros.babbling import babble_graph  # the others work without ROS

    yield from babble_graph(
        args.running, args.duration, babbler, ROUND_TIME, is_cancelled, ["--ros-args", *args.ros_args]
    )


def _range(word: str) -> tuple[str, tuple[float, float]]:
    name, _, bounds = word.rpartition("=")
    try:
        low, high = map(float, bounds.split(":"))
    except ValueError:
        raise InputError(f"--range {word}: give JOINT=LOW:HIGH, in radians") from None
    return name.strip(), (low, high)


def _is_agreed(babbler: Babbler, args: argparse.Namespace) -> bool:
    bounds = zip(babbler.robot.joint_names, babbler.bounds, strict=True)
    ranges = [f"  {name}: {low:.2f} to {high:.2f}" for name, (low, high) in bounds]
    warning = "Obstacles that are not in the robot's model are not avoided."
    return is_agreed(args, args.duration, "the joints will move within:", *ranges, warning)
