"""From command messages to the controller's inputs."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from geometry_msgs.msg import PointStamped, PoseStamped, Vector3Stamped
from sensor_msgs.msg import JointState
from std_msgs.msg import Header
from trajectory_msgs import msg as trajectory_msgs

from myoloop.body.robot import JointDrive
from myoloop.control.checks import indices, numbers
from myoloop.control.controller import Controller
from myoloop.control.inputs import (
    EffortWeights,
    JointStiffness,
    JointTrajectory,
    LengthRamp,
    Lengths,
    Marker,
    MuscleCommand,
    OrdinaryStiffness,
    TargetPoint,
    TipStiffness,
    Twitch,
)
from myoloop.control.waypoints import MAX_LEAD
from myoloop.errors import Refused, unknown
from myoloop.ros.messages import to_seconds

JOINT_SOURCE = "joint_trajectory"  # shared with target_point, so that either kind of goal replaces the other
RAMPS = "muscle_commands/length_ramp"
MAX_COMMAND_AGE = 0.5  # s, on hardware


class Translator:
    """Each method returns the input that a message asks for, or raises `Refused`. The controller checks the values."""

    def __init__(self, controller: Controller, refuses_stale: bool = False) -> None:
        self._refuses_stale = refuses_stale
        self._controller, self._robot = controller, controller.robot
        self._frame = self._robot.base_frame
        self._index_of = {name: index for index, name in enumerate(self._robot.joint_names)}

    def trajectory(self, message: trajectory_msgs.JointTrajectory) -> JointTrajectory:
        start, points, source = self._start(message.header), message.points, self._source(message.header)
        if not points:
            return self._halt(message.joint_names, source)
        if any(point.effort for point in points):
            raise Refused("a waypoint's effort is not supported; leave it empty")
        times = [to_seconds(point.time_from_start) for point in points]
        positions = [point.positions for point in points]
        velocities, accelerations = _column(points, "velocities"), _column(points, "accelerations")
        return JointTrajectory(message.joint_names, times, positions, velocities, accelerations, start, source)

    def target(self, message: PointStamped) -> TargetPoint:
        self._start(message.header)
        self._require_base_frame(message.header)
        return TargetPoint([message.point.x, message.point.y, message.point.z], source=JOINT_SOURCE)

    def joint_stiffness(self, message: JointState) -> JointStiffness | OrdinaryStiffness:
        self._start(message.header)
        if message.position or message.velocity:
            raise Refused("give the stiffnesses in `effort`, and leave `position` and `velocity` empty")
        if not message.effort:
            return OrdinaryStiffness(message.name)
        values = numbers("`effort`", message.effort, indices("joint", message.name, self._index_of).shape)
        return JointStiffness(dict(zip(message.name, values, strict=True)), self._source(message.header))

    def effort_weights(self, message: JointState) -> EffortWeights:
        self._start(message.header)
        if message.position or message.velocity or not len(message.effort) == len(message.name) == len({*message.name}):
            raise Refused("give one weight in `effort` for each name, and leave `position` and `velocity` empty")
        return EffortWeights(dict(zip(message.name, message.effort, strict=True)))

    def tip_stiffness(self, message: Vector3Stamped) -> TipStiffness:
        values = {axis: value for axis, value in zip("xyz", self._vector(message), strict=True) if value}
        return TipStiffness(values, source=JOINT_SOURCE)

    def stiffness_along(self, message: Vector3Stamped) -> TipStiffness:
        vector = self._vector(message)
        return TipStiffness(math.hypot(*vector), vector, JOINT_SOURCE)

    def marker(self, message: PointStamped | PoseStamped) -> Marker:
        self._require_base_frame(message.header)
        point = message.pose.position if isinstance(message, PoseStamped) else message.point
        return Marker([point.x, point.y, point.z], self._start(message.header))

    def muscles(self, kind: type[MuscleCommand], default_source: str, message: JointState) -> MuscleCommand:
        self._start(message.header)
        source = message.header.frame_id or default_source
        if kind is Lengths:
            if not message.position:
                raise Refused("give the lengths in `position`")
            return Lengths(message.name, message.position, source, message.velocity or None, message.effort or None)
        if message.position or message.velocity or not message.effort:
            raise Refused("give the values in `effort`, and leave `position` and `velocity` empty")
        return kind(message.name, message.effort, source)

    def ramp(self, message: trajectory_msgs.JointTrajectory) -> LengthRamp:
        start, source = self._start(message.header), message.header.frame_id or RAMPS
        if len(message.points) != 1 or message.points[0].accelerations:
            raise Refused("give one point, with the lengths in `positions`, and no `accelerations`")
        (point,) = message.points
        springs, duration = (point.velocities or None, point.effort or None), to_seconds(point.time_from_start)
        return LengthRamp(message.joint_names, point.positions, source, *springs, duration, start)

    def twitch(self, message: JointState) -> Twitch:
        self._start(message.header)
        if message.position or message.velocity:
            raise Refused("give the strengths in `effort`, and leave `position` and `velocity` empty")
        return Twitch(message.name, message.effort or 1.0, message.header.frame_id or JOINT_SOURCE)

    def _source(self, header: Header) -> str:
        """Planners fill in the robot's frame, which names no source."""
        return JOINT_SOURCE if header.frame_id in ("", self._frame) else str(header.frame_id)

    def _vector(self, message: Vector3Stamped) -> list[float]:
        self._start(message.header)
        self._require_base_frame(message.header)
        if not any(vector := [message.vector.x, message.vector.y, message.vector.z]):
            raise Refused("the vector is zero; an empty message on stiffness_commands/joints ends a stiffness")
        return vector

    def _require_base_frame(self, header: Header) -> None:
        if header.frame_id not in ("", self._frame):
            raise Refused(unknown("frame", header.frame_id, [self._frame]))

    def _start(self, header: Header) -> float | None:
        return checked_start(header, self._controller.time, self._refuses_stale)

    def _halt(self, names: Sequence[str], source: str) -> JointTrajectory:
        """Bring the named joints to rest. With no names, all those that the source may command."""
        robot, reference, arbiter = self._robot, self._controller.reference, self._controller.arbiter
        if names:
            joints = indices("joint", names, self._index_of)
        else:
            is_taken = (arbiter.until > self._controller.time) & (arbiter.owners != source)
            is_free = robot.joints["drive"] != JointDrive.PASSIVE
            is_free[robot.layout.columns[is_taken[robot.layout.rows]]] = False
            if not len(joints := np.flatnonzero(is_free)):
                raise Refused(f"source {source!r} has nothing to cancel: other sources command every joint")
        duration = 2 * reference.settings["ramp_time"]
        rest = np.clip(reference.motion[0] + reference.motion[1] * duration / 2, *robot.joint_limits.T)
        return JointTrajectory.to({robot.joint_names[joint]: rest[joint] for joint in joints}, duration, source)


def checked_start(header: Header, now: float, refuses_stale: bool) -> float | None:
    """The stamp, or None for now. Raise `Refused` if it is far ahead of the robot's time, or stale."""
    stamp = to_seconds(header.stamp)
    if stamp > now + MAX_LEAD:
        raise Refused(
            f"its stamp is {stamp:.0f} s, but the robot's clock reads {now:.2f} s. If that is wall-clock time, "
            "set use_sim_time on the sender, or leave the stamp zero to mean now"
        )
    if refuses_stale and stamp and stamp < now - MAX_COMMAND_AGE:
        raise Refused(
            f"its stamp is stale: {now - stamp:.2f} s old, where hardware allows {MAX_COMMAND_AGE:g} s. Is a bag "
            "playing, or the sender on another clock? A zero stamp means now"
        )
    return stamp or None


def _column(points: Sequence[trajectory_msgs.JointTrajectoryPoint], field: str) -> list[Any] | None:
    rows = [getattr(point, field) for point in points]
    return rows if any(rows) else None
