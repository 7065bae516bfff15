"""Print the levels that make a force, and the mean and covariance of what they will make.

The force is a change from rest, in the data's units. If it is out of reach, the levels are those of the nearest force,
and the exit status is 1. Nothing is sent to any muscle.

    myoloop recruitment command limb.npz 1.5 -2
"""

import argparse
import json
import sys
from pathlib import Path

import numpy as np
from scipy.optimize import lsq_linear

from myoloop.cli._recruitment_tables import figure, print_rows
from myoloop.errors import InputError
from myoloop.jit import Bools, Floats
from myoloop.uncertainty import ForceCommand, ForceController, Recruitment, load_recruitment
from myoloop.uncertainty.controller import PROBABILISTIC, RULES
from myoloop.uncertainty.labels import Labels

_WITHIN_REACH = 1e-3  # of a typical muscle's force


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("curves", metavar="CURVES.npz", type=Path, help="a file that `myoloop recruitment fit` wrote")
    add("force", metavar="FORCE", nargs="+", type=float, help="one number for each axis")
    add(
        "--rule",
        choices=RULES,
        default=PROBABILISTIC,
        help="the least expected squared error; the least effort; or the right mean with the least or the most "
        "uncertainty (default: %(default)s)",
    )
    add("--accuracy", nargs="+", type=float, default=[1.0], metavar="Φ", help="the error's weight, or each axis's")
    add("--effort", nargs="+", type=float, metavar="R", help="the levels' weight, or each muscle's (default: slight)")
    add("--json", action="store_true", help="print one JSON object instead of tables")


def run(args: argparse.Namespace) -> int:
    recruitment = load_recruitment(args.curves)
    labels = Labels.of(recruitment)
    force, accuracy = checked_force(args.force, labels), np.squeeze(args.accuracy)
    command = ForceController(recruitment, args.rule, accuracy, args.effort and np.squeeze(args.effort)).command(force)
    counts = np.broadcast_to(accuracy, force.shape) > 0
    shortfall = _shortfall(recruitment, force, counts)
    if args.json:
        levels = dict(zip(recruitment.names, command.levels.tolist(), strict=True))
        made = {"mean": command.mean.tolist(), "covariance": command.covariance.tolist(), "gap": command.gap}
        asked = {"rule": args.rule, "force": args.force, "reachable": not shortfall}
        print(json.dumps(asked | {"levels": levels} | made | labels._asdict()))
    else:
        _show(recruitment, labels, force, command, counts)
    if shortfall:
        missed = f"{figure(shortfall)} {labels.force_unit}".strip()
        print(
            f"That force is out of reach, by {missed}. These levels make a force near it: see the mean.",
            file=sys.stderr,
        )
    return int(bool(shortfall))


def checked_force(force: list[float], labels: Labels) -> Floats:
    if len(force) != len(labels.axes) or not np.isfinite(force).all():
        given = " ".join(f"{part:g}" for part in force)
        raise InputError(f"a force needs one finite number for each of {', '.join(labels.axes)}, not {given}")
    return np.array(force)


def _shortfall(recruitment: Recruitment, force: Floats, counts: Bools) -> float:
    """Its distance from the feasible force space, on the axes that count. A command's own miss may be its choice."""
    means = recruitment.tables.mean
    unit, lines = np.median(np.ptp(means, axis=1)), recruitment.directions.T[counts]
    bounds = np.minimum(means[:, 0], 0) / unit, means.max(axis=1) / unit  # rest is within reach, whatever its noise
    distance = np.linalg.norm(lsq_linear(lines, force[counts] / unit, bounds, "bvls").fun)
    return float(distance * unit) if distance > _WITHIN_REACH else 0.0


def _show(recruitment: Recruitment, labels: Labels, force: Floats, command: ForceCommand, counts: Bools) -> None:
    levels = zip(recruitment.curves.items(), command.levels, strict=True)
    rows = [[name, figure(level, 4), f"{level / curve.highest:.0%}"] for (name, curve), level in levels]
    print_rows([["Muscle", labels.level("Level"), "Of highest"], *rows])
    print()
    sigmas = np.sqrt(command.covariance.diagonal())
    table = np.column_stack([force, command.mean, sigmas, command.covariance])
    titles = ["Axis", *map(labels.force, ("Asked", "Mean", "σ")), *(f"Cov. {axis}" for axis in labels.axes)]
    print_rows([titles, *([axis, *(figure(x, 4) for x in row)] for axis, row in zip(labels.axes, table, strict=True))])
    predicted = recruitment.predict(command.levels)
    parts = np.array([predicted.model.diagonal(), predicted.noise.diagonal(), (command.mean - force) ** 2]) @ counts
    model, noise, bias = map(figure, parts)
    print(
        f"\n{labels.variance('Expected squared error')}: {figure(sum(parts))}, "
        f"of which model uncertainty {model}, motor noise {noise} and bias {bias}."
    )
