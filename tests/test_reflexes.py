"""Stretch, inhibition and relaxation, judged on the true body. Linear programming is the oracle for least tension."""

import numpy as np
import pytest
from rig import Rig, robot
from scipy.optimize import linprog

from myoloop import JointTrajectory, Lengths, Loop, Refused, Tensions, Tune, Twitch, open_backend

HELD_OUT = {"shoulder_pitch": 0.3, "elbow": 1.3}


def only(*names, model="arm", **options):
    rig = Rig(model, **options)
    for name in sorted({"stretch", "inhibition", "relaxation", "speed"} - set(names)):
        rig.send(Tune(name, {"when": "never"}))
    return rig


def excess(rig, posture, tensions):
    arms = rig.backend.body.muscle_jacobian(posture).T
    return tensions.sum() - linprog(np.ones(len(tensions)), A_eq=arms, b_eq=arms @ tensions, bounds=(10, None)).fun


def wide_moves(rig):
    """Return the mean excess tension, and the RMS error at the goals."""
    excesses, errors = [], []
    for goal in np.random.default_rng(0).uniform(*rig.robot.joint_limits.T, (4, 5)):
        history = rig.move(2.0, **dict(zip(rig.robot.joint_names, goal, strict=True)))
        every = len(history.joints) // 10
        excesses += [excess(rig, *pair) for pair in zip(history.joints[::every], history.tension[::every], strict=True)]
        errors.append(history.joints[-1] - goal)
    return np.mean(excesses), np.sqrt(np.mean(np.square(errors)))


@pytest.mark.parametrize(("rate", "worn"), [(200, 0), (200, 1), (1000, 2)])
def test_inhibition_cuts_excess_tension_and_still_arrives(rate, worn):
    (plain, plain_error), (cut, error) = (wide_moves(only(*on, rate=rate, worn=worn)) for on in ([], ["inhibition"]))
    assert cut < 0.4 * plain
    assert error < 1.3 * plain_error


def test_the_printed_rule_softens_the_muscle_that_opposes_the_error():
    rig = only("inhibition", model="pendulum.yaml")
    rig.send(Tune("inhibition", {"rule": "printed"}))
    rig.run(0.6)
    softening = rig.controller.stages["inhibition"].asks["softening"]
    assert not softening.any()  # at the target, Eq. 21 is 0/0
    rig.backend.push([-3, 0, 0], 1.0)
    rig.run(0.25)
    opposes = rig.robot.muscle_jacobian([0])[:, 0] * -rig.joint("swing") > 0
    assert softening == pytest.approx(1.0 * opposes, abs=0.1)


def test_thrift_leaves_no_torque_unmade():
    rig = only("inhibition")
    rig.move(1.5, **HELD_OUT)
    posture, jacobian = rig.controller.posture, rig.controller.estimator.geometry.dense_jacobian()
    assert -jacobian.T @ posture.paths["tension"] == pytest.approx(posture.torque, abs=0.003)


@pytest.mark.parametrize(("rate", "worn", "payload"), [(200, 0, 0), (1000, 1, 0), (200, 3, 0.5)])
def test_relaxation_nears_the_least_tension_and_keeps_the_posture(rate, worn, payload):
    rig = only(rate=rate, worn=worn)
    if payload:
        rig.backend.attach_payload(payload)
    rig.move(2.0, shoulder_pitch=0.9, shoulder_roll=0.5, elbow=1.2)
    rig.run(15)
    rig.send(Tune("relaxation", {"when": "auto"}))
    history = rig.record(11)
    assert excess(rig, history.joints[-1], history.tension[-1]) < 0.3 * excess(
        rig, history.joints[0], history.tension[0]
    )
    assert np.degrees(np.abs(history.joints - history.joints[0]).max()) < 2.5
    assert history.sensed_tension[-1].min() > 9


def test_a_table_takes_the_weight_and_nothing_winds_up():
    rig = Rig("pendulum.yaml", rate=200, worn=1)
    rig.move(1.5, swing=1.0)
    assert rig.backend.actuators["tension"].max() > 30
    rig.backend.add_table()
    rig.move(1.0, swing=0.98)
    history = rig.record(40)
    assert history.tension[-4000:].max() < 13
    assert np.ptp(history.joints) < 0.02
    rig.backend.remove_loads()
    assert rig.record(6).joints[-1, 0] == pytest.approx(history.joints[0, 0] - 0.02, abs=0.04)


def test_in_the_resting_mode_a_commanded_co_contraction_relaxes():
    rig = Rig("pendulum.yaml", rate=200)
    rig.send(Tune("reflexes", {"mode": "resting"}))
    history = rig.record(8, streaming=Lengths(["raise", "lower"], rig.controller.senses.muscles["length"] - 0.01))
    assert history.tension[150].min() > 30
    assert history.tension[-1] == pytest.approx(10, abs=1)


