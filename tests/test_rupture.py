"""A broken wire is named quickly and a whole one never. Its muscle is masked, and the user is told what is lost."""

import copy
import functools

import numpy as np
import pytest
from rig import Rig, pendulum_with, robot
from scipy.optimize import linprog

from myoloop import Controller, InputError, JointTrajectory, Phase, Refused
from myoloop.cli import main
from myoloop.control.lost_postures import postures_without
from myoloop.schema.recording import Recorder

BICEPS, BRACHIALIS = 8, 10
HELPED = """
muscles:
  raise: {pulleys: {swing: -0.04}}
  helper: {pulleys: {swing: -0.04}, winch: {max_tension: 90}}
  lower: {pulleys: {swing: 0.04}}
"""


@functools.cache
def encoded_arm():
    joints = robot("arm").joints.copy()
    joints["encoder"] = True
    return robot("arm").variant(joints=joints)


def raised_arm(**options):
    rig = Rig(encoded_arm(), **options)
    rig.move(shoulder_pitch=0.8, elbow=1.2)
    return rig


def set_off(rig, random, seconds):
    rig.send(JointTrajectory(rig.robot.joint_names, [seconds], [random.uniform(*rig.robot.joint_limits.T)]))


@pytest.mark.parametrize("muscle", range(14))
def test_a_broken_wire_is_named_within_100_ms_and_its_spool_is_stopped(muscle):
    random, rig = np.random.default_rng(muscle), Rig(encoded_arm(), worn=muscle)
    name = rig.robot.muscle_names[muscle]
    set_off(rig, random, 1.5)
    rig.run(random.uniform(0, 4))
    rig.backend.break_wire(name)
    early = rig.record(0.1)
    assert f"{name}: its wire is broken" in rig.controller.faults.latched[muscle]
    late = rig.record(0.6)
    assert list(rig.controller.faults.latched) == list(np.flatnonzero(rig.controller.drive.latched)) == [muscle]
    assert not late.current[70:, muscle].any()
    assert early.length[0, muscle] - late.length[-1, muscle] < 0.025
    assert np.abs(early.velocity[:, muscle]).max() < rig.robot.muscles["max_speed"][muscle]
    assert (rig.controller.phase is Phase.STOPPED) == (name in ("pronator", "supinator"))


@pytest.mark.parametrize("rate", [200, 1000])
def test_wires_that_blows_slacken_are_tugged_but_neither_blamed_nor_strained(rate):
    peaks, tugs = [], []
    for is_tested in (True, False):
        random, rig = np.random.default_rng(1), raised_arm(worn=2, rate=rate)
        rig.controller.watch.muscles["is_traced"] = is_tested
        peak = tug = 0.0
        for _ in range(5):
            set_off(rig, random, 1.5)
            rig.backend.push(40 * random.normal(size=3), 0.03)
            for _ in range(rate):
                rig.step()
                peak = max(peak, rig.backend.actuators["tension"].max())
                tug = max(tug, rig.controller.senses.muscles["tug"].max())
        assert not (rig.controller.faults.latched or rig.controller.stop_reason)
        peaks.append(peak)
        tugs.append(tug)
    assert tugs[0] > 60 > tugs[1]
    assert peaks[0] < 1.1 * peaks[1]


@pytest.mark.parametrize(("muscle", "payload"), [(BICEPS, 2.0), (0, 2.0), (11, 0.1)])
def test_a_whole_wire_whose_load_cell_dies_is_not_strained(muscle, payload):
    rig, random = raised_arm(worn=1), np.random.default_rng(0)
    rig.backend.attach_payload(payload)
    before = rig.record(1).tension[-1, muscle]

    def dead_cell(readings):
        readings.muscles["tension"][muscle] = random.normal()

    rig.backend.tamper = dead_cell
    assert rig.record(0.5).tension[:, muscle].max() < 1.3 * before + 30
    reason = rig.controller.faults.latched.get(muscle) or rig.controller.faults.spared[muscle]
    assert before < 50 or "broken" not in reason  # a motor that bears a load must be spared in a stop


