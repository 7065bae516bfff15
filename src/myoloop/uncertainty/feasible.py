"""The feasible force space: all the mean forces that some levels make. It is a zonotope."""

import numpy as np

from myoloop.jit import Floats, Ints
from myoloop.uncertainty.recruitment import Recruitment

_TRIES = 10  # for each force


def outline(recruitment: Recruitment, axes: tuple[int, int] = (0, 1)) -> Floats:
    """(2M, 2) the corners of its shadow on two axes, anticlockwise."""
    means, lines = recruitment.tables.mean, recruitment.directions[:, axes]
    edges = (means[:, -1:] - means[:, :1]) * lines
    edges = np.vstack([edges, -edges])
    corners = np.cumsum(edges[np.argsort(np.arctan2(edges[:, 1], edges[:, 0]))], axis=0)
    return corners - corners.mean(axis=0) + (means[:, 0] + means[:, -1]) / 2 @ lines


def spread_forces(recruitment: Recruitment, count: int, random: np.random.Generator) -> Floats:
    """(count, D) forces, drawn evenly from it.

    A zonotope is tiled by one parallelepiped for each D of its edges, so a tile is drawn by its volume, and then a
    point in it. The other edges are taken whole or not at all, by which side of the tile a random lifting puts them.
    """
    means, lines = recruitment.tables.mean, recruitment.directions
    edges, heights = (means[:, -1:] - means[:, :1]) * lines, random.standard_normal(len(lines))
    if not edges.any():
        return np.tile(means[:, 0] @ lines, (count, 1))
    left, sizes, _ = np.linalg.svd(edges, full_matrices=False)
    rows = left[:, sizes > 1e-9 * sizes[0]]  # the same shape, in the axes that it spans
    tiles = _by_volume(rows, count, random)
    shares = (heights < np.linalg.solve(rows[tiles], heights[tiles][..., None])[..., 0] @ rows.T).astype(float)
    np.put_along_axis(shares, tiles, random.random(tiles.shape), axis=1)
    return means[:, 0] @ lines + shares @ edges


def _by_volume(rows: Floats, count: int, random: np.random.Generator) -> Ints:
    """(count, D) sets of (M, D) rows. Each row is picked by its height over those before, and the sets reweighted."""
    tries = np.arange(_TRIES * count)
    left, weights, tiles = np.tile(rows, (len(tries), 1, 1)), np.ones(len(tries)), []
    for _ in range(rows.shape[1]):
        heights = np.linalg.norm(left, axis=2)
        weights *= heights.sum(axis=1) / np.sum(weights * heights.sum(axis=1))
        tiles.append(picked := np.argmax(heights / random.exponential(size=heights.shape), axis=1))
        units = left[tries, picked] / heights[tries, picked, None]
        left -= left @ units[..., None] * units[:, None]
    return np.transpose(tiles)[random.choice(tries, count, p=weights)]
