"""Babbling: its moves, what it does when things go wrong, and `myoloop babble` on each kind of robot."""

import os
import re
import signal
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from rig import ROBOTS, Rig, pendulum_with, robot
from scipy.stats import kstest

import myoloop
from myoloop.cli import main
from myoloop.control.controller import Phase
from myoloop.control.holding import torque_shortfall
from myoloop.errors import InputError
from myoloop.learning.babbling import Babbler, BabblingStopped
from myoloop.learning.bags import BagWriter, read_recording
from myoloop.learning.collecting import MARKER_NOISE, MARKER_RATE, babble

PENDULUM = str(ROBOTS / "pendulum.yaml")
SIMULATED = ["babble", PENDULUM, "--backend", "mujoco"]
BOARDS = ["babble", "arm", "--hardware", str(Path(__file__).parents[1] / "examples/hardware/arm_odrive.yaml")]
MUSCLES = "muscles: {raise: {pulleys: {swing: -0.04}}, lower: {pulleys: {swing: 0.04}}}\n"


def goals(babbler, count):
    return np.array([move.positions[0] for move in islice(babbler.moves(), count)])


def test_goals_spread_evenly_within_the_bounds_and_follow_the_seed():
    arm = robot("arm")
    drawn = goals(Babbler(arm, 3, {"elbow": (1.0, 1.5)}, share=0.5), 64)
    bounds = (arm.joint_limits + arm.home[:, None]) / 2
    bounds[arm.joint_names.index("elbow")] = 1.0, 1.5
    for angles, (low, high) in zip(drawn.T, bounds, strict=True):
        assert low <= angles.min() and angles.max() <= high
        assert kstest(angles, "uniform", (low, high - low)).statistic < 0.03  # independent draws give about 0.1
    directions = np.sign(np.diff(drawn, axis=0))
    assert np.abs(np.corrcoef(directions.T) - np.eye(5)).max() < 0.5
    assert np.array_equal(goals(Babbler(arm, 3), 4), goals(Babbler(arm, 3), 4))
    assert not np.allclose(goals(Babbler(arm, 3), 4), goals(Babbler(arm, 4), 4))


def test_a_weak_robot_is_sent_only_where_it_can_hold_with_strength_to_spare(tmp_path):
    joints = "joints: {swing: {range: [-1.2, 1.2]}}\n"
    strength = 10 + abs(robot("pendulum.yaml").gravity_torque([0.8])[0]) / 0.04
    weak = pendulum_with(tmp_path, f"{joints}{MUSCLES}winch: {{min_tension: 10, max_tension: {strength}}}")
    babbler = Babbler(weak)
    drawn = goals(babbler, 32)
    assert 0.3 < np.abs(drawn).max() < 0.7
    assert not any(torque_shortfall(weak, goal).any() for goal in drawn)
    assert all("could not hold swing" in reason for reason in babbler.skipped) and babbler.skipped
    joints = weak.joints.copy()
    joints["home"] = 1.0
    with pytest.raises(InputError, match="even at home, the muscles could not hold swing"):
        Babbler(weak.variant(joints=joints))


def test_no_move_passes_through_an_obstacle(tmp_path):
    (tmp_path / "post.xml").write_text("""
        <mujoco><compiler angle="radian"/><worldbody>
          <body name="post" pos="-0.2 0 -0.3464"><geom size="0.01"/></body>
          <body name="rod"><joint name="swing" axis="0 1 0" range="-1.5 1.5"/>
            <geom type="capsule" size="0.01" fromto="0 0 0 0 0 -0.5"/></body></worldbody>
          <tendon><fixed name="a"><joint joint="swing" coef="0.04"/></fixed>
            <fixed name="b"><joint joint="swing" coef="-0.04"/></fixed></tendon>
          <actuator><motor tendon="a" ctrlrange="-300 0"/><motor tendon="b" ctrlrange="-300 0"/></actuator>
        </mujoco>""")
    babbler = Babbler(myoloop.load_robot(tmp_path / "post.xml"))
    drawn = goals(babbler, 48)
    nearest = np.radians(30) - np.arcsin((0.01 + 0.01 + babbler.settings.clearance) / 0.4)
    assert nearest - 0.1 < drawn.max() < nearest and drawn.min() < -1
    assert set(babbler.skipped) == {"post would come too near rod"}


