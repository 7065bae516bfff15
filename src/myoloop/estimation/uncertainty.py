"""How wrong the estimate is likely to be, judged from how badly the muscles agree with each other."""

import numpy as np

from myoloop.body.robot import Robot
from myoloop.estimation.ekf import JointEstimator
from myoloop.estimation.senses import Senses
from myoloop.jit import Floats

_STATED_FREEDOM = 0.01  # degrees of freedom that `path_error` counts for: it matters only where no muscle is spare
_POOLED_FREEDOM = 1.0  # and those that the whole body counts for, beside a joint's own muscles


def joint_variance(robot: Robot, senses: Senses, estimator: JointEstimator) -> Floats:
    """(N,) the variance in rad² of the estimate's error.

    One set of readings gives C = (GᵀR⁻¹G)⁻¹ if R is right. The filter takes most of the noise out of that, but none
    of the model's error. That error is as likely to lie along G, where it passes for a change of posture, as across G,
    where it shows as a residual. So C is scaled by the residuals' variance factor, κ = eᵀR⁻¹e / (M − N), taken mostly
    from each joint's own muscles.
    """
    layout, weights, resolved = robot.layout, estimator.weights, estimator.resolution() ** 2
    is_seen, is_taut = resolved < estimator.tuning["unknown_above"][0] ** 2, weights > 0
    by_muscles = np.maximum(1 - senses.joints["fresh"] * resolved / robot.sensors.encoder_noise**2, 0.0)
    spare = max(is_taut.sum() - by_muscles[is_seen].sum(), 0.0)

    def per_joint(values: Floats) -> Floats:
        return np.bincount(layout.columns, values[layout.rows], len(resolved)).astype(float)

    squares, muscles = weights * estimator.misfits**2, per_joint(is_taut.astype(float))
    pooled = (squares.sum() + _STATED_FREEDOM) / (spare + _STATED_FREEDOM)
    freedom = muscles * spare / max(is_taut.sum(), 1)
    factor = (per_joint(squares) + _POOLED_FREEDOM * pooled) / (freedom + _POOLED_FREEDOM)

    pole = estimator.pole
    noise_passed = (1 - pole) * (1 + 4 * pole + 5 * pole**2) / (1 + pole) ** 3  # by a critically damped tracker
    noise_share = per_joint(is_taut - weights * estimator.tuning["path_error"][0] ** 2) / np.maximum(muscles, 1)
    scale = by_muscles * (factor + noise_passed * noise_share) + (1 - by_muscles) * noise_passed
    variance = resolved * scale + (by_muscles * estimator.offset_sigma) ** 2
    return np.where(is_seen, variance, np.ptp(robot.joint_limits, axis=1) ** 2 / 12)
