"""ROS 2 Jazzy's messages, made and serialised without ROS."""

from collections.abc import Iterable, Sequence
from typing import Any

from myoloop.extras import needs

with needs("bags"):
    from rosbags import typesys

STORE = typesys.get_typestore(typesys.Stores.ROS2_JAZZY)
JOINT_STATE, STRING = "sensor_msgs/msg/JointState", "std_msgs/msg/String"
LOG, BYTES = "rcl_interfaces/msg/Log", "std_msgs/msg/UInt8MultiArray"
WRENCH_STAMPED = "geometry_msgs/msg/WrenchStamped"
LOG_LEVELS = {"info": 20, "warning": 30, "error": 40}
CDR_HEADER, _LITTLE_ENDIAN = 4, b"\x00\x01"  # bytes before a message, and how they begin
Entry = tuple[int, str, Any]  # ns, a topic and its message
TYPES = dict[str, Any](STORE.types)


def define(kind: str, definition: str) -> None:
    """Add a type that is not one of ROS's own, from the text of its `.msg` file and of those that it needs."""
    found = typesys.get_types_from_msg(definition, kind)
    STORE.register({name: fields for name, fields in found.items() if name not in STORE.fielddefs})


def nanoseconds(time: float) -> int:
    return max(round(time * 1e9), 0)


def joint_state(time: float, topic: str, names: list[str], *position_velocity_effort: object) -> Entry:
    return _stamped(time, topic, JOINT_STATE, "", names, *position_velocity_effort)


def point(time: float, topic: str, frame: str, position: Iterable[float]) -> Entry:
    return _stamped(time, topic, "geometry_msgs/msg/PointStamped", frame, TYPES["geometry_msgs/msg/Point"](*position))


def wrench(time: float, topic: str, frame: str, values: Sequence[float]) -> Entry:
    """`values` are the force, and then the torque."""
    force, torque = (TYPES["geometry_msgs/msg/Vector3"](*part) for part in (values[:3], values[3:]))
    return _stamped(time, topic, WRENCH_STAMPED, frame, TYPES["geometry_msgs/msg/Wrench"](force, torque))


def image(time: float, topic: str, rows: int, columns: int, pixels: object) -> Entry:
    """`pixels` is an array of bytes."""
    return _stamped(time, topic, "sensor_msgs/msg/Image", "", rows, columns, "mono8", 0, columns, pixels)


def string(time: float, topic: str, text: str) -> Entry:
    return nanoseconds(time), topic, TYPES[STRING](text)


def log(time: float, topic: str, level: str, text: str) -> Entry:
    return nanoseconds(time), topic, TYPES[LOG](_stamp(time), LOG_LEVELS[level], "controller", text, "", "", 0)


def blob(time: float, topic: str, content: object) -> Entry:
    """`content` is an array of bytes."""
    return nanoseconds(time), topic, TYPES[BYTES](TYPES["std_msgs/msg/MultiArrayLayout"]([], 0), content)


def serialised(message: Any) -> bytes:
    return bytes(STORE.serialize_cdr(message, message.__msgtype__, little_endian=True))


def deserialised(data: bytes, kind: str) -> Any:
    """Fast DDS leaves spare bytes after a message that has an empty list, and `deserialize_cdr` refuses those."""
    return _unpacked(data, kind)[0] if data.startswith(_LITTLE_ENDIAN) else STORE.deserialize_cdr(data, kind)


def true_size(data: bytes, kind: str) -> int:
    """Without those spare bytes."""
    return CDR_HEADER + _unpacked(data, kind)[1] if data.startswith(_LITTLE_ENDIAN) else len(data)


def _unpacked(data: bytes, kind: str) -> tuple[Any, int]:
    definition = STORE.get_msgdef(kind)
    return definition.deserialize_cdr_le(data[CDR_HEADER:], 0, definition.cls, STORE)


def _stamp(time: float) -> Any:
    return TYPES["builtin_interfaces/msg/Time"](*divmod(nanoseconds(time), 10**9))


def _stamped(time: float, topic: str, kind: str, frame: str, *fields: object) -> Entry:
    return nanoseconds(time), topic, TYPES[kind](TYPES["std_msgs/msg/Header"](_stamp(time), frame), *fields)
