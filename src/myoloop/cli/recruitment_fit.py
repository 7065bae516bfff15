"""Fit each muscle's recruitment curve to its samples, and write the curves and a report.

The samples are a CSV file with the columns muscle, level and force (or Fx, Fy, Fz, or torques), or with a level and one
column for each muscle. Priors are shares of a muscle's greatest force and of its highest level, so any units will do.

    myoloop recruitment fit samples.csv -o limb.npz        also writes limb.html
    myoloop recruitment fit sweep --robot leg -o leg.npz   a bag, for which --steepness defaults to 1
"""

import argparse
from pathlib import Path

from myoloop.cli._bag_options import require_new
from myoloop.cli._progress import progress_bar
from myoloop.cli._recruitment_fitting import LEAST_LEVELS, add_fitting_arguments, fitted, given_priors
from myoloop.cli._recruitment_tables import LEGEND, curve_rows, print_rows
from myoloop.errors import InputError
from myoloop.uncertainty.samples import FEWEST_LEVELS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("samples", metavar="SAMPLES", type=Path, help="a CSV file, or the bag of a sweep")
    add("-o", "--output", required=True, type=Path, metavar="FILE.npz", help="where the curves are saved")
    add("--overwrite", action="store_true", help="replace a file that is there already")
    report = parser.add_mutually_exclusive_group().add_argument
    report("--report", type=Path, metavar="FILE.html", help="where the plots are saved (default: beside the curves)")
    report("--no-report", action="store_true", help="save the curves alone, which is quicker")
    add("--fewest", type=int, default=FEWEST_LEVELS, metavar="N", help="levels a muscle needs (default: %(default)s)")
    add_fitting_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from myoloop.cli._html_page import checked_report  # the other commands start sooner without the plots

    priors = given_priors(args)
    if args.fewest < LEAST_LEVELS:
        raise InputError(f"--fewest must be at least {LEAST_LEVELS}, not {args.fewest}")
    require_new(args.output, ".npz", args.overwrite)
    report = None if args.no_report else checked_report(args.report or args.output.with_suffix(".html"))
    with progress_bar() as show:
        recruitment = fitted(args, priors, args.fewest, lambda share: show("Fitting", share))
        recruitment.save(args.output)
        if report:
            from myoloop.cli._recruitment_report import save_report

            show("Plotting", 0.5)
            save_report(report, recruitment, priors, args.samples.name)
    print_rows(curve_rows(recruitment))
    print(
        f"\n{LEGEND}\nEvery fit converged. The curves are {args.output}"
        + (f", and the report is {report}." if report else ".")
    )
    return 0
