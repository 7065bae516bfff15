"""Train a body schema on bags, and write a report of plots.

A fifth of the moves is held out. The schema is saved only if it explains those better than the one it began from.

    myoloop learn arm babbling -o arm.npz
    myoloop up arm --schema arm.npz

With a channels file it trains a dynamic schema, which has a parametric bias for each label:

    myoloop learn hand --channels grasp.yaml ball=bag_1 can=bag_2 -o grasp.npz
"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from myoloop.body.loading import load_robot
from myoloop.body.robot import Robot
from myoloop.cli._options import require_writable
from myoloop.cli._progress import progress_bar
from myoloop.cli.learner import add_groups_argument
from myoloop.errors import InputError
from myoloop.learning.dynamic.pilot import MODES
from myoloop.learning.dynamic.port import channels_match
from myoloop.schema.adoptable import objection
from myoloop.schema.body_schema import BodySchema
from myoloop.schema.dynamic import Channels, DynamicSchema, load_channels, load_dynamic, retrained, train_dynamic
from myoloop.schema.kinds import KINDS, is_dynamic, load_schema, schema_kind
from myoloop.schema.schema import Schema

_Show = Callable[[str, float], None]
_Result = tuple[str | None, list[str]]  # why no schema is saved, and the lines to print


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("robot", metavar="ROBOT", help="a built-in name, a robot YAML or an MJCF file")
    add("bags", metavar="[LABEL=]BAG", nargs="+", help="a bag's folder, or its .mcap or .db3 file; oldest first")
    add("-o", "--output", required=True, type=Path, metavar="SCHEMA.npz", help="where the schema is saved")
    add("--from", dest="start", type=Path, metavar="SCHEMA", help="go on from this schema (default: the geometry)")
    add("--kind", help=f"{', '.join(KINDS)} (default: that of --from, or body)")
    add("--channels", type=Path, metavar="FILE", help="train a dynamic schema (default: those of --from, if it is one)")
    add_groups_argument(parser)
    add("--namespace", help="the robot's, in a bag that holds several")
    add("--report", type=Path, metavar="PAGE.html", help="where the report is saved (default: beside the schema)")
    add("--overwrite", action="store_true", help="replace a schema that is there already")


def run(args: argparse.Namespace) -> int:
    """Return 1 if no schema is saved, and otherwise 0."""
    report, robot, sources = _checked_outputs(args), load_robot(args.robot), _Sources()
    learn = _learn_dynamic if args.channels or (args.start and is_dynamic(args.start, robot)) else _learn_static
    with progress_bar() as show:
        flaw, lines = learn(robot, args, report, sources, show)
    print(*lines, f"{_outcome(flaw, args)} The report is {report}.", sep="\n")
    return int(bool(flaw))


class _Sources(list[str]):
    """The report's lines on the bags."""

    def note(self, flaw: str) -> None:
        self.append(flaw)
        print(f"Note: {flaw}", file=sys.stderr)


def _outcome(flaw: str | None, args: argparse.Namespace) -> str:
    if flaw:
        return f"No schema is saved: {flaw}."
    return f"The new schema explains the held-out moves better, and is saved in {args.output}."


def _learn_static(robot: Robot, args: argparse.Namespace, report: Path, sources: _Sources, show: _Show) -> _Result:
    # Imported here, since the other commands work without rosbags, and start sooner without the plots.
    from myoloop.cli._learning_report import TITLES, error_rows, save_report
    from myoloop.learning.assessment import Assessment
    from myoloop.learning.bags import read_recording
    from myoloop.learning.training import train
    from myoloop.schema.groups import load_groups

    first, groups, recordings = _first_schema(robot, args), args.groups and load_groups(args.groups, robot), []
    for done, bag in enumerate(map(Path, args.bags)):
        show("Reading", done / len(args.bags))
        recordings.append(read_recording(bag, robot, args.namespace, sources.note))
        sources.append(f"{bag}: {recordings[-1].duration:.0f} s")
    show("Learning", 0.0)
    training = train(first, recordings, groups, partial(show, "Learning"), sources.note)
    flaw: str | None
    if not training.verdict.is_better:
        flaw = f"the new one is no better than {args.start or 'the one it began from'}"
    else:
        flaw = objection(training.after) if isinstance(training.after, BodySchema) else None
    if not flaw:
        training.after.save(args.output)
    show("Reporting", 1.0)
    assessment = Assessment(training)
    save_report(report, assessment, _outcome(flaw, args), sources)
    table = ["{:30}{:>8}{:>8}".format(*row) for row in (TITLES, *error_rows(assessment))]
    return flaw, [*table, *assessment.shortcomings()]


