"""The ways in which a muscle's true length departs from its model, each linear in one unknown."""

from enum import IntEnum

import mujoco
import numpy as np

from myoloop.body.geometry import Geometry
from myoloop.body.robot import Robot
from myoloop.body.via_points import lengthening, swinging_points
from myoloop.jit import Floats, Ints, Records, inner_kernel, records

MAX_TERMS = 400  # learning costs their square; a limb that has more does without the via points'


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
        for place, body, _ in swinging_points(model, tendon):
            terms += [(row, Cause.VIA_POINT, tendon, body, place)] * 3
    if len(terms) > MAX_TERMS:
        terms = [term for term in terms if term[1] != Cause.VIA_POINT]
    table = records(len(terms), "sigma zero", row=int, cause=int, tendon=int, body=int, place=int)
    table[["row", "cause", "tendon", "body", "place"]] = terms
    table["sigma"] = [_SIGMAS[term[1]] for term in terms]
    if len(terms) and not np.isin(table["cause"], [Cause.RADIUS, Cause.VIA_POINT]).any():
        table["sigma"][table["cause"] == Cause.UNMODELLED] = _SIGMAS[Cause.VIA_POINT]
    return table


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
            end = first + point_count[term.tendon]
            for along in lengthening(objects, points, first, end, term.place, rotations[term.body]):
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
