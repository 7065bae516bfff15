"""From a file of samples to curves, for the commands `fit` and `next`."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from myoloop.body.yaml_file import Source
from myoloop.cli._bag_options import note
from myoloop.cli._options import add_settings, given_settings
from myoloop.errors import InputError
from myoloop.learning.babbling import checked_settings
from myoloop.schema.schema import Progress
from myoloop.uncertainty import Priors, Recruitment, Samples, fit_recruitment
from myoloop.uncertainty.sheets import read_samples
from myoloop.uncertainty.taring import COMMON, TARES

LEAST_LEVELS = 2  # that any curve needs


def add_fitting_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--skip", nargs="+", action="extend", default=[], metavar="MUSCLE", help="muscles to leave out")
    add("--level", metavar="COLUMN", help="the column of levels (default: by its title)")
    add("--axes", nargs="+", default=[], metavar="COLUMN", help="the columns of forces (default: by their titles)")
    add(
        "--tare",
        choices=TARES,
        default=COMMON,
        help="subtract the common reading at level 0, each muscle's own at its lowest level, or nothing "
        "(default: %(default)s)",
    )
    add("--seed", type=int, default=0, metavar="N", help="of the random draws (default: %(default)s)")
    add("--priors", type=Path, metavar="FILE.yaml", help="a file of the priors below, which as options override it")
    add_settings(parser, Priors)


def given_priors(args: argparse.Namespace) -> Priors:
    stated = Priors()
    if args.priors:
        source = Source(args.priors)
        stated = source.validate(Priors, source.read_yaml() or {})
    return checked_settings(Priors, stated.model_dump() | given_settings(args, Priors), args.seed)


def fitted(args: argparse.Namespace, priors: Priors, fewest: int, progress: Progress | None = None) -> Recruitment:
    samples, context = _read(args)
    try:
        return replace(fit_recruitment(samples, priors, args.seed, fewest, progress), context=context)
    except InputError as error:
        advice = "Sample those muscles again, or leave them out with --skip."
        raise type(error)(f"{args.samples}: not every muscle can be fitted:\n{error}\n{advice}") from None


def _read(args: argparse.Namespace) -> tuple[dict[str, Samples], dict[str, np.ndarray]]:
    return read_samples(args.samples, level=args.level, axes=args.axes, skip=args.skip, tare=args.tare, note=note)
