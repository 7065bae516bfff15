"""The steps of `myoloop hardware`: what they ask, and what they print."""

import argparse
import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

import numpy as np
from rich.console import Console, Group
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text

from myoloop.backends.boards.bench import SPEED, Bench, gentle_tensions
from myoloop.backends.boards.calibrate import calibrate
from myoloop.backends.boards.calibration import calibration_path
from myoloop.backends.boards.driver import WALL_CLOCK, Clock
from myoloop.backends.boards.emulators.rehearsal import EmulatedHardware, Rehearsal
from myoloop.backends.boards.hardware import Hardware, claim
from myoloop.backends.boards.hardware_file import Wiring, read_buses
from myoloop.backends.boards.identify import Verdict, check_motor, main_action, match_muscles, responses
from myoloop.backends.boards.scan import scan
from myoloop.body.robot import Robot
from myoloop.cli._boards import is_confirmed, open_boards
from myoloop.errors import InputError, unknown
from myoloop.interrupts import noted_interrupts
from myoloop.jit import Floats
from myoloop.signals import Drive

_REFRESH_TIME = 0.25  # s
_STYLES = {True: "green", False: "bold red", None: "yellow"}


def run_scan(robot: Robot, args: argparse.Namespace) -> int:
    source, file, buses = read_buses(args.hardware)
    with ExitStack() as stack:
        clock: Clock
        if args.emulate:
            truth = Wiring(robot, args.wired_as or args.hardware)
            clock = rehearsal = stack.enter_context(closing(Rehearsal(truth, args.worn)))
            places = rehearsal.places_for(buses)
        else:
            stack.enter_context(claim(source.path))
            clock, places = WALL_CLOCK, {name: bus.settings for name, bus in buses.items()}
        sightings = list(scan(file, buses, places, clock))
    table = _table("Bus", "Id", "Muscle", "Board", "Problem")
    for bus, address, muscles, board, problem in sightings:
        table.add_row(bus, address, ", ".join(muscles), board, Text(problem, _STYLES[False]))
    console = _console()
    console.print(table)
    try:
        Wiring(robot, args.hardware)
    except InputError as error:
        console.print(f"The hardware file is not right yet: {error}", soft_wrap=True)
        return 1
    if any(sighting.problem for sighting in sightings):
        return 1
    console.print("Every board is where the hardware file says.")
    return 0


def run_identify(robot: Robot, args: argparse.Namespace) -> int:
    names, posture, console = robot.muscle_names, _posture(robot, args.posture), _console()
    for name in args.muscle:
        if name not in names:
            raise InputError(f"--muscle: {unknown('muscle', name, names)}")
    chosen = [names.index(name) for name in dict.fromkeys(args.muscle or names)]
    plan = f"Let the limb hang free, and keep clear. One by one, motors turn up to {1000 * args.travel:g} mm each way"
    if not _is_agreed(robot, args, plan):
        return 1
    verdicts: dict[int, list[Verdict]] = {}
    with _bench(robot, args) as bench:
        for muscle in chosen:
            console.print(f"Turning {names[muscle]}, which should move {main_action(robot, posture, muscle)}")
            verdicts[muscle] = [*check_motor(bench, muscle, args.travel)]
        matches = [Verdict(None, "not tested")] * len(names)
        if len(chosen) == len(names) and all(
            own.is_right and cell.is_right is not False for own, cell in verdicts.values()
        ):
            console.print("Tugging at each wire, to see how the others respond")
            matches = match_muscles(bench, posture, np.array(list(responses(bench, args.travel))))
    table = _table("Muscle", "Direction", "Load cell", "Drives that muscle")
    for muscle, row in verdicts.items():
        row.append(matches[muscle])
        table.add_row(names[muscle], *(Text(text, _STYLES[is_right]) for is_right, text in row))
    console.print(table)
    if mistaken := [f"{names[muscle]} {row[2].text}" for muscle, row in verdicts.items() if row[2].is_right is False]:
        console.print(f"Motors seem to be swapped: {'; '.join(mistaken)}.")
        console.print("Watch which wire moves, with --muscle. Put their ids right, and run this again.")
        return 1
    if any(not row[0].is_right or any(verdict.is_right is False for verdict in row) for row in verdicts.values()):
        console.print("Put that right, and run this again. Muscles are matched once every direction and cell is right.")
        return 1
    if doubtful := [names[muscle] for muscle, row in verdicts.items() if not row[2].is_right]:
        console.print(f"Nothing was found wrong. Check by eye, with --muscle, which wire moves: {', '.join(doubtful)}.")
    else:
        console.print("Every motor drives its muscle, the right way round.")
    return 0


