"""Bring up a robot on motor boards: scan, identify, calibrate and monitor.

Take the steps in that order. With --emulate, each is rehearsed on emulated boards.
"""

import argparse
import math
from collections.abc import Callable

from myoloop.body.loading import load_robot
from myoloop.cli._boards import BOARD_RATE, add_board_arguments, require_emulation
from myoloop.errors import InputError

_LONGEST_TRAVEL = 0.1  # m


def add_arguments(parser: argparse.ArgumentParser) -> None:
    steps = parser.add_subparsers(dest="step", required=True, metavar="STEP")

    def step(name: str, summary: str) -> Callable[..., object]:
        own = steps.add_parser(name, help=summary, description=summary)
        add = own.add_argument
        add("robot", metavar="ROBOT", help="a built-in name, a robot YAML or an MJCF file")
        add_board_arguments(own, is_required=True)
        add("--worn", type=int, metavar="SEED", help="rehearse on a worn body, with noisy sensors")
        add("--wired-as", metavar="FILE", help="rehearse a mistake: the robot is really wired as this file says")
        if name != "scan":
            add("--rate", type=float, metavar="HZ", help=f"at which the boards are polled (default: {BOARD_RATE:g})")
        return add

    step("scan", "List the boards on each bus, beside those of the hardware file. Nothing moves.")
    identify = step("identify", "Turn one motor at a time, to check its direction, load cell and muscle.")
    calibrate = step("calibrate", "Zero the load cells, take up slack and home, while the limb is held.")
    monitor = step("monitor", "Show the readings, faults and counters. Nothing moves.")
    identify("--muscle", action="append", default=[], help="check only its direction and load cell; repeatable")
    identify("--travel", type=float, default=0.02, metavar="M", help="most wire, each way (default: %(default)g)")
    for add, how in ((identify, "roughly rests"), (calibrate, "is held")):
        add("--posture", action="append", default=[], metavar="JOINT=RAD", help=f"where it {how} (default: home)")
        add("--yes", action="store_true", help="move without asking first")
    monitor("--duration", type=float, default=math.inf, metavar="S", help="end after this long (default: at Ctrl-C)")


def run(args: argparse.Namespace) -> int:
    """Return 1 if a step finds something wrong or is declined, and otherwise 0."""
    from myoloop.cli import _bring_up  # the other commands work without the `boards` extra

    require_emulation(args, "worn", "wired_as")
    if args.step == "identify" and not 0.01 <= args.travel <= _LONGEST_TRAVEL:
        raise InputError(f"--travel must be from 0.01 to {_LONGEST_TRAVEL:g} m, not {args.travel:g}")
    if args.step == "monitor" and not args.duration > 0:
        raise InputError(f"--duration must be positive, not {args.duration}")
    return _bring_up.STEPS[args.step](load_robot(args.robot), args)
