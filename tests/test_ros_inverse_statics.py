"""Babbling and reaching through the real graph, in lockstep, and the example that does both without it."""

import math
import re
import runpy
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2, or the `ros` extra")

from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Point, PointStamped
from sensor_msgs.msg import JointState
from test_ros import ARM, Rig

import myoloop
from myoloop.cli import main
from myoloop.learning.inverse_statics.bags import read_traces
from myoloop.learning.inverse_statics.collecting import babble_statics
from myoloop.ros import watched_graph
from myoloop.ros.client import private_graph, trajectory_message
from myoloop.ros.messages import set_seconds
from myoloop.ros.statics_babbling import SeenGraph

EXAMPLES = Path(__file__).parents[1] / "examples"
BOARDS = EXAMPLES / "hardware/arm_moteus.yaml"
SCHEMAS = Path(__file__).parent / "schemas"
LEG = myoloop.load_robot("leg")
HASTY = "memory:=0.3", "patience:=0.5", "gain:=3.0", "speed:=0.3"  # since each step of a graph is costly
REMAPS = ["--ros-args", "-r", "/diagnostics:=diagnostics"]
NEAR, FAR = LEG.tip_position([0.25, 0.7]), LEG.tip_position([0.5, 0.8])


def stamped(position, stamp=0.0):
    message = PointStamped(point=Point(**dict(zip("xyz", map(float, position), strict=True))))
    set_seconds(message.header.stamp, stamp)
    return message


class Reacher(Rig):
    """While `is_filming`, it also plays a camera, at 25 Hz with 0.3 mm of noise."""

    def __init__(self, client, robot):
        self.robot, self.is_filming, self.noise, self.statuses = robot, False, np.random.default_rng(0), []
        super().__init__(client)
        client.node.create_subscription(DiagnosticStatus, "target_status", self.statuses.append, 10)
        client.record(JointState, "muscle_states")  # by now the graph knows of the earlier subscription

    @property
    def tip(self):
        return self.robot.tip_position([self.angle(name) for name in self.robot.joint_names])

    @property
    def status(self):
        return {pair.key: pair.value for pair in self.statuses[-1].values} if self.statuses else {}

    def run(self, seconds):
        for _ in range(round(100 * seconds)):
            super().run(0.01)
            if self.is_filming and round(100 * self.time) % 4 == 0:
                self.client.publish("marker/point", stamped(self.noise.normal(self.tip, 3e-4), self.time))

    def until(self, progress):
        self.run_until(lambda: self.status.get("progress") == progress)

    def aim(self, position, stamp=0.0):
        """Return the answer's words."""
        self.statuses.clear()
        self.client.publish("target_point", stamped(position, stamp))
        self.run_until(lambda: self.status.get("target") == " ".join(map(str, position)))
        return self.statuses[-1].message

    def final_miss(self, target, seconds=0.5):
        """The true distance, `seconds` after it first says that it has arrived."""
        self.until("arrived")
        self.run(seconds)
        return np.linalg.norm(self.tip - target)

    def drift(self, seconds):
        before = self.tip
        self.run(seconds)
        return np.linalg.norm(self.tip - before)


@contextmanager
def reacher(robot, *options):
    arguments = [robot.name, f"--inverse-statics={SCHEMAS / robot.name}_servo_format1.npz", "--lockstep", "--rate=200"]
    settings = [word for setting in HASTY for word in ("-p", f"inverse_statics.{setting}")]
    with private_graph([*arguments, *options], settings) as client:
        yield Reacher(client, robot)


@pytest.fixture(scope="module")
def leg():
    with reacher(LEG, "--backend=mujoco") as rig:
        yield rig


@pytest.fixture
def babble(leg, monkeypatch, tmp_path):
    """Runs the command on the leg's graph, which is stepped whenever the babbling waits for its clock."""
    run_until = SeenGraph.run_until

    def stepping(graph, time):
        leg.run(time - leg.time)
        run_until(graph, time - 1e-6)

    monkeypatch.setattr(SeenGraph, "run_until", stepping)
    monkeypatch.setattr(watched_graph, "LONGEST_SILENCE", math.inf)
    command = ["inverse-statics", "babble", "leg", f"-o={tmp_path}/bag", f"--running={leg.client.node.get_namespace()}"]
    return lambda *options: main([*command, "--duration=2", *options, *REMAPS])


def test_the_example_traces_its_ellipse_with_and_without_a_muscle(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLES / "reach_without_model.py"))
    whole, maimed = map(float, re.findall(r"([\d.]+) mm", capsys.readouterr().out))
    assert max(whole, maimed) < 8
    assert (tmp_path / "results/reach_without_model.png").exists()


def test_a_file_of_another_robot_is_refused_before_the_boards_are_opened(capsys):
    assert main(["up", "arm", "--hardware=absent.yaml", f"--inverse-statics={SCHEMAS}/leg_servo_format1.npz"]) == 2
    assert re.search("format1.npz.*another robot", capsys.readouterr().err)


