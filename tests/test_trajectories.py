import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rig import Rig, pendulum_with, robot

from myoloop import JointTrajectory, Refused, TargetPoint
from myoloop.control.reference import Reference
from myoloop.control.waypoints import WaypointChecker

DT, RAMP = 1e-3, 0.35
DEGREE = math.radians(1)


def new_reference():
    return Reference(robot("pendulum.yaml"), robot("pendulum.yaml").posed([0]), DT)


def play(reference, start, seconds):
    history = []
    for tick in range(round(seconds / DT)):
        reference.update(start + tick * DT)
        history.append(reference.motion[:, 0].copy())
    return np.array(history)


def follow(reference, now, *waypoints, **options):
    trajectory = JointTrajectory(["swing"], *waypoints, **options)
    return reference.follow(WaypointChecker(robot("pendulum.yaml"))(trajectory, RAMP).still_ahead(now), now)


def test_one_waypoint_is_a_minimum_jerk_move():
    reference = new_reference()
    follow(reference, DT, [2.0 - DT], [[1.0]])
    s = np.arange(1, 2001) / 2000
    assert play(reference, DT, 2)[:, 0] == pytest.approx(10 * s**3 - 15 * s**4 + 6 * s**5)


def test_waypoints_are_passed_on_time_without_stopping():
    reference = new_reference()
    follow(reference, 0, [1, 2, 3], [[0.3], [0.7], [1.0]])
    history = play(reference, 0, 3.5)
    assert history[[1000, 2000, 3000, -1], 0] == pytest.approx([0.3, 0.7, 1.0, 1.0])
    assert history[2000, 1] > 0.2
    assert not reference.is_moving


def test_a_later_start_is_waited_for():
    reference = new_reference()
    follow(reference, 0, [1.0], [[1.0]], start=2.0)
    assert play(reference, 0, 3.1)[[2000, 2500, 3000], 0] == pytest.approx([0, 0.5, 1], abs=0.002)


def test_a_stream_stamped_ahead_is_followed():
    reference = new_reference()
    for step in range(200):
        follow(reference, step * 0.01, [0.1], [[1.0]], start=step * 0.01 + 0.2)
        history = play(reference, step * 0.01, 0.01)
    assert history[-1, 0] == pytest.approx(1.0, abs=0.01)


def test_a_goal_for_now_cancels_one_that_waits():
    reference = new_reference()
    follow(reference, 0, [1.0], [[1.0]], start=2.0)
    follow(reference, 0, [1.0], [[-0.5]])
    assert play(reference, 0, 4)[-1, 0] == pytest.approx(-0.5)


def test_a_distant_waypoints_velocity_gets_only_a_short_run_up():
    reference = new_reference()
    follow(reference, 0, [5.0], [[0.0]], [[1.0]])
    history = play(reference, 0, 5.5)
    assert history[5000, :2] == pytest.approx([0, 1], abs=1e-6)
    assert np.abs(history[:, 0]).max() < 0.1


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.floats(-1.2, 1.2), st.floats(0, 3), st.floats(0.002, 0.6)), min_size=1, max_size=6))
def test_any_stream_of_goals_gives_a_smooth_reference_within_limits(goals):
    reference, now, pieces = new_reference(), 0.0, []
    for goal, duration, wait in goals:
        follow(reference, now, [duration], [[goal]])
        pieces.append(play(reference, now, wait))
        now += len(pieces[-1]) * DT
    position, velocity, _ = np.concatenate([*pieces, play(reference, now, max(reference.ends[0] - now, 0) + 0.3)]).T
    assert position[-1] == pytest.approx(goal)
    assert np.abs(position).max() <= 1.2
    assert np.abs(np.diff(position)).max() / DT <= 4 * 1.1
    assert np.abs(np.diff(velocity)).max() / DT <= 4 / RAMP * 2


@pytest.mark.parametrize(("name", "rate"), [("arm", 1000), ("arm", 200), ("leg", 1000), ("humanoid", 1000)])
def test_the_body_follows_random_moves_through_noise_and_delay(name, rate):
    rig, random = Rig(name, rate=rate, noise=0), np.random.default_rng(0)
    start, s = rig.robot.home, np.linspace(0, 1, 2 * rate)[:, None]
    for _ in range(2):
        goal = random.uniform(*rig.robot.joint_limits.T)
        rig.send(JointTrajectory(rig.robot.joint_names, [2.0], [goal]))
        error = rig.record(2).joints - (start + (goal - start) * (10 * s**3 - 15 * s**4 + 6 * s**5))
        assert np.sqrt(np.mean(error**2)) < DEGREE
        start = goal


def test_joints_are_commanded_by_name_and_the_others_carry_on():
    rig = Rig()
    rig.send(JointTrajectory.to({"elbow": 1.5, "shoulder_pitch": 0.8}, 1.5))
    rig.run(0.5)
    rig.move(1.5, forearm=0.5, shoulder_pitch=0.2)
    assert rig.backend.true_joints() == pytest.approx([0.2, 0.1, 0, 1.5, 0.5], abs=DEGREE)


def test_a_torque_beyond_the_muscles_is_reported_with_its_shortfall(tmp_path):
    winch = "winch: {max_tension: 30, tension_margin: 0}"
    rig = Rig(pendulum_with(tmp_path, f"muscles: {{raise: {{pulleys: {{swing: -0.04}}}}}}\n{winch}"))
    posture = rig.controller.posture
    rig.move(swing=0.4)
    assert posture.feasible
    rig.send(JointTrajectory.to({"swing": 1.4}, 0.8))
    rig.run(0.25)
    assert not posture.feasible
    assert posture.allocator.residual == pytest.approx(posture.torque - 30 * 0.04)


