"""The picture that `myoloop design` saves: the torques that each group of joints can spare, before and after."""

import itertools
import math
from collections.abc import Iterator
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from myoloop.cli._panels import STYLE
from myoloop.design.outcome import Comparison, Design
from myoloop.files import replacing

_BEFORE, _AFTER = "0.45", "C0"
_PANEL = 3.4  # inches
_GRID = 41


def save_design_plot(design: Design, path: Path) -> None:
    with matplotlib.rc_context(STYLE), replacing(path) as draft:
        design_figure(design).savefig(draft, format="png", dpi=110)


def design_figure(design: Design) -> Figure:
    panels = [(group, pair) for group in design.groups for pair in [None, *_pairs(group.joints)]]
    columns = max(min(len(panels), 4), math.ceil(math.sqrt(len(panels))))
    rows = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(max(columns, 2) * _PANEL, rows * _PANEL + 0.9), layout="constrained")
    for number, (group, pair) in enumerate(panels, start=1):
        axes = figure.add_subplot(rows, columns, number)
        _draw_torques(axes, design, group, pair) if pair else _draw_margins(axes, group)
    keys = [Line2D([], [], color=_BEFORE, label="before"), Line2D([], [], color=_AFTER, label="after")]
    keys += [Line2D([], [], color="black", linestyle=":", linewidth=0.8, label="with no rupture")] * design.rupture
    figure.legend(handles=keys, loc="outside lower center", ncols=3, frameon=False)
    broken = ", whichever muscle breaks" if design.rupture else ""
    figure.suptitle(f"{design.robot.name}: torque to spare with any of the loads{broken}", fontweight="bold")
    return figure


def _pairs(joints: list[str]) -> Iterator[tuple[str, str]]:
    return itertools.combinations(joints, 2) if len(joints) <= 3 else itertools.pairwise(joints)


def _draw_margins(axes: Axes, group: Comparison) -> None:
    for margin, colour in ((group.before, _BEFORE), (group.after, _AFTER)):
        margins = np.sort(margin.by_posture)
        axes.stairs(margins, np.linspace(0, 100, len(margins) + 1), baseline=None, color=colour, linewidth=1.5)
    axes.axhline(0, color="black", linewidth=0.6)
    axes.set(xlabel="postures, from the weakest (%)", ylabel="in every direction (N·m)")
    axes.set_title(
        " to ".join(dict.fromkeys([group.joints[0], group.joints[-1]])), loc="left", fontweight="bold", size=9
    )


def _draw_torques(axes: Axes, design: Design, group: Comparison, pair: tuple[str, str]) -> None:
    """What two joints can add in all of the weakest postures, while the group's others hold still."""
    names, is_angle = design.robot.joint_names, design.robot.layout.coordinates.is_angle
    joints = [names.index(name) for name in pair]
    plane = np.eye(len(names))[joints]
    sizes = np.geomspace(1e-4, 1e5, 200)
    spokes = np.vstack([plane, -plane, [[1, 1], [1, -1], [-1, 1], [-1, -1]] @ plane])[:, None] * sizes[:, None]
    spares = [margin.after_adding(spokes.reshape(-1, len(names)), False) for margin in (group.before, group.after)]
    is_made = np.reshape(spares, (-1, len(sizes))) > 0
    steps = np.linspace(-1.2, 1.2, _GRID) * max((is_made * sizes).max(), abs(group.after.torque), sizes[0])
    grid = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2) @ plane
    for margin, colour in ((group.before, _BEFORE), (group.after, _AFTER)):
        for rupture in {False, design.rupture}:
            spare = margin.after_adding(grid, rupture).reshape(_GRID, _GRID)
            if spare.max() <= 0:
                continue
            is_judged = rupture == design.rupture
            style, width = ("-", 1.5) if is_judged else (":", 0.8)
            axes.contour(steps, steps, spare, [0], colors=colour, linestyles=style, linewidths=width)
            if is_judged:
                axes.contourf(steps, steps, spare, [0, spare.max()], colors=colour, alpha=0.15)
    axes.plot(0, 0, "+", color="black")
    x, y = (f"{name} ({'N·m' if is_angle[joint] else 'N'})" for name, joint in zip(pair, joints, strict=True))
    axes.set(xlabel=x, ylabel=y, xlim=steps[[0, -1]], ylim=steps[[0, -1]], aspect="equal")
