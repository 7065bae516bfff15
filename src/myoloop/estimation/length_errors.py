"""The ways in which a muscle's true length departs from its model, each linear in one unknown."""

import math
from enum import IntEnum

import mujoco
import numpy as np

from myoloop.body.geometry import Geometry
from myoloop.body.robot import Robot
from myoloop.jit import Floats, Ints, Records, inner_kernel, records

MAX_TERMS = 400  # learning costs their square; a limb that has more does without the via points'
_SITE, _PULLEY = -1, -2  # in MuJoCo's `wrap_obj`


class Cause(IntEnum):
    OFFSET = 0  # of the encoder's zero
    UNMODELLED = 1  # an offset that holds only near the present posture
    ELASTICITY = 2  # in proportion to the stretch
    FRICTION = 3  # in the guides: the sensor reads high while wire is reeled in, so the stretch is overrated
    RADIUS = 4  # of a pulley
    VIA_POINT = 5  # displaced along one axis of its link; three such terms follow each other


_SIGMAS = {
    Cause.OFFSET: 3e-4,  # m
    Cause.UNMODELLED: 3e-4,  # m
    Cause.ELASTICITY: 0.1,
    Cause.FRICTION: 1e-3,  # m
    Cause.RADIUS: 0.05,
    Cause.VIA_POINT: 5e-3,  # m
}


def error_terms(robot: Robot, muscles: Ints) -> Records:
    """Return the terms of d = Φ·w for some muscles, scaled so that each w starts with a variance of 1.

    Each has its `row` in `muscles`, `cause`, `sigma`, and `zero`: its value where the encoders were zeroed. A via
    point's has its `tendon`, `body` and `place` among the tendon's points; a pulley's `place` is its entry of G.
    """
    model, layout = robot.model, robot.layout
    terms: list[tuple[int, Cause, int, int, int]] = []
    for row, muscle in enumerate(muscles):
        tendon = layout.tendons[muscle]
        terms += [(row, cause, tendon, 0, 0) for cause in Cause if cause < Cause.RADIUS]
        if model.wrap_type[model.tendon_adr[tendon]] == mujoco.mjtWrap.mjWRAP_JOINT:
            terms += [(row, Cause.RADIUS, tendon, 0, entry) for entry in range(*layout.row_start[muscle : muscle + 2])]
        for place, body in _swinging_points(model, tendon):
            terms += [(row, Cause.VIA_POINT, tendon, body, place)] * 3
    if len(terms) > MAX_TERMS:
        terms = [term for term in terms if term[1] != Cause.VIA_POINT]
    table = records(len(terms), "sigma zero", row=int, cause=int, tendon=int, body=int, place=int)
    table[["row", "cause", "tendon", "body", "place"]] = terms
    table["sigma"] = [_SIGMAS[term[1]] for term in terms]
    if len(terms) and not np.isin(table["cause"], [Cause.RADIUS, Cause.VIA_POINT]).any():
        table["sigma"][table["cause"] == Cause.UNMODELLED] = _SIGMAS[Cause.VIA_POINT]
    return table


def _swinging_points(model: mujoco.MjModel, tendon: int) -> list[tuple[int, int]]:
    """The place and link of each via point next to another link. Moving any other only adds a constant length."""
    steps = range(model.tendon_adr[tendon], model.tendon_adr[tendon] + model.tendon_num[tendon])
    kinds, wrap = [mujoco.mjtWrap(model.wrap_type[step]) for step in steps], mujoco.mjtWrap
    owners = dict.fromkeys((wrap.mjWRAP_SPHERE, wrap.mjWRAP_CYLINDER), model.geom_bodyid)
    owners[wrap.mjWRAP_SITE] = model.site_bodyid
    bodies = [
        owners[kind][model.wrap_objid[step]] if kind in owners else -1 for step, kind in zip(steps, kinds, strict=True)
    ]
    sites = [index for index, kind in enumerate(kinds) if kind == wrap.mjWRAP_SITE]
    reaches = zip([*sites[:1], *sites], sites, [*sites[1:], *sites[-1:]], strict=False)
    return [
        (place, bodies[site])
        for place, (before, site, after) in enumerate(reaches)
        if len(set(bodies[before : after + 1]) - {-1}) > 1
    ]


def paths_of(geometry: Geometry) -> tuple[Floats | Ints, ...]:
    """The arrays of a geometry that `evaluate` takes, after its own."""
    data = geometry.data
    wires = data.ten_wrapadr, data.ten_wrapnum, data.wrap_obj.reshape(-1), data.wrap_xpos.reshape(-1, 3), data.xmat
    return geometry.posture, geometry.layout.columns, geometry.jacobian, *wires


@inner_kernel
def evaluate(
    terms: Records,
    wires: Records,
    values: Floats,
    posture: Floats,
    columns: Ints,
    jacobian: Floats,
    first_point: Ints,
    point_count: Ints,
    objects: Ints,
    points: Floats,
    rotations: Floats,
) -> None:
    """Fill each term's entry of Φ, in m. `wires` has each row's `stretch` and `drag`."""
    index = 0
    while index < len(terms):
        term = terms[index]
        if term.cause == Cause.VIA_POINT:
            first = first_point[term.tendon]
            x, y, z = _lengthening(objects, points, first, first + point_count[term.tendon], term.place)
            for axis in range(3):
                along = x * rotations[term.body, axis] + y * rotations[term.body, 3 + axis]
                along += z * rotations[term.body, 6 + axis]
                values[index] = term.sigma * along - terms[index].zero
                index += 1
            continue
        value = 1.0
        if term.cause == Cause.ELASTICITY:
            value = wires[term.row].stretch
        elif term.cause == Cause.FRICTION:
            value = wires[term.row].drag
        elif term.cause == Cause.RADIUS:
            value = jacobian[term.place] * posture[columns[term.place]]
        values[index] = term.sigma * value - term.zero
        index += 1


@inner_kernel
def _lengthening(objects: Ints, points: Floats, first: int, end: int, place: int) -> tuple[float, float, float]:
    """∂l/∂p of a via point: the sum of the unit vectors that reach it from its neighbours along the wire."""
    at, x, y, z = first - 1, 0.0, 0.0, 0.0
    while place >= 0:
        at += 1
        place -= objects[at] == _SITE
    for other in (at - 1, at + 1):
        if first <= other < end and objects[other] != _PULLEY:
            dx, dy, dz = (
                points[at, 0] - points[other, 0],
                points[at, 1] - points[other, 1],
                points[at, 2] - points[other, 2],
            )
            scale = 1.0 / math.sqrt(dx * dx + dy * dy + dz * dz + 1e-18)
            x, y, z = x + scale * dx, y + scale * dy, z + scale * dz
    return x, y, z
