"""The graph on emulated boards, in lockstep."""

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2, or the `ros` extra")
pytest.importorskip("can", reason="needs the `boards` extra")

from diagnostic_msgs.msg import DiagnosticStatus
from sensor_msgs.msg import JointState
from test_ros import Rig
from wired import PENDULUM, emulated, hardware_file

import myoloop
from myoloop.cli import main
from myoloop.ros.board_diagnostics import BoardDiagnostics
from myoloop.ros.client import private_graph, trajectory_message
from myoloop.ros.messages import set_seconds


def swing_to(angle, stamp):
    message = trajectory_message(["swing"], [1.0], [[angle]])
    set_seconds(message.header.stamp, stamp)
    return message


def test_the_graph_waits_for_enable_and_is_proof_against_a_bag(tmp_path):
    arguments = [PENDULUM, "--backend", "hardware", "--hardware", hardware_file(tmp_path), "--emulate", "--lockstep"]
    with private_graph(arguments) as client:
        rig = Rig(client)
        rig.run(0.3)
        assert client.diagnostic("loop")["rate_hz"] == "500"
        assert client.diagnostic("boards") == {"raise": "off", "lower": "off"}
        assert client.diagnostic("bus main")["lost"] == "0"
        assert rig.call("enable").success

        assert "stamp is stale" in rig.refusal("joint_trajectory", swing_to(-0.5, rig.time - 0.6))
        rig.accepted("joint_trajectory", swing_to(0.3, rig.time + 0.2))
        rig.run(1.4)
        assert rig.angle("swing") == pytest.approx(0.3, abs=0.03)
        assert client.diagnostic("boards") == {"raise": "on", "lower": "on"}

        bag = client.node.create_publisher(JointState, "muscle_states", 10)
        rig.run_until(lambda: "something else publishes" in client.diagnostic("state")["stop_reason"])
        assert all("something else publishes" in rig.call(name).message for name in ("reset", "enable"))
        client.node.destroy_publisher(bag)
        rig.run_until(lambda: rig.call("reset").success)
    assert client.process.returncode == 0


def test_diagnostics_name_a_silent_board_and_warn_of_its_bus(tmp_path):
    with emulated(hardware_file(tmp_path), calibrated=True) as hardware:
        loop = myoloop.Loop(hardware)
        diagnostics = BoardDiagnostics(hardware, loop.controller)
        loop.run(0.1)
        assert {finding.level for finding in diagnostics.findings()} == {DiagnosticStatus.OK}
        hardware.rehearsal.shafts[1].is_plugged = False
        loop.run(0.3)
        boards, _, bus = diagnostics.findings()
    assert (boards.level, boards.summary) == (DiagnosticStatus.ERROR, "lower: silent")
    assert bus.level == DiagnosticStatus.WARN and bus.values["lost"] > 0


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--backend hardware", "need --hardware FILE"),
        ("--emulate", "need --hardware FILE"),
        ("--backend mujoco --hardware FILE", "go with --backend hardware"),
        ("--hardware FILE --worn 0", "add --emulate"),
        ("--hardware FILE --fast", "add --emulate"),
        ("--hardware FILE --emulate --gui", "for simulators"),
        ("--backend hardware --hardware FILE", "has not been calibrated"),
    ],
)
def test_a_bad_start_is_explained(tmp_path, capsys, words, cause):
    path = str(hardware_file(tmp_path))
    assert main(["up", PENDULUM, *(path if word == "FILE" else word for word in words.split())]) == 2
    assert cause in capsys.readouterr().err
