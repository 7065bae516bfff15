"""What the plot and the animation of a run have in common."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.image import AxesImage
from numpy.typing import ArrayLike

from myoloop.body.robot import Robot
from myoloop.errors import InputError
from myoloop.jit import Floats, Ints

STYLE: Any = {"text.parse_math": False, "font.size": 9, "axes.spines.top": False, "axes.spines.right": False}

_TENSION_COLOURS = LinearSegmentedColormap.from_list("tension", ["#3558c4", "#a548b8", "#ff5548", "#ffd84d"])
_MOST_JOINTS, _MOST_NAMED_MUSCLES = 6, 16


def checked_times(times: ArrayLike) -> Floats:
    checked = np.asarray(times, float)
    if checked.ndim != 1 or len(checked) < 2 or not (np.diff(checked) > 0).all():
        raise InputError("a picture of a run needs at least two times, rising")
    return checked


def checked_history(name: str, values: ArrayLike, times: Floats, columns: list[str]) -> Floats:
    checked, shape = np.asarray(values, float), (len(times), len(columns))
    if checked.shape != shape or not np.isfinite(checked).all():
        raise InputError(f"{name} must be finite numbers of shape {shape}; their shape is {checked.shape}")
    return checked


def busiest_joints(postures: Floats) -> Ints:
    """The few joints that travel furthest, in the robot's order."""
    return np.sort(np.argsort(-np.ptp(postures, axis=0), kind="stable")[:_MOST_JOINTS])


def display_units(robot: Robot, joints: Ints) -> tuple[Floats, str]:
    """Return the (N,) factors to degrees or millimetres, and the name of the unit that those joints are shown in."""
    is_angle = np.array(robot.layout.coordinates.is_angle)
    unit = " or ".join(sorted({"deg" if angle else "mm" for angle in is_angle[joints]}))
    return np.where(is_angle, 180 / np.pi, 1000.0), unit


def draw_tensions(axes: Axes, robot: Robot, times: Floats, tensions: Floats) -> AxesImage:
    """One stripe per muscle, coloured by its tension in N."""
    count = len(robot.muscle_names)
    nearest = np.searchsorted(times, np.linspace(times[0], times[-1], 1000))
    stripes = axes.imshow(
        tensions[nearest].T,
        cmap=_TENSION_COLOURS,
        vmin=tensions.min(),
        vmax=max(np.percentile(tensions, 99.5), tensions.min() + 1),
        extent=(times[0], times[-1], count - 0.5, -0.5),
        aspect="auto",
        interpolation="nearest",
    )
    if count <= _MOST_NAMED_MUSCLES:
        axes.set_yticks(range(count), robot.muscle_names, fontsize=7)
    else:
        axes.set(yticks=[], ylabel=f"{count} muscles")
    axes.tick_params(axis="y", length=0)
    axes.spines[:].set_visible(False)
    axes.set_xlabel("time (s)")
    return stripes
