"""From a file of samples to curves, for the commands `fit` and `next`."""

import argparse
from pathlib import Path

from myoloop.body.loading import load_robot
from myoloop.body.yaml_file import Source
from myoloop.cli._bag_options import note
from myoloop.cli._options import add_settings, given_settings
from myoloop.errors import InputError, unknown
from myoloop.learning.babbling import checked_settings
from myoloop.learning.recruitment.sampling import STRAIGHT, Sweep
from myoloop.schema.schema import Progress
from myoloop.uncertainty import Priors, Recruitment
from myoloop.uncertainty.samples import FEWEST_LEVELS
from myoloop.uncertainty.sheets import read_samples
from myoloop.uncertainty.taring import COMMON, TARES

LEAST_LEVELS = 2  # that any curve needs


def add_fitting_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--skip", nargs="+", action="extend", default=[], metavar="MUSCLE", help="muscles to leave out")
    add("--level", metavar="COLUMN", help="the column of levels (default: by its title)")
    add("--axes", nargs="+", default=[], metavar="COLUMN", help="the columns of forces (default: by their titles)")
    add("--robot", help="with a bag: the robot that was swept, as a built-in name or a file")
    add("--sensor", metavar="TOPIC", help="with a bag: the force sensor's (default: its only WrenchStamped)")
    add("--namespace", help="with a bag of several robots: this one's")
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
    stated = STRAIGHT if _is_bag(args.samples) else Priors()
    if args.priors:
        source = Source(args.priors)
        given = source.validate(Priors, source.read_yaml() or {})
        stated = stated.model_copy(update=given.model_dump(exclude_unset=True))
    return checked_settings(Priors, stated.model_dump() | given_settings(args, Priors), args.seed)


def fitted(args: argparse.Namespace, priors: Priors, fewest: int, progress: Progress | None = None) -> Recruitment:
    sweep = (_read_bag if _is_bag(args.samples) else _read_sheet)(args, fewest)
    try:
        return sweep.fit(priors, args.seed, progress)
    except InputError as error:
        advice = "Sample those muscles again, or leave them out with --skip."
        raise type(error)(f"{args.samples}: not every muscle can be fitted:\n{error}\n{advice}") from None


def _is_bag(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in (".mcap", ".db3")


def _read_sheet(args: argparse.Namespace, fewest: int) -> Sweep:
    if args.robot or args.sensor or args.namespace:
        raise InputError(f"{args.samples}: it is no bag, and --robot, --sensor and --namespace go with one")
    read = read_samples(args.samples, level=args.level, axes=args.axes, skip=args.skip, tare=args.tare, note=note)
    return Sweep(*read, fewest)


def _read_bag(args: argparse.Namespace, fewest: int) -> Sweep:
    from myoloop.learning.recruitment.bags import read_sweep  # a CSV file needs no rosbags

    if not args.robot or args.level or args.axes or args.tare != COMMON:
        raise InputError(f"{args.samples}: a bag needs --robot, and takes no --level, --axes or --tare")
    samples, context, allowed = read_sweep(args.samples, load_robot(args.robot), args.sensor, args.namespace, note)
    for name in set(args.skip) - samples.keys():
        raise InputError(f"--skip: {unknown('muscle', name, samples)}")
    kept = {name: own for name, own in samples.items() if name not in args.skip}
    return Sweep(kept, context, min(fewest, allowed) if allowed < FEWEST_LEVELS else fewest)