def run_calibrate(robot: Robot, args: argparse.Namespace) -> int:
    posture, console = _posture(robot, args.posture), _console()
    angles = ", ".join(f"{name}={angle:.3g}" for name, angle in zip(robot.joint_names, posture, strict=True))
    if not _is_agreed(robot, args, f"Hold the limb still until the end, at {angles}. All the motors will turn"):
        return 1
    with _bench(robot, args) as bench:
        if isinstance(hardware := bench.hardware, EmulatedHardware):
            hardware.rehearsal.hold(posture)
            bench.restart()
        calibrate(bench, posture, console.print)
    stored = "A rehearsal stores nothing" if args.emulate else f"It is in {calibration_path(hardware.wiring)}"
    console.print(f"Calibrated. {stored}. The motors are off, so lower the limb gently.", soft_wrap=True)
    return 0


def run_monitor(robot: Robot, args: argparse.Namespace) -> int:
    with (
        noted_interrupts() as interrupts,
        open_boards(robot, args, is_bring_up=True) as hardware,
        Live(console=_console(), auto_refresh=False) as live,
    ):
        off, end = Drive.off(len(robot.muscles), len(robot.joints)), hardware.clock.monotonic() + args.duration
        while not interrupts and (left := end - hardware.clock.monotonic()) > 0:
            began, seconds = time.monotonic(), min(left, _REFRESH_TIME)
            for _ in range(max(math.ceil(seconds / hardware.dt), 10)):
                hardware.wait()
                hardware.read()
                hardware.write(off)
            hardware.wait()  # for the last replies, which would count as late after the drawing
            live.update(_panel(hardware), refresh=True)
            time.sleep(max(began + seconds - time.monotonic(), 0.0) * args.emulate)
    if not live.console.is_terminal:
        print()
    return int(any(state != "off" for state in hardware.states()))


STEPS = {"scan": run_scan, "identify": run_identify, "calibrate": run_calibrate, "monitor": run_monitor}


def _panel(hardware: Hardware) -> Group:
    table = _table("Muscle", "Bus", "Id", "Length mm", "Tension N", "Cell %", "Current A", "°C", "State")
    for board, now, state in zip(hardware.boards, hardware.read().muscles, hardware.states(), strict=True):
        numbers = 1000 * now["length"], now["tension"], 100 * board.analogue, now["current"], now["temperature"]
        cells = (f"{number:z.1f}" if math.isfinite(number) else "-" for number in numbers)
        where = board.muscle, board.settings.bus, str(board.settings.id)
        table.add_row(*where, *cells, Text(state, _STYLES[state == "off"]))
    lines = [
        f"Bus {name}: " + (", ".join(f"{count} {kind}" for kind, count in sorted((+counts).items())) or "no errors")
        for name, counts in hardware.counts.items()
    ]
    lines.append(f"Not homed: {hardware.calibration_problem}" if hardware.calibration_problem else "Calibrated")
    return Group(table, *map(Text, lines))


@contextmanager
def _bench(robot: Robot, args: argparse.Namespace) -> Iterator[Bench]:
    """Signals are taken between ticks, so that none can cut short the switching off."""
    with noted_interrupts() as interrupts, open_boards(robot, args, is_bring_up=True) as hardware:
        yield Bench(hardware, interrupts)


def _is_agreed(robot: Robot, args: argparse.Namespace, plan: str) -> bool:
    tension = gentle_tensions(Wiring(robot, args.hardware).robot).max()  # a bad file is refused before the question
    print("This is a rehearsal. " * args.emulate + f"{plan}, at {1000 * SPEED:g} mm/s and up to about {tension:g} N.")
    return is_confirmed(args)


def _posture(robot: Robot, given: list[str]) -> Floats:
    posture = robot.home
    for word in given:
        name, _, number = (part.strip() for part in word.partition("="))
        if name not in robot.joint_names:
            raise InputError(f"--posture {word}: {unknown('joint', name, robot.joint_names)}")
        joint = robot.joint_names.index(name)
        low, high = robot.layout.coordinates.hard_limits[joint]
        try:
            posture[joint] = float(number)
        except ValueError:
            raise InputError(f"--posture {word}: give JOINT=RAD, such as {name}={robot.home[joint]:g}") from None
        if not (low <= posture[joint] <= high and math.isfinite(posture[joint])):
            raise InputError(
                f"--posture {word}: outside the hard stops, [{low:.4g}, {high:.4g}]; angles are in radians"
            )
    return posture


def _console() -> Console:
    return Console(markup=False, highlight=False)


def _table(*titles: str) -> Table:
    return Table(*(Column(title, overflow="fold") for title in titles), box=None, pad_edge=False)
