"""The model's geoms as colours, triangles and mesh files, for whatever draws the robot."""

import hashlib
import itertools
import os
from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np
from scipy.spatial import ConvexHull

from myoloop.jit import CACHE, Floats

Shape = mujoco.mjtGeom

_LAST_VISIBLE_GROUP = 2  # MuJoCo's convention
_DEFAULT_RGBA = (0.5, 0.5, 0.5, 1.0)
_ENDLESS_PLANE, _PLANE_DEPTH = 2.0, 0.002  # m drawn of it, from its centre and below its surface
_STL_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attributes", "<u2")])


class Surface(NamedTuple):
    """(T, 3, 3) triangles in the base's frame, in m, and their (3,) colour from 0 to 1."""

    corners: Floats
    colour: Floats


def visible_geoms(model: mujoco.MjModel) -> list[int]:
    """The geoms that are meant to be seen. A URDF's collision shapes are not, on a link that also has visuals."""
    shown = (model.geom_group <= _LAST_VISIBLE_GROUP) & (model.geom_type != Shape.mjGEOM_HFIELD)
    is_visual = (model.geom_group == 1) & (model.geom_contype == 0)
    is_collision = (model.geom_group == 0) & (model.geom_contype != 0) & (model.geom_conaffinity == 0)
    shown &= ~(is_collision & np.isin(model.geom_bodyid, model.geom_bodyid[is_visual]))
    return [geom for geom in np.flatnonzero(shown).tolist() if colour(model, geom)[3] > 0]


def colour(model: mujoco.MjModel, geom: int) -> Floats:
    """(4,) RGBA: the geom's own if it was given one, or else its material's."""
    material, own = model.geom_matid[geom], model.geom_rgba[geom]
    return np.array(model.mat_rgba[material] if material >= 0 and np.allclose(own, _DEFAULT_RGBA) else own, float)


def triangles(model: mujoco.MjModel, geom: int, sides: int = 24) -> Floats:
    """(T, 3, 3) the surface in the geom's own frame, in m, anticlockwise from outside. A circle has `sides` sides."""
    size = model.geom_size[geom]
    cube = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))
    turn, tilt = np.meshgrid(np.arange(sides) * 2 * np.pi / sides, np.linspace(0, np.pi / 2, sides // 4 + 1))
    dome = np.stack([np.cos(tilt) * np.cos(turn), np.cos(tilt) * np.sin(turn), np.sin(tilt)], axis=-1)
    match Shape(model.geom_type[geom]):
        case Shape.mjGEOM_BOX:
            return convex_hull(cube * size)
        case Shape.mjGEOM_PLANE:
            half_sides = np.where(size[:2] > 0, size[:2], _ENDLESS_PLANE)
            return convex_hull((cube - [0, 0, 1]) * [*half_sides, _PLANE_DEPTH / 2])
        case Shape.mjGEOM_SPHERE:
            upper_half = dome * size[0]
        case Shape.mjGEOM_ELLIPSOID:
            upper_half = dome * size
        case Shape.mjGEOM_CAPSULE:
            upper_half = dome * size[0] + [0, 0, size[1]]
        case Shape.mjGEOM_CYLINDER:
            upper_half = dome[0] * size[0] + [0, 0, size[1]]
        case _:
            mesh = model.mesh(model.geom_dataid[geom])
            faces = model.mesh_face[mesh.faceadr[0] :][: mesh.facenum[0]]
            return model.mesh_vert[mesh.vertadr[0] + faces].astype(float)
    return convex_hull(np.array([upper_half, upper_half * [1, 1, -1]]))


def convex_hull(points: Floats) -> Floats:
    """(T, 3, 3) the hull of (..., 3) points, anticlockwise from outside."""
    hull = ConvexHull(points.reshape(-1, 3))
    surface = hull.points[hull.simplices]
    inward = np.vecdot(normals(surface), hull.equations[:, :3]) < 0
    surface[inward] = surface[inward, ::-1]
    return surface


def normals(surface: Floats) -> Floats:
    """(T, 3) the unit normals of (T, 3, 3) triangles."""
    areas = np.cross(surface[:, 1] - surface[:, 0], surface[:, 2] - surface[:, 0])
    return areas / np.maximum(np.linalg.norm(areas, axis=1, keepdims=True), 1e-30)


def mesh_file(surface: Floats) -> Path:
    """Return an STL file of the triangles. It is cached by content, since a viewer may read it at any later time."""
    facets = np.zeros(len(surface), _STL_FACET)
    facets["normal"], facets["corners"] = normals(surface), surface
    content = bytes(80) + len(facets).to_bytes(4, "little") + facets.tobytes()
    path = CACHE.absolute() / "meshes" / f"{hashlib.sha256(content).hexdigest()[:16]}.stl"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(f".{os.getpid()}")
        unfinished.write_bytes(content)
        unfinished.replace(path)
    return path
