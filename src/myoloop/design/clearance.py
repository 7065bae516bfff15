"""How far the wires stay from the skeleton's shapes, and the via points from their wraps."""

import math
from collections.abc import Iterator

import mujoco
import numpy as np
from scipy.spatial import ConvexHull

from myoloop.body.geometry import Geometry
from myoloop.body.shapes import Shape, triangles, visible_geoms
from myoloop.jit import Bools, Floats, Ints, Record, Records, bind, inner_kernel, records

CUSHION = 5e-4  # m that the search adds to a clearance, for the postures between its samples
_BALL, _CAPSULE, _CYLINDER, _BOX, _HULL = range(5)
_KINDS = {
    Shape.mjGEOM_SPHERE: _BALL,
    Shape.mjGEOM_CAPSULE: _CAPSULE,
    Shape.mjGEOM_CYLINDER: _CYLINDER,
    Shape.mjGEOM_BOX: _BOX,
}
_MOST_PLANES = 100  # of a hull; leaving out the smallest only makes it larger
_WIRE, _BRANCH = -1, -2
_GOLDEN = (math.sqrt(5) - 1) / 2
_PRECISION = 1e-9  # m along a wire


class Clearance:
    """Pairs each moved muscle with every visible or collision shape, and its via points with the wraps beside them.

    Attributes:
        pairs: `muscle`, `geom`, `site` (−1 for the whole wire), the gap that is `allowed`, and the `least` seen, in m.
    """

    def __init__(self, geometry: Geometry, moved: Bools, clearance: float) -> None:
        model, data, tendons = geometry.model, geometry.data, geometry.layout.tendons
        solid = {*visible_geoms(model), *np.flatnonzero(model.geom_contype | model.geom_conaffinity).tolist()}
        bones = [
            geom
            for geom in sorted(solid)
            if model.geom_type[geom] not in (Shape.mjGEOM_PLANE.value, Shape.mjGEOM_HFIELD.value)
        ]
        rows = [(muscle, *pair) for muscle in np.flatnonzero(moved) for pair in _pairs(model, tendons[muscle], bones)]
        self.pairs = records(len(rows), "allowed least", muscle=int, geom=int, site=int)
        self.pairs[["muscle", "geom", "site"]], self.pairs["allowed"], self.pairs["least"] = rows, clearance, np.inf
        self.has_shapes = bool(bones)
        self.watched, self.crowding, self.slack = np.ones(len(moved), bool), np.zeros(len(moved)), np.zeros(len(moved))
        first_pairs = np.searchsorted(self.pairs["muscle"], np.arange(len(moved) + 1))
        self.measure = bind(
            _measure, self.pairs, first_pairs, *_shapes(model, bones),
            tendons, data.ten_wrapadr, data.ten_wrapnum, data.wrap_obj.ravel(), data.wrap_xpos.reshape(-1, 3),
            data.site_xpos, data.geom_xpos, data.geom_xmat, self.watched, self.crowding, self.slack, later=(bool,),
        )  # fmt: skip


def _pairs(model: mujoco.MjModel, tendon: int, bones: list[int]) -> Iterator[tuple[int, int]]:
    steps = range(model.tendon_adr[tendon], model.tendon_adr[tendon] + model.tendon_num[tendon])
    if model.wrap_type[steps[0]] == mujoco.mjtWrap.mjWRAP_JOINT.value:
        return
    yield from ((geom, _WIRE) for geom in bones)
    for step in steps:
        if model.wrap_type[step] != mujoco.mjtWrap.mjWRAP_SITE.value:
            yield from ((model.wrap_objid[step], model.wrap_objid[beside]) for beside in (step - 1, step + 1))


def _shapes(model: mujoco.MjModel, bones: list[int]) -> tuple[Records, Floats]:
    """Return a row for each geom, and the (H, 4) planes of the convex hulls that stand for meshes and ellipsoids."""
    shapes, planes = records(model.ngeom, "x y z reach", kind=int, first=int, end=int), np.zeros((0, 4))
    shapes["x"], shapes["y"], shapes["z"] = model.geom_size.T
    shapes["reach"], shapes["kind"] = model.geom_rbound, [_KINDS.get(Shape(kind), _HULL) for kind in model.geom_type]
    for geom, shape in enumerate(shapes):
        if geom not in bones:
            shape["y"] = np.inf  # a wrap's cylinder has no ends
        elif shape["kind"] == _HULL:
            hull = ConvexHull(triangles(model, geom).reshape(-1, 3))
            sides = np.diff(hull.points[hull.simplices], axis=1)
            flat, owner = np.unique(hull.equations.round(9), axis=0, return_inverse=True)
            areas = np.bincount(owner.ravel(), np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1))
            box = np.column_stack([np.vstack([np.eye(3), -np.eye(3)]), np.r_[-hull.max_bound, hull.min_bound]])
            shape["first"], planes = len(planes), np.vstack([planes, box, flat[np.argsort(-areas)[:_MOST_PLANES]]])
            shape["end"] = len(planes)
    return shapes, planes


