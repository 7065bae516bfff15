"""Stamps, and state messages that are allocated once and filled in place."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
from builtin_interfaces.msg import Duration, Time
from geometry_msgs.msg import PointStamped, WrenchStamped
from numpy.polynomial.polynomial import polyder, polyval
from sensor_msgs.msg import Image, JointState

from myoloop.body.robot import Robot
from myoloop.jit import Bools, Floats

_NANOSECONDS = 1_000_000_000


def to_seconds(stamp: Time | Duration) -> float:
    return stamp.sec + stamp.nanosec / _NANOSECONDS


def set_seconds(stamp: Time | Duration, seconds: float) -> None:
    stamp.sec, stamp.nanosec = divmod(round(seconds * _NANOSECONDS), _NANOSECONDS)


class StateMessage:
    """A `JointState` that has the named fields, out of `position`, `velocity` and `effort`."""

    def __init__(self, names: Sequence[str], *fields: str) -> None:
        self._message = JointState(name=list(names), **{field: [0.0] * len(names) for field in fields})
        self._views = [np.frombuffer(getattr(self._message, field)) for field in fields]

    def filled(self, time: float, *columns: Floats) -> JointState:
        set_seconds(self._message.header.stamp, time)
        for view, column in zip(self._views, columns, strict=True):
            view[:] = column
        return self._message


class ImageMessage:
    def __init__(self, rows: int, columns: int) -> None:
        self._message = Image(height=rows, width=columns, encoding="mono8", step=columns, data=bytes(rows * columns))
        self._view = np.frombuffer(self._message.data, np.uint8)

    def filled(self, time: float, pixels: Floats) -> Image:
        set_seconds(self._message.header.stamp, time)
        self._view[:] = pixels
        return self._message


class PointMessage:
    def __init__(self, frame: str) -> None:
        self._message = PointStamped()
        self._message.header.frame_id = frame

    def filled(self, time: float, position: Floats) -> PointStamped:
        set_seconds(self._message.header.stamp, time)
        point = self._message.point
        point.x, point.y, point.z = position.tolist()
        return self._message


class WrenchMessage:
    def __init__(self, frame: str) -> None:
        self._message = WrenchStamped()
        self._message.header.frame_id = frame

    def filled(self, time: float, *parts: Floats) -> WrenchStamped:
        """Together, the parts are the force and then the torque."""
        set_seconds(self._message.header.stamp, time)
        force, torque = self._message.wrench.force, self._message.wrench.torque
        force.x, force.y, force.z, torque.x, torque.y, torque.z = np.concatenate(parts).tolist()
        return self._message


class PostureMessage:
    """A `JointState` of the independent joints, followed by those that are coupled to them."""

    def __init__(self, robot: Robot, with_velocity: bool = True) -> None:
        coordinates = robot.layout.coordinates
        coupled = slice(len(coordinates.scalars) - len(coordinates.coupled_names), None)
        self._names = [*coordinates.names, *coordinates.coupled_names]
        self._fields = ("position", "velocity") if with_velocity else ("position",)
        self._leaders = np.concatenate([np.arange(len(robot.joints)), coordinates.scalars["coordinate"][coupled]])
        self._couplings = coordinates.polynomials[coupled].T
        self._slopes = polyder(self._couplings)
        self._shown = np.zeros(len(self._names), bool)
        self._message = StateMessage([], *self._fields)
        self.show_only(np.ones(len(robot.joints), bool))

    def show_only(self, joints: Bools) -> None:
        """Leave out the other independent joints, and their followers."""
        shown = joints[self._leaders]
        if (shown != self._shown).any():
            self._shown, self._message = shown, StateMessage(list(compress(self._names, shown)), *self._fields)

    def filled(self, time: float, position: Floats, velocity: Floats | None = None) -> JointState:
        positions, coupled = position[self._leaders], slice(len(position), None)
        columns = [positions]
        if velocity is not None:
            columns.append(velocities := velocity[self._leaders])
            velocities[coupled] *= polyval(positions[coupled], self._slopes, tensor=False)
        positions[coupled] = polyval(positions[coupled], self._couplings, tensor=False)
        return self._message.filled(time, *(column[self._shown] for column in columns))
