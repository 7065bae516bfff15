"""Plots of recruitment curves, of the forces that they can make, and of how precisely. Each returns a `Figure`.

`axes` are the one or two axes of force to show. By default they are those on which the muscles reach farthest, and any
others are left free. `accuracy` and `effort` are a `ForceController`'s.
"""

import math
from collections.abc import Sequence
from itertools import combinations

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse, Polygon
from numpy.typing import ArrayLike
from scipy.special import chdtri

from myoloop.cli._force_plane import compared, grid_over, shadow, shown_axes, spans, widest
from myoloop.cli._panels import STYLE
from myoloop.errors import InputError, unknown
from myoloop.jit import Floats
from myoloop.uncertainty import Recruitment
from myoloop.uncertainty.controller import DETERMINISTIC, PROBABILISTIC
from myoloop.uncertainty.labels import Labels

__all__ = ["curves_figure", "ellipses_figure", "feasible_figure", "levels_figure", "maps_figure"]

_WIDTH, _BLUE = 9.0, "#0b6bcb"  # inches
_COLOURS = {DETERMINISTIC: "0.45", PROBABILISTIC: _BLUE}
_MOST_NAMED, _LONGEST_NAME, _ALONG = 16, 24, 121
_BEYOND = 0.05  # the share of forces outside an ellipse


@matplotlib.rc_context(STYLE)
def curves_figure(recruitment: Recruitment, muscles: Sequence[str] | None = None) -> Figure:
    """Each muscle's samples and mean curve, in bands of ±1σ: of model uncertainty, and of that with motor noise."""
    names, labels = list(muscles or recruitment.names), Labels.of(recruitment)
    if odd := [name for name in names if name not in recruitment.curves]:
        raise InputError(unknown("muscle", odd[0], recruitment.names))
    columns, rows = min(len(names), 4), math.ceil(len(names) / 4)
    height = 1.0 + rows * (1.9 if columns > 2 else 2.8)
    figure = Figure(figsize=(_WIDTH, height))  # placed by hand, since layout engines are slow
    grid = figure.add_gridspec(
        rows, columns, left=0.08, right=0.98, bottom=0.55 / height, top=1 - 0.6 / height, wspace=0.3, hspace=0.45
    )
    for index, name in enumerate(names):
        curve, panel = recruitment.curves[name], figure.add_subplot(grid[divmod(index, columns)])
        levels, mean, model, noise = curve.table
        for variance, shade, label in (
            (model + noise, "#cfe2f6", "with motor noise"),
            (model, "#7fb1e5", "model uncertainty"),
        ):
            panel.fill_between(
                levels, mean - variance**0.5, mean + variance**0.5, color=shade, lw=0, label=f"±1σ, {label}"
            )
        panel.plot(levels, mean, color=_BLUE, label="mean")
        along = curve.samples.forces @ curve.samples.direction()
        panel.plot(curve.samples.levels, along, "k.", markersize=4, label="samples", rasterized=len(along) > 100)
        panel.set_title(_short(name), fontsize="medium", y=1.0)
        panel.locator_params(nbins=4)
    figure.legend(*panel.get_legend_handles_labels(), loc="upper center", ncols=4, frameon=False)
    figure.supxlabel(labels.level("Level"), fontsize="medium", y=0.08 / height)
    figure.supylabel(labels.force("Force along its direction"), fontsize="medium", x=0.01)
    return figure


