import copy
import io

import numpy as np
import pytest
from rig import Rig

from myoloop import Controller, JointTrajectory, Refused, Reset, Stop, Tensions, Tune
from myoloop.body.robot import JointDrive

RAISED, LOWERED = np.array([1.5, 0.1, 0, 2, 0]), np.array([-0.4, 0.6, 0, 0.2, 0])
BICEPS = 8


def poised(posture=RAISED, *tunes, model="arm", rate=500, worn=None, **speed):
    rig = Rig(model, rate=rate, worn=worn, noise=0)
    for tune in (*tunes, Tune("speed", speed)):
        rig.send(tune)
    go(rig, posture, 2.0)
    rig.run(2.5)
    return rig


def go(rig, goal, seconds=0.1, **options):
    """Send a move, and return the time on the clock at which it entered."""
    rig.send(JointTrajectory(rig.robot.joint_names, [seconds], [goal], **options))
    return rig.controller.time


def swing(rig, goal=LOWERED, seconds=0.1):
    """Return the true histories, with the planned time from command to `arrival`."""
    sent = go(rig, goal, seconds)
    history = rig.record(4)
    history.arrival, history.peak = rig.controller.reference.ends.max() - sent, np.abs(history.speeds).max()
    return history


def assert_within_limits(rig, history):
    lower, upper = rig.robot.joint_limits.T
    assert (history.joints > lower - 0.05).all()
    assert (history.joints < upper + 0.05).all()
    assert (np.abs(history.speeds) < rig.robot.joints["max_speed"]).all()
    assert (np.abs(history.velocity) < 1.03 * rig.robot.muscles["max_speed"]).all()
    assert (history.tension < rig.robot.max_tension).all()


@pytest.mark.parametrize(("rate", "worn"), [(1000, None), (200, None), (1000, 5)])
def test_a_downswing_is_faster_and_arrives_sooner_within_the_limits(rate, worn):
    rig = poised(rate=rate, worn=worn)
    fast, plain = swing(rig), swing(poised(rate=rate, worn=worn, when="never"))
    assert fast.peak > 1.25 * plain.peak
    assert fast.arrival < plain.arrival - 0.2
    assert fast.tension[:, BICEPS].min() == 0 < fast.tension[-1].min()
    assert fast.joints[-1] == pytest.approx(plain.joints[-1], abs=0.03)
    assert_within_limits(rig, fast)
    assert rig.controller.stop_reason is None


def test_inhibition_cuts_the_current_of_an_antagonist_alone():
    rig = poised(method="inhibition")
    fast, plain = swing(rig), swing(poised(when="never"))
    assert np.flatnonzero((fast.current == 0).sum(axis=0) > 50).tolist() == [BICEPS]
    assert fast.peak > 1.05 * plain.peak
    assert_within_limits(rig, fast)


@pytest.mark.parametrize(
    ("start", "goal", "seconds", "tunes"),
    [
        (RAISED, LOWERED, 1.9, []),
        (LOWERED, RAISED, 0.1, []),
        (RAISED, LOWERED, 0.1, [Tune("reflexes", {"mode": "precise"})]),
        (RAISED, LOWERED, 0.1, [Tune("speed", {"method": "inhibition", "coast_above": 1.0})]),
        (RAISED, LOWERED, 0.1, [Tune("speed", {"method": "elongation", "max_slack": 0.0})]),
    ],
    ids=["fits", "limited by agonists", "precise", "small moment arms", "no slack"],
)
def test_other_moves_are_left_exactly_as_they_were(start, goal, seconds, tunes):
    on, off = (swing(poised(start, *tunes, when=when), goal, seconds) for when in ("auto", "never"))
    assert np.array_equal(on.joints, off.joints)


def test_a_swing_that_only_the_reflex_can_make_arrives_when_asked_and_ends_its_claim():
    rig = poised()
    sent = go(rig, LOWERED, 1.4)
    assert rig.controller.reference.ends.max() > sent + 1.5
    rig.run(1.42)
    assert rig.controller.reference.ends == pytest.approx(sent + 1.4, abs=0.003)
    rig.send(Tensions(["biceps"], 20, source="another"))


def test_later_waypoints_keep_their_spacing():
    rig = poised()
    rig.send(JointTrajectory(rig.robot.joint_names, [0.1, 3.1], [LOWERED, RAISED]))
    history = rig.record(4.6)
    assert np.abs(history.speeds).max() > 2.8
    assert history.joints[-1] == pytest.approx(RAISED, abs=0.03)
    assert np.abs(history.speeds[750:]).max() < 1.5


def test_the_slack_stays_within_its_setting():
    rig, slack = poised(method="elongation", max_slack=0.015), []
    go(rig, LOWERED)
    for _ in range(800):
        rig.step()
        slack.append(rig.backend.actuators["length"] - rig.robot.muscle_lengths(rig.backend.true_joints()))
    assert 0.003 < np.max(slack) < 0.015


