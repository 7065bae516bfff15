"""Print the muscle and level whose sample would cut the force error most.

It takes curves that were fitted, or the samples so far, of which each muscle needs two levels: begin with its highest
and half of that. It never proposes a level above the highest that was tried.

    myoloop recruitment next samples.csv
    myoloop recruitment next limb.npz --force 1.5 -2 --force 0 3
"""

import argparse
import json
from pathlib import Path

import numpy as np

from myoloop.cli._options import given_settings
from myoloop.cli._recruitment_fitting import LEAST_LEVELS, add_fitting_arguments, fitted, given_priors
from myoloop.cli._recruitment_tables import figure
from myoloop.cli.recruitment_command import checked_force
from myoloop.errors import InputError
from myoloop.uncertainty import Priors, load_recruitment, next_sample
from myoloop.uncertainty.feasible import spread_forces
from myoloop.uncertainty.labels import Labels
from myoloop.uncertainty.taring import COMMON

_FORCES = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("samples", metavar="SAMPLES", type=Path, help="a CSV file, a bag, or an .npz file of `myoloop recruitment fit`")
    add(
        "--force",
        nargs="+",
        type=float,
        action="append",
        metavar="X",
        help="a force that matters; give it once for each (default: all that the muscles can make)",
    )
    add("--json", action="store_true", help="print one JSON object")
    add_fitting_arguments(parser)


def run(args: argparse.Namespace) -> int:
    priors = given_priors(args)
    if args.samples.suffix.lower() != ".npz":
        recruitment = fitted(args, priors, LEAST_LEVELS)
    elif args.skip or args.level or args.axes or args.tare != COMMON or args.priors or given_settings(args, Priors):
        raise InputError(
            f"{args.samples}: these curves are fitted already. Options of the fit go with a file of samples"
        )
    else:
        recruitment = load_recruitment(args.samples)
    labels = Labels.of(recruitment)
    if args.force:
        forces = np.array([checked_force(force, labels) for force in args.force])
    else:
        forces = spread_forces(recruitment, _FORCES, np.random.default_rng(args.seed))
    muscle, level = next_sample(recruitment, forces)
    if args.json:
        print(json.dumps({"muscle": muscle, "level": level, "level_unit": labels.level_unit}))
    else:
        print(f"Sample {muscle} at level {f'{figure(level, 6)} {labels.level_unit}'.strip()}.")
    return 0
