"""Markers, homing and the uncertainty over ROS, and the options of `myoloop up` that go with them."""

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2, or the `ros` extra")

from geometry_msgs.msg import Point, PointStamped, Pose, PoseStamped
from rig import ROBOTS
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger
from test_ros import ARM, Rig

from myoloop.cli import main
from myoloop.ros.client import private_graph, trajectory_message
from myoloop.ros.messages import set_seconds


def graph(robot, *options):
    return private_graph([str(robot), "--backend", "mujoco", "--lockstep", "--rate", "200", *options])


def rig_with_homing(client):
    rig = Rig(client)
    rig.trigger |= {name: client.node.create_client(Trigger, name) for name in ("home", "find_posture")}
    return rig


def test_markers_of_both_kinds_correct_the_estimate_and_its_uncertainty():
    with graph("arm", "--worn", "1") as client:
        rig = Rig(client)
        tips, sigmas = client.record(PointStamped, "tip_position"), client.record(JointState, "joint_uncertainty")
        states = client.record(JointState, "joint_states")
        rig.accepted("joint_trajectory", trajectory_message(["shoulder_pitch", "elbow"], [1.0], [[1.0, 1.5]]))
        rig.run(1.5)

        def error():
            seen = tips[-1].point
            return np.linalg.norm(ARM.tip_position(states[-1].position) - [seen.x, seen.y, seen.z])

        def used():
            return int(client.diagnostic("marker")["used"])

        before, sigma = error(), np.array(sigmas[-1].position)
        assert sigmas[-1].name == ARM.joint_names and (sigma > 0.005).all()
        for topic in ("marker/point", "marker/pose"):
            enough = used() + 8
            while used() < enough:
                assert rig.time < 30
                tip = tips[-1]
                as_pose = PoseStamped(header=tip.header, pose=Pose(position=tip.point))
                client.publish(topic, tip if topic == "marker/point" else as_pose)
                rig.run(0.1)
        assert error() < before / 3 and sigmas[-1].position[0] < sigma[0]

        for frame, stamp, reason in (("camera", 0.0, "unknown frame 'camera'"), ("", 1.7e9, "use_sim_time")):
            wrong = PointStamped(point=Point(z=1.0))
            wrong.header.frame_id = frame
            set_seconds(wrong.header.stamp, stamp)
            client.publish("marker/point", wrong)
            rig.run_until(lambda reason=reason: reason in client.diagnostic("marker")["last_refusal"])


def test_an_unhomed_arm_finds_its_posture():
    with graph("arm", "--unhomed", "1") as client:
        rig = rig_with_homing(client)
        states = client.record(JointState, "joint_states")
        assert "not known yet" in rig.refusal("joint_trajectory", trajectory_message(["elbow"], [1.0], [[1.0]]))
        assert not states[-1].name
        assert rig.call("find_posture").success
        rig.run(0.1)
        assert np.array(states[-1].position) == pytest.approx(np.array(rig.truth[-1].position), abs=0.03)


def test_a_robot_with_pulleys_asks_to_be_homed():
    with graph(ROBOTS / "pendulum.yaml", "--unhomed", "1") as client:
        rig = rig_with_homing(client)
        answer = rig.call("find_posture")
        assert not answer.success and "home it" in answer.message
        assert rig.call("home").success
        rig.accepted("joint_trajectory", trajectory_message(["swing"], [1.0], [[0.3]]))
        assert rig.call("find_posture").success
        assert "homed already" in rig.call("home").message


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("no_such_module:Thing", "No module named"),
        ("myoloop:Thing", "no attribute"),
        ("myoloop:Loop", "not a subclass"),
        ("myoloop:Reflex", "needs a `name`"),
        ("a b", "MODULE:CLASS"),
    ],
)
def test_what_is_no_reflex_is_refused(name, reason, capsys):
    assert main(["up", "arm", "--reflex", name]) != 0
    assert reason in capsys.readouterr().err


def test_the_user_s_reflexes_run(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(
        "import myoloop\n"
        "class Bend(myoloop.Reflex):\n"
        "    name = 'bend'\n"
        "    def update(self): self.asks['release'][0] = -0.005\n"
        "class Brace(Bend):\n"
        "    name = 'brace'\n"
        "    def update(self): self.asks['release'][1] = -0.005\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    loops = []
    monkeypatch.setattr("myoloop.ros.graph.run_graph", lambda loop, *_, **__: (loop.run(1), loops.append(loop)))
    monkeypatch.setattr("signal.signal", lambda *_: None)
    assert (
        main(["up", str(ROBOTS / "pendulum.yaml"), "--backend=mujoco", "--reflex=mine:Bend", "--reflex=mine:Brace"])
        == 0
    )
    assert (loops[0].backend.actuators["tension"] > 15).all()
