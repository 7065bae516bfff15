"""The planner node in its own process, and a port on the graph. They share one graph, which runs in lockstep."""

import os
import signal
import threading
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2, or the `ros` extra")

from geometry_msgs.msg import Twist, Vector3
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from swinging import CHANNELS, CHANNELS_FILE, FILE, PENDULUM, QUICK, local_port, schema, trace
from test_ros import Rig
from trajectory_msgs.msg import JointTrajectory

from myoloop.cli import main
from myoloop.errors import InputError, Refused
from myoloop.learning.dynamic.babbling import babble_lengths
from myoloop.learning.dynamic.bags import read_trace
from myoloop.ros.client import private_graph
from myoloop.ros.commands import RAMPS
from myoloop.ros.graph_port import GraphPort
from myoloop.ros.learner import DynamicLearnerNode
from myoloop.ros.messages import to_seconds
from myoloop.ros.plan_messages import ANOMALY, ESTIMATE, FORECAST, LABEL, goal_message, send_goal
from myoloop.schema.dynamic import load_channels, load_dynamic, train_dynamic
from myoloop.schema.dynamic.windows import misfit

CANCEL = JointTrajectory()


class Bench(Rig):
    def __init__(self, client, folder):
        super().__init__(client)
        self.file, self.mood, self.ramps = folder / "schema.npz", folder / "mood", []
        client.node.create_subscription(JointTrajectory, RAMPS, self.ramps.append, 100)

    def wait(self, periods):
        for _ in range(periods):
            self.port.wait()

    def reports(self, words):
        self.client.wait_for(words, lambda: words in self.client.statuses["planning"].message)
        return self.client.diagnostic("planning")

    def pursue(self, angle, periods):
        send_goal(self.client, goal_message({"angle": angle}))
        self.wait(periods)


