import dataclasses
import itertools

import numpy as np
import pytest
from motor import Motors, with_winches
from rig import Rig, robot

from myoloop import Currents, JointTrajectory, Lengths, Phase, Refused, Reset, Tensions, Tune
from myoloop.control.supervisor import Limit
from myoloop.estimation.temperature import Temperature
from myoloop.jit import records

BOTH = ["raise", "lower"]
CORNERS = np.transpose(list(itertools.product((-1, 1), repeat=5)))


def bench(count, dt, **changes):
    """Many motors of one kind, with the stage that watches them and the readings that it takes."""
    model = robot("pendulum.yaml")
    model = with_winches(dataclasses.replace(model, muscles=model.muscles[[0] * count]), **changes)
    sensed = records(count, "current temperature", is_sound=bool)
    sensed["is_sound"] = True
    return model.muscles, Temperature(model, sensed, dt), sensed


@pytest.mark.parametrize("sensor", [True, False])
@pytest.mark.parametrize("start", ["cold", "hot", "after a burst"])
@pytest.mark.parametrize("tolerance", [0.15, 0.5])
def test_no_motor_within_tolerance_is_hotter_than_the_bound_or_its_limit(sensor, start, tolerance):
    random, dt = np.random.default_rng(0), 0.05
    shares = np.hstack([CORNERS, random.uniform(-1, 1, (5, 32))])
    wide = {f"{name}_tolerance": tolerance for name in ("core_to_housing", "core_capacity", "housing_capacity")}
    stated, temperature, sensed = bench(64, dt, temperature_sensor=sensor, **wide)
    true, hottest = Motors(stated, shares), 0.0
    if start != "cold":
        true.overload()
    if start == "after a burst":
        true.housing = np.full(64, 40.0)
    for tick in range(8000):
        if tick % 60 == 0:  # bursts and rests, so that cooling counts too
            is_on = (random.random(64) < 0.7) | (tick < 600)
        sensed["current"], sensed["temperature"] = temperature.motors["safe_current"] * is_on, true.housing
        temperature.update()
        true.step(sensed["current"], dt)
        assert (true.core < temperature.worst["core"] + 0.05).all()
        assert start != "cold" or (true.core < temperature.motors["core"] + 0.05).all()
        hottest = max(hottest, true.core.max())
    assert (70 if start == "cold" and not sensor else 108) < hottest < 110.1


@pytest.mark.parametrize("sensor", [True, False])
def test_exact_constants_give_the_true_core(sensor):
    exact = {name: 0.0 for name in robot("arm").muscles.dtype.names if name.endswith("_tolerance")}
    stated, temperature, sensed = bench(1, 0.05, temperature_sensor=sensor, starts_cold=True, **exact)
    true = Motors(stated, np.zeros((5, 1)))
    for tick in range(4000):
        sensed["current"], sensed["temperature"] = 4.0 * (tick % 1000 < 600), true.housing
        temperature.update()
        true.step(sensed["current"], 0.05)
        assert abs(temperature.motors["core"] - true.core) < 0.1
    assert temperature.worst["core"] == temperature.motors["core"] > 50


def hot_pendulum(sensor=True, **options):
    rig = Rig(with_winches(robot("pendulum.yaml"), temperature_sensor=sensor), **options)
    true = Motors(rig.backend.body.muscles, np.zeros((5, 2)))
    true.overload()
    rig.backend.actuators["core"], rig.backend.actuators["housing"] = true.core, true.housing
    rig.run(0.5)
    return rig


@pytest.mark.parametrize("sensor", [True, False])
@pytest.mark.parametrize("command", [Tensions(BOTH, 400), Currents(BOTH, 10), Lengths(BOTH, 0.25, stiffness=1e6)])
def test_it_governs_direct_commands_to_a_hot_motor_without_the_supervisors_cut(command, sensor):
    rig = hot_pendulum(sensor, rate=200, worn=4)
    assert rig.record(5, streaming=command).core.max() < 110.05
    for _ in range(100):
        history = rig.record(0.05, streaming=command)
        assert history.core.max() < 110
        assert history.sensed_tension.min() > 110
        assert Limit.HEAT not in rig.controller.supervisor.limited
    assert rig.controller.stages["thermal"].asks["yields"].all()
    relaxed = rig.record(0.3, streaming=Tensions(BOTH, 30)).sensed_tension[-1]
    assert relaxed.max() < 70  # nothing was wound up


