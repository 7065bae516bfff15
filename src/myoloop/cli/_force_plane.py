"""The forces at which a limb's controllers are compared in a plot: on a plane of two axes, or along one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.path import Path
from numpy.typing import ArrayLike

from myoloop.errors import InputError
from myoloop.jit import Bools, Floats
from myoloop.uncertainty import ForceController, Recruitment
from myoloop.uncertainty.controller import DETERMINISTIC, PROBABILISTIC
from myoloop.uncertainty.feasible import outline

_FLAT = 1e-6  # of its length: a shadow that is thinner is a line


class Commands(NamedTuple):
    """(T, M) levels, and on the A axes that are shown their (T, A) mean forces and (T, A, A) covariances."""

    levels: Floats
    means: Floats
    covariances: Floats

    @property
    def uncertainty(self) -> Floats:
        return np.trace(self.covariances, axis1=1, axis2=2)

    @property
    def effort(self) -> Floats:
        return np.linalg.norm(self.levels, axis=1)


class Grid(NamedTuple):
    """The (n + 1, n + 1, 2) corners and (n, n, 2) centres of cells, and which touch an outline or are centred in it."""

    corners: Floats
    centres: Floats
    touches: Bools
    is_inside: Bools


def widest(recruitment: Recruitment, count: int) -> list[int]:
    """So many of the axes on which the muscles reach farthest, in their own order."""
    return sorted(np.argsort(-np.ptp(spans(recruitment), axis=1), kind="stable")[:count].tolist())


def spans(recruitment: Recruitment) -> Floats:
    """(D, 2) the least and the greatest force on each axis."""
    ends = recruitment.tables.mean[:, None, [0, -1]] * recruitment.directions[..., None]
    return np.sort(ends, axis=2).sum(axis=0)


def shown_axes(recruitment: Recruitment, axes: Sequence[int] | None) -> list[int]:
    """Those that are given, or the widest two. Of two on which all the muscles pull along a line, only the wider."""
    count, chosen = recruitment.directions.shape[1], widest(recruitment, 2) if axes is None else list(axes)
    if len(chosen) not in (1, 2) or len({*chosen} & {*range(count)}) < len(chosen):
        raise InputError(f"`axes` must be one or two different numbers from 0 to {count - 1}, not {axes}")
    sizes = np.linalg.svd(recruitment.directions[:, chosen], compute_uv=False)
    if len(sizes) == 2 and sizes[1] > _FLAT * sizes[0]:
        return chosen
    return [chosen[np.ptp(spans(recruitment)[chosen], axis=1).argmax()]]


def shadow(recruitment: Recruitment, axes: Sequence[int]) -> Floats:
    return outline(recruitment, (axes[0], axes[1]))


def grid_over(corners: Floats, count: int) -> Grid:
    """It lies along the outline's own axes, so that a thin one has as many cells as a round one."""
    turn = np.linalg.svd(corners - corners.mean(axis=0), full_matrices=False)[2]
    edges = np.linspace((corners @ turn.T).min(axis=0), (corners @ turn.T).max(axis=0), 2 * count + 1)
    points = np.stack(np.meshgrid(*edges.T), axis=-1) @ turn
    within = Path(corners).contains_points(points.reshape(-1, 2)).reshape(points.shape[:2])
    touches = np.lib.stride_tricks.sliding_window_view(within, (3, 3))[::2, ::2].any(axis=(2, 3))
    return Grid(points[::2, ::2], points[1::2, 1::2], np.asarray(touches), within[1::2, 1::2])


def compared(
    recruitment: Recruitment, axes: list[int], forces: ArrayLike, accuracy: float, effort: ArrayLike | None
) -> dict[str, Commands]:
    """By rule, the commands for (T, A) forces on those axes. The other axes are left free."""
    chosen, results = np.eye(recruitment.directions.shape[1])[axes], {}
    wanted = np.array(forces, float)
    if wanted.ndim != 2 or wanted.shape[1] != len(axes) or not len(wanted):
        raise InputError(f"give rows of forces on the {len(axes)} axes that are shown, not a shape of {wanted.shape}")
    for rule in (DETERMINISTIC, PROBABILISTIC):
        controller = ForceController(recruitment, rule, accuracy * chosen.sum(axis=0), effort)
        commands = [controller.command(force)[:3] for force in wanted @ chosen]
        levels, means, covariances = map(np.array, zip(*commands, strict=True))
        results[rule] = Commands(levels, means @ chosen.T, chosen @ covariances @ chosen.T)
    return results
