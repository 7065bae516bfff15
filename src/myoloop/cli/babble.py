"""Make gentle moves all over the joints' range, and record a bag for `myoloop learn`.

Ctrl-C ends it early, and keeps what was recorded.

    myoloop babble arm -o babbling --worn 1 --marker           a simulator, as fast as it goes
    myoloop babble arm -o babbling --hardware arm_boards.yaml  motor boards
    myoloop babble arm -o babbling --running                   a graph that is up, with any marker that it hears
"""

import argparse
import math
import sys
from collections.abc import Generator
from contextlib import closing
from pathlib import Path

from myoloop.backends import Backend, default_backend
from myoloop.body.loading import load_robot
from myoloop.cli import up
from myoloop.cli._boards import add_board_arguments, is_confirmed, open_boards
from myoloop.cli._progress import progress_bar
from myoloop.errors import BackendError, InputError, MyoloopError
from myoloop.interrupts import noted_interrupts
from myoloop.learning.babbling import Babbler, BabblingSettings
from myoloop.learning.collecting import babble
from myoloop.loop import Loop
from myoloop.pacing import present_threads, undisturbed
from myoloop.schema.adoptable import load_adoptable
from myoloop.schema.recording import Recording
from myoloop.settings import declared

_ROUND_TIME = 2.0  # s of the robot's, between two writes
_NOT_FOR_A_GRAPH = ("backend", "hardware", "emulate", "worn", "gui", "rate", "schema", "marker")
_INTERRUPTED = 130


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("robot", metavar="ROBOT", help="a built-in name, a robot YAML or an MJCF file")
    add("-o", "--output", required=True, type=Path, metavar="BAG", help="a new folder for the bag")
    add("--duration", type=float, default=150.0, metavar="S", help="on the robot's clock (default: %(default)g)")
    add("--seed", type=int, default=0, metavar="N", help="of the moves (default: %(default)s)")
    add("--range", action="append", default=[], metavar="JOINT=LOW:HIGH", help="bound a joint's goals; repeatable")
    for name, field in BabblingSettings.model_fields.items():
        unit, meaning, *_ = declared(BabblingSettings, name)
        text = f"{meaning[0].lower()}{meaning[1:]} (default: %(default)g)"
        add(f"--{name}", type=float, default=field.default, metavar=unit.upper() or "SHARE", help=text)
    add("--backend", help="gazebo, mujoco or hardware (default: gazebo, if it can represent the robot)")
    add_board_arguments(parser, is_required=False)
    up.add_simulation_arguments(parser)
    add("--rate", type=float, metavar="HZ", help="of the loop, as for `myoloop up`")
    add("--schema", type=Path, metavar="FILE", help="work with a saved body schema")
    add("--marker", action="store_true", help="simulate a camera that sees the end effector")
    add("--running", nargs="?", const="/", type=_namespace, metavar="NAMESPACE", help="use a graph that is up already")
    add("--yes", action="store_true", help="move boards or a running graph without asking first")
    add("--ros-args", nargs=argparse.REMAINDER, default=[], help="remappings, for --running")
    parser.set_defaults(unhomed=None, fast=False, lockstep=False)


def run(args: argparse.Namespace) -> int:
    """Return 1 if it is declined or the robot stops, and otherwise 0."""
    from myoloop.learning.bags import BagWriter  # the other commands work without rosbags

    robot, backend = load_robot(args.robot), _checked_backend(args)
    settings = {name: getattr(args, name) for name in BabblingSettings.model_fields}
    babbler = Babbler(robot, args.seed, dict(map(_range, args.range)), **settings)
    is_on_boards = backend in up.BOARDS
    if not (args.running or args.marker or robot.joints["encoder"].any()):
        remedy = "Use --running to record a marker" if is_on_boards else "Add --marker"
        print(f"Note: {robot.name} has no joint encoders, so nothing will check its angles. {remedy}.", file=sys.stderr)

    seconds, failure = 0.0, None
    with BagWriter(args.output, robot) as bag:
        if (is_on_boards or args.running) and not _is_agreed(babbler, args):
            return 1
        source = _of_graph if args.running else _of_boards if is_on_boards else _of_simulator
        with (
            noted_interrupts() as interrupts,
            progress_bar(is_shown=not is_on_boards) as show,  # drawing would make the boards' ticks late
            closing(source(babbler, args, interrupts)) as recordings,
        ):
            try:
                for recording in recordings:
                    bag.write(recording)
                    seconds += recording.duration
                    show("Babbling", seconds / args.duration)
            except MyoloopError as error:
                if not seconds:
                    raise
                failure = error
    for reason, count in babbler.skipped.most_common(3):
        print(f"Skipped {count} goal{'s' * (count > 1)}: {reason}")
    if failure:
        print(f"myoloop babble: ended early: {failure}", file=sys.stderr)
    print(f"{seconds:.0f} s of {babbler.made} moves are in {args.output}." if seconds else "Nothing was recorded.")
    return 1 if failure else _INTERRUPTED if interrupts else 0


