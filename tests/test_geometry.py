import math

import mujoco
import numpy as np
import pytest
from rig import pendulum_with, robot

from myoloop import InputError

ROBOTS = ["arm", "leg", "humanoid", "myoarm", "myolegs", "assorted.xml", "platform.xml"]


def slope(function, q, step=1e-6):
    return np.array([(function(q + step * e) - function(q - step * e)) / (2 * step) for e in np.eye(len(q))]).T


def somewhere(model, seed=0):
    return np.random.default_rng(seed).uniform(*model.joint_limits.T)


@pytest.mark.parametrize("name", ROBOTS)
def test_jacobian_is_the_slope_of_the_lengths(name):
    model = robot(name)
    q = somewhere(model)
    assert model.muscle_jacobian(q) == pytest.approx(slope(model.muscle_lengths, q), abs=1e-6)


@pytest.mark.parametrize("name", ROBOTS)
def test_gravity_torque_is_the_slope_of_the_potential_energy(name):
    model = robot(name)

    def energy(q):
        data = model.posed(q).data
        mujoco.mj_energyPos(model.model, data)
        return data.energy[0]

    q = somewhere(model)
    assert model.gravity_torque(q) == pytest.approx(slope(energy, q), abs=1e-5)


@pytest.mark.parametrize("name", ROBOTS)
def test_length_limits_enclose_the_range(name):
    model = robot(name)
    corners = np.random.default_rng(1).integers(2, size=(50, len(model.joints)))
    lengths = np.array([model.muscle_lengths(np.choose(corner, model.joint_limits.T)) for corner in corners])
    assert (lengths >= model.length_limits[:, 0] - 0.005).all()
    assert (lengths <= model.length_limits[:, 1] + 0.005).all()


def test_inverse_dynamics_of_a_pendulum():
    geometry, torque = robot("pendulum.yaml").posed([0.5]), np.zeros(1)
    geometry.inverse_dynamics(np.array([2.0]), np.array([3.0]), torque)
    assert torque[0] == pytest.approx((0.01 + 0.2**2) * 3 + 0.05 * 2 + 9.81 * 0.2 * math.sin(0.5))


def test_a_wire_on_a_cylinder_has_its_radius_as_moment_arm(tmp_path):
    model = pendulum_with(
        tmp_path,
        """
wraps: {drum: {link: base, shape: Cylinder, radius: 0.03, axis: [0, 1, 0]}}
muscles:
  wrapped: {path: [{link: base, at: [0, 0, 0.2]}, {wrap: drum, side: [0.1, 0, 0]}, {link: rod, at: [0, 0, -0.2]}]}
  straight: {path: [{link: base, at: [0.1, 0, 0]}, {link: rod, at: [0, 0, -0.2]}]}
""",
    )
    assert model.muscle_jacobian([0.7])[0, 0] == pytest.approx(0.03)
    assert model.muscle_lengths([0.7])[1] == pytest.approx(math.sqrt(0.01 + 0.04 + 0.04 * math.sin(0.7)))


def test_a_pulley_muscle_has_its_length_at_home():
    assert robot("pendulum.yaml").muscle_lengths([0.5]) == pytest.approx([0.3 - 0.02, 0.3 + 0.02])


def test_a_coupled_joint_follows_its_polynomial():
    model = robot("assorted.xml")
    q = model.home
    q[model.joint_names.index("knee")] = 0.8
    assert model.posed(q).data.joint("toe").qpos[0] == pytest.approx(0.5 * 0.8 + 0.1 * 0.8**2)


@pytest.mark.parametrize("name", ["assorted.xml", "platform.xml"])
def test_postures_survive_the_trip_through_quaternions(name):
    model = robot(name)
    q = somewhere(model)
    assert model.layout.coordinates.from_qpos(model.posed(q).data.qpos) == pytest.approx(q)


@pytest.mark.parametrize("q", [[0, 0], [math.nan]])
def test_a_bad_posture_is_an_error(q):
    with pytest.raises(InputError, match="1 finite numbers"):
        robot("pendulum.yaml").muscle_lengths(q)


def test_bound_calls_follow_the_arrays_that_they_were_given():
    arm, random = robot("arm"), np.random.default_rng(0)
    bound, plain = arm.new_geometry(), arm.new_geometry()
    motion, (torque, expected) = np.zeros((3, 5)), np.zeros((2, 5))
    update, find_torque = bound.bound_update(motion[0]), bound.bound_inverse_dynamics(motion[1], motion[2], torque)
    for _ in range(3):
        motion[:] = random.uniform(*arm.joint_limits.T, (3, 5))
        update()
        find_torque()
        plain.update(motion[0])
        plain.inverse_dynamics(motion[1], motion[2], expected)
        assert (bound.posture == motion[0]).all() and (bound.jacobian == plain.jacobian).all()
        assert (torque == expected).all()
