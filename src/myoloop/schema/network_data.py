"""What the networks train on: tables whose rows are x = (θ, f, l), from the robot file or from sensors."""

import functools

import numpy as np

from myoloop.body.robot import Actuator, Robot
from myoloop.control.allocation import SparseAllocator
from myoloop.errors import InputError
from myoloop.jit import Bools, Floats
from myoloop.schema.samples import Samples
from myoloop.schema.wires import wires

_OVERSHOOT = 0.05  # of a joint's range, on either side
_CO_CONTRACTION = 0.4  # of a muscle's range of tension, at most
_UNREST = 0.25  # σ of log f. Without it f would follow from θ, and a network could not tell their effects apart.
_DAMPING = 1e-4  # m², of the inverse kinematics


@functools.lru_cache(maxsize=4)
def equilibria(robot: Robot, count: int, seed: int, is_relaxed: bool = False) -> Floats:
    """(count, N + 2M) the robot file's body at rest in random postures, co-contracting at random unless relaxed."""
    random, geometry = np.random.default_rng(seed), robot.new_geometry()
    (lower, upper), least, most = robot.joint_limits.T, robot.min_tension, robot.max_tension
    postures = lower + (upper - lower) * random.uniform(-_OVERSHOOT, 1 + _OVERSHOOT, (count, len(lower)))
    efforts = random.random((count, 1)) ** 3 * random.random((count, len(least))) ** 2 * (not is_relaxed)
    allocator = SparseAllocator.of(robot)
    (paths, tensions), (still, torque) = np.zeros((2, count, len(least))), np.zeros((2, len(lower)))
    for row, floor in enumerate(least + _CO_CONTRACTION * efforts * (most - least)):
        geometry.update(postures[row])
        geometry.inverse_dynamics(still, still, torque)
        allocator.lower[:], allocator.upper[:] = floor, most
        allocator.solve(geometry.jacobian, torque, judge=False)
        paths[row], tensions[row] = geometry.lengths, allocator.tension
    if not is_relaxed:
        tensions *= random.lognormal(0, _UNREST, tensions.shape)
    return np.hstack([postures, tensions, paths - wires(robot, tensions, np.zeros_like(tensions)).stretches])


def measured(robot: Robot, samples: Samples) -> Floats:
    """The samples whose angles are known, from encoders or else from the marker."""
    is_encoded = samples.is_encoded.all(axis=1)
    is_seen = np.isfinite(samples.tips).all(axis=1) & (robot.end_effector is not None)
    if not (is_encoded | is_seen).any():
        raise InputError("a network needs measured angles: no sample has an encoder on every joint, or shows a marker")
    postures = samples.postures.copy()
    for row in np.flatnonzero(is_seen & ~is_encoded):
        postures[row] = _corrected(robot, postures[row], ~samples.is_encoded[row], samples.tips[row])
    return table(robot, postures, samples.tensions, samples.lengths)[is_encoded | is_seen]


def table(robot: Robot, postures: Floats, tensions: Floats, lengths: Floats) -> Floats:
    """Join readings into rows. A muscle that is masked or slack has NaN for both of its own: that is the mask r."""
    is_taut = (tensions > robot.min_tension / 2) | (robot.muscles["actuator"] != Actuator.WINCH)
    hidden = np.where(is_taut & np.isfinite(tensions + lengths), 0.0, np.nan)
    return np.hstack([postures, tensions + hidden, lengths + hidden])


def _corrected(robot: Robot, estimate: Floats, is_free: Bools, tip: Floats) -> Floats:
    """Eq. 16: θ = IK(p_marker, θ_est), by damped least squares."""
    assert robot.end_effector is not None
    posture = estimate.copy()
    for _ in range(4):
        miss = tip - robot.tip_position(posture)
        jacobian = robot.posed(posture).site_jacobian(robot.end_effector) * is_free
        posture += jacobian.T @ np.linalg.solve(jacobian @ jacobian.T + _DAMPING * np.eye(3), miss)
    return posture