def test_the_arm_moves_gently_is_recorded_in_rounds_and_ends_at_home():
    rig, arm = Rig(), robot("arm")
    babbler = Babbler(arm, 1)
    rounds = list(babble(rig, 8, babbler, marker=True, round_time=3))
    assert [round(part.duration) for part in rounds[:-1]] == [3] * (len(rounds) - 1) and len(rounds) > 2
    times, lengths, angles, seen, markers = (
        np.concatenate([getattr(part, field) for part in rounds])
        for field in ("times", "lengths", "estimates", "marker_times", "markers")
    )
    assert np.allclose(np.diff(times), 0.01) and np.allclose(np.diff(seen), 1 / MARKER_RATE, atol=0.002)
    pace = 1.2 * babbler.settings.pace
    assert (np.abs(np.diff(angles, axis=0)) / 0.01 < pace * arm.joints["max_speed"]).all()
    assert (np.abs(lengths[10:] - lengths[:-10]) / 0.1 < 1.3 * pace * arm.muscles["max_speed"]).all()
    assert np.ptp(angles, axis=0).min() > 0.3
    assert np.abs(rig.backend.true_joints() - arm.home).max() < 0.03
    tips = [arm.tip_position([np.interp(time, times, column) for column in angles.T]) for time in seen]
    assert np.std(markers - tips) == pytest.approx(MARKER_NOISE, rel=0.3)


def test_passive_joints_are_left_alone_and_servos_take_part():
    rig = Rig("assorted.xml")
    babbler = Babbler(rig.robot)
    (recording,) = babble(rig, 4, babbler, round_time=99)
    assert "dangle" not in next(babbler.moves()).names
    assert not babbler.skipped and np.ptp(recording.encoders[:, 0]) > 0.1


def test_it_goes_on_without_a_broken_muscle_which_is_masked():
    rig, broken = Rig(worn=1), robot("arm").muscle_names.index("biceps")
    babbler = Babbler(rig.robot)
    rounds = babble(rig, 10, babbler, round_time=2)
    assert np.isfinite(next(rounds).lengths).all()
    rig.backend.break_wire("biceps")
    *_, last = rounds
    assert np.flatnonzero(np.isnan(last.lengths).any(axis=0)).tolist() == [broken]
    assert babbler.made > 3 and rig.controller.phase is Phase.ACTIVE


def test_a_stop_ends_it_after_the_data_so_far():
    rig = Rig("pendulum.yaml")
    rounds = babble(rig, 10, round_time=1)
    next(rounds)
    rig.backend.tamper = lambda readings: readings.time > 1.5 and rig.controller.submit(myoloop.Stop("the button"))
    assert next(rounds).duration == pytest.approx(0.5, abs=0.03)
    with pytest.raises(BabblingStopped, match="stopped: the button"):
        next(rounds)


@pytest.mark.parametrize("busy_time", [1.0, 60.0])
def test_it_waits_a_little_for_another_source_and_then_gives_up(busy_time):
    rig = Rig("pendulum.yaml")
    rig.send(myoloop.JointTrajectory.to({"swing": 0.0}, busy_time, source="planner"))
    babbler = Babbler(rig.robot)
    if busy_time > 10:
        with pytest.raises(BabblingStopped, match=r"refused.*planner"):
            list(babble(rig, 3, babbler))
    else:
        list(babble(rig, 3, babbler))
    assert babbler.skipped and (babbler.made > 1) == (busy_time < 10)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--duration", "nan"], "--duration must be positive"),
        (["--share", "2"], "share: .* 1"),
        (["--seed", "-1"], "seed must not be negative"),
        (["--range", "swing=0:2"], r"range of swing must rise within \[-1.2, 1.2\]"),
        (["--range", "swign=0:1"], "did you mean 'swing'"),
        (["--range", "swing"], "JOINT=LOW:HIGH"),
        (["--running"], "--backend does not go with --running"),
        (["--rate", "5"], "rate must be between"),
    ],
)
def test_bad_options_are_refused_and_leave_nothing_behind(tmp_path, capsys, options, message):
    assert main([*SIMULATED, "-o", str(tmp_path / "bag"), *options]) == 2
    assert re.search(message, capsys.readouterr().err)
    assert not any(tmp_path.iterdir())