def catch(rig):
    rig.move(1.5, **HELD_OUT)
    rig.run(1)
    hand = rig.robot.tip_position(rig.backend.true_joints())
    rig.backend.attach_payload(1.0, velocity=(0, 0, -2.4))
    history = rig.record(3)
    assert history.tension.max() < 400
    return max(np.linalg.norm(rig.robot.tip_position(posture) - hand) for posture in history.joints[::5])


@pytest.mark.parametrize("rate", [200, 1000])
def test_stretch_cuts_the_deflection_of_a_catch_and_fires_once(rate):
    rig = only("stretch", rate=rate, worn=1)
    assert catch(rig) < 0.75 * catch(only(rate=rate, worn=1))
    assert rig.controller.reflexes.stretch.limbs["firings"].tolist() == [1]


@pytest.mark.parametrize("worn", range(3))
def test_ordinary_moves_do_not_set_stretch_off(worn):
    rig, random = Rig(rate=200, worn=worn), np.random.default_rng(worn)
    for goal in random.uniform(*rig.robot.joint_limits.T, (15, 5)):
        rig.send(JointTrajectory(rig.robot.joint_names, [random.uniform(1, 3)], [goal]))
        rig.run(random.uniform(1, 4))
    assert not rig.controller.reflexes.stretch.limbs["firings"].any()


@pytest.mark.parametrize("rate", [200, 1000])
def test_a_twitch_helps_a_slow_lift_and_is_given_back(rate):
    def lift(*helps):
        rig = Rig(rate=rate)
        rig.backend.attach_payload(1.0)
        rig.run(2)
        for command in (JointTrajectory.to({"elbow": 0.6}, 3.0), *helps):
            rig.send(command)
        return rig.record(4).joints[:, 3]

    gained = lift(Twitch(["biceps", "brachialis"], 0.7)) - lift()
    assert gained[: rate // 2].max() > 0.05
    assert abs(gained[-1]) < 0.02


@pytest.mark.parametrize(
    ("before", "twitch", "cause"),
    [
        (None, Twitch(["bicep"]), "biceps"),
        (None, Twitch(["biceps"], 1.5), "strength"),
        (Tune("stretch", {"when": "never"}), Twitch(["biceps"]), "switched off"),
        (Tensions(["biceps"], 20), Twitch(["biceps"]), "length control"),
        (Tensions(["biceps"], 20, "other"), Twitch(["biceps"]), "belongs to"),
    ],
)
def test_a_twitch_that_cannot_work_is_refused(before, twitch, cause):
    rig = Rig()
    if before:
        rig.send(before)
    with pytest.raises(Refused, match=cause):
        rig.send(twitch)
    assert not rig.controller.reflexes.stretch.asks["release"].any()


@pytest.mark.parametrize("mode", ["auto", "precise"])
def test_a_heavy_load_stops_swinging(mode):
    rig = Rig(rate=200, worn=3)
    rig.send(Tune("reflexes", {"mode": mode}))
    rig.move(2.0, shoulder_pitch=0.5, elbow=1.3)
    rig.backend.attach_payload(2.0)
    rig.run(12)
    assert np.degrees(np.ptp(rig.record(3).joints, axis=0).max()) < 3


@pytest.mark.parametrize("rate", [200, 1000])
def test_taking_a_load_away_does_not_set_the_limb_ringing(rate):
    rig = Rig(rate=rate, worn=1)
    rig.move(2.0, shoulder_pitch=0.5, elbow=1.2)
    rig.backend.attach_payload(1.5)
    rig.run(8)
    rig.backend.remove_loads()
    history = rig.record(1)
    assert np.abs(history.speeds).max() < 4.5
    assert history.tension.max() < 220


def test_twitches_keep_to_the_joints_range_and_speed():
    rig = Rig(worn=1)
    rig.move(2.0, elbow=2.08)
    history = rig.record(2, streaming=Twitch(["biceps", "brachialis"]))
    assert history.joints[:, 3].max() < 2.2  # the hard stop is at 2.25
    assert np.abs(history.speeds).max() < 6


def test_a_precise_move_wakes_a_resting_limb_gently():
    rig = Rig(rate=200)
    rig.move(2.0, shoulder_pitch=0.9, shoulder_roll=0.5, elbow=1.2)
    rig.backend.attach_payload(0.5)
    rig.run(15)
    history = rig.move(4.0, forearm=0.01)
    assert np.degrees(np.abs(history.joints - history.joints[0])[:, :4].max()) < 1.2
    assert np.abs(history.tension[20:] - history.tension[:-20]).max() < 8


def test_reflexes_act_alike_on_gazebo():
    def rested(backend):
        with open_backend(backend, robot("arm"), rate=500, worn=1) as simulator:
            loop = Loop(simulator)
            loop.send(JointTrajectory.to(HELD_OUT, 1.5))
            loop.run(6)
            tension = simulator.actuators["tension"].sum()
            simulator.attach_payload(1.0, velocity=(0, 0, -2.4))
            loop.run(0.3)
            assert loop.controller.reflexes.stretch.limbs["firings"].tolist() == [1]
            return tension

    assert rested("gazebo") == pytest.approx(rested("mujoco"), abs=5)
