"""The learner node and the graph's side of it, in their real processes. The graph runs in lockstep."""

import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2, or the `ros` extra")

from PIL import Image
from rclpy.node import Node
from rig import ROBOTS, robot
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray, String
from test_ros import Rig

from myoloop.body.deviations import Kind, deviations
from myoloop.cli import main
from myoloop.ros import qos
from myoloop.ros.client import private_graph, trajectory_message
from myoloop.ros.listener import Listener
from myoloop.ros.processes import child_process
from myoloop.ros.schema_messages import SchemaMessage
from myoloop.schema.body_schema import BodySchema
from myoloop.schema.kinds import load_schema
from myoloop.schema.storage import fingerprint, write_schema

ROOT = Path(__file__).parents[1]
ARM = robot("arm")
QUICK = ["--backend=mujoco", "--rate=200"]


@pytest.fixture
def encoded(tmp_path):
    """The file of an arm that has encoders on its elbow and shoulder."""
    text = (ROOT / "config/arm.yaml").read_text().replace("../urdf", str(ROOT / "urdf"))
    (path := tmp_path / "arm.yaml").write_text(
        re.sub(r"((?:shoulder_\w+|elbow): \{)range", r"\1encoder: true, range", text)
    )
    return path


@contextmanager
def graph(log, *arguments):
    with log.open("w") as stream, private_graph([*map(str, arguments), *QUICK, "--lockstep"], stderr=stream) as client:
        rig = Rig(client)
        shown = client.record(Float64MultiArray, "schema", qos.LATCHED)
        rig.in_use = lambda: SchemaMessage.unpacked(shown[-1])
        yield rig


def with_longer_biceps(by):
    terms = deviations(ARM).terms
    is_chosen = (terms["kind"] == Kind.OFFSET) & (terms["owner"] == ARM.muscle_names.index("biceps"))
    return BodySchema(ARM, by * is_chosen)


def test_a_schema_is_learned_and_saved_and_outlives_its_learner(tmp_path, encoded):
    file, log, random = tmp_path / "arm.npz", tmp_path / "log", np.random.default_rng(0)
    with graph(log, encoded, "--worn=1", "--learn", file) as rig:
        client, pid = rig.client, rig.client.process.pid
        assert client.record(JointState, "joint_encoders")[-1].name == ARM.joint_names[:4]
        client.wait_for("the learner", lambda: "learning" in client.statuses, 600)
        while "to move" not in client.statuses["learning"].message:
            assert rig.time < 100
            rig.run(1)
        while not file.exists():
            assert rig.time < 600 and int(client.diagnostic("learning")["dropped"]) < 4, client.diagnostic("learning")
            client.publish(
                "joint_trajectory", trajectory_message(ARM.joint_names, [2], [random.uniform(*ARM.joint_limits.T)])
            )
            rig.run(2)
        rig.run_until(lambda: np.array_equal(load_schema(file, ARM).deviations, rig.in_use().deviations))

        [learner] = map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
        assert os.getpriority(os.PRIO_PROCESS, learner) > os.getpriority(os.PRIO_PROCESS, pid)
        assert "torch" not in Path(f"/proc/{pid}/maps").read_text()
        os.kill(learner, signal.SIGKILL)
        rig.run_until(lambda: "learner has ended" in client.statuses["schema"].message)
        rig.accepted("joint_trajectory", trajectory_message(["elbow"], [2.0], [[1.0]]))
        rig.run(2.5)
        assert rig.angle("elbow") == pytest.approx(1.0, abs=0.02)
    assert client.process.returncode == 0
    assert log.read_text().count("learner has ended with status -9") == 1


def test_only_a_fresh_offer_for_this_robot_is_taken_and_no_tension_jumps(tmp_path):
    with_longer_biceps(0.001).save(file := tmp_path / "arm.npz")
    with graph(tmp_path / "log", "arm", "--schema", file) as rig:
        client, first = rig.client, rig.in_use()
        assert first.deviations.max() == 0.001 and client.diagnostic("schema")["progress"] == "1"
        assert not client.node.count_publishers(client.node.resolve_topic_name("joint_encoders"))

        def refusal(message):
            before = client.diagnostic("schema")["refused"]
            client.publish("schema/offer", message)
            rig.run_until(lambda: client.diagnostic("schema")["refused"] != before)
            return client.statuses["schema"].message

        muscles = ARM.muscles.copy()
        muscles["elastic_rate"] *= 1.1
        offer = first._replace(deviations=with_longer_biceps(0.008).deviations)
        assert "another robot" in refusal(
            offer._replace(fingerprint=fingerprint(ARM.variant(muscles=muscles))).packed()
        )
        assert "another robot" in refusal(Float64MultiArray(data=offer.deviations.tolist()))
        assert "a bag" in refusal(offer._replace(run="yesterday").packed())
        assert "too far" in refusal(offer._replace(deviations=100 * offer.deviations).packed())

        rig.run(1)
        states = client.record(JointState, "muscle_states")
        client.publish("schema/offer", offer.packed())
        rig.run_until(lambda: np.array_equal(rig.in_use().deviations, offer.deviations))
        rig.run(2.2)
        # Taken at once, 7 mm would ask for over 100 N.
        assert np.abs(np.diff([state.effort for state in states], axis=0)).max() < 1.0
        assert "a bag" in refusal(offer.packed())


