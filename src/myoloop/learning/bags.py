"""Recordings on disk, as standard rosbag2 bags of the graph's state topics. They hold no commands."""

from collections.abc import Callable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any, Final, Self

import numpy as np

from myoloop.body.robot import Robot
from myoloop.errors import InputError, MyoloopError, unknown
from myoloop.jit import Floats
from myoloop.learning.transcript import ENCODERS, ESTIMATES, MUSCLES, POINT, TOPICS, Transcript
from myoloop.schema.recording import Recording
from myoloop.schema.samples import LONGEST_GAP

try:
    from rosbags import rosbag2, typesys
except ImportError:
    raise MyoloopError('bags need the rosbags package: pip install ".[learn]"') from None

_VERSION: Final = 9  # of the metadata, as ROS 2 Jazzy writes it
_STORE = typesys.get_typestore(typesys.Stores.ROS2_JAZZY)


class BagWriter:
    """Writes recordings of one clock into a new folder. If there were none, leaving its `with` block removes it."""

    def __init__(self, path: str | PathLike[str], robot: Robot) -> None:
        self._path, self._robot = Path(path), robot
        self._connections: dict[str, Any] = {}
        if self._path.exists() or self._path.is_symlink():
            raise InputError(f"{path}: it exists already, and a bag is never overwritten")
        self._writer = rosbag2.Writer(self._path, version=_VERSION, storage_plugin=rosbag2.StoragePlugin.MCAP)
        self._writer.set_compression(rosbag2.CompressionMode.STORAGE, rosbag2.CompressionFormat.ZSTD)
        try:
            self._writer.open()
        except OSError as error:
            raise InputError(f"{path}: cannot be written: {error.strerror or error}") from None

    def write(self, recording: Recording) -> None:
        for time, topic, message in sorted(self._messages(recording), key=lambda entry: entry[0]):
            if topic not in self._connections:
                self._connections[topic] = self._writer.add_connection(f"/{topic}", TOPICS[topic], typestore=_STORE)
            self._writer.write(self._connections[topic], time, _STORE.serialize_cdr(message, TOPICS[topic]))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._writer.close()
        if not self._connections:
            for name in ("metadata.yaml", f"{self._path.name}.mcap"):
                (self._path / name).unlink()
            self._path.rmdir()

    def _messages(self, recording: Recording) -> Iterator[tuple[int, str, Any]]:
        robot, types, empty = self._robot, dict[str, Any](_STORE.types), np.zeros(0)

        def stamped(time: float, topic: str, frame: str, *fields: object) -> tuple[int, str, Any]:
            nanoseconds = max(round(time * 1e9), 0)
            stamp = types["builtin_interfaces/msg/Time"](*divmod(nanoseconds, 10**9))
            return nanoseconds, topic, types[TOPICS[topic]](types["std_msgs/msg/Header"](stamp, frame), *fields)

        is_encoded = np.isfinite(recording.encoders).any(axis=0)
        encoded = np.compress(is_encoded, robot.joint_names).tolist()
        lengths, tensions, estimates, encoders = map(
            np.ascontiguousarray,
            (recording.lengths, recording.tensions, recording.estimates, recording.encoders[:, is_encoded]),
        )
        for row, time in enumerate(recording.times.tolist()):
            yield stamped(time, MUSCLES, "", robot.muscle_names, lengths[row], empty, tensions[row])
            for topic, names, angles in ((ESTIMATES, robot.joint_names, estimates), (ENCODERS, encoded, encoders)):
                if np.isfinite(angles[row]).any():
                    yield stamped(time, topic, "", names, angles[row], empty, empty)
        for time, position in zip(recording.marker_times.tolist(), recording.markers.tolist(), strict=True):
            yield stamped(time, POINT, robot.base_frame, types["geometry_msgs/msg/Point"](*position))


