import copy
import dataclasses

import mujoco
import numpy as np
import pytest
from rig import Rig, robot

from myoloop import JointTrajectory, Marker, Refused, Stop, Tune
from myoloop.estimation.length_errors import Cause, error_terms, evaluate, paths_of
from myoloop.estimation.sequential import SequentialFilter
from myoloop.jit import records

BENT = {"shoulder_pitch": 1.0, "shoulder_roll": 0.6, "elbow": 1.5}


def hand(rig):
    return rig.backend.body.tip_position(rig.backend.true_joints())


def hand_error(rig):
    return np.linalg.norm(rig.robot.tip_position(rig.controller.estimator.position) - hand(rig))


def watch(rig, seconds, wrong_by=0.0, delay=0.05):
    """Send markers at 10 Hz, with 2 mm of noise."""
    random = np.random.default_rng(rig.controller.ticks)
    for _ in range(round(10 * seconds)):
        marker = Marker(hand(rig) + wrong_by + random.normal(0, 0.002, 3), rig.backend.time)
        rig.run(delay)
        rig.controller.submit(marker)
        rig.run(0.1 - delay)


def bent(**options):
    rig = Rig(worn=1, **options)
    rig.move(**BENT)
    return rig


@pytest.mark.parametrize("name", ["arm", "humanoid"])
def test_the_via_points_terms_are_the_lengths_derivatives(name):
    model = robot(name)
    posture = np.random.default_rng(0).uniform(*model.joint_limits.T)
    terms, geometry = error_terms(model, np.arange(14)), model.new_geometry()
    geometry.update(posture)
    values = np.zeros(len(terms))
    evaluate(terms, records(14, "stretch drag"), values, *paths_of(geometry))
    for count, index in enumerate(np.flatnonzero(terms["cause"] == Cause.VIA_POINT)):
        term, moved = terms[index], copy.copy(model.model)
        steps = np.arange(moved.tendon_num[term["tendon"]]) + moved.tendon_adr[term["tendon"]]
        site = moved.wrap_objid[steps[moved.wrap_type[steps] == mujoco.mjtWrap.mjWRAP_SITE][term["place"]]]
        moved.site_pos[site, count % 3] += 1e-7
        moved.site_sameframe[site] = 0
        change = dataclasses.replace(model, model=moved).muscle_lengths(posture) - geometry.lengths
        assert values[index] / term["sigma"] == pytest.approx(change[term["row"]] / 1e-7, abs=0.02)
    assert count > 50


def test_rows_taken_one_by_one_give_the_kalman_update():
    random, sliced = np.random.default_rng(0), SequentialFilter(8, 6, dt=1e-6)
    prior = np.cov(random.normal(size=(8, 30)))
    rows, values, variances = random.normal(size=(6, 8)), random.normal(size=6), random.uniform(0.5, 2, 6)
    sliced.covariance[:], sliced.rows[:], sliced.values[:], sliced.variances[:] = prior, rows, values, variances
    sliced.begin(pause_before=6)
    assert [sliced.advance() for _ in range(6)] == [False] * 5 + [True]
    gain = prior @ rows.T @ np.linalg.inv(rows @ prior @ rows.T + np.diag(variances))
    assert sliced.mean == pytest.approx(gain @ values)
    assert sliced.covariance == pytest.approx(prior - gain @ rows @ prior)


@pytest.mark.parametrize("rate", [200, 1000])
def test_what_late_markers_teach_in_motion_holds_elsewhere_once_they_are_hidden(rate):
    errors = []
    for has_marker in (False, True):
        rig = Rig(worn=1, rate=rate)
        for goal in np.random.default_rng(0).uniform(*rig.robot.joint_limits.T, (4, 5)):
            rig.send(JointTrajectory(rig.robot.joint_names, [1.5], [goal]))
            watch(rig, 1.5, delay=0.09) if has_marker else rig.run(1.5)
        rig.move(**BENT)
        errors.append(hand_error(rig))
    assert errors[1] < 0.3 * errors[0]


def test_a_marker_that_comes_and_goes_causes_no_jump():
    def largest_steps(rig, seconds, is_seen):
        rows = []
        for tick in range(round(seconds * 100)):
            if is_seen and tick % 10 == 0:
                rig.controller.submit(Marker(hand(rig)))
            rig.run(0.01)
            rows.append((rig.controller.estimator.position.copy(), rig.backend.actuators["tension"].copy()))
        return [np.abs(np.diff(column, axis=0)).max() for column in zip(*rows, strict=True)]

    rig = bent()
    (noise, _), before = largest_steps(rig, 1.5, False), hand_error(rig)
    for is_seen in (True, False, True):
        angle, tension = largest_steps(rig, 1.5, is_seen)
        assert angle < noise + 0.005 and tension < 4  # in 10 ms
        assert hand_error(rig) < 0.004 < before / 4


@pytest.mark.parametrize(("wrong_by", "seconds"), [(0.03, 1.5), (0.3, 4)])
def test_wrong_markers_are_rejected(wrong_by, seconds):
    rig = bent()
    watch(rig, 2)
    used = rig.controller.marker.status["used"][0]
    watch(rig, seconds, [wrong_by, 0, 0])
    assert rig.controller.marker.status["used"][0] <= used + 1  # the last good one was still being learned from
    assert hand_error(rig) < 0.004


