"""Pictures of a run: a plot of how well it tracked, and an animation."""

from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from myoloop.body.robot import Robot
from myoloop.cli._animation import Backdrop, save_animation
from myoloop.cli._panels import STYLE, busiest_joints, checked_history, checked_times, display_units, draw_tensions

__all__ = ["Backdrop", "save_animation", "save_tracking_plot", "tracking_figure"]


def save_tracking_plot(
    robot: Robot,
    times: ArrayLike,
    commanded: ArrayLike,
    estimated: ArrayLike,
    true: ArrayLike,
    tensions: ArrayLike,
    path: Path,
) -> None:
    """Write `tracking_figure`, in the format that the path's suffix names."""
    figure = tracking_figure(robot, times, commanded, estimated, true, tensions)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=130)


@matplotlib.rc_context(STYLE)
def tracking_figure(
    robot: Robot, times: ArrayLike, commanded: ArrayLike, estimated: ArrayLike, true: ArrayLike, tensions: ArrayLike
) -> Figure:
    """Plot (T, N) postures and (T, M) tensions in N against (T,) times in s. Of many joints, the busiest are shown."""
    times = checked_times(times)
    commanded = checked_history("commanded", commanded, times, robot.joint_names)
    estimated = checked_history("estimated", estimated, times, robot.joint_names)
    true = checked_history("true", true, times, robot.joint_names)
    tensions = checked_history("tensions", tensions, times, robot.muscle_names)
    joints = busiest_joints(commanded)
    scale, unit = display_units(robot, joints)

    figure = Figure(figsize=(10, 9), layout="constrained")
    motion, tracking, estimate, muscles = figure.subplots(4, sharex=True, height_ratios=(2, 1, 1, 1.8))
    lines = motion.plot(times, (true * scale)[:, joints], linewidth=1.8)
    dashes = motion.plot(times, (commanded * scale)[:, joints], "--", color="black", linewidth=0.7)
    names = [robot.joint_names[joint] for joint in joints]
    figure.legend([*lines, dashes[0]], [*names, "commanded"], loc="outside upper center", ncols=4, frameon=False)
    which = f"the {len(joints)} busiest of {len(scale)} joints" if len(joints) < len(scale) else "the joints"
    motion.set_title(f"{robot.name}: true motion of {which}", loc="left", fontweight="bold")
    motion.set_ylabel(unit)

    estimate.sharey(tracking)
    for axes, title, error in (
        (tracking, "Tracking error: true less commanded", true - commanded),
        (estimate, "Estimation error: estimated less true", estimated - true),
    ):
        shown = (error * scale)[:, joints]
        axes.axhline(0, color="black", linewidth=0.5)
        axes.plot(times, shown, linewidth=0.8)
        axes.set_title(title, loc="left", fontweight="bold")
        axes.set_title(f"{np.sqrt(np.mean(shown**2)):.2f} {unit} RMS", loc="right")
        axes.set_ylabel(unit)

    stripes = draw_tensions(muscles, robot, times, tensions)
    muscles.set_title("Tension", loc="left", fontweight="bold")
    figure.colorbar(stripes, muscles.inset_axes((1.01, 0, 0.012, 1), frame_on=False), label="N")
    return figure
