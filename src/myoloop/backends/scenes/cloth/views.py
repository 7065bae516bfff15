"""The cloth from above: as a small camera sees it, and as it is scored."""

import numpy as np
from numpy.typing import NDArray

from myoloop.backends.scenes.cloth.sheet import FACES, SIDE, TABLE_CENTRE, TABLE_HALVES, TABLE_HEIGHT
from myoloop.body.raster import fill_triangles
from myoloop.jit import Floats

PIXELS, PIXEL_SIZE = 8, 0.1  # along each side, and in m on the table
TABLE_ROWS = slice(2, PIXELS)  # which show the table, and nothing else
_LENS = np.array([0.62, 0.2, 2.0])  # m. It looks straight down.
_SAMPLES = 8  # along each side of a pixel
_LYING, _CELL = 0.02, 0.002  # m above the table, and along a side of the score's grid
_TABLE = (TABLE_CENTRE + TABLE_HALVES * [[-1, -1, 1], [1, -1, 1], [1, 1, 1], [-1, 1, 1]])[[[0, 1, 2], [0, 2, 3]],]
_SHADES = np.repeat([[0.0] * 3, [1.0] * 3], [2, len(FACES)], axis=0)


def photograph(points: Floats) -> Floats:
    """(PIXELS, PIXELS) from 0 to 255: a white cloth, and all else black. Rows run along x, and columns along y.

    It is a pinhole camera. The table hides what is under it, but the arm is not in the picture.
    """
    corners = np.concatenate([_TABLE.reshape(2, 3, 3), points[FACES]]) - _LENS
    nearness = (TABLE_HEIGHT - _LENS[2]) / corners[..., 2:]
    places = corners[..., :2] * nearness * (_SAMPLES / PIXEL_SIZE) + PIXELS * _SAMPLES / 2
    samples, _ = _paint(places, nearness, _SHADES, [PIXELS * _SAMPLES] * 2)
    return np.asarray(samples[..., 0].reshape(PIXELS, _SAMPLES, PIXELS, _SAMPLES).mean(axis=(1, 3)))


def spread(points: Floats) -> float:
    """The area of the table on which the cloth lies, within 2 cm of its top, over the cloth's own area."""
    corners = points[FACES]
    places = (corners - TABLE_CENTRE + TABLE_HALVES)[..., :2] / _CELL
    size = np.rint(2 * TABLE_HALVES[:2] / _CELL).astype(int).tolist()
    _, nearness = _paint(places, -np.abs(corners[..., 2:] - TABLE_HEIGHT), _SHADES[2:], size)
    return float((nearness >= -_LYING).sum() * (_CELL / SIDE) ** 2)


def _paint(places: Floats, nearness: Floats, shades: Floats, size: list[int]) -> tuple[NDArray[np.uint8], Floats]:
    """Sample triangles, whose corners lie at (F, 3, 2) rows and columns, at the centre of each cell."""
    pixels, nearest = np.zeros((*size, 3), np.uint8), np.full(size, -np.inf)
    fill_triangles(np.concatenate([places[..., ::-1] - 0.5, nearness], axis=-1), shades, pixels, nearest)
    return pixels, nearest
