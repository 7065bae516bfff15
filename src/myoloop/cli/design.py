"""Move a robot's via points within allowed regions, for the most torque in every direction.

    myoloop design my_robot.yaml my_design.yaml -o better.yaml
    myoloop design arm --rupture

Without a design file, every via point may move 10 mm along each axis, for the whole range with no load.
The exit code is 1 if some load still cannot be held.
"""

import argparse
import re
from pathlib import Path

from rich.console import Console
from rich.table import Column, Table

from myoloop.body.loading import load_robot
from myoloop.body.via_points import swinging_points
from myoloop.cli._options import require_writable
from myoloop.cli._progress import progress_bar
from myoloop.design import Design, design_muscles
from myoloop.design.outcome import check_output
from myoloop.errors import InputError

_NEARBY = {"regions": {"nearby": {"within": 0.01}}}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("robot", metavar="ROBOT", help="a built-in name or a robot YAML")
    add("design", metavar="DESIGN.yaml", type=Path, nargs="?", help="the regions, postures and loads")
    add(
        "--rupture",
        action=argparse.BooleanOptionalAction,
        help="any one muscle may be broken (default: as in the file)",
    )
    add("--tries", type=int, metavar="N", help="layouts to start from (default: as in the file)")
    add("--seed", type=int, default=0, help="draws those layouts, and the postures (default: %(default)s)")
    add("-o", "--output", type=Path, metavar="NEW.yaml", help="default: results/ROBOT-designed.yaml")
    add("--overwrite", action="store_true", help="replace an output that is there already")


def run(args: argparse.Namespace) -> int:
    from myoloop.cli._design_plot import save_design_plot  # matplotlib would slow every command's start

    robot, console = load_robot(args.robot), Console(markup=False, emoji=False, highlight=False)
    path = args.output or Path("results", re.sub(r"[^\w-]", "_", robot.name) + "-designed.yaml")
    path = path.expanduser()  # a shell leaves the ~ of --output=~/new.yaml
    check_output(path, [robot.source.path, *filter(None, [args.design])], args.overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    for output in (path, picture := path.with_name(f"{path.name}.png")):
        require_writable(output, may_exist=True)
    if args.design is None:
        if not any(swinging_points(robot.model, tendon) for tendon in robot.layout.tendons):
            raise InputError(f"{robot.name} has no via points to move; give a design file with a `pulley` region")
        console.print("With no design file, each via point may move 10 mm along each axis.")
    with progress_bar() as progress:
        design = design_muscles(
            robot, args.design or _NEARBY, rupture=args.rupture, tries=args.tries, seed=args.seed, progress=progress
        )
    design.save(path, args.overwrite)
    save_design_plot(design, picture)

    console.print(f"Spare torque in every direction{', after the worst rupture' if design.rupture else ''}, in N·m:")
    console.print(_margins(design))
    for note in design.notes:
        console.print(f"Note: {note}", soft_wrap=True)
    if (moves := design.moves).any():
        console.print(
            f"Moved {(moves > 0).sum()} of {len(moves)} points and pulleys, by up to {1000 * moves.max():.1f} mm."
        )
    else:
        console.print("Nothing was moved: no better layout was found within the limits.", style="yellow")
    console.print(f"The robot is in {path}, and its torques are plotted in {picture}", soft_wrap=True)
    if is_weak := any(group.after.torque < 0 for group in design.groups):
        console.print("Where the margin is negative, the robot cannot hold all that is asked.", style="red")
    return int(is_weak)


def _margins(design: Design) -> Table:
    figures = (Column(title, justify="right", no_wrap=True) for title in ("Before", "After"))
    table = Table(Column("Joints", overflow="fold"), *figures, Column("Now weakest at", overflow="fold"), box=None)
    for group in design.groups:
        after = group.after
        angles = ", ".join(f"{after.posture[design.robot.joint_names.index(name)]:.2f}" for name in group.joints)
        where = [f"({angles})", after.load and f"with {after.load}", after.broken and f"without {after.broken}"]
        table.add_row(
            ", ".join(group.joints), f"{group.before.torque:.3g}", f"{after.torque:.3g}", " ".join(filter(None, where))
        )
    return table