def _of_simulator(
    babbler: Babbler, args: argparse.Namespace, interrupts: list[str]
) -> Generator[Recording, None, None]:
    with up.open_simulator(args.backend or default_backend(babbler.robot)[0], babbler.robot, args) as simulator:
        loop = _loop(simulator, args)
        try:
            yield from babble(
                loop, args.duration, babbler, marker=args.marker, round_time=_ROUND_TIME, is_cancelled=interrupts.copy
            )
        finally:
            _tell_faults(loop)


def _of_boards(babbler: Babbler, args: argparse.Namespace, interrupts: list[str]) -> Generator[Recording, None, None]:
    with open_boards(babbler.robot, args) as boards:
        if boards.calibration_problem:
            raise BackendError(f"{boards.calibration_problem}. Run `myoloop hardware calibrate`")
        loop = _loop(boards, args)
        with undisturbed(0 if args.emulate else args.priority, present_threads()), loop:
            try:
                if not interrupts:
                    loop.enable()
                    yield from babble(loop, args.duration, babbler, is_cancelled=interrupts.copy)
            finally:
                _tell_faults(loop)


def _of_graph(babbler: Babbler, args: argparse.Namespace, interrupts: list[str]) -> Generator[Recording, None, None]:
    from myoloop.ros.babbling import babble_graph  # the others work without ROS

    yield from babble_graph(
        args.running, args.duration, babbler, _ROUND_TIME, interrupts.copy, ["--ros-args", *args.ros_args]
    )


def _loop(backend: Backend, args: argparse.Namespace) -> Loop:
    return Loop(backend, (), load_adoptable(args.schema, backend.robot).adoption() if args.schema else None)


def _tell_faults(loop: Loop) -> None:
    for fault in loop.controller.faults.latched.values():
        print(f"Warning: {fault}", file=sys.stderr)


def _checked_backend(args: argparse.Namespace) -> str | None:
    if not 0 < args.duration < math.inf:
        raise InputError(f"--duration must be positive and finite, not {args.duration}")
    for option in _NOT_FOR_A_GRAPH if args.running else ():
        if (value := getattr(args, option)) is not None and value is not False:
            raise InputError(f"--{option} does not go with --running, which takes the robot as it is")
    if args.ros_args and not args.running:
        raise InputError("--ros-args goes with --running")
    if args.marker and (args.hardware or args.emulate):
        raise InputError("--marker is for simulators. To record a real one, start `myoloop up` and use --running")
    up.check_priority(args)
    return up.named_backend(args)


def _namespace(word: str) -> str:
    return "/" + word.strip("/")


def _range(word: str) -> tuple[str, tuple[float, float]]:
    name, _, bounds = word.rpartition("=")
    try:
        low, high = map(float, bounds.split(":"))
    except ValueError:
        raise InputError(f"--range {word}: give JOINT=LOW:HIGH, in radians") from None
    return name.strip(), (low, high)


def _is_agreed(babbler: Babbler, args: argparse.Namespace) -> bool:
    print("This is a rehearsal. " * args.emulate + f"Keep clear. For {args.duration:g} s the joints will move within:")
    for name, (low, high) in zip(babbler.robot.joint_names, babbler.bounds, strict=True):
        print(f"  {name}: {low:.2f} to {high:.2f}")
    print("Obstacles that are not in the robot's model are not avoided.")
    return is_confirmed(args)
