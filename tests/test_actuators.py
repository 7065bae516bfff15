import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rig import robot
from scipy.optimize import brentq

from myoloop import MujocoSimulator
from myoloop.body.heat import heat_rates
from myoloop.body.hill import hill_forces, hill_tension
from myoloop.body.wear import worn
from myoloop.body.winch import delivered_current, elastic_stretch, elastic_tension, spool_velocity
from myoloop.signals import Drive

WINCH = robot("pendulum.yaml").muscles[0]
HILL = robot("leg").muscles[0]


def spin(current, tension, seconds=1.0):
    velocity = 0.0
    for _ in range(round(seconds * 1000)):
        velocity = spool_velocity(WINCH, velocity, tension, delivered_current(WINCH, current, velocity), 1e-3)
    return velocity


@settings(derandomize=True, deadline=None)
@given(st.floats(0, 1000))
def test_stretch_inverts_tension(tension):
    assert elastic_tension(WINCH, elastic_stretch(WINCH, tension), 0.0) == pytest.approx(tension, abs=1e-9)


def test_a_wire_goes_slack_and_never_pushes():
    assert elastic_tension(WINCH, 0.01, 0.0) == pytest.approx(10 * (math.exp(1.5) - 1))
    assert elastic_tension(WINCH, -0.01, 5.0) == 0
    assert elastic_tension(WINCH, 0.001, -5.0) == 0


def test_the_gearbox_sticks_until_its_friction_is_overcome():
    newtons_per_amp = 0.007 * 53 / 0.006
    friction = 5 + 0.08 * 100
    assert spin((100 + 0.99 * friction) / newtons_per_amp, 100.0) == 0
    assert spin((100 - 0.99 * friction) / newtons_per_amp, 100.0) == 0
    assert spin((100 + friction + 2) / newtons_per_amp, 100.0, seconds=10) == pytest.approx(-2 / 20, rel=1e-3)


def test_back_emf_limits_the_speed_of_a_driven_winch_but_not_a_coasting_one():
    no_load = 3500 * 0.006 / 53
    assert -no_load < spin(10.0, 0.0) < -0.98 * no_load
    assert spin(0.0, 300.0) > 2 * no_load


def test_heat_settles_where_the_hot_winding_loses_what_the_housing_sheds():
    core = housing = 25.0
    for _ in range(40_000):
        core_rate, housing_rate = heat_rates(WINCH, 2.0, core, housing)
        core, housing = core + 0.1 * core_rate, housing + 0.1 * housing_rate
    expected = brentq(lambda c: 0.8 * (1 + 0.0039 * (c - 25)) * 2.0**2 * (2 + 10) - (c - 25), 25, 300)
    assert core == pytest.approx(expected, abs=0.01)
    assert housing - 25 == pytest.approx((core - 25) * 10 / 12, abs=0.01)


def test_hill_muscle_follows_its_equations():
    peak, rest = HILL["peak_force"], HILL["rest_length"]
    at_rest = HILL["slack_length"]
    assert hill_forces(HILL, at_rest, 0.0) == pytest.approx((0, 0.9 * peak))
    stretched = peak * (0.5 * math.exp(-0.02) * 1.8 / (1 + math.exp(-5 * 0.1)) + 0.2 + 0.1)
    assert hill_tension(HILL, at_rest + 0.2 * rest, 0.1, 0.5) == pytest.approx(stretched)
    assert hill_forces(HILL, at_rest, -0.2)[1] < hill_forces(HILL, at_rest, 0.0)[1]
    assert hill_tension(HILL, at_rest, -2.0, 0.1) == 0


def test_worn_bodies_have_the_stated_spread_and_leave_the_model_alone():
    model = robot("humanoid")
    sites = model.model.site_pos.copy()
    body = worn(model, 3)
    moved = (body.model.site_pos - sites).ravel()
    assert moved[moved != 0].std() == pytest.approx(0.005, rel=0.1)
    assert np.array_equal(model.model.site_pos, sites)
    assert np.allclose(body.model.body_mass, model.model.body_mass, rtol=0.05)
    assert 0.1 < np.abs(body.muscles["elastic_rate"] / model.muscles["elastic_rate"] - 1).max() <= 0.15
    assert 0.05 <= body.muscles["guide_friction"].min() < body.muscles["guide_friction"].max() <= 0.15
    assert np.array_equal(worn(model, 3).muscles, body.muscles)


def test_guides_take_their_share_of_the_tension_between_sensor_and_bone():
    simulator = MujocoSimulator(robot("pendulum.yaml"), worn=1)
    for _ in range(200):
        simulator.write(Drive(np.array([1.0, 1.0]), np.zeros(1), powered=True))
        if simulator.actuators["velocity"].max() < -0.05:
            reeling = simulator.actuators.copy()
    ratio = reeling["sensed_tension"] / reeling["tension"]
    assert ratio == pytest.approx(1 + simulator.body.muscles["guide_friction"], abs=0.002)


def test_noisy_sensors_are_one_tick_late():
    simulator = MujocoSimulator(robot("pendulum.yaml"), noise=0)
    errors = []
    for _ in range(1000):
        before = simulator.actuators.copy()
        simulator.write(Drive(np.array([1.0, 0.2]), np.zeros(1), powered=True))
        readings = simulator.read().muscles
        errors.append([readings["length"] - before["length"], readings["tension"] - before["sensed_tension"]])
    assert np.sqrt(np.mean(np.square(errors), axis=(0, 2))) == pytest.approx([5e-5, 1.0], rel=0.05)
    assert (readings["age"] == 0.001).all()
