"""Which postures a robot can hold against gravity, and which joints give way in the others."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linprog

from myoloop.body.robot import JointDrive, Robot
from myoloop.control.moment_arms import NEGLIGIBLE_ARM
from myoloop.errors import InputError
from myoloop.jit import Bools, Floats

_NEGLIGIBLE_TORQUE = 1e-5  # N·m, above the linear program's own tolerance


@dataclass(frozen=True)
class Hold:
    """The outcome of trying to keep still in one posture."""

    name: str
    posture: Floats  # (N,) θ
    shortfall: Floats  # (N,) the torque needed less the torque made, N·m; zero where the joint holds
    one_way: Bools  # (N,) muscle-driven joints that lack an antagonist here


def sample_postures(robot: Robot, count: int, seed: int) -> dict[str, Floats]:
    """Return named postures: home, each joint at its limits, then `count` random ones over the range.

    Half of the random ones are corners, where muscles are most often weakest. Passive joints stay at home.
    """
    driven = robot.joints["drive"] != JointDrive.PASSIVE
    lower, upper = np.where(driven, robot.joint_limits.T, robot.home)
    postures = {"home": robot.home}
    for joint in np.flatnonzero(driven):
        for end, limits in (("lower", lower), ("upper", upper)):
            posture = robot.home
            posture[joint] = limits[joint]
            postures[f"{robot.joint_names[joint]} at its {end} limit"] = posture

    random = np.random.default_rng(seed)
    corners = np.unique(np.where(random.random((count // 2, len(lower))) < 0.5, lower, upper), axis=0)
    inside = random.uniform(lower, upper, (count - len(corners), len(lower)))
    for kind, drawn in (("corner", corners), ("random posture", inside)):
        postures |= {f"{kind} {number}": posture for number, posture in enumerate(drawn, start=1)}
    return postures


def try_to_hold(robot: Robot, name: str, posture: Floats) -> Hold:
    """Find what the muscles lack in a posture θ."""
    arms = -robot.muscle_jacobian(posture)
    both_ways = (arms.max(axis=0) > NEGLIGIBLE_ARM) & (arms.min(axis=0) < -NEGLIGIBLE_ARM)
    one_way = (robot.joints["drive"] == JointDrive.MUSCLES) & ~both_ways
    return Hold(name, posture, torque_shortfall(robot, posture), one_way)


def torque_shortfall(robot: Robot, posture: Floats) -> Floats:
    """(N,) the least torque s in N·m that the joints would need from outside to hold θ.

        minimise ‖s‖₁   subject to  −Gᵀf + servo torque + s = gravity torque,  lower ≤ f ≤ upper.

    The 1-norm blames few joints, where least squares would spread the blame over their neighbours.
    Passive joints are not held, so they lack nothing.
    """
    drive, n_joints = robot.joints["drive"], len(robot.joints)
    own_torque = np.select(
        [drive == JointDrive.SERVO, drive == JointDrive.PASSIVE], [robot.joints["servo_torque"], np.inf]
    )
    identity = np.eye(n_joints)
    # The unknowns are the tensions, the joints' own torques, and the positive and negative parts of s.
    result = linprog(
        np.repeat([0, 1], [len(robot.muscles) + n_joints, 2 * n_joints]),
        A_eq=np.hstack([-robot.muscle_jacobian(posture).T, identity, identity, -identity]),
        b_eq=robot.gravity_torque(posture),
        bounds=[
            *zip(*robot.tension_bounds(posture), strict=True),
            *zip(-own_torque, own_torque, strict=True),
            *[(0, np.inf)] * (2 * n_joints),
        ],
    )
    if not result.success:
        raise InputError(f"the torques of {robot.name} cannot be balanced numerically: {result.message}")
    positive, negative = result.x[-2 * n_joints :].reshape(2, n_joints)
    return np.where(positive + negative > _NEGLIGIBLE_TORQUE, positive - negative, 0.0)
