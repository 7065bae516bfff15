"""The ways in which a real body may deviate from its robot file, as one table of terms.

A body schema is a value for each term. Stored schemas rely on the terms' order within each muscle, link and joint.
"""

import functools
import itertools
from collections.abc import Iterator
from enum import IntEnum

import mujoco
import numpy as np

from myoloop.body.ripple import HIGHEST_ORDER
from myoloop.body.robot import Actuator, Robot
from myoloop.body.via_points import swinging_points
from myoloop.jit import Floats, Ints, Records, records

MAX_SIGMAS = 6.0  # no term is believed beyond this many of its σ
_MOST_PAIRED = 6  # joints: a muscle that crosses more has no terms for pairs of them


class Kind(IntEnum):
    """What a term changes. A muscle owns those before `MASS`, a link that and `CENTRE`, and a joint `TORQUE`."""

    OFFSET = 0  # m added to the path
    GAIN = 1  # share added to its travel from home, as by a spool's radius
    RIPPLE = 2  # m, times a polynomial in the angles of the joints that it crosses; see `Ripple`
    RADIUS = 3  # m added to a pulley's
    VIA_POINT = 4  # m along one axis of its link; three such terms follow each other
    ELASTIC_SCALE = 5  # log of the factor on f₀
    ELASTIC_RATE = 6  # log of the factor on k
    FRICTION = 7  # in the guides, as a share of tension
    MASS = 8  # log of the factor on mass and inertia
    CENTRE = 9  # m along one axis of the link
    TORQUE = 10  # N·m, times a polynomial in the joint's own angle, as from cables


_SIGMAS = {
    Kind.OFFSET: 0.02,  # it undoes what the other terms add at home
    Kind.GAIN: 0.02,
    Kind.RIPPLE: 0.01,  # rad, on the muscle's leverage
    Kind.RADIUS: 0.1,  # of the radius
    Kind.VIA_POINT: 0.15,  # of the leverage
    Kind.ELASTIC_SCALE: 0.2,
    Kind.ELASTIC_RATE: 0.2,
    Kind.FRICTION: 0.1,
    Kind.MASS: 0.04,
    Kind.CENTRE: 0.003,
    Kind.TORQUE: 0.002,  # of the torque that the joint's strongest muscle can make
}
_LARGEST_LEVERAGE = 0.04  # m: a longer moment arm is built no less precisely

Term = tuple[Kind, int, float, int, int, int]


class Deviations:
    """The terms of one robot.

    Attributes:
        terms: (P,) each one's `kind`, `owner`, the `sigma` expected of it, and where it acts. A ripple is of `order`
            in the joint of G's entry `place`, times that of the entry `other`, unless this is −1. A via point has its
            `place` along the tendon, the site `other` and the axis `order`. A pulley has its `place` in MuJoCo's
            `qpos`, and the `other` in `wrap_prm`.
        starts: (M + 1,) where each muscle's terms begin. Those of links and joints follow the last muscle's.
    """

    def __init__(self, robot: Robot) -> None:
        model = robot.model
        users = np.bincount(model.wrap_objid[model.wrap_type == mujoco.mjtWrap.mjWRAP_SITE], minlength=model.nsite)
        per_muscle = [list(_muscle_terms(robot, muscle, users)) for muscle in range(len(robot.muscles))]
        rows = [*itertools.chain(*per_muscle), *_skeleton_terms(robot)]
        self.terms: Records = records(len(rows), kind=int, owner=int, sigma=float, place=int, other=int, order=int)
        self.terms[:] = [(kind, owner, _SIGMAS[kind] * scale, *place) for kind, owner, scale, *place in rows]
        self.starts: Ints = np.cumsum([0, *map(len, per_muscle)])

    def bounded(self, values: Floats) -> Floats:
        """Return the nearest values that can be believed."""
        most = MAX_SIGMAS * self.terms["sigma"]
        return np.clip(values, -most * (self.terms["kind"] != Kind.FRICTION), most)

    def of_muscle(self, muscle: int) -> slice:
        return slice(self.starts[muscle], self.starts[muscle + 1])

    @property
    def of_muscles(self) -> slice:
        return slice(0, self.starts[-1])

    @property
    def of_skeleton(self) -> slice:
        return slice(self.starts[-1], len(self.terms))


@functools.lru_cache(maxsize=8)
def deviations(robot: Robot) -> Deviations:
    return Deviations(robot)


def _muscle_terms(robot: Robot, muscle: int, site_users: Ints) -> Iterator[Term]:
    model, layout, leverage = robot.model, robot.layout, min(robot.leverage[muscle], _LARGEST_LEVERAGE)
    tendon, entries = layout.tendons[muscle], range(*layout.row_start[muscle : muscle + 2])
    yield Kind.OFFSET, muscle, 1.0, 0, 0, 0
    yield Kind.GAIN, muscle, 1.0, 0, 0, 0
    for entry, order in itertools.product(entries, range(1, HIGHEST_ORDER + 1)):
        yield Kind.RIPPLE, muscle, leverage / order, entry, -1, order
    for entry, other in itertools.combinations(entries if len(entries) <= _MOST_PAIRED else (), 2):
        yield Kind.RIPPLE, muscle, leverage / 2, entry, other, 1
    for step in range(model.tendon_adr[tendon], model.tendon_adr[tendon] + model.tendon_num[tendon]):
        if model.wrap_type[step] == mujoco.mjtWrap.mjWRAP_JOINT and model.wrap_prm[step]:
            yield Kind.RADIUS, muscle, abs(model.wrap_prm[step]), model.jnt_qposadr[model.wrap_objid[step]], step, 0
    for place, _, site in swinging_points(model, tendon):
        if site_users[site] == 1 and site != robot.end_effector:  # the ripples stand in for a point that is shared
            yield from ((Kind.VIA_POINT, muscle, leverage, place, site, axis) for axis in range(3))
    if robot.muscles["actuator"][muscle] == Actuator.WINCH:
        yield from ((kind, muscle, 1.0, 0, 0, 0) for kind in (Kind.ELASTIC_SCALE, Kind.ELASTIC_RATE, Kind.FRICTION))


def _skeleton_terms(robot: Robot) -> Iterator[Term]:
    model, layout = robot.model, robot.layout
    for link in np.flatnonzero((model.body_weldid > 0) & (model.body_mass > 0)).tolist():
        yield Kind.MASS, link, 1.0, 0, 0, 0
        yield from ((Kind.CENTRE, link, 1.0, 0, 0, axis) for axis in range(3))
    strength = np.full(len(robot.joints), 1e-6)
    arms = np.abs(robot.posed(robot.joint_limits.mean(axis=1)).jacobian)
    np.maximum.at(strength, layout.columns, arms * robot.max_tension[layout.rows])
    for joint, order in itertools.product(range(len(strength)), range(3)):
        yield Kind.TORQUE, joint, strength[joint] / (order + 1), 0, 0, order
