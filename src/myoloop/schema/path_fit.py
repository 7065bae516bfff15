"""Learning the muscles' paths, springs and friction from lengths and tensions. No load on the limb can mislead it.

    l = g(θ; w) − n(f/(1 + μ·drag); w)        p = x(θ)

Angles that no encoder measures are unknowns of each sample. They are eliminated, so Gauss and Newton's step is in w.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from myoloop.body.deviations import Kind
from myoloop.body.pliant import PliantBody
from myoloop.body.robot import Actuator
from myoloop.body.via_points import lengthening
from myoloop.jit import Floats, Ints, Records, bind, inner_kernel
from myoloop.schema.angle_fit import GUESS_SIGMA, TAIL, eliminated, trusted
from myoloop.schema.samples import Samples
from myoloop.schema.sightings import marker_settings
from myoloop.schema.wires import wires

_UNMODELLED = 0.003  # rad of a muscle's leverage: the σ of what no term describes
_HOME_SIGMA = 0.04  # rad of leverage, by which a length may be off where the encoders were zeroed


class Evidence(NamedTuple):
    """What S samples say against a body, once their unmeasured angles fit as well as they can."""

    residuals: Floats  # (S, M) measured less modelled length in m; 0 where it is masked
    variances: Floats  # (S, M) that noise explains
    weights: Floats  # (S, M) their inverses, less for outliers; 0 where masked
    sensitivities: Floats  # (S, P) ∂l/∂w, for each term's own muscle
    absorbed: Floats  # (S, M, U) K: changes of the U unknown angles absorb K·Kᵀ of the weights
    cost: float  # the negative log likelihood of an average reading


class PathFit:
    """Some samples, and the `postures` (S, N) that explain them best on a body."""

    def __init__(self, body: PliantBody, samples: Samples) -> None:
        self._body, self._samples, robot = body, samples, body.robot
        self._geometry = geometry = robot.new_geometry()
        self.postures, self._marker_noise = samples.postures.copy(), marker_settings(robot).noise
        self._unknown = np.flatnonzero(~samples.is_encoded.all(axis=0))
        self._terms = body.deviations.terms[body.deviations.of_muscles]
        self._row, data = np.zeros(len(self._terms)), geometry.data
        self._sense = bind(
            _sensitivities, self._terms, body.ripple.muscles, robot.layout.columns, robot.layout.tendons,
            robot.model.site_bodyid, geometry.basis, geometry.lengths, data.qpos, data.ten_wrapadr, data.ten_wrapnum,
            data.wrap_obj.reshape(-1), data.wrap_xpos.reshape(-1, 3), data.xmat, self._row,
        )  # fmt: skip
        is_taut = (samples.tensions > robot.min_tension / 2) | (robot.muscles["actuator"] != Actuator.WINCH)
        self._is_valid = is_taut & np.isfinite(samples.lengths)

    @property
    def is_encoded(self) -> bool:
        """Whether every angle is measured, so that each muscle can be learned alone."""
        return not len(self._unknown)

    def weigh(self, leniency: float = 1.0) -> Evidence:
        """Compare the samples with the body as it is now, and move `postures` one step towards agreeing with it.

        Only residuals beyond `leniency` times their σ count as outliers.
        """
        robot, samples = self._body.robot, self._samples
        paths, sensitivities, tips, rows = self._pose()
        state = wires(robot, samples.tensions, samples.drags)
        self._add_wire_terms(state.tensions * state.compliances, state.stretches, sensitivities)
        residuals = np.where(self._is_valid, samples.lengths + state.stretches - paths, 0.0)
        floor = robot.sensors.length_noise**2 + (_UNMODELLED * robot.leverage) ** 2
        variances = floor + state.compliances**2 * state.variances
        misses, is_seen = np.nan_to_num(samples.tips - tips), np.isfinite(samples.tips)

        errors = np.hstack([residuals, misses])
        precisions = np.hstack([self._is_valid / variances, is_seen / self._marker_noise**2])
        if self.is_encoded:
            left, used, absorbed = errors, trusted(precisions, errors / leniency), rows
        else:
            steps, left, used, absorbed = eliminated(rows, errors, precisions, leniency)
            self.postures[:, self._unknown] += np.clip(steps, -GUESS_SIGMA, GUESS_SIGMA)

        cost = np.log1p(precisions * left**2 / TAIL).sum() / max(np.count_nonzero(precisions), 1)
        return Evidence(left[:, :-3] * self._is_valid, variances, used[:, :-3], sensitivities, absorbed[:, :-3], cost)

    def settle(self) -> Evidence:
        """The same, from first guesses at the angles that may be far off."""
        if not self.is_encoded:
            self.weigh(leniency=10.0)
        return self.weigh()

    def sigmas(self, evidence: Evidence, covariances: Sequence[Floats]) -> Floats:
        """(S, M) the σ of each residual, from noise and from the doubt about its muscle's terms."""
        variances = evidence.variances.copy()
        for muscle, column in enumerate(variances.T):
            slopes = evidence.sensitivities[:, self._body.deviations.of_muscle(muscle)]
            column += np.sum(slopes @ covariances[muscle] * slopes, axis=1)
        return np.sqrt(variances)

    def _pose(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The paths, their sensitivities, the tips, and (S, M + 3, U) the slopes of both in the unknown angles."""
        robot, geometry, count = self._body.robot, self._geometry, len(self.postures)
        layout, site, is_seen = robot.layout, robot.end_effector, np.isfinite(self._samples.tips[:, 0])
        paths, entries = np.zeros((count, len(robot.muscles))), np.zeros((count, len(layout.columns)))
        sensitivities, tips = np.empty((len(self._row), count)).T, np.full((count, 3), np.nan)
        tip_jacobians = np.zeros((count, 3, len(robot.joints)))
        for sample, posture in enumerate(self.postures):
            geometry.update(posture)
            self._sense()
            paths[sample], entries[sample], sensitivities[sample] = geometry.lengths, geometry.jacobian, self._row
            if is_seen[sample] and site is not None:
                tips[sample], tip_jacobians[sample] = geometry.data.site_xpos[site], geometry.site_jacobian(site)
        rows = np.zeros((count, len(robot.muscles) + 3, len(self._unknown)))
        is_used, is_free = np.isin(layout.columns, self._unknown), ~self._samples.is_encoded
        muscles, joints = layout.rows[is_used], layout.columns[is_used]
        rows[:, muscles, np.searchsorted(self._unknown, joints)] = entries[:, is_used] * is_free[:, joints]
        rows[:, -3:] = (tip_jacobians * is_free[:, None])[:, :, self._unknown]
        return paths, sensitivities, tips, rows

    def _add_wire_terms(self, give: Floats, stretches: Floats, sensitivities: Floats) -> None:
        """`give` is f·∂n/∂f."""
        drags, friction = self._samples.drags, self._body.robot.muscles["guide_friction"]
        slopes = {
            Kind.ELASTIC_SCALE: give,
            Kind.ELASTIC_RATE: stretches,
            Kind.FRICTION: give * drags / (1 + friction * drags),
        }
        for kind, slope in slopes.items():
            is_kind = self._terms["kind"] == kind
            sensitivities[:, is_kind] = slope[:, self._terms["owner"][is_kind]]


def first_covariances(body: PliantBody) -> list[Floats]:
    """What is expected of each muscle's terms before any learning: whatever they are, the length is right at home."""
    robot, deviations, blank = body.robot, body.deviations, np.zeros((1, len(body.robot.joints)))
    least = robot.min_tension[None]
    home = Samples(
        blank[:, 0], 0 * least, least, 0 * least, robot.home[None], blank == 0, blank, blank, np.full((1, 3), np.nan)
    )
    slopes, covariances = PathFit(body, home).weigh().sensitivities[0], []
    for muscle, leverage in enumerate(robot.leverage):
        span = deviations.of_muscle(muscle)
        precision = np.diag(deviations.terms["sigma"][span] ** -2)
        covariances.append(
            np.linalg.inv(precision + np.outer(slopes[span], slopes[span]) / (_HOME_SIGMA * leverage) ** 2)
        )
    return covariances


@inner_kernel
def _sensitivities(
    terms: Records,
    paths: Records,
    columns: Ints,
    tendons: Ints,
    site_links: Ints,
    basis: Floats,
    lengths: Floats,
    qpos: Floats,
    first_points: Ints,
    point_counts: Ints,
    objects: Ints,
    points: Floats,
    frames: Floats,
    slopes: Floats,
) -> None:
    """∂g/∂w of each term, at the geometry's posture."""
    for index, term in enumerate(terms):
        path = paths[term.owner]
        if term.kind == Kind.RIPPLE:
            other = basis[columns[term.other], 1, 0] if term.other >= 0 else 1.0
            slopes[index] = basis[columns[term.place], term.order, 0] * other * (1.0 + path.gain)
        elif term.kind == Kind.VIA_POINT:
            first, count = first_points[tendons[term.owner]], point_counts[tendons[term.owner]]
            along = lengthening(objects, points, first, first + count, term.place, frames[site_links[term.other]])
            slopes[index] = along[term.order] * (1.0 + path.gain)
        elif term.kind == Kind.RADIUS:
            slopes[index] = qpos[term.place] * (1.0 + path.gain)
        elif term.kind == Kind.GAIN:
            slopes[index] = (lengths[term.owner] - path.offset - path.home) / (1.0 + path.gain)
        else:
            slopes[index] = 1.0 * (term.kind == Kind.OFFSET)
