"""How a muscle's length depends on where its via points are."""

import math

import mujoco

from myoloop.jit import Floats, Ints, inner_kernel

_SITE, _PULLEY = -1, -2  # in MuJoCo's `wrap_obj`


def swinging_points(model: mujoco.MjModel, tendon: int) -> list[tuple[int, int, int]]:
    """The place, link and site of each via point next to another link. Moving any other only adds a constant."""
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
        (place, bodies[site], model.wrap_objid[steps[site]])
        for place, (before, site, after) in enumerate(reaches)
        if len(set(bodies[before : after + 1]) - {-1}) > 1
    ]


@inner_kernel
def lengthening(
    objects: Ints, points: Floats, first: int, end: int, place: int, frame: Floats
) -> tuple[float, float, float]:
    """∂l/∂p of a via point, in its link's frame: the sum of the unit vectors that reach it from its neighbours."""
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
    return (
        x * frame[0] + y * frame[3] + z * frame[6],
        x * frame[1] + y * frame[4] + z * frame[7],
        x * frame[2] + y * frame[5] + z * frame[8],
    )