@inner_kernel
def _measure(
    pairs: Records,
    first_pairs: Ints,
    shapes: Records,
    planes: Floats,
    tendons: Ints,
    first_points: Ints,
    point_counts: Ints,
    wrapped: Ints,
    points: Floats,
    sites: Floats,
    origins: Floats,
    rotations: Floats,
    watched: Bools,
    crowding: Floats,
    slack: Floats,
    known_only: bool,
) -> None:
    """For each watched muscle, fill in Σ (depth into the cushion / cushion)², and the least of gap − allowed.

    `known_only` passes over the pairs that have never been within their cushion.
    """
    for muscle, tendon in enumerate(tendons):
        crowding[muscle], slack[muscle] = 0.0, CUSHION
        for index in range(first_pairs[muscle], first_pairs[muscle + 1] if watched[muscle] else 0):
            pair = pairs[index]
            if known_only and pair.least >= pair.allowed + CUSHION:
                continue
            shape, origin, rotation = shapes[pair.geom], origins[pair.geom], rotations[pair.geom]
            gap = far = pair.allowed + CUSHION
            if pair.site != _WIRE:
                gap = min(gap, _distance(shape, planes, *_local(sites[pair.site], origin, rotation)))
            for at in range(first_points[tendon], first_points[tendon] + point_counts[tendon] - 1):
                is_chord = wrapped[at] >= 0 and wrapped[at] == wrapped[at + 1]  # of the arc that lies on a wrap
                if (
                    pair.site == _WIRE
                    and not is_chord
                    and _is_near(points[at], points[at + 1], origin, shape.reach + far)
                ):
                    ends = _local(points[at], origin, rotation), _local(points[at + 1], origin, rotation)
                    gap = _least_along(shape, planes, ends[0], ends[1], gap)
            pair.least = min(pair.least, gap)
            crowding[muscle] += ((far - gap) / CUSHION) ** 2
            slack[muscle] = min(slack[muscle], gap - pair.allowed)


@inner_kernel
def _is_near(start: Floats, end: Floats, centre: Floats, reach: float) -> bool:
    along, length, offset = 0.0, 1e-30, 0.0
    for axis in range(3):
        run, towards = end[axis] - start[axis], centre[axis] - start[axis]
        along, length, offset = along + run * towards, length + run * run, offset + towards * towards
    share = min(max(along / length, 0.0), 1.0)
    return reach > 0 and offset - 2 * share * along + share * share * length < reach * reach


@inner_kernel
def _local(point: Floats, origin: Floats, rotation: Floats) -> tuple[float, float, float]:
    x, y, z = point[0] - origin[0], point[1] - origin[1], point[2] - origin[2]
    return (
        x * rotation[0] + y * rotation[3] + z * rotation[6],
        x * rotation[1] + y * rotation[4] + z * rotation[7],
        x * rotation[2] + y * rotation[5] + z * rotation[8],
    )


@inner_kernel
def _least_along(
    shape: Record, planes: Floats, start: tuple[float, float, float], end: tuple[float, float, float], known: float
) -> float:
    """The least of `known` and the distance along a segment. That is convex, so golden sections find it."""
    x, y, z = end[0] - start[0], end[1] - start[1], end[2] - start[2]
    length = math.sqrt(x * x + y * y + z * z)
    near, far, best, least = 0.0, 1.0, _GOLDEN, np.inf
    probe = best
    while True:
        distance = _distance(shape, planes, start[0] + probe * x, start[1] + probe * y, start[2] + probe * z)
        if probe == best:
            least = distance
        elif distance < least:
            far, best, least = best, probe, distance
        else:
            near, far = far, probe
        left = abs(far - near) * length
        if left < _PRECISION or least - left > known:  # no distance changes faster than the point moves
            return min(known, least)
        probe = near + (1 - _GOLDEN) * (far - near)


@inner_kernel
def _distance(shape: Record, planes: Floats, x: float, y: float, z: float) -> float:
    """From a point to the surface in m, negative inside. Off a hull's corners it errs on the small side."""
    if shape.kind == _BALL:
        return math.sqrt(x * x + y * y + z * z) - shape.x
    if shape.kind == _CAPSULE:
        return math.sqrt(x * x + y * y + max(abs(z) - shape.y, 0.0) ** 2) - shape.x
    if shape.kind == _HULL:
        most = -np.inf
        for row in range(shape.first, shape.end):
            most = max(most, planes[row, 0] * x + planes[row, 1] * y + planes[row, 2] * z + planes[row, 3])
        return most
    if shape.kind == _CYLINDER:
        x, y, z = math.sqrt(x * x + y * y) - shape.x, abs(z) - shape.y, -np.inf
    else:
        x, y, z = abs(x) - shape.x, abs(y) - shape.y, abs(z) - shape.z
    return math.sqrt(max(x, 0.0) ** 2 + max(y, 0.0) ** 2 + max(z, 0.0) ** 2) + min(max(x, y, z), 0.0)
