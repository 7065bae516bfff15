"""What all kinds of babbling share on the command line: choosing the robot, asking first, and the ways to end."""

import argparse
import math
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from myoloop.backends import Backend
from myoloop.body.robot import Robot
from myoloop.cli import up
from myoloop.cli._boards import add_board_arguments, is_confirmed, open_boards
from myoloop.cli._progress import progress_bar
from myoloop.errors import BackendError, InputError, MyoloopError
from myoloop.interrupts import noted_interrupts
from myoloop.loop import Loop
from myoloop.pacing import present_threads, undisturbed
from myoloop.schema.adoptable import load_adoptable

ROUND_TIME = 2.0  # s of the robot's, between two writes
_NOT_FOR_A_GRAPH = ("backend", "hardware", "emulate", "worn", "motor_noise", "scene", "gui", "rate", "schema", "marker")
INTERRUPTED = 130


class Ending(NamedTuple):
    seconds: float  # that were recorded
    status: int  # 1 if the robot stopped, 130 after an interrupt, and otherwise 0


def add_babbling_arguments(parser: argparse.ArgumentParser, duration: float | None) -> None:
    """With no default `duration`, there is no such option."""
    add = parser.add_argument
    add("robot", metavar="ROBOT", help="a built-in name, a robot YAML or an MJCF file")
    add("-o", "--output", required=True, type=Path, metavar="BAG", help="a new folder for the bag")
    if duration:
        add("--duration", type=float, default=duration, metavar="S", help="on the robot's clock (default: %(default)g)")
    add("--seed", type=int, default=0, metavar="N", help="of the moves (default: %(default)s)")
    add("--backend", help="gazebo, mujoco or hardware (default: gazebo, if it can represent the robot)")
    add_board_arguments(parser, is_required=False)
    up.add_simulation_arguments(parser)
    add("--rate", type=float, metavar="HZ", help="of the loop, as for `myoloop up`")
    add("--schema", type=Path, metavar="FILE", help="work with a saved body schema")
    add("--running", nargs="?", const="/", type=_namespace, metavar="NAMESPACE", help="use a graph that is up already")
    add("--yes", action="store_true", help="move boards or a running graph without asking first")
    add("--ros-args", nargs=argparse.REMAINDER, default=[], help="remappings, for --running")
    parser.set_defaults(unhomed=None, fast=False, lockstep=False, marker=False)


def checked_backend(args: argparse.Namespace) -> str | None:
    if "duration" in args and not 0 < args.duration < math.inf:
        raise InputError(f"--duration must be positive and finite, not {args.duration}")
    for option in _NOT_FOR_A_GRAPH if args.running else ():
        if (value := getattr(args, option)) is not None and value is not False:
            raise InputError(f"--{option.replace('_', '-')} does not go with --running, which takes the robot as it is")
    if args.ros_args and not args.running:
        raise InputError("--ros-args goes with --running")
    if args.marker and (args.hardware or args.emulate):
        raise InputError("--marker is for simulators. To record a real one, start `myoloop up` and use --running")
    up.check_priority(args)
    return up.named_backend(args)


def _namespace(word: str) -> str:
    return "/" + word.strip("/")


def is_agreed(args: argparse.Namespace, seconds: float, *moves: str) -> bool:
    print("This is a rehearsal. " * args.emulate + f"Keep clear. For {seconds:g} s", "\n".join(moves))
    return is_confirmed(args)


@contextmanager
def simulated_loop(robot: Robot, args: argparse.Namespace) -> Iterator[Loop]:
    with (
        up.open_simulator(args.backend or up.default_simulator(robot, args)[0], robot, args) as simulator,
        babbling_loop(simulator, args) as loop,
    ):
        yield loop


@contextmanager
def boards_loop(robot: Robot, args: argparse.Namespace) -> Iterator[Loop]:
    """The motors are still off."""
    with open_boards(robot, args) as boards:
        if boards.calibration_problem:
            raise BackendError(f"{boards.calibration_problem}. Run `myoloop hardware calibrate`")
        with babbling_loop(boards, args) as loop:
            yield loop


@contextmanager
def ticking(loop: Loop, args: argparse.Namespace) -> Iterator[None]:
    """Give the boards' loop its priority, and lower the limb at the end."""
    with undisturbed(0 if args.emulate else args.priority, present_threads()), loop:
        yield


@contextmanager
def babbling_loop(backend: Backend, args: argparse.Namespace) -> Iterator[Loop]:
    loop = Loop(backend, (), load_adoptable(args.schema, backend.robot).adoption() if args.schema else None)
    try:
        yield loop
    finally:
        for fault in loop.controller.faults.latched.values():
            print(f"Warning: {fault}", file=sys.stderr)


def record(
    args: argparse.Namespace,
    source: Callable[[Callable[[], object]], Generator[Any, None, None]],
    write: Callable[[Any], None],
    done: float = 0.0,
) -> Ending:
    """Write the rounds that `source(is_cancelled)` yields, after `done` s. An error before the first is raised."""
    seconds = 0.0
    with (
        noted_interrupts() as interrupts,
        progress_bar(is_shown=not args.hardware) as show,  # drawing would make the boards' ticks late
        closing(source(interrupts.copy)) as rounds,
    ):
        try:
            for part in rounds:
                write(part)
                seconds += part.duration
                show("Babbling", (done + seconds) / args.duration)
        except MyoloopError as error:
            if not seconds:
                raise
            print(f"myoloop {args.command}: ended early: {error}", file=sys.stderr)
            return Ending(seconds, 1)
    return Ending(seconds, INTERRUPTED if interrupts else 0)
