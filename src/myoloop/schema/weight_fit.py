"""Learning the skeleton's masses from the torque that the muscles make, while it touches and carries nothing.

−Gᵀf = τ(θ, θ̇, θ̈; w)
"""

from typing import NamedTuple

import mujoco
import numpy as np
from scipy.sparse import csr_array

from myoloop.body.deviations import MAX_SIGMAS, Kind
from myoloop.body.limbs import joint_limbs
from myoloop.body.pliant import PliantBody
from myoloop.body.robot import JointDrive
from myoloop.jit import Bools, Floats
from myoloop.schema.samples import Samples
from myoloop.schema.wires import wires

_WINDOW = 1.0  # s, over which a load is looked for
_LASTING = 4  # windows either side of a load that shows, in which it may be there unseen
_GATE = 3.0  # σ
_AMPLE = 8  # windows, that may overturn what was learned
_ARM_ERROR = 0.01  # of each muscle's torque, which does not average out


class Balance(NamedTuple):
    """Each is (S, N), but for the slopes."""

    residuals: Floats  # the muscles' torque less that modelled, in N·m
    noise: Floats  # its variance that averages out; infinite where the torque is not known
    bias: Floats  # its variance that does not
    slopes: Floats  # (S, N, P) ∂τ/∂w of the skeleton's terms, under gravity

    @property
    def cost(self) -> float:
        """Of an average torque. Past the gate it is flat, so that a load favours no schema."""
        return float(np.minimum(self.residuals**2 / (self.noise + self.bias), _GATE**2).mean() / _GATE**2)


def balance(body: PliantBody, samples: Samples, postures: Floats) -> Balance:
    robot, terms = body.robot, body.deviations.terms[body.deviations.of_skeleton]
    geometry, layout, model = robot.new_geometry(), robot.layout, robot.model
    links, waves = terms["owner"][terms["kind"] == Kind.MASS], terms[terms["kind"] == Kind.TORQUE]
    entries, needed = np.zeros((len(samples), len(layout.columns))), np.zeros_like(postures)
    slopes, jacobians = np.zeros((*postures.shape, len(terms))), np.zeros((len(links), 2, 3, model.nv))
    weights, wave_columns = -model.body_mass[links, None] * model.opt.gravity, np.arange(-len(waves), 0)
    turning = np.cross(np.eye(3), weights[:, None, :])  # the moment of each link's weight, per m along each axis
    for sample, posture in enumerate(postures):
        geometry.update(posture)
        geometry.inverse_dynamics(samples.velocities[sample], samples.accelerations[sample], needed[sample])
        for link, (linear, angular) in zip(links, jacobians, strict=True):
            mujoco.mj_jacBodyCom(model, geometry.data, linear, angular, link)
        moments = geometry.data.xmat[links].reshape(-1, 3, 3).mT @ turning
        per_dof = np.hstack([weights[:, None] @ jacobians[:, 0], moments @ jacobians[:, 1]]).reshape(-1, model.nv)
        entries[sample], slopes[sample, :, : len(per_dof)] = geometry.jacobian, (per_dof @ geometry.tangent_matrix()).T
        slopes[sample, waves["owner"], wave_columns] = geometry.basis[waves["owner"], waves["order"], 0]

    state, to_joints = wires(robot, samples.tensions, samples.drags), np.eye(len(robot.joints))[layout.columns]
    # A masked muscle that claims to pull may have a failed load cell.
    is_doubted = np.isnan(samples.tensions) | (np.isnan(samples.lengths) & (samples.tensions > robot.min_tension))
    torques = -entries * state.tensions[:, layout.rows]
    is_unknown = (is_doubted[:, layout.rows] @ to_joints > 0) | (robot.joints["drive"] == JointDrive.SERVO)
    noise = np.where(is_unknown, np.inf, (entries**2 * state.variances[:, layout.rows]) @ to_joints + 1e-8)
    return Balance(torques @ to_joints - needed, noise, (_ARM_ERROR * torques) ** 2 @ to_joints + 1e-8, slopes)


class Belief(NamedTuple):
    """About the skeleton's terms."""

    mean: Floats
    covariance: Floats


class WeightFit:
    """Tells the seconds in which a limb was free from those in which it bore a load, and learns from the first."""

    def __init__(self, body: PliantBody, samples: Samples, postures: Floats) -> None:
        found = balance(body, samples, postures)
        span, limbs = body.deviations.of_skeleton, joint_limbs(body.robot)
        self._present, self._terms, self._same_limb = (
            body.values[span],
            body.deviations.terms[span],
            limbs[:, None] == limbs,
        )
        seconds, windows, counts = np.unique(samples.times // _WINDOW, return_inverse=True, return_counts=True)
        averaging = csr_array((1 / counts[windows], (windows, np.arange(len(samples)))))
        residuals, noise, bias, slopes = ((averaging @ x.reshape(len(x), -1)).reshape(-1, *x.shape[1:]) for x in found)
        self._is_near = csr_array(np.abs(seconds[:, None] - seconds) <= _LASTING)
        # Samples in a row share much of their error, so each second counts as one mean.
        self._means = Balance(residuals, noise / np.sqrt(counts)[:, None], bias, slopes)

    def fitted(self, prior: Belief, known: Belief) -> Belief:
        """Add to `prior` the samples that agree with what is `known`.

        A small load that was there from the start passes for the limb's weight. So if the other samples agree on a
        lighter limb that is nearer the robot file, the load has been put down, and they are believed instead.
        """
        is_free = self._unloaded(known)
        usual, sigmas = self._fit(prior, is_free), self._terms["sigma"]
        other = file = Belief(0 * sigmas, np.diag(sigmas**2))
        for _ in range(3):
            is_used = self._unloaded(other) & ~is_free
            if is_used.any(axis=1).sum() < _AMPLE:
                return usual
            other = self._fit(file, is_used)
        is_lighter = np.sum((other.mean - usual.mean) * (self._terms["kind"] == Kind.MASS)) < 0
        is_nearer = np.linalg.norm(other.mean / sigmas) < np.linalg.norm(usual.mean / sigmas)
        return other if is_lighter and is_nearer else usual

    def _unloaded(self, belief: Belief) -> Bools:
        """(seconds, N) where the mean torque of the joint's whole limb can be put down to noise and to doubt."""
        residuals, noise, bias, slopes = self._means
        variance = noise + bias + np.sum(slopes @ belief.covariance * slopes, axis=2)
        is_off = (residuals - slopes @ (belief.mean - self._present)) ** 2 > _GATE**2 * variance
        return ~(self._is_near @ is_off @ self._same_limb) & np.isfinite(noise)

    def _fit(self, prior: Belief, is_used: Bools) -> Belief:
        residuals, noise, bias, rows = (table[is_used] for table in self._means)
        scales, precision = (noise + bias) ** -0.5, np.linalg.inv(prior.covariance)
        rows *= scales[:, None]
        covariance = np.linalg.inv(rows.T @ rows + precision)
        change = covariance @ (rows.T @ (residuals * scales) - precision @ (self._present - prior.mean))
        bound = MAX_SIGMAS * self._terms["sigma"]
        return Belief(np.clip(self._present + change, -bound, bound), covariance)