def test_good_markers_are_believed_again_after_wrong_ones_have_misled_it():
    rig = bent()
    watch(rig, 4, [0, 0.04, 0])
    assert hand_error(rig) > 0.03
    watch(rig, 5)
    assert hand_error(rig) < 0.004
    assert "afresh" in rig.controller.events[-1].text and len(rig.controller.events) < 5


def stare(rig, seconds, place, noise):
    """Report the same place at 10 Hz wherever the hand goes, but for a stray marker now and then."""
    random = np.random.default_rng(0)
    for count in range(round(10 * seconds)):
        rig.controller.submit(Marker(place + random.normal(0, 0.05 if noise and count % 20 == 10 else noise, 3)))
        rig.run(0.1)


@pytest.mark.parametrize("noise", [0.0, 0.002])
def test_a_frozen_marker_does_not_hold_the_estimate_back(noise):
    rig = bent(rate=200)
    watch(rig, 3)
    rig.send(JointTrajectory.to({"elbow": 1.75}, 10.0))
    stare(rig, 14, hand(rig), noise)
    assert hand_error(rig) < 0.01 and rig.joint("elbow") == pytest.approx(1.75, abs=0.03)
    assert ("stays in one place" in rig.controller.events[-1].text) == bool(noise)
    used = rig.controller.marker.status["used"][0]
    watch(rig, 1)
    assert rig.controller.marker.status["used"][0] >= used + 7


def test_the_limb_does_not_chase_a_reflection():
    rig = bent(rate=200)
    watch(rig, 6)
    before, moves = hand(rig), []
    for _ in range(10):
        stare(rig, 2, before + np.array([0, 0.02, 0]), 0.002)
        moves.append(np.linalg.norm(hand(rig) - before))
    assert max(moves) < 0.06 and moves[-1] < 0.01 and hand_error(rig) < 0.005


def test_a_true_marker_on_a_worn_body_does_not_pass_for_stuck():
    for seed in range(8):
        rig = Rig(worn=seed, rate=200)
        for goal in np.random.default_rng(seed).uniform(*rig.robot.joint_limits.T, (10, 5)):
            rig.send(JointTrajectory(rig.robot.joint_names, [2.0], [goal]))
            watch(rig, 2)
        assert not any("stays in one place" in event.text for event in rig.controller.events)


def test_markers_cannot_lead_the_estimate_past_max_error_in_small_steps():
    rig = Rig(noise=0, rate=200)
    rig.move(**BENT)
    rig.send(Tune("marker", {"max_error": 0.05}))
    for step in range(1, 5):
        watch(rig, 5, [0, 0, 0.03 * step])
    assert 0.02 < hand_error(rig) < 0.05


def test_a_marker_that_is_repeated_or_out_of_order_is_not_used():
    rig = bent()
    watch(rig, 1)
    time, status = rig.backend.time, rig.controller.marker.status
    rig.send(Marker(hand(rig), time))
    rig.run(0.1)
    before = status["used"] + status["rejected"]
    for older in (0.0, 0.1):
        rig.send(Marker(hand(rig), time - older))
        rig.run(0.1)
    assert status["used"] + status["rejected"] == before


def test_it_recovers_from_a_wire_that_has_slipped():
    rig = bent()
    watch(rig, 2)
    for _ in range(500):
        rig.backend.actuators["zero"][rig.robot.muscle_names.index("brachialis")] += 2e-5
        rig.step()
    assert hand_error(rig) > 0.015
    watch(rig, 5)
    assert hand_error(rig) < 0.004 and not rig.controller.stop_reason


def test_a_stuck_encoder_is_still_found():
    rig = bent()
    watch(rig, 1)
    stuck = rig.readings.muscles["length"][11]
    rig.backend.tamper = lambda readings: readings.muscles["length"].__setitem__(11, stuck)
    rig.send(JointTrajectory.to({"elbow": 0.2}, 4.0))
    watch(rig, 4)
    assert "its encoder is stuck" in rig.controller.faults.latched[11]


def test_a_flood_of_markers_fills_neither_the_queue_nor_the_events():
    rig = Rig()
    for _ in range(3):
        receipts = {rig.controller.submit(Marker([0, 0, 1], time=1.7e9)) for _ in range(200)}
        rig.send(JointTrajectory.to({"elbow": 1.0}))
        assert "use_sim_time" in receipts.pop().refusal and not receipts
    assert len(rig.controller.events) == 1


def test_markers_that_cannot_be_used_are_refused():
    rig = Rig()
    rig.run(1)
    for marker, reason in [
        (Marker([0, np.nan, 0]), "three finite numbers"),
        (Marker([0, 0]), "three finite numbers"),
        (Marker("here"), "malformed"),
        (Marker([0, 0, 1], np.nan), "finite"),
        (Marker([0, 0, 1], 0.2), "within 0.5 s"),
    ]:
        with pytest.raises(Refused, match=reason):
            rig.send(marker)
    rig.send(Stop())
    with pytest.raises(Refused, match="stopped"):
        rig.send(Marker(hand(rig)))
    with pytest.raises(Refused, match="end_effector"):
        Rig("assorted.xml").send(Marker([0, 0, 1]))


@pytest.mark.parametrize("begin", [20, 457, 462])
def test_learning_replays_exactly(begin):
    rig = Rig(worn=1)
    rig.send(JointTrajectory.to(BENT, 1.0))
    rig.assert_replays_exactly(900, begin, lambda tick: tick % 100 == 50 and rig.controller.submit(Marker(hand(rig))))
    assert rig.controller.estimator.length_errors.any()
