"""A private copy of a robot, which takes on learned deviations in place."""

import copy
import math

import mujoco
import numpy as np

from myoloop.body.deviations import Kind, deviations
from myoloop.body.ripple import Ripple
from myoloop.body.robot import Robot
from myoloop.jit import Floats, Records, bind, inner_kernel

# The flags of a frame that is turned as its link is, which spares MuJoCo a rotation.
_ALIGNED = mujoco.mjtSameFrame.mjSAMEFRAME_BODY.value, mujoco.mjtSameFrame.mjSAMEFRAME_BODYROT.value


class PliantBody:
    """Whatever was built on `robot`, geometries and kernels included, sees each new shape at once.

    Attributes:
        robot: the copy. Its cached properties stay those of the file.
        deviations: its terms.
        values: (P,) theirs, as of the last `reshape`.
    """

    def __init__(self, original: Robot) -> None:
        self.original, self.deviations = original, deviations(original)
        terms, model, muscles = self.deviations.terms, copy.copy(original.model), original.muscles.copy()
        is_ripple, home_lengths = terms["kind"] == Kind.RIPPLE, original.muscle_lengths(original.home)
        self.ripple = ripple = Ripple(original.layout.coordinates, home_lengths, terms[is_ripple])
        self.robot = original.variant(model=model, muscles=muscles, ripple=ripple)
        # MuJoCo skips the offset of a point or a centre of mass that was compiled at its link's origin.
        for flags in (model.site_sameframe, model.body_sameframe):
            flags[:] = np.isin(flags, _ALIGNED) * mujoco.mjtSameFrame.mjSAMEFRAME_BODYROT.value
        model.geom_sameframe[~np.isin(model.geom_sameframe, _ALIGNED)] = 0  # these would follow the centre of mass
        self.values = np.zeros(len(terms))
        plain = original.model
        self._reshape = bind(
            _reshape, terms, self.values, original.muscles, plain.site_pos, plain.wrap_prm, plain.body_mass,
            plain.body_inertia, plain.body_ipos, muscles, model.site_pos, model.wrap_prm, model.body_mass,
            model.body_inertia, model.body_ipos, ripple.muscles, ripple.waves, ripple.torques,
        )  # fmt: skip

    def reshape(self, values: Floats) -> None:
        self.values[:], self.ripple.is_on = values, bool(values.any())
        self._reshape()


@inner_kernel
def _reshape(
    terms: Records,
    values: Floats,
    plain_muscles: Records,
    plain_sites: Floats,
    plain_radii: Floats,
    plain_masses: Floats,
    plain_inertias: Floats,
    plain_centres: Floats,
    muscles: Records,
    sites: Floats,
    radii: Floats,
    masses: Floats,
    inertias: Floats,
    centres: Floats,
    paths: Records,
    waves: Records,
    torques: Floats,
) -> None:
    wave = 0
    for index, term in enumerate(terms):
        kind, owner, value = term.kind, term.owner, values[index]
        if kind == Kind.RIPPLE:
            waves[wave].value = value
            wave += 1
        elif kind == Kind.VIA_POINT:
            sites[term.other, term.order] = plain_sites[term.other, term.order] + value
        elif kind == Kind.OFFSET:
            paths[owner].offset = value
        elif kind == Kind.GAIN:
            paths[owner].gain = value
        elif kind == Kind.RADIUS:
            radii[term.other] = plain_radii[term.other] + value
        elif kind == Kind.ELASTIC_SCALE:
            muscles[owner].elastic_scale = plain_muscles[owner].elastic_scale * math.exp(value)
        elif kind == Kind.ELASTIC_RATE:
            muscles[owner].elastic_rate = plain_muscles[owner].elastic_rate * math.exp(value)
        elif kind == Kind.FRICTION:
            muscles[owner].guide_friction = plain_muscles[owner].guide_friction + value
        elif kind == Kind.MASS:
            masses[owner] = plain_masses[owner] * math.exp(value)
            for axis in range(3):
                inertias[owner, axis] = plain_inertias[owner, axis] * math.exp(value)
        elif kind == Kind.CENTRE:
            centres[owner, term.order] = plain_centres[owner, term.order] + value
        else:
            torques[owner, term.order] = value