@matplotlib.rc_context(STYLE)
def feasible_figure(recruitment: Recruitment) -> Figure:
    """The feasible force space, and each muscle's greatest force. Of more axes, its shadows on the widest four."""
    labels, names = Labels.of(recruitment), recruitment.names
    tips = recruitment.tables.mean[:, -1:] * recruitment.directions
    named = np.sort(np.argsort(-np.linalg.norm(tips, axis=1))[:_MOST_NAMED])
    if not (pairs := list(combinations(widest(recruitment, 4), 2))):
        figure, (panel,) = _panels(1, 1, 1.2 + 0.22 * len(named))
        panel.axvspan(*spans(recruitment)[0], color="0.93")
        panel.barh(range(len(named)), tips[named, 0], 0.5, color=_BLUE, tick_label=[_short(names[i]) for i in named])
        panel.set(xlabel=labels.force(labels.axes[0]), ylim=(len(named) - 0.5, -0.5))
        return figure
    rows = math.ceil(len(pairs) / 3)
    figure, panels = _panels(rows, min(len(pairs), 3), 5.5 if len(pairs) == 1 else 0.4 + 3 * rows)
    shades = matplotlib.colormaps["tab20"](np.r_[0:20:2, 1:20:2])  # the dark ones first
    for panel, pair in zip(panels, pairs, strict=True):
        _draw_outline(panel, shadow(recruitment, pair), labels, pair).set_facecolor("0.96")
        rays = tips[:, None, pair] * [[0], [1]]
        panel.plot(*np.delete(rays, named, axis=0).reshape(-1, 2).T, color="0.75", linewidth=0.5)
        lines = [panel.plot(*ray.T, color=shade)[0] for ray, shade in zip(rays[named], shades, strict=False)]
    figure.legend(lines, [_short(names[index]) for index in named], loc="outside right center", frameon=False)
    return figure


@matplotlib.rc_context(STYLE)
def maps_figure(
    recruitment: Recruitment,
    axes: Sequence[int] | None = None,
    accuracy: float = 1.0,
    effort: ArrayLike | None = None,
    cells: int = 24,
) -> Figure:
    """The uncertainty tr Σ and the effort |u| of both controllers, over the feasible force space, `cells` across."""
    shown, labels = shown_axes(recruitment, axes), Labels.of(recruitment)
    titles = {"uncertainty": labels.variance("Uncertainty, tr Σ"), "effort": labels.level("Effort, |u|")}
    if len(shown) == 1:
        figure, panels = _panels(1, 2, 3.2)
        forces = _along(recruitment, shown)
        for rule, commands in compared(recruitment, shown, forces, accuracy, effort).items():
            for panel, (key, title) in zip(panels, titles.items(), strict=True):
                values = getattr(commands, key)
                panel.plot(forces, values, color=_COLOURS[rule], label=f"{rule}: mean {values.mean():.3g}")
                panel.set(xlabel=labels.force(labels.axes[shown[0]]), ylabel=title)
                panel.legend(frameon=False)
        return figure
    corners = shadow(recruitment, shown)
    grid, (figure, panels) = grid_over(corners, cells), _panels(2, 2, 7.5)
    limits = np.array([corners.min(axis=0), corners.max(axis=0)]) + np.outer([-0.04, 0.04], np.ptp(corners, axis=0))
    results = compared(recruitment, shown, grid.centres[grid.touches], accuracy, effort)
    for row, (key, title), colours in zip(
        (panels[:2], panels[2:]), titles.items(), ("magma_r", "viridis_r"), strict=True
    ):
        most = max(getattr(commands, key).max() for commands in results.values())
        for panel, (rule, commands) in zip(row, results.items(), strict=True):
            values = np.full(grid.touches.shape, np.nan)
            values[grid.touches] = getattr(commands, key)
            mesh = panel.pcolormesh(
                *np.moveaxis(grid.corners, 2, 0), values, cmap=colours, vmin=0, vmax=most, rasterized=True
            )
            mesh.set_clip_path(_draw_outline(panel, corners, labels, shown))
            panel.set(xlim=limits[:, 0], ylim=limits[:, 1])
            panel.set_title(f"{rule}: mean {values[grid.is_inside].mean():.3g}", fontsize="medium")
        figure.colorbar(mesh, ax=row, label=title, shrink=0.8)
    return figure


