"""`myoloop babble --channels`, `myoloop learn --channels`, and channels out of bags."""

import struct
from dataclasses import make_dataclass, replace
from types import SimpleNamespace

import numpy as np
import pytest
from rosbags import rosbag2, typesys
from swinging import CHANNELS, CHANNELS_FILE, FILE, PENDULUM, QUICK, schema

import myoloop
from myoloop.cli import main
from myoloop.errors import InputError
from myoloop.learning.dynamic.bags import read_trace
from myoloop.learning.dynamic.port import LoopPort
from myoloop.learning.dynamic.sampler import CLOCK, Sampler
from myoloop.schema.dynamic import Channels, load_dynamic

BABBLE = ["babble", FILE, *QUICK, f"--channels={CHANNELS_FILE}"]


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    path = tmp_path_factory.mktemp("babbling") / "bag"
    assert main([*BABBLE, "--duration=25", "-o", str(path)]) == 0
    return path


def test_a_bag_holds_what_its_commands_do_to_the_robot(bag):
    [trace] = read_trace(bag, PENDULUM, CHANNELS).stretches()
    offsets = trace.commands - trace.commands[-1]  # it ends where it began
    assert -0.0121 < offsets.min() < -0.009 and 0.002 < offsets.max() < 0.0041 and np.abs(offsets[1]).max() < 1e-3
    port = LoopPort(myoloop.Loop(myoloop.open_backend("mujoco", PENDULUM, rate=200)), CHANNELS)
    for command in trace.commands[1:50]:
        port.step(command)
    assert trace.entries == ["angle/swing", "tension/raise", "tension/lower"]
    assert (np.abs(port.take().readings - trace.readings[:50])[10:] < [0.002, 0.5, 0.5]).all()


def test_a_schema_is_learned_with_its_labels_and_a_report_and_can_be_taken_further(bag, tmp_path, capsys):
    first, second = tmp_path / "first.npz", tmp_path / "second.npz"
    assert main(["learn", FILE, f"calm={bag}", f"--channels={CHANNELS_FILE}", "-o", str(first)]) == 0
    still, after = map(float, capsys.readouterr().out.splitlines()[1].split()[1:])
    assert after < still / 3
    assert list(load_dynamic(first, PENDULUM).biases) == ["calm"]
    assert "Error against horizon" in first.with_suffix(".html").read_text()
    status = main(["learn", FILE, f"again={bag}", f"--from={first}", "-o", str(second)])
    assert second.exists() == (status == 0) and "Before" in capsys.readouterr().out
    assert "taken for again" in second.with_suffix(".html").read_text()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("muscle_states.effort", "muscle_state.effort", "sensors.tension: unknown topic"),
        ("muscle_states.effort", "muscle_states.efort", "unknown field"),
        ("muscle_states.effort", "muscle_states.name", "not numeric"),
        ("[swing]", "[swig]", "unknown entry"),
        ("network", "stiffness: 5000\nnetwork", "the channels' stiffness"),
    ],
)
def test_channels_that_a_bag_does_not_have_are_refused(bag, tmp_path, capsys, old, new, cause):
    (file := tmp_path / "channels.yaml").write_text(CHANNELS_FILE.read_text().replace(old, new))
    assert main(["learn", FILE, str(bag), f"--channels={file}", "-o", str(tmp_path / "schema.npz")]) == 2
    assert cause in capsys.readouterr().err and list(tmp_path.iterdir()) == [file]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("muscle_states", "odom", "without ROS, unknown topic"), ("-0.012", "-0.4", "-0.4 m is more than its whole")],
)
def test_wrong_channels_are_refused_before_anything_is_recorded(tmp_path, capsys, old, new, cause):
    (file := tmp_path / "channels.yaml").write_text(CHANNELS_FILE.read_text().replace(old, new))
    assert main([*BABBLE, f"--channels={file}", "-o", str(tmp_path / "bag")]) == 2
    assert cause in capsys.readouterr().err and list(tmp_path.iterdir()) == [file]