@pytest.mark.parametrize("has_encoders", [True, False])
def test_the_readings_of_a_broken_muscle_reach_no_motor_estimate_or_recording(has_encoders):
    rig = Rig(encoded_arm() if has_encoders else "arm", worn=1, rate=500)
    rig.move(shoulder_pitch=0.8, elbow=1.2)
    rig.backend.break_wire("brachialis")
    rig.run(1)
    twin, recorder = Controller(rig.robot, rig.backend.dt), Recorder(rig.controller)
    twin.restore(rig.controller.save())
    for tick in range(4000):  # a move, a blow, and then a rest
        if tick == 0:
            for controller in (twin, rig.controller):
                controller.submit(JointTrajectory.to({"elbow": 0.7}, 1.0))
        if tick == 600:
            rig.backend.push([0, 0, -40], 0.05)
        readings = copy.deepcopy(rig.backend.read())
        readings.muscles["length"][BRACHIALIS] += 0.01 * np.sin(tick / 100)
        readings.muscles["tension"][BRACHIALIS] += 40 * np.sin(tick / 150) ** 2
        rig.step()
        recorder.note()
        assert np.array_equal(twin.tick(readings).muscles, rig.controller.drive.muscles)
    assert np.array_equal(twin.estimator.position, rig.controller.estimator.position)
    assert rig.controller.reflexes.stretch.limbs["firings"].all()
    assert rig.controller.reflexes.stretch.view.adjustments["yields"].any()
    assert list(np.flatnonzero(np.isnan(recorder.take().lengths).all(axis=0))) == [BRACHIALIS]


def test_the_move_is_finished_and_the_whole_rupture_replays_exactly():
    rig = raised_arm(worn=3)
    rig.send(JointTrajectory.to({"elbow": 2.0}, 1.5))
    rig.assert_replays_exactly(700, 320, lambda tick: tick == 300 and rig.backend.break_wire("biceps"))
    assert rig.record(2.5).joints[-1, [0, 3]] == pytest.approx([0.8, 2.0], abs=0.02)


def can_balance(model, posture, without):
    """With 30% of each muscle's span of tension to spare."""
    lower, upper = model.tension_bounds(posture)
    bounds = np.transpose([lower, lower + 0.7 * (upper - lower)]) * ~np.isin(model.muscle_names, without)[:, None]
    arms = -model.muscle_jacobian(posture).T
    return linprog(np.zeros(len(lower)), A_eq=arms, b_eq=model.gravity_torque(posture), bounds=bounds).success


def test_the_survey_agrees_with_a_linear_program():
    without = ["deltoid_front", "biceps"]
    survey = postures_without(encoded_arm(), without, count=100)
    expected = [can_balance(encoded_arm(), posture, without) for posture in survey.postures]
    assert list(survey.is_held) == [survey.can_hold(posture) for posture in survey.postures] == expected
    assert 0 < survey.share == np.mean(expected) < 1
    lower, upper = survey.held_ranges().T
    is_inside = ((lower <= survey.postures) & (survey.postures <= upper)).all(axis=1)
    assert survey.is_held[is_inside].all()
    assert is_inside.mean() > survey.share / 2


def test_the_user_is_told_the_postures_that_are_then_refused(tmp_path):
    rig = Rig(pendulum_with(tmp_path, HELPED + "joints: {swing: {encoder: true, range: [-1, 1.4]}}"), worn=1)
    rig.backend.break_wire("raise")
    rig.run(0.4)
    survey = postures_without(rig.robot, ["raise"], count=200)
    edge = survey.postures[~survey.is_held].min()
    assert rig.controller.events[-1].text == rig.controller.faults.outlook == str(survey)
    assert f"all for want of swing; they have swing between {edge:.2f} and" in str(survey)
    assert survey.held_ranges()[0, 1] == pytest.approx(edge, abs=0.1)
    with pytest.raises(Refused, match="cannot hold swing"):
        rig.send(JointTrajectory.to({"swing": edge + 0.05}))
    rig.move(1.5, swing=edge - 0.15)
    assert rig.controller.phase is Phase.ACTIVE


def test_a_robot_that_had_to_stop_is_told_too():
    rig = raised_arm(worn=1)
    rig.backend.break_wire("pronator")
    rig.run(0.4)
    assert "200 of 200 postures tried over the range are lost, all for want of forearm" in rig.controller.faults.outlook


@pytest.mark.parametrize(("muscles", "words"), [(["bicep"], "biceps"), ("biceps", "list"), ([], "at least one")])
def test_a_survey_needs_muscles_that_exist(muscles, words):
    with pytest.raises(InputError, match=words):
        postures_without(robot("arm"), muscles)


def test_check_says_what_a_loss_would_cost(capsys):
    assert main(["check", "arm", "--without", "brachialis"]) == 0
    assert "all 200 postures" in capsys.readouterr().out
    assert main(["check", "arm", "--without", "brachialis", "--without", "biceps"]) == 1
    assert "for want of elbow" in capsys.readouterr().out