def test_a_learner_serves_a_graph_that_has_no_schema_and_leaves_another_s_alone(tmp_path):
    (saved := with_longer_biceps(0.002)).save(file := tmp_path / "arm.npz")
    with graph(tmp_path / "log", "arm") as rig:
        client, namespace = rig.client, rig.client.node.get_namespace()
        command = [sys.executable, "-m", "myoloop", "learner", f"--namespace={namespace}"]
        remap = ["--ros-args", "-r", "/diagnostics:=diagnostics"]
        deaf = ["sh", "-c", 'trap "" INT; exec "$@"', "sh"]  # as in the background of a script
        with child_process([*deaf, *command, "arm", f"--schema={file}", *remap], 60) as learner:
            client.wait_for("the learner", lambda: "learning" in client.statuses, 600)
            rig.run_until(lambda: np.array_equal(rig.in_use().deviations, saved.deviations))
            other = with_longer_biceps(0.003).deviations
            client.publish("schema/offer", rig.in_use()._replace(deviations=other).packed())
            rig.run_until(lambda: rig.in_use().adopted == "2")
            for _ in range(3):
                del client.statuses["learning"]
                rig.run_until(lambda: "learning" in client.statuses)
            assert np.array_equal(rig.in_use().deviations, other) and client.diagnostic("schema")["refused"] == "0"
        assert learner.returncode == 0
        rig.run_until(lambda: "learner has ended" in client.statuses["schema"].message)

        stranger = subprocess.run([*command, ROBOTS / "pendulum.yaml"], cwd=tmp_path, capture_output=True, timeout=600)
        assert stranger.returncode == 2 and b"runs another robot" in stranger.stderr


def test_a_listener_leaves_out_a_stop_a_bag_and_a_broken_muscle(tmp_path):
    with graph(tmp_path / "log", "arm") as rig:
        client = rig.client
        node = Node("listener", context=client.node.context, namespace=client.node.get_namespace())
        listener, biceps = Listener(node, ARM), ARM.muscle_names.index("biceps")

        def heard(seconds):
            listener.poll()
            start = rig.time
            rig.run(seconds)
            listener.poll()
            recording = listener.take()
            return recording.lengths[recording.times > start]

        rig.run_until(lambda: len(heard(0.5)))
        assert np.isfinite(heard(0.5)).all()
        assert rig.call("stop").success and not len(heard(0.7))
        assert rig.call("reset").success and len(heard(0.8))
        bag = node.create_publisher(JointState, "muscle_states", 10)
        assert not len(heard(0.7)) and "a bag" in listener.obstacle
        node.destroy_publisher(bag)

        assert "did you mean 'biceps'" in rig.refusal("simulator/break_wire", String(data="bicep"))
        client.publish("simulator/break_wire", String(data="biceps"))
        rig.run_until(lambda: client.diagnostic("state")["latched"] == "biceps")
        assert np.flatnonzero(np.isnan(heard(0.8)).all(axis=0)).tolist() == [biceps]
        node.destroy_node()


def test_a_kill_during_a_save_leaves_the_last_schema(tmp_path):
    with_longer_biceps(0.002).save(file := tmp_path / "arm.npz")
    code = (
        "import os, sys, myoloop; from myoloop.schema.body_schema import BodySchema;"
        "os.fsync = lambda _: os.kill(os.getpid(), 9); BodySchema(myoloop.load_robot('arm')).save(sys.argv[1])"
    )
    assert subprocess.run([sys.executable, "-c", code, file], timeout=600).returncode == -signal.SIGKILL
    assert load_schema(file, ARM).deviations.max() == 0.002


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("up leg --schema arm.npz", "arm.npz: it was learned on another robot"),
        ("up leg --learn arm.npz", "arm.npz: it was learned on another robot"),
        ("learner leg --schema arm.npz", "arm.npz: it was learned on another robot"),
        ("up arm --schema network.npz", "network.npz: a schema of kind `autoencoder` cannot run on the tick"),
        ("up arm --schema far.npz", "far.npz: the schema changes muscle biceps's length at home"),
        ("up arm --schema missing.npz", "missing.npz: No such file"),
        ("up arm --learn missing/arm.npz", "missing is not a writable folder"),
        ("up arm --learn new.npz --groups missing.yaml", "missing.yaml"),
        ("up arm --groups groups.yaml", "--groups goes with --learn"),
    ],
)
def test_bad_files_are_refused_before_anything_starts(arguments, reason, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    BodySchema(ARM).save("arm.npz")
    with_longer_biceps(0.05).save("far.npz")
    write_schema("network.npz", ARM, "autoencoder", {})
    assert main(arguments.split()) == 2
    printed = capsys.readouterr().err
    assert reason in printed and "Starting" not in printed


def test_the_arm_learns_to_reach_the_can_and_still_does_without_a_muscle(tmp_path):
    command = [sys.executable, ROOT / "examples/reach_can.py", *QUICK, "--fast"]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True, timeout=1200)
    before, learned, injured = map(float, re.findall(r"([\d.]+) mm off", printed))
    assert max(learned, injured) < before / 2
    with Image.open(tmp_path / "results/reach_can.gif") as animation:
        assert animation.n_frames > 50