def _learn_dynamic(robot: Robot, args: argparse.Namespace, report: Path, sources: _Sources, show: _Show) -> _Result:
    from myoloop.cli._dynamic_report import AFTER, BEFORE, STILL, error_table, save_report
    from myoloop.learning.dynamic.assessment import error_curves, error_ratio, split
    from myoloop.learning.dynamic.bags import read_trace

    if args.kind or args.groups:
        raise InputError("--kind and --groups are for static schemas, and do not go with --channels")
    first, traces = args.start and load_dynamic(args.start, robot), []
    channels = load_channels(args.channels, robot) if args.channels else first.channels
    if first:
        first = _with_channels(first, channels, args)
    entries = first.entries if first else ()
    for done, (label, bag) in enumerate(list(map(_labelled, args.bags))):
        show("Reading", done / len(args.bags))
        traces.append(trace := read_trace(bag, robot, channels, label, entries, args.namespace, sources.note))
        sources.append(f"{bag}: {trace.duration:.0f} s" + f" of {label}" * bool(label))
        entries = trace.entries
    (kept, held_out), progress = split(traces), partial(show, "Learning")
    schema = retrained(first, kept, progress=progress) if first else train_dynamic(robot, kept, progress=progress)
    show("Reporting", 1.0)
    curves = {STILL: error_curves(schema, held_out, is_still=True)}
    curves |= {name: error_curves(each, held_out) for name, each in ((BEFORE, first), (AFTER, schema)) if each}
    is_better = error_ratio(schema, curves[AFTER], curves[BEFORE if first else STILL]) < 1
    flaw = None if is_better else f"the new one is no better than {args.start or 'assuming that nothing changes'}"
    if not flaw:
        schema.save(args.output)
    save_report(report, schema, held_out, curves, _outcome(flaw, args), sources)
    return flaw, [
        f"{name:34}" + "".join(f"{cell:>17}" for cell in cells) for name, *cells in error_table(schema, curves)
    ]


def _with_channels(schema: DynamicSchema, channels: Channels, args: argparse.Namespace) -> DynamicSchema:
    """So that it is trained, judged and saved as the file's `network` says."""
    if not channels_match(channels, schema.channels):
        raise InputError(f"{args.channels}: these are not the channels of {args.start}")
    for key in "units", "bias_size":
        if getattr(channels.network, key) != (size := getattr(schema.channels.network, key)):
            raise InputError(f"{args.channels}: network.{key}: must be {size}, as in {args.start}")
    return replace(schema, channels=channels)


def _labelled(word: str) -> tuple[str, Path]:
    """A bag whose own name has an equals sign needs no label."""
    label, _, path = word.partition("=")
    if not path or Path(word).exists():
        return "", Path(word)
    if label in MODES:
        raise InputError(f"{word}: {label} is one of the planner's modes; choose another label")
    return label, Path(path).expanduser()


def _first_schema(robot: Robot, args: argparse.Namespace) -> Schema:
    if args.start is None:
        return schema_kind(args.kind or "body")(robot)
    schema = load_schema(args.start, robot)
    if args.kind not in (None, schema.kind):
        raise InputError(f"{args.start}: its kind is {schema.kind}, not {args.kind}")
    return schema


def _checked_outputs(args: argparse.Namespace) -> Path:
    """Refuse now what could not be saved at the end, or would replace the user's own. Return the report's path."""
    from myoloop.cli._html_page import checked_report

    if args.output.suffix != ".npz":
        raise InputError(f"{args.output}: a schema's name must end in .npz")
    require_writable(args.output, args.overwrite)
    return checked_report(args.report or args.output.with_suffix(".html"))