def test_boards_reach_by_live_markers_and_not_by_a_bag_s():
    """It comes before the leg's graph starts, which would use processor time while it waited."""
    pytest.importorskip("can", reason="needs the `boards` extra")
    with reacher(ARM, f"--hardware={BOARDS}", "--emulate") as rig:
        assert rig.call("enable").success
        rig.run(0.3)
        start, target = rig.tip, rig.tip + np.array([0.05, 0.0, 0.02])
        for stamp, reason in ((rig.time - 0.6, "robot's clock"), (0.0, "no stamp")):
            while reason not in rig.client.diagnostic("marker")["last_refusal"]:
                rig.client.publish("marker/point", stamped(start, stamp))
                assert "not in sight" in rig.aim(target)
        rig.is_filming = True
        assert "stale" in rig.aim(target, rig.time - 0.6)
        rig.run(0.3)
        assert np.linalg.norm(rig.tip - start) < 0.005  # no refused target was kept for later
        rig.aim(target, rig.time)
        assert rig.final_miss(target) < 0.01


def test_once_agreed_a_graph_babbles_as_a_loop_does(babble, tmp_path, monkeypatch):
    """It is the leg's first test, so that both start from home."""
    monkeypatch.setattr("builtins.input", lambda _: "no")
    assert babble() == 1 and not (tmp_path / "bag").exists()
    assert babble("--yes", "--seed=3") == 0
    (trace,) = read_traces(tmp_path / "bag", LEG)
    twin = babble_statics(myoloop.Loop(myoloop.MujocoSimulator(LEG, 200)), 2, seed=3)
    assert np.allclose(trace.activations, twin.activations, atol=0.01)
    assert np.linalg.norm(trace.tips - twin.tips, axis=1).max() < 0.2 * np.ptp(twin.tips, axis=0).max()


def test_babbling_takes_markers_in_the_place_of_the_sensor_but_not_frozen_ones(leg, babble):
    remaps = [*REMAPS, "-r", "marker/point:=camera"]
    with watched_graph.babbling_node(leg.client.node.get_namespace(), remaps) as node:
        graph = SeenGraph(node, LEG)

        def film(position):
            graph.client.publish("camera", stamped(position))
            graph.run_until(leg.time + 0.02)
            return graph.tip[1]

        beside = leg.tip + np.array([0.0, 0.02, 0.0])
        graph.client.wait_for("the marker", lambda: film(leg.noise.normal(beside, 3e-4)) > 0.01, 20)
        graph.client.wait_for("the tip to be lost", lambda: np.isnan(film(beside)), 20)


def test_it_alone_takes_a_target_and_says_when_it_has_arrived(leg):
    assert leg.aim(NEAR).startswith("moving")
    node = leg.client.node
    [taker] = node.get_subscriptions_info_by_topic(node.resolve_topic_name("target_point"))
    assert taker.node_name == "inverse_statics"
    assert leg.final_miss(NEAR) < 0.004
    assert leg.latest(PointStamped, "commanded/tip_position").point == stamped(NEAR).point
    commanded, measured = (leg.latest(JointState, topic) for topic in ("commanded/contractions", "muscle_currents"))
    assert commanded.name == measured.name and commanded.effort == pytest.approx(measured.effort, abs=0.05)
    assert "finite" in leg.aim([np.nan, 0.0, 0.0])


def test_a_target_out_of_reach_ends_at_the_nearest_point(leg):
    leg.aim(NEAR + np.array([0.0, 0.1, 0.0]))  # beside the plane in which the leg moves
    leg.until("out of reach")
    assert float(leg.status["miss_m"]) == pytest.approx(0.1, abs=0.003)
    leg.run_until(lambda: leg.client.statuses["reach"].message.startswith("out of reach"))
    assert leg.client.statuses["reach"].level == DiagnosticStatus.WARN
    assert np.linalg.norm(leg.tip - NEAR) < 0.02


def test_a_stop_drops_the_target_and_forbids_babbling(leg, babble, capsys):
    leg.aim(FAR)
    leg.run(0.1)
    assert leg.call("stop").success
    leg.until("idle")
    assert "stopped" in leg.aim(NEAR)
    assert babble("--yes") == 2 and "has stopped" in capsys.readouterr().err
    assert leg.call("reset").success
    assert leg.drift(0.5) < 0.01 and np.linalg.norm(leg.tip - FAR) > 0.05


def test_a_trajectory_takes_the_muscles_back(leg):
    leg.aim(FAR)
    leg.client.publish("joint_trajectory", trajectory_message(["hip", "knee"], [0.6], [[0.2, 0.7]]))
    leg.until("idle")
    leg.run(1.0)
    assert [leg.angle("hip"), leg.angle("knee")] == pytest.approx([0.2, 0.7], abs=0.03)


def test_once_markers_have_come_their_silence_holds_the_posture(leg):
    """It is the leg's last test, since the simulator's own tip is not used again."""
    leg.is_filming = True
    leg.aim(FAR)
    leg.run(0.1)
    leg.is_filming = False
    leg.until("out of sight")
    leg.until("forgotten")
    assert "not in sight" in leg.aim(NEAR)
    leg.is_filming = True
    assert leg.drift(0.5) < 0.01 and np.linalg.norm(leg.tip - FAR) > 0.05
    leg.aim(FAR)
    assert leg.final_miss(FAR) < 0.004
