"""Drawing a robot without a display or a GPU: flat-shaded triangles, a depth buffer and an orthographic camera."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from myoloop.body.geometry import Geometry
from myoloop.body.paths import muscle_segments
from myoloop.body.raster import fill_triangles
from myoloop.body.robot import Robot
from myoloop.body.shapes import Surface, colour, normals, triangles, visible_geoms
from myoloop.jit import Floats

_OVERSAMPLING = 2
_ELEVATION, _FROM_THE_FRONT, _FROM_THE_SIDE = np.radians([12, 25, 62])
_MARGIN = 1.1
_LIGHT = np.array([-0.45, 0.6, 0.66])  # right, up and towards the viewer
_AMBIENT = 0.38
_WIRE_LIFT = 0.025  # of the picture's height, towards the viewer: a wire that hugs a bone should not sink into it
_STRANDS = ((-1.0, -0.4, 0.72), (-0.4, 0.4, 1.0), (0.4, 1.0, 0.72))  # across a wire: from, to, brightness


class Wires(NamedTuple):
    """(S, 2, 3) ends in m, (S, 3) colours from 0 to 1 and (S,) widths in pixels."""

    ends: Floats
    colours: Floats
    widths: Floats


class Renderer:
    """A camera whose picture, `size` pixels wide and high, holds all that moves in the given postures.

    It also holds the (K, 3) points of `scenery`. `view` is its azimuth and elevation in rad, if it is not to choose.
    """

    def __init__(
        self,
        robot: Robot,
        postures: Floats,
        size: tuple[int, int],
        background: Floats,
        scenery: Iterable[Floats] = (),
        view: tuple[float, float] | None = None,
    ) -> None:
        self._size, self._background = _OVERSAMPLING * np.array(size), (255 * background).astype(np.uint8)
        model, geometry = robot.model, robot.new_geometry()
        self._surfaces = {geom: triangles(model, geom, sides=32) for geom in visible_geoms(model)}
        self._normals = {geom: normals(surface) for geom, surface in self._surfaces.items()}
        self._colours = {geom: colour(model, geom)[:3] for geom in self._surfaces}

        points = np.vstack([*(self._moving_points(geometry, posture) for posture in postures), *scenery])
        depth, breadth, _ = np.ptp(points, axis=0)
        self._axes = _camera_axes(*view or (_FROM_THE_FRONT if breadth > depth else _FROM_THE_SIDE, _ELEVATION))
        seen = points @ self._axes
        self.pixels_per_metre = (size / np.maximum(np.ptp(seen[:, :2], axis=0), 1e-3)).min() / _MARGIN
        scale = _OVERSAMPLING * self.pixels_per_metre
        self._to_pixels = self._axes * [scale, -scale, scale]
        self._shift = np.append(self._size / 2, 0) - (seen.min(axis=0) + seen.max(axis=0)) / 2 * [scale, -scale, scale]

    def render(self, geometry: Geometry, *wires: Wires, objects: Iterable[Surface] = ()) -> Image.Image:
        width, height = self._size
        pixels = np.tile(self._background, (height, width, 1))
        nearest = np.full((height, width), -np.inf)
        positions, rotations = geometry.data.geom_xpos, geometry.data.geom_xmat.reshape(-1, 3, 3)
        for geom, surface in self._surfaces.items():
            facing = self._normals[geom] @ (rotations[geom].T @ self._axes)
            front = facing[:, 2] > 0
            brightness = _AMBIENT + (1 - _AMBIENT) * np.maximum(facing[front] @ _LIGHT, 0)
            corners = self._project(surface[front].reshape(-1, 3) @ rotations[geom].T + positions[geom])
            fill_triangles(corners.reshape(-1, 3, 3), np.outer(brightness, self._colours[geom]), pixels, nearest)
        for surface, tint in objects:  # lit on both sides, as a cloth is
            facing = normals(surface) @ self._axes
            brightness = _AMBIENT + (1 - _AMBIENT) * np.maximum(np.sign(facing[:, 2]) * (facing @ _LIGHT), 0)
            fill_triangles(self._project(surface), np.outer(brightness, tint), pixels, nearest)
        for bundle in wires:
            self._draw_wires(bundle, pixels, nearest)
        return Image.fromarray(pixels).reduce(_OVERSAMPLING)

    def _project(self, points: Floats) -> Floats:
        """Column, row and nearness, all in pixels."""
        return points @ self._to_pixels + self._shift

    def _draw_wires(self, wires: Wires, pixels: NDArray[np.uint8], nearest: Floats) -> None:
        """Each is a ribbon that faces the camera, darker at its edges so that it looks round."""
        ends = self._project(wires.ends) + np.array([0, 0, _WIRE_LIFT * self._size[1]])
        along = (ends[:, 1] - ends[:, 0]) * [1, 1, 0]
        along *= (_OVERSAMPLING * wires.widths / 2 / np.maximum(np.linalg.norm(along, axis=1), 1e-9))[:, None]
        across = np.cross(along, [0, 0, 1])
        start, end = ends[:, 0] - along / 2, ends[:, 1] + along / 2  # overlapping, to close the bends
        for left, right, brightness in _STRANDS:
            quads = np.stack([point + side * across for point in (start, end) for side in (left, right)], axis=1)
            for half in (quads[:, :3], quads[:, 1:]):
                fill_triangles(half.copy(), brightness * wires.colours, pixels, nearest)

    def _moving_points(self, geometry: Geometry, posture: Floats) -> Floats:
        """The muscles' points, and the corners of a box round each geom that moves."""
        geometry.update(posture)
        model, data = geometry.model, geometry.data
        moving = [geom for geom in self._surfaces if model.body_weldid[model.geom_bodyid[geom]]]
        reach = np.einsum("gij,gj->gi", np.abs(data.geom_xmat[moving].reshape(-1, 3, 3)), model.geom_aabb[moving, 3:])
        centres = data.geom_xpos[moving]
        return np.vstack([centres - reach, centres + reach, muscle_segments(geometry)[0].reshape(-1, 3)])


def _camera_axes(azimuth: float, elevation: float) -> Floats:
    """(3, 3) columns that point right, up and towards the viewer."""
    level = math.cos(elevation)
    towards = np.array([level * math.cos(azimuth), level * math.sin(azimuth), math.sin(elevation)])
    right = np.array([-math.sin(azimuth), math.cos(azimuth), 0.0])
    return np.column_stack([right, np.cross(towards, right), towards])
