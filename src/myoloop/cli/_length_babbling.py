"""`myoloop babble --channels`: random length commands, and a bag for a dynamic schema."""

import argparse
from collections.abc import Callable, Generator
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path

import numpy as np

from myoloop.bags.recorder import recording, require_new_bag
from myoloop.body.robot import Robot
from myoloop.cli._babbling import boards_loop, is_agreed, record, simulated_loop, ticking
from myoloop.cli._options import given_settings
from myoloop.control.stiffness import StiffnessSettings
from myoloop.errors import InputError, require_seed
from myoloop.learning.babbling import BabblingSettings
from myoloop.learning.dynamic.collecting import babbled
from myoloop.learning.dynamic.port import LoopPort, RobotStopped
from myoloop.schema.dynamic import Channels, Trace, load_channels

_Periods = Generator[Trace, None, None]


def babble_channels(robot: Robot, args: argparse.Namespace, is_on_boards: bool) -> int:
    for option in (*given_settings(args, BabblingSettings), *filter(vars(args).get, ("range", "marker"))):
        raise InputError(f"--{option} does not go with --channels, whose `muscles` say how far each one moves")
    require_seed(args.seed)
    channels = load_channels(args.channels, robot)
    _require_reachable(robot, channels, args.channels)
    require_new_bag(args.output)
    travels = [f"  {name}: {1e3 * low:+g} to {1e3 * high:+g} mm" for name, (low, high) in channels.muscles.items()]
    softening = f"Their stiffness falls as low as {np.min(channels.stiffness):g} N/m, so a loaded limb may sink."
    warnings = [softening] * bool(np.min(channels.stiffness) < StiffnessSettings().stiffness)
    moves = "these muscles will change their lengths quickly, by:", *travels, *warnings, "No collision is avoided."
    if (is_on_boards or args.running) and not is_agreed(args, args.duration, *moves):
        return 1
    source = _of_graph if args.running else partial(_of_loop, is_on_boards)
    seconds, status = record(args, partial(source, robot, channels, args), lambda _: None)  # each writes its own bag
    print(f"{seconds:.0f} s of random lengths are in {args.output}." if seconds else "Nothing was recorded.")
    return status


def _require_reachable(robot: Robot, channels: Channels, path: Path) -> None:
    """A slip of the decimal point would otherwise be found only by pulling at the limit of tension."""
    for name, bounds in channels.muscles.items():
        bound, travel = max(bounds, key=abs), np.ptp(robot.length_limits[robot.muscle_names.index(name)])
        if abs(bound) > travel:
            raise InputError(f"{path}: muscles.{name}: {bound:g} m is more than its whole travel, of {travel:.3f} m")


def _of_loop(
    is_on_boards: bool, robot: Robot, channels: Channels, args: argparse.Namespace, is_cancelled: Callable[[], object]
) -> _Periods:
    with (boards_loop if is_on_boards else simulated_loop)(robot, args) as loop:
        with suppress(RobotStopped):  # wrong channels are refused before there is a bag, and before the motors are on
            LoopPort(loop, channels)
        if is_cancelled():
            return
        with recording(loop, args.output), ticking(loop, args) if is_on_boards else nullcontext():
            if is_on_boards:
                loop.enable()
            loop.find_posture()
            yield from babbled(LoopPort(loop, channels), args.duration, args.seed, is_cancelled)


def _of_graph(
    robot: Robot, channels: Channels, args: argparse.Namespace, is_cancelled: Callable[[], object]
) -> _Periods:
    from myoloop.ros.length_babbling import babble_graph_lengths  # the others work without ROS

    options = args.output, args.duration, args.seed, is_cancelled, ["--ros-args", *args.ros_args]
    yield from babble_graph_lengths(args.running, robot, channels, *options)
