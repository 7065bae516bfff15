"""Learning the skeleton's masses from the torque that the muscles make, while it touches and carries nothing.

−Gᵀf = τ(θ, θ̇, θ̈; w)
"""

from typing import NamedTuple

import mujoco
import numpy as np

from myoloop.body.deviations import MAX_SIGMAS, Kind
from myoloop.body.limbs import joint_limbs
from myoloop.body.pliant import PliantBody
from myoloop.body.robot import JointDrive
from myoloop.jit import Bools, Floats
from myoloop.schema.samples import Samples
from myoloop.schema.wires import wires

_WINDOW = 1.0  # s, over which a load is looked for
_GATE = 3.0  # σ
_ARM_ERROR = 0.01  # of each muscle's torque, which does not average out
_ALIKE = 10.0  # samples in a row share their errors, and count as one


class Balance(NamedTuple):
    """Each is (S, N), but for the slopes."""

    residuals: Floats  # the muscles' torque less that modelled, in N·m
    noise: Floats  # its variance that averages out; infinite where the torque is not known
    bias: Floats  # its variance that does not
    slopes: Floats  # (S, N, P) ∂τ/∂w of the skeleton's terms, under gravity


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
    torques = -entries * state.tensions[:, layout.rows]
    is_unknown = (np.isnan(samples.tensions)[:, layout.rows] @ to_joints > 0) | (
        robot.joints["drive"] == JointDrive.SERVO
    )
    noise = np.where(is_unknown, np.inf, (entries**2 * state.variances[:, layout.rows]) @ to_joints + 1e-8)
    return Balance(torques @ to_joints - needed, noise, (_ARM_ERROR * torques) ** 2 @ to_joints + 1e-8, slopes)


def unloaded(body: PliantBody, times: Floats, found: Balance, covariance: Floats) -> Bools:
    """(S, N) where the torque of the joint's whole limb can, for that second, be put down to noise and to doubt."""
    _, windows, counts = np.unique(times // _WINDOW, return_inverse=True, return_counts=True)
    is_known = np.isfinite(found.noise)

    def mean(table: Floats) -> Floats:
        total = np.zeros((len(counts), *table.shape[1:]))
        np.add.at(total, windows, table)
        return (total.T / counts).T

    slopes = mean(found.slopes)
    variance = mean(found.noise) / np.sqrt(counts)[:, None] + mean(found.bias) + np.sum(slopes @ covariance * slopes, 2)
    limbs = joint_limbs(body.robot)
    is_loaded = (mean(found.residuals) ** 2 > _GATE**2 * variance) @ (limbs[:, None] == limbs)
    return ~is_loaded[windows] & is_known


def fit_weights(
    body: PliantBody, found: Balance, is_used: Bools, prior_mean: Floats, prior_covariance: Floats
) -> tuple[Floats, Floats]:
    """Return the skeleton's terms and their covariance."""
    span = body.deviations.of_skeleton
    values, prior = body.values[span], np.linalg.inv(prior_covariance)
    scales = (_ALIKE * (found.noise + found.bias)[is_used]) ** -0.5
    rows = found.slopes[is_used] * scales[:, None]
    covariance = np.linalg.inv(rows.T @ rows + prior)
    values = values + covariance @ (rows.T @ (found.residuals[is_used] * scales) - prior @ (values - prior_mean[span]))
    bound = MAX_SIGMAS * body.deviations.terms["sigma"][span]
    return np.clip(values, -bound, bound), covariance