@pytest.mark.parametrize("after", [0.01, 0.3, 0.55, 0.8])
def test_a_stop_holds_the_limb_and_a_reset_takes_up_the_slack(after):
    rig = poised(worn=2)
    go(rig, LOWERED)
    rig.run(after)
    rig.send(Stop())
    history = rig.record(2.5)
    assert history.tension.max() < 400
    assert np.abs(history.joints[750:].mean(axis=0) - history.joints[250:750].mean(axis=0)).max() < 0.04
    rig.send(Reset())
    history = rig.record(3.5)
    assert np.ptp(history.joints, axis=0).max() < 0.15
    assert history.tension[-1].min() > 0
    go(rig, RAISED, 2.0)


@pytest.mark.parametrize("after", [0.2, 0.4, 0.6])
def test_a_replaced_swing_takes_its_slack_back_without_a_jolt(after):
    rig, halfway = poised(), (RAISED + LOWERED) / 2
    go(rig, LOWERED)
    assert rig.record(after).tension[-1, BICEPS] == 0
    go(rig, halfway, 2.0)
    history = rig.record(2.6)
    assert np.abs(np.diff(history.tension[:, BICEPS])).max() * 500 < 1000  # N/s
    assert history.tension[:, BICEPS].max() < 1.5 * history.tension[-1, BICEPS]
    assert history.tension[400:, BICEPS].min() > 0
    assert history.joints[-1] == pytest.approx(halfway, abs=0.02)
    assert_within_limits(rig, history)


def test_switching_off_lets_a_swing_end_as_planned():
    rig = poised()
    go(rig, LOWERED)
    rig.run(0.3)
    rig.send(Tune("speed", {"when": "never"}))
    history = rig.record(2)
    assert history.tension[:, BICEPS].max() < 40
    assert_within_limits(rig, history)


def test_a_search_that_was_cut_short_is_not_used_for_the_next_swing():
    rig = poised()
    go(rig, LOWERED)
    rig.run(0.016)
    rig.send(Reset())
    rig.run(0.5)
    go(rig, [1.5, 0.1, 0, 0.2, 0])
    rig.run(0.06)
    assert rig.controller.reference.paces.all()
    assert rig.record(1.5).tension[:, BICEPS].min() > 0


def test_a_heavily_laden_limb_is_not_hastened():
    histories = []
    for when in ("auto", "never"):
        rig = poised(when=when)
        rig.backend.attach_payload(2.0)
        rig.run(2)
        histories.append(swing(rig))
    assert histories[0].arrival == histories[1].arrival


@pytest.mark.parametrize("name", ["leg", "assorted.xml", "pendulum.yaml"])
def test_other_kinds_of_robot_swing_as_they_did(name):
    def joints(when):
        rig = Rig(name, rate=500)
        rig.send(Tune("speed", {"when": when}))
        names = [
            name
            for name, drive in zip(rig.robot.joint_names, rig.robot.joints["drive"], strict=True)
            if drive != JointDrive.PASSIVE
        ]
        goal = 0.8 * rig.robot.joint_limits[[rig.robot.joint_names.index(name) for name in names], 1]
        rig.send(JointTrajectory(names, [0.1], [goal]))
        return rig.record(1).joints

    assert np.array_equal(joints("always"), joints("never"))


def test_two_arms_swing_at_once():
    rig = Rig("humanoid", rate=500)
    sides = ("left", "right")
    rig.move(2.0, **{f"{side}_{joint}": 1.5 for side in sides for joint in ("shoulder_pitch", "elbow")})
    for side in sides:
        rig.controller.submit(JointTrajectory.to({f"{side}_shoulder_pitch": -0.4, f"{side}_elbow": 0.2}, 0.1))
    history = rig.record(2)
    assert all(history.tension[:, rig.robot.muscle_names.index(f"{side}_biceps")].min() == 0 for side in sides)
    assert rig.joint("left_elbow") == pytest.approx(0.2, abs=0.03)
    assert_within_limits(rig, history)


@pytest.mark.parametrize("begin", [3, 10, 200])
def test_a_swing_is_replayed_exactly_from_within_the_search_or_after_it(begin):
    rig, log, file = poised(worn=1), [], io.BytesIO()
    go(rig, LOWERED)
    rig.run(begin / 500)
    np.savez(file, allow_pickle=False, **rig.controller.save())
    for _ in range(700):
        readings = copy.deepcopy(rig.backend.read())
        rig.step()
        log.append((readings, rig.controller.drive.muscles.copy()))
    replayer = Controller(rig.robot, rig.backend.dt)
    file.seek(0)
    replayer.restore(dict(np.load(file)))
    assert all(np.array_equal(replayer.tick(readings).muscles, drive) for readings, drive in log)


def test_an_unknown_method_is_refused():
    with pytest.raises(Refused, match=r"speed\.method"):
        Rig().send(Tune("speed", {"method": "faster"}))