@matplotlib.rc_context(STYLE)
def ellipses_figure(
    recruitment: Recruitment,
    forces: ArrayLike | None = None,
    axes: Sequence[int] | None = None,
    accuracy: float = 1.0,
    effort: ArrayLike | None = None,
) -> Figure:
    """Where 95% of each controller's forces would fall, if Gaussian, for (T, A) forces. On one axis, that is a band."""
    shown, labels = shown_axes(recruitment, axes), Labels.of(recruitment)
    if forces is None and len(shown) == 2:
        grid = grid_over(shadow(recruitment, shown), 5)
        forces = grid.centres[grid.is_inside]
    wanted = _along(recruitment, shown) if forces is None else np.array(forces, float)
    figure, (panel,) = _panels(1, 1, 3.2 if len(shown) == 1 else 6.0)
    radius = np.sqrt(chdtri(len(shown), _BEYOND))
    for rule, commands in compared(recruitment, shown, wanted, accuracy, effort).items():
        colour = _COLOURS[rule]
        if len(shown) == 1:
            order = np.argsort(wanted[:, 0])
            x, bias, half = np.array(
                [wanted[:, 0], (commands.means - wanted)[:, 0], radius * commands.uncertainty**0.5]
            )[:, order]
            panel.fill_between(x, bias - half, bias + half, color=colour, alpha=0.25, lw=0)
            panel.plot(x, bias, color=colour, label=rule)
            panel.set(xlabel=labels.force(labels.axes[shown[0]]), ylabel=labels.force("Error, with its 95% band"))
            continue
        for mean, variances, vectors in zip(commands.means, *np.linalg.eigh(commands.covariances), strict=True):
            width, height = 2 * radius * np.sqrt(np.maximum(variances, 0))
            angle = np.degrees(np.arctan2(vectors[1, 0], vectors[0, 0]))
            panel.add_patch(Ellipse(mean, width, height, angle=angle, facecolor=(colour, 0.15), edgecolor=colour))
        panel.plot(*commands.means.T, ".", color=colour, label=rule)
    if len(shown) == 2:
        panel.plot(*wanted.T, "k+", label="asked")
        _draw_outline(panel, shadow(recruitment, shown), labels, shown)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


@matplotlib.rc_context(STYLE)
def levels_figure(
    recruitment: Recruitment, axis: int = 0, accuracy: float = 1.0, effort: ArrayLike | None = None
) -> Figure:
    """For each force along one axis, both controllers' levels, and the mean ±1σ of what those make."""
    shown, labels = shown_axes(recruitment, [axis]), Labels.of(recruitment)
    forces, (figure, panels) = _along(recruitment, shown), _panels(2, 2, 5.5)
    results = compared(recruitment, shown, forces, accuracy, effort).items()
    for (rule, commands), upper, lower in zip(results, panels[:2], panels[2:], strict=True):
        lines, mean, sigma = upper.plot(forces, commands.levels), commands.means[:, 0], commands.uncertainty**0.5
        upper.set(title=rule, ylabel=labels.level("Level"))
        lower.plot(forces, forces, "k:", linewidth=0.8)
        lower.fill_between(forces[:, 0], mean - sigma, mean + sigma, color=_COLOURS[rule], alpha=0.25, lw=0)
        lower.plot(forces, mean, color=_COLOURS[rule])
        lower.set(xlabel=labels.force(f"Asked {labels.axes[axis]}"), ylabel=labels.force("Made, ±1σ"))
    panels[3].sharey(panels[2])
    if len(lines) <= len(matplotlib.rcParams["axes.prop_cycle"]):
        figure.legend(lines, [*map(_short, recruitment.names)], loc="outside upper center", ncols=5, frameon=False)
    return figure


def _panels(rows: int, columns: int, height: float) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(_WIDTH, height), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False).flat)


def _along(recruitment: Recruitment, shown: list[int]) -> Floats:
    least, greatest = spans(recruitment)[shown].T
    return np.linspace(least, greatest, _ALONG)


def _draw_outline(panel: Axes, corners: Floats, labels: Labels, axes: Sequence[int]) -> Polygon:
    polygon = Polygon(corners, facecolor="none", edgecolor="0.3", linewidth=0.8)
    panel.add_patch(polygon)
    panel.plot(0, 0, "ko", markersize=3, zorder=3)
    panel.set(xlabel=labels.force(labels.axes[axes[0]]), ylabel=labels.force(labels.axes[axes[1]]))
    if (sides := np.ptp(corners, axis=0)).min() > sides.max() / 4:  # a hip's torque may dwarf an ankle's
        panel.set_aspect("equal")
    return polygon


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME // 2]}…{name[1 - _LONGEST_NAME // 2 :]}"
