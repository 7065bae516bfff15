"""The built-in robots are what their descriptions say, and can hold themselves up."""

import itertools
from functools import cache

import numpy as np
import pytest
from scipy.optimize import linprog

import myoloop
from myoloop.body.heat import winding_resistance
from myoloop.body.robot import Actuator, JointDrive
from myoloop.body.wear import worn
from myoloop.control.moment_arms import length_jumps

load = cache(myoloop.load_robot)
WINCH_BODIES = [(name, seed) for name in ("arm", "humanoid") for seed in (None, 0, 1)]


def body(name, wear_seed):
    return load(name) if wear_seed is None else worn(load(name), wear_seed)


def postures(robot, count=25):
    """Home, the corners of the range (a sample, where there are too many) and random postures inside it."""
    random, n_joints = np.random.default_rng(0), len(robot.joints)
    corners = (
        list(itertools.product((0, 1), repeat=n_joints)) if n_joints < 6 else random.integers(2, size=(count, n_joints))
    )
    lower, upper = robot.joint_limits.T
    return [robot.home, *(lower + (upper - lower) * np.vstack([corners, random.random((count, n_joints))]))]


def can_make(robot, q, torque, strength=1.0, lost=None):
    """The oracle: whether some tensions, up to a share of each muscle's strength, make the torque."""
    lower, upper = robot.tension_bounds(q)
    bounds = np.column_stack([lower, lower + strength * (upper - lower)])
    if lost is not None:
        bounds[robot.muscle_names.index(lost)] = 0
    return linprog(np.ones(len(bounds)), A_eq=-robot.muscle_jacobian(q).T, b_eq=torque, bounds=bounds).success


def leg_posture(x, z):
    """The hip and knee angles that put the foot at (x, z)."""
    knee = np.arccos((x**2 + z**2 - 0.4**2 - 0.34**2) / (2 * 0.4 * 0.34))
    return np.array([np.arctan2(x, -z) + np.arctan2(0.34 * np.sin(knee), 0.4 + 0.34 * np.cos(knee)), knee])


@pytest.mark.parametrize(
    ("name", "n_joints", "n_muscles"), [("arm", 5, 14), ("leg", 2, 6), ("humanoid", 41, 124), ("ankle", 1, 2)]
)
def test_size_and_limits(name, n_joints, n_muscles):
    robot = load(name)
    assert (len(robot.joint_names), len(robot.muscle_names)) == (n_joints, n_muscles)
    assert (robot.muscles["actuator"] == (Actuator.HILL if name == "leg" else Actuator.WINCH)).all()
    assert (robot.joints["drive"] == JointDrive.MUSCLES).all()
    assert not robot.joints["encoder"].any()
    assert not robot.import_notes
    clearance = (robot.joint_limits - robot.layout.coordinates.hard_limits) * [1, -1]
    assert clearance.min() >= 0.1


@pytest.mark.parametrize(("name", "wear_seed"), [*WINCH_BODIES, ("leg", None)])
def test_holds_itself_over_its_range_with_strength_to_spare(name, wear_seed):
    robot, strength = body(name, wear_seed), {"arm": 0.25, "humanoid": 0.5, "leg": 0.9}[name]
    for q in postures(robot):
        assert can_make(robot, q, robot.gravity_torque(q), strength), q


@pytest.mark.parametrize(("name", "wear_seed"), WINCH_BODIES)
def test_lengths_reveal_every_joint_and_muscles_turn_it_both_ways(name, wear_seed):
    """G has full rank and positive tensions cancel out, so torque can be made in every direction."""
    robot = body(name, wear_seed)
    for q in postures(robot, count=10):
        assert np.linalg.svd(robot.muscle_jacobian(q), compute_uv=False).min() > 0.015, q
        assert can_make(robot, q, np.zeros(len(q)), strength=0.25), q


@pytest.mark.parametrize(("name", "wear_seed"), WINCH_BODIES)
def test_no_wire_slips_off_its_wrap(name, wear_seed):
    robot = body(name, wear_seed)
    assert not length_jumps(robot, postures(robot, count=10))


@pytest.mark.parametrize("name", ["arm", "humanoid"])
def test_home_can_be_held_for_ever_without_overheating(name):
    robot = load(name)
    motors, core = robot.muscles, 100.0
    resistance = np.array([winding_resistance(motor, core) for motor in motors])
    heat_flow = (core - motors["ambient_temperature"]) / (motors["core_to_housing"] + motors["housing_to_air"])
    continuous = motors["force_constant"] * np.sqrt(heat_flow / resistance)
    strength = (continuous - robot.min_tension) / (robot.max_tension - robot.min_tension)
    assert can_make(robot, robot.home, robot.gravity_torque(robot.home), strength / 2)


