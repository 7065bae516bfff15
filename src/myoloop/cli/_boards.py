"""The options that choose real or emulated boards, which `up` and `hardware` share."""

import argparse
from typing import TYPE_CHECKING

from myoloop.body.robot import Robot
from myoloop.errors import InputError

if TYPE_CHECKING:
    from myoloop.backends.boards.hardware import Hardware

BOARD_RATE = 500.0  # Hz


def add_board_arguments(parser: argparse.ArgumentParser, is_required: bool) -> None:
    add = parser.add_argument
    add("--hardware", metavar="FILE", required=is_required, help="says which board drives each muscle")
    add("--emulate", action="store_true", help="rehearse on emulated boards and a simulated body")


def require_emulation(args: argparse.Namespace, *options: str) -> None:
    """Someone who gives one of these believes that nothing real will move."""
    for option in options:
        value = getattr(args, option)
        if not args.emulate and value is not None and value is not False:
            raise InputError(f"--{option.replace('_', '-')} is not for real boards; add --emulate, or leave it out")


def is_confirmed(args: argparse.Namespace) -> bool:
    """Ask before anything moves, unless --yes was given."""
    try:
        if args.yes or input("Type yes to begin: ").strip().lower() == "yes":
            return True
    except EOFError:
        print("\nThere is no answer. A script says yes with --yes.")
    print("Nothing has moved.")
    return False


def open_boards(robot: Robot, args: argparse.Namespace, is_bring_up: bool = False) -> "Hardware":
    # Imported here, since the other commands work without the `boards` extra.
    from myoloop.backends.boards.emulators.rehearsal import EmulatedHardware
    from myoloop.backends.boards.hardware import Hardware

    rate = BOARD_RATE if args.rate is None else args.rate
    if not args.emulate:
        return Hardware(robot, rate, hardware=args.hardware, needs_calibration=not is_bring_up)
    wired_as = args.wired_as if is_bring_up else None
    return EmulatedHardware(
        robot, rate, hardware=args.hardware, worn=args.worn, calibrated=not is_bring_up, wired_as=wired_as
    )