def read_recording(
    path: str | PathLike[str], robot: Robot, namespace: str | None = None, note: Callable[[str], object] | None = None
) -> Recording:
    """Read a bag's folder, or its `.mcap` or `.db3` file. `namespace` chooses among several robots.

    `note` is told of gaps, and of whatever else is missing.
    """
    transcript = Transcript(robot)
    try:
        for topic, message in _stored_messages(Path(path), namespace):
            transcript.add(topic, message)
        if transcript.restarts:
            raise InputError("its stamps run backwards, as if the robot was restarted; record each run in its own bag")
        recording = transcript.take()
        _require_plausible(robot, recording.lengths)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    for flaw in _flaws(robot, recording, transcript):
        if note:
            note(f"{path}: {flaw}")
    return recording


def _stored_messages(path: Path, namespace: str | None) -> Iterator[tuple[str, Any]]:
    if not path.exists():
        raise InputError("no such bag")
    try:
        with rosbag2.Reader(path) as reader:
            prefix = _prefix({connection.topic for connection in reader.connections}, namespace)
            topics = {prefix + topic: topic for topic in TOPICS}
            wanted = [connection for connection in reader.connections if connection.topic in topics]
            for connection in wanted:
                if connection.msgtype != (expected := TOPICS[topics[connection.topic]]):
                    raise InputError(f"{connection.topic} is a {connection.msgtype}, and must be a {expected}")
            for connection, _, data in reader.messages(wanted):
                yield topics[connection.topic], _STORE.deserialize_cdr(data, connection.msgtype)
    except InputError:
        raise
    except Exception as error:  # each storage and compression fails in ways of its own
        advice = "If recording was cut short, `mcap recover` or `ros2 bag reindex` may mend it"
        raise InputError(f"not a bag, or a damaged one ({str(error).rstrip('.'):.200}). {advice}") from None


def _prefix(topics: set[str], namespace: str | None) -> str:
    found = sorted(topic.removesuffix(MUSCLES) for topic in topics if f"/{topic}".endswith(f"/{MUSCLES}"))
    if not found:
        raise InputError(f"it has no {MUSCLES} topic; record {', '.join(TOPICS)}")
    if namespace is not None:
        known = [f"/{prefix.strip('/')}" for prefix in found]
        if (wanted := f"/{namespace.strip('/')}") not in known:
            raise InputError(unknown("namespace", namespace, known))
        found = [found[known.index(wanted)]]
    if len(found) > 1:
        raise InputError(f"it holds several robots; choose a namespace out of {', '.join(found)}")
    if found[0] + ESTIMATES not in topics:
        raise InputError(f"it has no {found[0]}{ESTIMATES} topic; record {', '.join(TOPICS)}")
    return found[0]


def _require_plausible(robot: Robot, lengths: Floats) -> None:
    if not np.isfinite(lengths).any():
        raise InputError(f"its {MUSCLES} holds no length")
    shortest, longest = robot.length_limits.T
    is_odd = ((lengths < shortest) | (lengths > longest)).mean(axis=0) > 0.5
    if is_odd.any():
        name = robot.muscle_names[is_odd.argmax()]
        raise InputError(f"it is of another robot, or one not homed: in {robot.name}, {name} cannot have its lengths")


def _flaws(robot: Robot, recording: Recording, transcript: Transcript) -> Iterator[str]:
    times = recording.times
    steps = np.diff(times[np.isfinite(recording.estimates).all(axis=1)], prepend=times[0], append=times[-1])
    if len(gaps := steps[steps > LONGEST_GAP]):
        yield f"{gaps.sum():.2f} s of {recording.duration:.1f} s are missing, in {len(gaps)} gap{'s' * (len(gaps) > 1)}"
    if absent := np.compress(np.isnan(recording.lengths).all(axis=0), robot.muscle_names).tolist():
        yield f"it has no lengths of {', '.join(absent)}"
    for reason, count in transcript.ignored.items():
        yield f"{count} markers are left out: {reason}"
    if len(seen := recording.marker_times) and not ((seen >= times[0]) & (seen <= times[-1])).any():
        yield "its markers are of no use: their stamps are not on the robot's clock"