def test_a_labs_own_message_type_is_sampled_and_is_lost_while_it_is_silent(tmp_path):
    store = typesys.get_typestore(typesys.Stores.ROS2_JAZZY)
    store.register(typesys.get_types_from_msg("geometry_msgs/Vector3 speed\nint16[] counts", "lab/msg/Car"))
    kinds = {"/commanded/muscle_states": "sensor_msgs/msg/JointState", "/car": "lab/msg/Car"}
    state, car, time, header, vector = (
        store.types[name]
        for name in (*kinds.values(), "builtin_interfaces/msg/Time", "std_msgs/msg/Header", "geometry_msgs/msg/Vector3")
    )
    with rosbag2.Writer(tmp_path / "bag", version=9) as writer:
        ours, theirs = (writer.add_connection(topic, kind, typestore=store) for topic, kind in kinds.items())
        for tick in range(1, 301):
            stamped, now = header(time(tick // 100, tick % 100 * 10**7), ""), tick * 10**7
            command = state(stamped, ["lower", "raise"], np.array([0.2, tick / 1e3]), np.full(2, 2e4), np.zeros(2))
            writer.write(ours, now, store.serialize_cdr(command, ours.msgtype))
            if tick % 2 == 0 and not 100 < tick < 200:
                reading = car(vector(tick / 100, 0.0, 0.0), np.array([7, -tick], np.int16))
                writer.write(theirs, now + 1, store.serialize_cdr(reading, theirs.msgtype))
    channels, notes = Channels(sensors={"v": "car.speed.x", "n": "/car.counts[1]"}, muscles=CHANNELS.muscles), []
    trace = read_trace(tmp_path / "bag", PENDULUM, channels, note=notes.append)
    times = np.arange(1, 31) / 10
    heard = np.where((times > 1.15) & (times < 1.95), np.nan, np.where(times == 1.1, 1.0, times))
    heard[10] = trace.readings[10, 0]  # a period old: either held or lost
    np.testing.assert_allclose(trace.commands, np.column_stack([times / 10, np.full(30, 0.2)]))
    np.testing.assert_allclose(trace.readings, np.outer(heard, [1, -100]))
    assert "of the readings of v are missing" in notes[0]
    with pytest.raises(InputError, match="not numeric; it has the fields x, y, z"):
        read_trace(tmp_path / "bag", PENDULUM, channels.model_copy(update={"sensors": {"v": "car.speed"}}))


def test_a_topic_that_lags_by_more_than_a_period_is_lost_only_when_it_falls_silent():
    state, layout = make_dataclass("State", ["header", "name", "position", "velocity"]), "<4siI"

    def decode(topic, data):
        _, sec, nanosec = struct.unpack(layout, data)
        header = SimpleNamespace(stamp=SimpleNamespace(sec=sec, nanosec=nanosec))
        return state(header, list(CHANNELS.muscles), [sec + nanosec / 1e9] * 2, [2e4] * 2)

    channels = Channels(sensors={"seen": "camera.position[raise]"}, muscles=CHANNELS.muscles)
    sampler, periods = Sampler(PENDULUM, channels, decode), []
    for tick in range(101, 202):
        for topic, stamp in [(CLOCK, tick), ("camera", tick - 25)][: 1 + (tick < 175)]:
            periods += sampler.add(topic, struct.pack(layout, b"\0\1", stamp // 100, stamp % 100 * 10**7))
    seen = np.ravel([period.reading for period in periods])
    np.testing.assert_allclose(seen, [0.85, 0.95, 1.05, 1.15, 1.25, 1.35, 1.45, 1.49, np.nan, np.nan])


def test_going_on_from_a_schema_heeds_the_files_network_or_refuses_it(bag, tmp_path, capsys):
    file, first, second = (tmp_path / name for name in ("channels.yaml", "first.npz", "second.npz"))
    replace(schema(), layers=[layer / 2 for layer in schema().layers]).save(first)
    for changes, status in ({"units": 7}, 2), ({"memory": 3, "steps": 20}, 0):
        file.write_text(
            CHANNELS.model_copy(update={"network": CHANNELS.network.model_copy(update=changes)}).model_dump_json()
        )
        assert main(["learn", FILE, str(bag), f"--from={first}", f"--channels={file}", "-o", str(second)]) == status
    assert "network.units: must be" in capsys.readouterr().err
    assert load_dynamic(second, PENDULUM).channels.network.memory == 3