@pytest.mark.parametrize("name", ["arm", "leg", "humanoid"])
def test_no_link_is_too_light_for_a_millisecond_step(name):
    assert load(name).felt_mass.min() > 0.15


def test_arm_holds_a_kilogram_at_half_strength():
    arm = load("arm")
    for q in postures(arm):
        payload = 9.81 * arm.posed(q).site_jacobian(arm.end_effector)[2]
        assert can_make(arm, q, arm.gravity_torque(q) + payload, strength=0.5), q


def test_arm_holds_most_postures_without_any_one_shoulder_or_elbow_muscle():
    arm = load("arm")
    for lost in set(arm.muscle_names) - {"pronator", "supinator"}:
        held = [can_make(arm, q, arm.gravity_torque(q), lost=lost) for q in postures(arm)]
        assert np.mean(held) > 0.9, lost


def test_arm_has_two_joint_muscles_and_moment_arms_that_vary():
    arm = load("arm")
    jacobians = np.array([arm.muscle_jacobian(q) for q in postures(arm)])
    crosses = np.abs(jacobians).max(axis=0) > 0.02
    both = crosses[:, arm.joint_names.index("shoulder_pitch")] & crosses[:, arm.joint_names.index("elbow")]
    assert np.array(arm.muscle_names)[both].tolist() == ["biceps", "triceps_long"]
    assert np.ptp(jacobians, axis=0).max(axis=1).min() > 0.004


def test_humanoid_is_symmetric():
    robot = load("humanoid")
    q = postures(robot)[-1]
    angles = dict(zip(robot.joint_names, q, strict=True))

    def opposite(name):
        side, _, rest = name.partition("_")
        return {"left": "right", "right": "left"}.get(side, side) + "_" + rest

    is_reversed = [name == opposite(name) and not name.endswith("pitch") for name in robot.joint_names]
    image = np.where(is_reversed, -1, 1) * [angles[opposite(name)] for name in robot.joint_names]
    partners = [robot.muscle_names.index(opposite(name)) for name in robot.muscle_names]
    np.testing.assert_allclose(robot.muscle_lengths(image)[partners], robot.muscle_lengths(q))


def test_leg_has_the_papers_constants():
    leg = load("leg")
    rest_lengths = [0.502612, 0.4071, 0.195512, 0.194165, 0.293156, 0.247841]
    assert leg.muscle_names == ["IL", "GM", "VA", "SB", "RF", "LB"]
    assert leg.muscles["peak_force"].tolist() == [220, 220, 320, 320, 760, 760]
    np.testing.assert_allclose(leg.muscles["rest_length"], rest_lengths)
    np.testing.assert_allclose(leg.muscle_lengths(leg.home), rest_lengths)
    np.testing.assert_allclose([leg.model.body(link).mass[0] for link in ("femur", "tibia")], [11, 5])
    np.testing.assert_allclose(leg.tip_position([0, np.pi / 2]), [-0.34, 0, -0.4], atol=1e-12)
    per_degree, knee = np.pi / 180, leg.model.joint("knee")
    np.testing.assert_allclose(leg.model.dof_damping * per_degree, 0.3)
    np.testing.assert_allclose(knee.stiffness * per_degree, 0.5, rtol=1e-4)
    np.testing.assert_allclose(np.degrees(knee.qpos_spring), 45, rtol=1e-4)


def test_leg_rests_at_home_with_its_muscles_off():
    leg = load("leg")
    np.testing.assert_allclose(leg.gravity_torque(leg.home), 0, atol=0.02)


def test_leg_holds_its_foot_on_the_ellipse():
    """The long radius lies along x. Along z, as the paper prints it, it would end 7 cm beyond the straight leg."""
    leg = load("leg")
    for phase in np.linspace(0, 2 * np.pi, 30):
        x, z = 0.08 + 0.16 * np.cos(phase), -0.65 + 0.08 * np.sin(phase)
        q = leg_posture(x, z)
        np.testing.assert_allclose(leg.tip_position(q), [x, 0, z], atol=1e-9)
        np.testing.assert_array_equal(q.clip(*leg.joint_limits.T), q)
        assert can_make(leg, q, leg.gravity_torque(q), strength=0.75)


@pytest.mark.parametrize("height", [0.58, 0.68])
def test_leg_squats_under_the_heaviest_pelvis(height):
    leg, q = load("leg"), leg_posture(0, -height)
    floor_reaction = 9.81 * (11 + 5 + 5) * leg.posed(q).site_jacobian(leg.end_effector)[2]
    np.testing.assert_array_equal(q.clip(*leg.joint_limits.T), q)
    assert can_make(leg, q, leg.gravity_torque(q) - floor_reaction)
