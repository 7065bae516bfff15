"""Painting triangles through a depth buffer, for pictures and for simulated cameras."""

import math

import numpy as np
from numpy.typing import NDArray

from myoloop.jit import Floats, kernel


@kernel
def fill_triangles(corners: Floats, colours: Floats, pixels: NDArray[np.uint8], nearest: Floats) -> None:
    """Paint (T, 3, 3) triangles wherever they are nearer than what is there."""
    height, width = nearest.shape
    for index in range(len(corners)):
        (x0, y0, z0), (x1, y1, z1), (x2, y2, z2) = corners[index, 0], corners[index, 1], corners[index, 2]
        area = (x1 - x0) * (y2 - y0) - (x2 - x0) * (y1 - y0)
        for row in range(max(math.ceil(min(y0, y1, y2)), 0), min(int(max(y0, y1, y2)) + 1, height)):
            for column in range(max(math.ceil(min(x0, x1, x2)), 0), min(int(max(x0, x1, x2)) + 1, width)):
                u = ((column - x0) * (y2 - y0) - (x2 - x0) * (row - y0)) / area
                v = ((x1 - x0) * (row - y0) - (column - x0) * (y1 - y0)) / area
                nearness = z0 + u * (z1 - z0) + v * (z2 - z0)
                if u >= 0 and v >= 0 and u + v <= 1 and nearness > nearest[row, column]:
                    nearest[row, column] = nearness
                    for channel in range(3):
                        pixels[row, column, channel] = 255 * colours[index, channel]
