import copy

import numpy as np
import pytest
from rig import Rig, Tampered, pendulum_with, robot

from myoloop import (
    Controller,
    Home,
    InputError,
    JointTrajectory,
    Loop,
    Offsets,
    Phase,
    Refused,
    Reset,
    Stop,
    TargetPoint,
    Tensions,
    open_backend,
)
from myoloop.body.deviations import Kind, deviations
from myoloop.schema.body_schema import BodySchema

RAISED = np.array([1.3, 0.8, -0.5, 1.6, 0.4])
STRAIGHT = np.array([0.2, 0.3, 0.4, 0.15, -0.7])  # the elbow's moment arms hardly vary there


class Board(Tampered):
    """Like real motors, it waits to be enabled."""

    starts_enabled = False


def error(loop):
    return np.abs(loop.controller.estimator.position - loop.backend.true_joints())


@pytest.mark.parametrize(("start", "rate"), [(RAISED, 1000), (STRAIGHT, 200)])
def test_small_moves_reveal_the_posture(start, rate):
    rig = Rig(start=start, noise=0, rate=rate)
    with pytest.raises(Refused, match="not known yet"):
        rig.send(TargetPoint([0.4, 0.3, 0.8]))
    assert not rig.controller.estimator.known().any() and (rig.controller.uncertainty() > 0.3).all()
    run = rig.record(20)
    assert np.abs(run.joints - start).max() < 0.5 and np.abs(run.speeds).max() < 2 and run.tension.max() < 280
    assert rig.controller.estimator.known().all() and not rig.search.is_running
    assert (error(rig) < 4 * rig.controller.uncertainty()).all() and error(rig).max() < 0.035
    rig.move(elbow=1.0)
    assert rig.joint("elbow") == pytest.approx(1.0, abs=0.05)


def test_a_worn_body_admits_that_it_needs_homing():
    rig = Rig(start=RAISED, worn=0, rate=200)
    with pytest.raises(Refused, match=r"too loosely to fix .*forearm.*home it"):
        rig.find_posture()
    assert (error(rig) < 4 * rig.controller.uncertainty()).all()
    assert np.ptp(rig.record(1).joints, axis=0).max() < 0.1 and rig.controller.phase is Phase.ACTIVE


def test_the_search_uses_a_learned_body():
    terms = deviations(arm := robot("arm")).terms
    shifts = 0.1 * terms["sigma"] * np.random.default_rng(0).normal(size=len(terms))
    schema = BodySchema(arm, shifts * (terms["kind"] == Kind.VIA_POINT))
    loop = Loop(Tampered(arm, worn=schema.body, start=RAISED, rate=200), schema=schema.adoption())
    loop.find_posture()
    assert error(loop).max() < 0.01


@pytest.mark.parametrize("name", ["pendulum.yaml", "leg"])
def test_pulleys_cannot_reveal_it_so_the_robot_waits_to_be_homed(name):
    model = robot(name)
    rig, joint = Rig(model, start=model.home + 0.2, noise=0), model.joint_names[0]
    with pytest.raises(Refused, match=f"about {joint}.* vary too little.*home it"):
        rig.find_posture()
    assert np.abs(rig.record(0.5).joints - model.home - 0.2).max() < 0.02
    rig.send(Home(dict(zip(model.joint_names, model.home + 0.2, strict=True))))
    assert np.abs(rig.record(0.5).joints - model.home - 0.2).max() < 0.04
    rig.move(**{joint: 0.6})
    assert rig.joint(joint) == pytest.approx(0.6, abs=0.05)


def test_an_encoder_reveals_what_pulleys_cannot(tmp_path):
    text = "joints: {swing: {encoder: true}}\nmuscles: {a: {pulleys: {swing: -0.04}}, b: {pulleys: {swing: 0.04}}}"
    rig = Rig(pendulum_with(tmp_path, text), start=[0.7], noise=0, rate=200)
    rig.find_posture()
    rig.run(0.3)
    assert np.abs(rig.controller.estimator.residuals).max() < 3e-4


def test_a_board_moves_only_when_asked_and_takes_its_stored_offsets():
    first = Loop(Board(robot("arm"), start=robot("arm").home, noise=0))
    with pytest.raises(Refused, match="disabled"):
        first.find_posture()
    first.backend.actuators["length"] += 0.01
    first.run(0.5)
    with pytest.raises(Refused, match="slack"):
        first.send(Home())
    first.enable()
    assert not first.search.is_running
    first.send(Home(dict(zip(first.robot.joint_names, first.backend.true_joints(), strict=True))))
    first.send(JointTrajectory(first.robot.joint_names, [1.5], [RAISED]))
    first.run(2)
    assert error(first).max() < 0.02

    second = Loop(first.backend)  # the program has restarted, and the encoders have kept their count
    with pytest.raises(Refused, match=r"length .* is outside"):
        second.send(Offsets(first.controller.homing.offsets + 0.5))
    second.send(Offsets(first.controller.homing.offsets))
    second.enable()
    second.run(0.5)
    assert second.controller.estimator.known().all() and error(second).max() < 0.02