def test_a_payloads_sag_is_worked_off():
    rig = Rig()
    rig.move(elbow=1.5)
    rig.backend.attach_payload(1.0)
    rig.run(4)
    assert rig.joint("elbow") == pytest.approx(1.5, abs=DEGREE)


@pytest.mark.parametrize("name", ["arm", "leg", "humanoid"])
def test_every_reachable_point_is_accepted(name):
    rig, random = Rig(name), np.random.default_rng(0)
    for _ in range(40):
        point = rig.robot.tip_position(random.uniform(*rig.robot.joint_limits.T))
        move = rig.controller.submit(TargetPoint(point)).input
        q = rig.robot.home
        q[[rig.robot.joint_names.index(joint) for joint in move.names]] = move.positions[0]
        assert rig.robot.tip_position(q) == pytest.approx(point, abs=0.002)


def test_a_sine_streamed_with_velocities_is_followed_on_time():
    reference, errors = new_reference(), []
    for now in np.arange(400) * 0.01:
        follow(reference, now, [0.05], [[0.5 - 0.5 * math.cos(3 * (now + 0.05))]], [[1.5 * math.sin(3 * (now + 0.05))]])
        errors.append(play(reference, now, 0.01)[0, 0] - (0.5 - 0.5 * math.cos(3 * now)))
    assert np.abs(errors).max() < 0.005


@pytest.mark.parametrize("lead", [0, 0.05])
def test_overlapping_windows_that_begin_at_their_stamp_are_followed_on_time(lead):
    reference, window, errors = new_reference(), np.arange(50) * 0.01, []
    for now in np.arange(150) * 0.02:
        follow(reference, now, window, 0.5 - 0.5 * np.cos(2.5 * (now + lead + window[:, None])), start=now + lead)
        errors.append(play(reference, now, 0.02)[0, 0] - (0.5 - 0.5 * math.cos(2.5 * now)))
    assert np.abs(errors).max() < 0.02


def test_a_dense_trajectory_with_rounded_positions_is_followed():
    reference, s = new_reference(), np.arange(2001) / 2000
    path = 10 * s**3 - 15 * s**4 + 6 * s**5
    follow(reference, 0, 2 * s, path.round(4)[:, None])
    assert play(reference, 0, 2.001)[:, 0] == pytest.approx(path, abs=0.002)


def test_the_hand_reaches_a_point():
    rig = Rig(noise=0)
    rig.send(TargetPoint([0.4, 0.3, 0.8]))
    rig.run(3)
    assert rig.robot.tip_position(rig.backend.true_joints()) == pytest.approx([0.4, 0.3, 0.8], abs=0.005)


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (JointTrajectory.to({"elbow": math.nan}), "finite"),
        (JointTrajectory.to({"elbwo": 1}), "unknown joint 'elbwo'; did you mean 'elbow'"),
        (JointTrajectory.to({"elbow": 90}), r"position 90 for elbow is outside \[0.1, 2.1\]"),
        (JointTrajectory.to({}), "one or more joint names"),
        (JointTrajectory(["elbow", "elbow"], [1], [[1, 1]]), "named twice"),
        (JointTrajectory(["elbow"], [1], [[1, 1]]), "must have shape"),
        (JointTrajectory(["elbow"], [2, 1], [[1], [1]]), "must rise"),
        (JointTrajectory(["elbow"], [1, 1.1], [[0.2], [2]]), "speed .* for elbow"),
        (JointTrajectory(["elbow"], [1, 3], [[2], [2]], [[3], [0]]), "between waypoints"),
        (JointTrajectory(["elbow"], np.arange(10_001), np.ones((10_001, 1))), "1 to 10000 waypoints"),
        (JointTrajectory(["elbow"], [1], [[1]], start=-5), "ended 4"),
        (JointTrajectory(["elbow"], [1], [[1]], start=1.8e9), "another clock"),
        (JointTrajectory(["elbow"], [2], [[1.3]], [[0]], [[100]]), "acceleration 100"),
        (JointTrajectory(["elbow"], [0.6], [[2.0]], [[3]]), "to stop after the last waypoint"),
        (JointTrajectory(["elbow"], [1], [[1]], source=None), "source's name"),
        (JointTrajectory(None, [1], [[1]]), "malformed"),
        (TargetPoint([1e200, 0, 0]), "outside"),
        (TargetPoint([2, 0, 0]), "out of reach"),
        (TargetPoint([0, math.inf, 0]), "finite"),
    ],
)
def test_a_bad_goal_is_refused_and_nothing_moves(command, reason):
    rig = Rig()
    with pytest.raises(Refused, match=reason):
        rig.send(command)
    assert np.abs(rig.record(0.3).joints - rig.robot.home).max() < 0.1 * DEGREE


def test_a_swing_is_judged_by_the_moment_arms_on_its_way_before_it_is_held_up():
    arm = robot("arm")
    start, goal = np.array([1.5, 0.1, 0, 0.3, 0]), np.array([-0.4, 0.1, 0, 0.3, 0])
    reference = Reference(arm, arm.posed(start), DT)
    reference.hold(np.arange(5), start)
    move = WaypointChecker(arm)(JointTrajectory(arm.joint_names, [0.1], [goal]), RAMP)
    reference.follow(move.still_ahead(0), 0)
    lengths = []
    for tick in range(1100):
        reference.update(tick * DT)
        lengths.append(arm.muscle_lengths(reference.motion[0]))
    by_first_arms = 1.875 * np.abs(arm.muscle_jacobian(start) @ (goal - start)).max() / (0.7 * 0.3)
    assert reference.ends[0] < by_first_arms - 0.02
    assert np.abs(np.diff(lengths, axis=0)).max() / DT < 0.85 * 0.3