def sink(rate, streaming=None, mode="auto"):
    rig = hot_pendulum(rate=rate, noise=0)
    rig.send(Tune("reflexes", {"mode": mode}))
    rig.move(swing=1.1)
    seen = rig.readings.muscles.copy()
    streaming = streaming and Lengths(BOTH, seen["length"], bias=seen["tension"])
    rig.backend.attach_payload(2.5)
    return rig, rig.record(12, streaming), streaming


@pytest.mark.parametrize("streaming", [False, True])
def test_a_sunk_limb_comes_back_slowly_when_its_load_goes(streaming):
    rig, loaded, command = sink(200, streaming)
    assert loaded.joints[-1, 0] < 0.65
    rig.backend.remove_loads()
    back = rig.record(5, command)
    assert back.joints[60, 0] < 1.0  # after 0.3 s; the elastic element alone recoils to 0.8
    assert back.joints.max() < 1.2  # the end of its range
    assert back.joints[-1, 0] == pytest.approx(1.1, abs=0.15 if streaming else 0.02)


def test_it_acts_alike_at_both_rates():
    slow, fast = (sink(rate)[1] for rate in (200, 1000))
    assert slow.joints[-1] == pytest.approx(fast.joints[-1], abs=0.05)
    assert slow.core[-1, 0] == pytest.approx(fast.core[-1, 0], abs=0.5)


def test_a_goal_set_where_the_limb_has_sunk_to_is_not_released_from_again():
    rig, _, _ = sink(200, mode="precise")
    release = rig.controller.stages["thermal"].asks["release"]
    assert release[0] > 0.003
    rig.send(Reset())
    assert release[0] == 0


def test_allocation_moves_load_from_a_hot_muscle_to_cool_ones():
    rig = Rig(with_winches(robot("arm"), resistance=3.0, starts_cold=True))
    rig.move(shoulder_pitch=1.2, elbow=1.2)
    allocated = rig.controller.posture.allocator.tension
    before, busiest = allocated.copy(), allocated.argmax()
    rig.backend.actuators["housing"][busiest] = rig.backend.actuators["core"][busiest] = 109
    history = rig.record(3)
    assert allocated[busiest] < before[busiest] - 5
    assert np.abs(history.joints[-1, [0, 3]] - 1.2).max() < 0.03


def test_a_cold_arm_without_sensors_works_at_once():
    joints = []
    for sensor in (True, False):
        rig = Rig(with_winches(robot("arm"), temperature_sensor=sensor), worn=1)
        rig.send(JointTrajectory.to({"shoulder_pitch": 1.5, "shoulder_roll": 0.8, "elbow": 1.0}, 2))
        joints.append(rig.record(3).joints)
        assert rig.controller.phase is Phase.ACTIVE
    assert np.abs(joints[0] - joints[1]).max() < np.radians(1)


def test_it_leaves_hill_muscles_alone_and_cannot_be_switched_off():
    rig = Rig("leg")
    rig.move(hip=0.8)
    assert np.isinf(rig.controller.stages["thermal"].asks["ceiling"]).all()
    with pytest.raises(Refused, match="unknown key 'when'"):
        rig.send(Tune("thermal", {"when": "never"}))


def test_a_restored_controller_gives_the_same_currents_while_it_binds():
    rig, _, _ = sink(200, mode="precise")
    twin = type(rig.controller)(rig.robot, rig.backend.dt)
    twin.restore(rig.controller.save())
    for _ in range(100):
        expected = twin.tick(rig.backend.read()).muscles
        rig.step()
        assert (rig.controller.drive.muscles == expected).all()


def test_a_stopped_robot_whose_housing_sensor_has_failed_does_not_overheat():
    rig = Rig("pendulum.yaml", rate=200)
    rig.record(1, streaming=Tensions(BOTH, 300))
    rig.backend.tamper = lambda readings: readings.muscles["temperature"].fill(np.nan)
    history = rig.record(90)
    assert rig.controller.phase is Phase.STOPPED
    assert 70 < history.core.max() < 110
