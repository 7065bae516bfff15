"""Fit muscles' recruitment curves with their uncertainty, and find the levels that make a force most precisely.

myoloop recruitment fit samples.csv -o limb.npz
myoloop recruitment command limb.npz 1.5 -2
myoloop recruitment next limb.npz
"""

import argparse

from myoloop.cli import recruitment_command, recruitment_fit, recruitment_next, recruitment_sweep
from myoloop.cli._options import add_commands

_STEPS = {"sweep": recruitment_sweep, "fit": recruitment_fit, "command": recruitment_command, "next": recruitment_next}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_commands(parser, "step", _STEPS)


def run(args: argparse.Namespace) -> int:
    return int(_STEPS[args.step].run(args))
