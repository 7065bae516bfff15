"""Where the muscles run, as line segments to draw."""

import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import mujoco
import numpy as np
from scipy.linalg import null_space

from myoloop.body.geometry import Geometry, Layout
from myoloop.jit import Floats, Ints, Record, Records, kernel

_BRANCH = -2  # in `wrap_obj`: a break between the branches of a tendon
_RIM_POINTS = 7

# In its body's frame, a point lies at centre + cos(φ)·x + sin(φ)·y, with φ = phase + rate·qpos.
_POINT = np.dtype(
    [(name, int) for name in ("muscle", "body", "qpos")]
    + [(name, float) for name in ("phase", "rate")]
    + [(name, float, (3,)) for name in ("centre", "x", "y")]
)


def muscle_segments(geometry: Geometry) -> tuple[Floats, Ints]:
    """Return the (S, 2, 3) ends of every segment in the base frame, in m, and the (S,) muscle of each.

    The geometry must be up to date. S changes as wires meet and leave their wraps, each of which is drawn as a chord.
    A pulley muscle has no path of its own: it is drawn round its pulleys, between the centres of mass of its end links.
    """
    data, layout = geometry.data, geometry.layout
    wraps = layout.tendons, data.ten_wrapadr, data.ten_wrapnum, data.wrap_obj.ravel(), data.wrap_xpos.reshape(-1, 3)
    return _segments(*wraps, _pulley_points(geometry.model, layout), data.qpos, data.xpos, data.xmat)


@kernel
def _segments(
    tendons: Ints,
    first_points: Ints,
    point_counts: Ints,
    wrapped: Ints,
    points: Floats,
    pulley_points: Records,
    qpos: Floats,
    origins: Floats,
    rotations: Floats,
) -> tuple[Floats, Ints]:
    most = len(pulley_points)
    for tendon in tendons:
        most += point_counts[tendon]
    ends, muscles, count = np.empty((most, 2, 3)), np.empty(most, np.int64), 0
    for muscle, tendon in enumerate(tendons):
        for start in range(first_points[tendon], first_points[tendon] + point_counts[tendon] - 1):
            if wrapped[start] != _BRANCH and wrapped[start + 1] != _BRANCH:
                for axis in range(3):
                    ends[count, 0, axis], ends[count, 1, axis] = points[start, axis], points[start + 1, axis]
                muscles[count] = muscle
                count += 1
    for start in range(len(pulley_points) - 1):
        if pulley_points[start].muscle == pulley_points[start + 1].muscle:
            for end in range(2):
                _locate(pulley_points[start + end], qpos, origins, rotations, ends[count, end])
            muscles[count] = pulley_points[start].muscle
            count += 1
    return ends[:count], muscles[:count]


@kernel
def _locate(point: Record, qpos: Floats, origins: Floats, rotations: Floats, position: Floats) -> None:
    angle = point.phase + point.rate * qpos[point.qpos]
    for row in range(3):
        position[row] = origins[point.body, row]
        for column in range(3):
            local = point.centre[column] + math.cos(angle) * point.x[column] + math.sin(angle) * point.y[column]
            position[row] += rotations[point.body, 3 * row + column] * local


class _Pulley(NamedTuple):
    """A circle in the world. The wire runs anticlockwise about `arm`, whose length is the radius."""

    centre: Floats
    arm: Floats


@functools.lru_cache(maxsize=8)
def _pulley_points(model: mujoco.MjModel, layout: Layout) -> Records:
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    points = [
        (muscle, *point)
        for muscle, tendon in enumerate(layout.tendons)
        if model.wrap_type[model.tendon_adr[tendon]] == mujoco.mjtWrap.mjWRAP_JOINT
        for point in _thread(model, data, tendon)
    ]
    return np.array(points, _POINT)


def _thread(model: mujoco.MjModel, data: mujoco.MjData, tendon: int) -> Iterator[tuple[Any, ...]]:
    """Yield the points of one pulley muscle, from the base outward, as the fields of `_POINT` after `muscle`."""
    entries = slice(model.tendon_adr[tendon], model.tendon_adr[tendon] + model.tendon_num[tendon])
    radii = dict(sorted(zip(model.wrap_objid[entries], model.wrap_prm[entries], strict=True)))
    hinges = [joint for joint in radii if radii[joint] and model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_HINGE]
    first, last, none = model.body_parentid[model.jnt_bodyid[min(radii)]], model.jnt_bodyid[max(radii)], np.zeros(3)
    pulleys = [_Pulley(data.xanchor[joint], radii[joint] * data.xaxis[joint]) for joint in hinges]
    route = [_Pulley(data.xipos[first], none), *pulleys, _Pulley(data.xipos[last], none)]

    yield first, 0, 0.0, 0.0, model.body_ipos[first], none, none
    for joint, before, pulley, after in zip(hinges, route, route[1:], route[2:], strict=False):
        parent, qpos = model.body_parentid[model.jnt_bodyid[joint]], model.jnt_qposadr[joint]
        x, y, arrives, leaves = _rim(before, pulley, after)
        circle = np.array([pulley.centre - data.xpos[parent], x, y]) @ data.xmat[parent].reshape(3, 3)
        for share in np.linspace(0, 1, _RIM_POINTS):
            rate = share * np.sign(radii[joint])  # the wire leaves from a point that turns with the child link
            yield parent, qpos, arrives + share * (leaves - arrives) - rate * model.qpos0[qpos], rate, *circle
    yield last, 0, 0.0, 0.0, model.body_ipos[last], none, none


def _rim(before: _Pulley, pulley: _Pulley, after: _Pulley) -> tuple[Floats, Floats, float, float]:
    """Return two perpendicular radii of a pulley, and the angles from the first at which the wire meets and leaves."""
    radius = np.linalg.norm(pulley.arm)
    axis, x = pulley.arm / radius, null_space([pulley.arm])[:, 0]
    y = np.cross(axis, x)

    def bearing_and_spread(neighbour: _Pulley) -> tuple[float, float]:
        """Where the neighbour lies, and how far round from there their common tangent touches."""
        along_x, along_y = np.array([x, y]) @ (neighbour.centre - pulley.centre)
        distance = max(math.hypot(along_x, along_y), 1e-9)
        return math.atan2(along_y, along_x), math.acos(np.clip((radius - neighbour.arm @ axis) / distance, -1, 1))

    (back, back_spread), (onward, onward_spread) = bearing_and_spread(before), bearing_and_spread(after)
    return radius * x, radius * y, back + back_spread, back + (onward - back) % math.tau - onward_spread