@pytest.mark.parametrize("interruption", [Stop(), Reset()])
def test_a_stop_or_a_reset_ends_the_search_and_the_limb_is_held(interruption):
    rig = Rig(start=RAISED, noise=0)
    rig.run(0.8)
    with pytest.raises(Refused, match="posture_search"):
        rig.send(Tensions(["biceps"], 20))
    rig.send(interruption)
    assert not rig.search.is_running and "interrupted" in rig.search.failure
    run = rig.record(1)
    assert np.ptp(run.joints, axis=0).max() < 0.1
    rig.release()
    assert rig.joint("shoulder_pitch") < 0.3


def test_sensor_faults_stop_an_unhomed_robot():
    rig = Rig(start=RAISED, noise=0)
    rig.run(0.1)
    rig.backend.actuators["zero"][3] += 0.02
    rig.run(0.01)
    assert "jumped" in rig.controller.stop_reason


def test_homing_anew_needs_a_stop_and_does_not_move_the_limb():
    rig = Rig(noise=0)
    rig.move(elbow=1.0)
    with pytest.raises(Refused, match="stop it first"):
        rig.send(Home())
    rig.send(Stop())
    rig.run(3)
    rig.send(Home({"elbow": 1.2}))
    assert np.ptp(rig.record(0.5).joints, axis=0).max() < 0.01
    assert rig.controller.estimator.position[3] == pytest.approx(1.2, abs=0.02)


def test_bad_homing_is_refused():
    rig = Rig(start=RAISED)
    for command, reason in [
        (Home({"elbw": 1.0}), "did you mean 'elbow'"),
        (Home({"elbow": 90}), "outside"),
        (Home([1, 2]), "malformed"),
        (Offsets([0.0, 0.1]), "shape"),
        (Offsets(np.nan), "finite"),
        (Offsets(0.0, sigma=-1), "sigma"),
    ]:
        with pytest.raises(Refused, match=reason):
            rig.send(command)
    assert not rig.controller.estimator.is_homed
    for start, reason in (([0.0], "5 finite numbers"), (RAISED + 2, "shoulder_pitch is outside its hard stops")):
        with pytest.raises(InputError, match=reason):
            Rig(start=start)


def test_offsets_that_fit_no_posture_are_refused_and_change_nothing():
    rig, twin = Rig(start=RAISED, noise=0), Rig(start=RAISED, noise=0)
    right = rig.robot.muscle_lengths(RAISED) - rig.controller.homing.stretches(rig.backend.actuators["tension"])
    mistyped = right + 0.05 * (np.array(rig.robot.muscle_names) == "biceps")
    for offsets, reason in ((Offsets(mistyped), "fit no posture"), (Offsets(5.0, is_final=False), "outside")):
        with pytest.raises(Refused, match=reason):
            rig.send(offsets)
        twin.step()
    assert np.array_equal(rig.record(0.1).tension, twin.record(0.1).tension)
    rig.send(Offsets(right))
    assert error(rig).max() < 0.03


def test_a_search_replays_from_its_inputs_alone():
    rig, log = Rig(start=RAISED, noise=0, rate=200), []
    rig.run(1)
    replayer = Controller(rig.robot, rig.backend.dt)
    replayer.restore(rig.controller.save())
    while rig.search.is_running:
        readings = copy.deepcopy(rig.backend.read())
        rig.step()
        log.append((readings, list(rig.controller.applied), rig.controller.drive.muscles.copy()))
    for readings, inputs, drive in log:
        for command in inputs:
            replayer.submit(command)
        assert np.array_equal(replayer.tick(readings).muscles, drive)
    assert replayer.estimator.is_homed


def test_gazebo_starts_in_the_same_unknown_posture():
    pytest.importorskip("gz.math7", reason="needs Gazebo")
    paths = []
    for backend in ("gazebo", "mujoco"):
        with open_backend(backend, robot("arm"), start=RAISED) as simulator:
            assert np.abs(simulator.read().muscles["length"]).max() < 1e-4
            Loop(simulator).run(1)
            paths.append(simulator.true_joints())
    assert paths[0] == pytest.approx(paths[1], abs=0.01) and 0.03 < np.abs(paths[0] - RAISED).max() < 0.2
