"""Validate a robot, plot its moment arms, and name the postures that it cannot hold."""

import argparse
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.table import Column, Table

from myoloop.backends import default_backend
from myoloop.body.loading import load_robot
from myoloop.body.robot import Actuator, JointDrive, Robot
from myoloop.control.controller import Controller
from myoloop.control.holding import Hold, sample_postures, try_to_hold
from myoloop.control.lost_postures import PostureSurvey, postures_without
from myoloop.control.moment_arms import idle_muscles, length_jumps
from myoloop.errors import InputError
from myoloop.jit import Floats

_MOST_POSTURES = 100_000
_MOST_ANGLES_SHOWN = 6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("robot", metavar="ROBOT", help="a built-in name, a robot YAML or an MJCF file")
    parser.add_argument("--output", type=Path, help="where to save the plot (default: results/ROBOT-moment-arms.png)")
    parser.add_argument("--postures", type=int, default=200, help="random postures to try (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="draws those postures (default: %(default)s)")
    parser.add_argument("--all", action="store_true", help="list every posture that is not held, with all its angles")
    parser.add_argument(
        "--without", metavar="MUSCLE", action="append", help="only say which postures its loss would cost; repeatable"
    )


def run(args: argparse.Namespace) -> int:
    """Return 1 if some posture cannot be held, and otherwise 0."""
    from myoloop.cli._moment_arm_plot import save_moment_arm_plot  # matplotlib would slow every command's start

    if not 0 <= args.postures <= _MOST_POSTURES:
        raise InputError(f"--postures must be from 0 to {_MOST_POSTURES:,}, not {args.postures}")
    if args.seed < 0:
        raise InputError(f"--seed must be at least 0, not {args.seed}")
    robot = load_robot(args.robot)
    Controller(robot, dt=1e-3)  # which checks the file's `control` section
    console = Console(markup=False, emoji=False, highlight=False)  # users' names are plain text
    if args.without:
        return _report_loss(console, robot, postures_without(robot, args.without, args.postures, args.seed))
    console.print(_summary(robot), style="bold")
    for note in filter(None, [*robot.import_notes, default_backend(robot)[1]]):
        console.print(f"Note: {note}", soft_wrap=True)

    plot = args.output or Path("results", re.sub(r"[^\w-]", "_", robot.name) + "-moment-arms.png")
    save_moment_arm_plot(robot, plot)
    console.print(f"Moment arms are plotted in {plot}", soft_wrap=True)

    postures = sample_postures(robot, args.postures, args.seed)
    holds = [try_to_hold(robot, name, posture) for name, posture in postures.items()]
    for warning in _routing_warnings(robot, holds):
        console.print(f"Warning: {warning}", style="yellow", soft_wrap=True)

    failures = [hold for hold in holds if hold.shortfall.any()]
    if not failures:
        console.print(f"It holds all {len(holds)} postures tried over its range.", style="green")
        return 0
    console.print(f"It cannot hold {len(failures)} of the {len(holds)} postures tried over its range.", style="red")
    console.print(_weak_joints(robot, failures))
    if args.all:
        for failure in failures:
            console.print(_in_full(robot, failure), soft_wrap=True)
    else:
        console.print("--all lists every such posture in full.")
    return 1


def _report_loss(console: Console, robot: Robot, survey: PostureSurvey) -> int:
    console.print(f"{robot.name}: {survey}.", style="green" if survey.share == 1 else "red", soft_wrap=True)
    if survey.share < 1 and np.isfinite(ranges := survey.held_ranges()).all():
        table = Table(Column("Joint", overflow="fold"), "Range", "All were held within", box=None)
        for name, *spans in zip(robot.joint_names, robot.joint_limits, ranges, strict=True):
            table.add_row(name, *(f"{low:.2f} to {high:.2f}" for low, high in spans))
        console.print(table)
    return int(survey.share < 1)


def _summary(robot: Robot) -> str:
    drives, actuators = robot.joints["drive"].tolist(), robot.muscles["actuator"].tolist()
    by_drive = {"muscle-driven": JointDrive.MUSCLES, "servo-driven": JointDrive.SERVO, "passive": JointDrive.PASSIVE}
    by_actuator = {"winch": Actuator.WINCH, "Hill": Actuator.HILL}
    joints = _tally({label: drives.count(drive) for label, drive in by_drive.items()})
    muscles = _tally({label: actuators.count(actuator) for label, actuator in by_actuator.items()})
    return f"{robot.name}\nJoints: {joints}; {robot.joints['encoder'].sum()} with encoders\nMuscles: {muscles}"


def _tally(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {label}" for label, count in counts.items() if count)


def _routing_warnings(robot: Robot, holds: list[Hold]) -> Iterator[str]:
    postures = [hold.posture for hold in holds]
    for name in idle_muscles(robot, postures):
        yield f"muscle {name} turns no joint"
    for name, jump in length_jumps(robot, postures).items():
        crossed = robot.layout.columns[robot.layout.rows == robot.muscle_names.index(name)]
        where = _angles(robot, jump.posture, crossed.tolist())
        yield f"the length of muscle {name} jumps by {1000 * jump.size:.0f} mm near {where}; check its wraps"
    for joint, name in enumerate(robot.joint_names):
        if found := [hold.name for hold in holds if hold.one_way[joint]]:
            yield f"joint {name} can be pulled one way only in {len(found)} of the postures (first: {found[0]})"


def _weak_joints(robot: Robot, failures: list[Hold]) -> Table:
    worst_posture = Column("Worst posture", overflow="fold")
    counts, torques = (Column(title, justify="right", no_wrap=True) for title in ("Postures", "Lacks up to"))
    table = Table(Column("Joint", overflow="fold"), counts, torques, worst_posture, box=None)
    shortfalls = np.abs([failure.shortfall for failure in failures])
    for joint in np.flatnonzero(shortfalls.any(axis=0)).tolist():
        worst = failures[shortfalls[:, joint].round(6).argmax()]  # among equals, the first is the simplest
        moved = np.flatnonzero(worst.posture != robot.home).tolist()
        angles = f": {_angles(robot, worst.posture, moved)}" if 0 < len(moved) <= _MOST_ANGLES_SHOWN else ""
        count = np.count_nonzero(shortfalls[:, joint])
        table.add_row(robot.joint_names[joint], str(count), _lack(robot, worst, joint), worst.name + angles)
    return table


def _in_full(robot: Robot, failure: Hold) -> str:
    weak = np.flatnonzero(failure.shortfall).tolist()
    lacks = ", ".join(f"{robot.joint_names[joint]} lacks {_lack(robot, failure, joint)}" for joint in weak)
    return f"{failure.name}: {lacks}, at {_angles(robot, failure.posture, list(range(len(robot.joints))))}"


def _lack(robot: Robot, failure: Hold, joint: int) -> str:
    return f"{failure.shortfall[joint]:+.3g} {'N·m' if robot.layout.coordinates.is_angle[joint] else 'N'}"


def _angles(robot: Robot, posture: Floats, joints: list[int]) -> str:
    return ", ".join(f"{robot.joint_names[joint]}={posture[joint]:.3g}" for joint in joints)