@pytest.fixture(scope="module")
def shared_bench(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planner")
    schema().save(folder / "schema.npz")
    (folder / "mood").touch()
    paths = os.pathsep.join([str(Path(__file__).parent), *filter(None, [os.environ.get("PYTHONPATH")])])
    options = ["--lockstep", "--scene=swinging:Wind", f"--plan={folder / 'schema.npz'}", "--cost=swinging:moody_cost"]
    environment = os.environ | {"PYTHONPATH": paths, "MOOD": str(folder / "mood")}
    with private_graph([FILE, *QUICK, *options], env=environment) as client:
        yield Bench(client, folder)


@pytest.fixture
def bench(shared_bench):
    """Calm, and with no goal."""
    send_goal(shared_bench.client, CANCEL)
    shared_bench.run(0.5)
    with closing(GraphPort(shared_bench.client, PENDULUM, CHANNELS)) as shared_bench.port:
        shared_bench.port.order("calm")
        yield shared_bench


def test_a_port_on_the_graph_agrees_with_one_on_a_loop_and_films_the_truth(bench):
    port, local, camera = bench.port, local_port("gale"), bench.port.film()
    port.order("gale")
    for command in trace("gale").commands[:35]:
        port.step(command)
        local.step(command)
    ours, theirs, footage = port.take()[-10:], local.take()[-10:], camera.footage()
    np.testing.assert_allclose(ours.commands, theirs.commands, atol=1e-6)
    assert (np.abs(ours.readings - theirs.readings) < [0.003, 0.5, 0.5]).all()
    assert np.diff(footage.times) == pytest.approx(0.05)
    assert np.interp(ours.times, footage.times, footage.true_joints[:, 0]) == pytest.approx(
        ours.readings[:, 0], abs=0.02
    )
    assert np.array_equal(footage.states, footage.true_joints)

    port.order("sleet")
    with pytest.raises(Refused, match="no such weather"):
        bench.wait(10)
    with pytest.raises(Refused, match="length"):
        port.step(port.command + 1)
        bench.wait(10)


def test_an_image_is_a_channel(bench):
    bench.port.order("gale")
    channels = CHANNELS.model_copy(update={"sensors": {"image": "sensors/vane.data"}})
    with closing(GraphPort(bench.client, PENDULUM, channels)) as port:
        assert port.entries == ["image/0", "image/1"] and port.wait().tolist() == [7, 200]


def test_a_goal_is_reached_and_what_the_schema_makes_of_the_robot_is_published(bench):
    bench.port.order("gale")
    bench.wait(1)
    kinds = {ESTIMATE: JointState, ANOMALY: JointState, FORECAST: JointTrajectory, LABEL: String}
    heard = {topic: [] for topic in kinds}
    for topic, kind in kinds.items():
        bench.client.node.create_subscription(kind, topic, heard[topic].append, 100)
    bench.pursue(-0.08, 55)
    assert bench.angle("swing") == pytest.approx(-0.08, abs=0.02)
    bench.client.wait_for("the estimate", lambda: to_seconds(heard[ESTIMATE][-1].header.stamp) > bench.port.time - 0.01)
    assert heard[ESTIMATE][-1].name == bench.port.entries
    assert heard[ESTIMATE][-1].position == pytest.approx(bench.port.reading)
    assert heard[FORECAST][-1].points[-1].positions[0] == pytest.approx(-0.08, abs=0.02)
    assert heard[LABEL][-1].data == "gale"
    usual = max(heard[ANOMALY][-1].position)
    bench.port.order("calm")
    bench.wait(4)
    assert max(max(message.position) for message in heard[ANOMALY][-4:]) > 3 * usual

    for message, cause in (goal_message({"angel": 0.0}), "angle"), (goal_message({"angle": np.inf}), "finite"):
        with pytest.raises(Refused, match=cause):
            send_goal(bench.client, message)
    assert bench.client.diagnostic("planning")["goal"] == "True"
    assert "gale" in bench.set("planner", ("planner.bias", "gael"))[0].reason


def test_a_failed_or_late_plan_holds_the_last_command(bench):
    bench.pursue(0.1, 2)
    bench.mood.write_text("fail")
    bench.wait(2)
    held = bench.port.command
    bench.wait(6)
    assert bench.port.command == pytest.approx(held, abs=1e-9)
    assert int(bench.reports("ZeroDivisionError")["failed"]) > 0

    bench.mood.write_text("hang")
    for period in range(8):  # a port would wait for the plan
        start = bench.port.time + 0.1 * period
        bench.run(0.09)
        bench.client.wait_for("a command", lambda start=start: to_seconds(bench.ramps[-1].header.stamp) > start - 0.01)
        assert bench.ramps[-1].points[0].positions == pytest.approx(held, abs=1e-9)
        bench.run(0.01)
    assert int(bench.reports("late")["late"]) > 0
    assert bench.latest(JointState, "commanded/muscle_states").position == pytest.approx(held, abs=1e-9)

    bench.mood.write_text("")
    bench.wait(25)
    assert bench.angle("swing") == pytest.approx(0.1, abs=0.02)
    assert float(bench.client.diagnostic("planning")["plan_median_ms"]) > 0


def test_a_stop_ends_the_goal_and_a_reset_does_not_bring_it_back(bench):
    bench.pursue(0.1, 3)
    assert bench.call("stop").success
    bench.run(0.3)
    assert bench.reports("the goal is dropped")["goal"] == "False"
    with pytest.raises(Refused, match="stopped"):
        send_goal(bench.client, goal_message({"angle": 0.0}))
    assert bench.call("reset").success
    sent = len(bench.ramps)
    bench.run(0.5)
    assert len(bench.ramps) == sent


def test_babbling_records_a_topic_of_another_node(bench, tmp_path):
    file, node, done = tmp_path / "channels.yaml", bench.client.node, threading.Event()
    file.write_text(CHANNELS_FILE.read_text().replace("muscle_states.effort", "car/twist.linear.x"))
    publisher = node.create_publisher(Twist, "car/twist", 10)

    def drive():
        while not done.wait(0.002):
            publisher.publish(Twist(linear=Vector3(x=1.5)))

    (car := threading.Thread(target=drive)).start()
    space = node.get_namespace()
    options = f"--running={space} --yes --duration=1 --ros-args -r /diagnostics:={space}/diagnostics".split()
    try:
        assert main(["babble", FILE, f"--channels={file}", "-o", str(tmp_path / "bag"), *options]) == 0
    finally:
        done.set()
        car.join()
    found = read_trace(tmp_path / "bag", PENDULUM, load_channels(file, PENDULUM))
    assert len(found) >= 20 and np.nanmedian(found.of("tension")) == 1.5 and np.ptp(found.of("angle")) > 0.01


def test_the_learner_betters_a_schema_and_the_planner_takes_it_up(bench):
    hasty = CHANNELS.model_copy(update={"network": CHANNELS.network.model_copy(update={"steps": 3})})
    poor, node = train_dynamic(PENDULUM, [replace(trace("calm"), channels=hasty)]), bench.client.node
    learner = DynamicLearnerNode(bench.file, poor, node.context, node.get_namespace())
    for seed in range(20):
        babble_lengths(bench.port, 3, seed)
        learner.work()
        if learner.finding().values["accepted"]:
            break
    unseen = trace("calm", 5, 4)
    assert misfit(load_dynamic(bench.file, PENDULUM), unseen) < misfit(poor, unseen) / 2
    bench.wait(2)
    bench.client.wait_for("the new schema", lambda: bench.client.diagnostic("planning")["schemas"] == "2")
    bench.file.write_text("damaged")
    bench.wait(2)
    assert bench.reports("keeping the schema in use")["schemas"] == "2"
    with pytest.raises(InputError, match="something else has replaced it"):
        learner.work()
    learner.destroy_node()
    schema().save(bench.file)
    bench.wait(2)
    bench.client.wait_for("the first schema", lambda: bench.client.diagnostic("planning")["schemas"] == "3")


def test_a_killed_planner_leaves_the_robot_holding(bench):
    """It comes last, since it ends the shared planner."""
    assert bench.set("planner", ("planner.bias", "calm"))[0].successful
    bench.pursue(0.1, 20)
    pid, angle = bench.client.process.pid, bench.angle("swing")
    planner = int(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[-1])
    os.kill(planner, signal.SIGKILL)
    bench.run(2.0)
    assert angle > 0.08 and bench.angle("swing") == pytest.approx(angle, abs=0.035)  # a hold has 0.02 of leeway
    assert bench.client.diagnostic("state")["phase"] == "active"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--cost=swinging:moody_cost"], "--cost goes with --plan"),
        (["--plan=SCHEMA", "--fast"], "use --lockstep"),
        (["--plan=SCHEMA", "--cost=swinging:WINDS"], "must be a function"),
        (["--schema=SCHEMA"], "dynamic"),
    ],
)
def test_a_wrong_plan_is_refused_before_the_robot_starts(tmp_path, capsys, options, cause):
    schema().save(file := tmp_path / "schema.npz")
    handler = signal.getsignal(signal.SIGTERM)
    status = main(["up", FILE, *(word.replace("SCHEMA", str(file)) for word in options)])
    signal.signal(signal.SIGTERM, handler)
    assert status == 2 and cause in (error := capsys.readouterr().err) and "Starting" not in error


def test_a_misspelt_weight_is_refused():
    with pytest.raises(InputError, match="angel has a weight, but no target"):
        goal_message({"angle": 0.0}, weights={"angel": 0.0})