def test_an_existing_folder_is_never_written_to(tmp_path):
    with pytest.raises(InputError, match="exists already"):
        BagWriter(tmp_path, robot("arm"))


def test_an_interrupt_keeps_what_was_recorded(tmp_path, monkeypatch):
    step = myoloop.Loop.step

    def interrupted(loop):
        step(loop)
        if loop.controller.ticks == 3000:
            os.kill(os.getpid(), signal.SIGINT)

    monkeypatch.setattr(myoloop.Loop, "step", interrupted)
    assert main([*SIMULATED, "-o", str(tmp_path / "bag")]) == 130
    assert read_recording(tmp_path / "bag", robot("pendulum.yaml")).duration == pytest.approx(3, abs=0.05)


def test_boards_move_only_once_agreed_and_are_off_before_anything_is_written(tmp_path, monkeypatch):
    pytest.importorskip("can")
    loops, phases, enable, write = [], [], myoloop.Loop.enable, BagWriter.write
    monkeypatch.setattr(myoloop.Loop, "enable", lambda loop: (loops.append(loop), enable(loop)))
    monkeypatch.setattr(BagWriter, "write", lambda *both: (phases.append(loops[0].controller.phase), write(*both)))
    arguments = [*BOARDS, "--emulate", "-o", str(tmp_path / "bag"), "--duration", "0.5", "--share", "0.1", "--rate=200"]

    monkeypatch.setattr("builtins.input", lambda _: "no")
    assert main(arguments) == 1 and not loops and not any(tmp_path.iterdir())
    monkeypatch.setattr("builtins.input", lambda _: "yes")
    assert main(arguments) == 0 and phases == [Phase.DISABLED]
    assert read_recording(tmp_path / "bag", robot("arm")).duration > 2


def test_a_running_graph_is_moved_and_recorded_with_its_marker(tmp_path, capsys):
    pytest.importorskip("rclpy", reason="needs ROS 2, or the `ros` extra")
    from std_srvs.srv import Trigger

    from myoloop.ros.client import private_graph

    with private_graph([PENDULUM, "--backend", "mujoco", "--priority", "0", "--rate", "200"]) as client:
        namespace, pendulum = client.node.get_namespace(), robot("pendulum.yaml")
        remaps = ["--ros-args", "-r", "/diagnostics:=diagnostics", "-r", "marker/point:=tip_position"]
        options = ["--running", namespace, "--yes", "--duration", "0.5", *remaps]
        assert main(["babble", "leg", "-o", str(tmp_path / "other"), *options]) == 2
        assert main(["babble", PENDULUM, "-o", str(tmp_path / "bag"), *options]) == 0
        client.call(Trigger, "stop")
        assert main(["babble", PENDULUM, "-o", str(tmp_path / "stopped"), *options]) == 2
    assert re.search(r"another robot(.|\n)*has stopped", capsys.readouterr().err)
    assert [path.name for path in tmp_path.iterdir()] == ["bag"]
    recording = read_recording(tmp_path / "bag", pendulum)
    first = goals(Babbler(pendulum), 1)[0, 0]
    assert np.nanmin(np.abs(recording.estimates - first)) < 0.05
    assert np.nanmax(np.abs(recording.estimates[-5:])) < 0.05
    assert np.linalg.norm(recording.markers - pendulum.tip_position([first]), axis=1).min() < 0.02
