"""Checking a joint trajectory, and completing it into knots."""

import math
from typing import NamedTuple

import numpy as np

from myoloop.body.robot import JointDrive, Robot
from myoloop.control.approach import ramp_duration
from myoloop.control.checks import indices, numbers, within
from myoloop.control.inputs import JointTrajectory
from myoloop.control.spline import extremes, fill_derivative, knot_at
from myoloop.errors import Refused
from myoloop.jit import Floats, Ints, kernel

MAX_WAYPOINTS = 10_000
MAX_DURATION = 86_400.0  # s
MAX_LEAD = 600.0  # s by which a trajectory may be sent ahead of its start
_LEAST_SPACING = 0.009  # s
_RANGE_TOLERANCE = 0.01  # rad of overshoot between waypoints, which the reference clips
_SPEED_TOLERANCE = 1.02
_ACCELERATION_TOLERANCE = 2.0  # times what the controller would plan itself


class Waypoints(NamedTuple):
    joints: Ints
    times: Floats  # (K,) s from the start
    knots: Floats  # (K, joints, 3)
    start: float  # on the backend's clock; NaN means when its turn comes

    def still_ahead(self, now: float) -> "Waypoints":
        """Settle the start, and drop the waypoints whose time has passed. A trajectory with none left is refused."""
        start = now if math.isnan(self.start) else self.start
        if start > now + MAX_LEAD:
            raise Refused(f"the trajectory starts in {start - now:.3g} s: is its stamp from another clock?")
        passed = np.searchsorted(self.times, now - start)
        if passed == len(self.times):
            raise Refused(f"the trajectory ended {now - start - self.times[-1]:.3g} s ago; a zero stamp means now")
        return Waypoints(self.joints, self.times[passed:], self.knots[passed:], start)


class WaypointChecker:
    def __init__(self, robot: Robot) -> None:
        self._index_of = {name: index for index, name in enumerate(robot.joint_names)}
        passive = {name for name, index in self._index_of.items() if robot.joints["drive"][index] == JointDrive.PASSIVE}
        self._undriven = passive | set(robot.layout.coordinates.coupled_names)
        self._joints = robot.joints
        self._limits = np.array([robot.joints[field] for field in ("lower", "upper", "max_speed")])

    def __call__(self, trajectory: JointTrajectory, ramp_time: float) -> Waypoints:
        """Return the trajectory's knots, or refuse it."""
        names = trajectory.names
        for name in self._undriven.intersection(names):
            raise Refused(f"joint {name} is passive or follows another, so it cannot be commanded")
        joints = indices("joint", names, self._index_of)
        count = np.size(trajectory.times)
        if not 0 < count <= MAX_WAYPOINTS:
            raise Refused(f"a trajectory has 1 to {MAX_WAYPOINTS} waypoints, not {count}")
        times = numbers("times", trajectory.times, (count,))
        if times[0] < 0 or times[-1] > MAX_DURATION or (count > 1 and np.diff(times).min() < 1e-6):
            raise Refused(f"waypoint times must rise, from 0 to at most {MAX_DURATION:g} s")
        start = math.nan if trajectory.start is None else float(numbers("start", trajectory.start, ()))

        knots = np.zeros((count, len(joints), 3))
        knots[..., 0] = numbers("positions", trajectory.positions, knots.shape[:2])
        lower, upper, max_speed = self._limits[:, joints]
        within("position", names, knots[..., 0], lower, upper)
        if count > 2 and trajectory.velocities is None and trajectory.accelerations is None:
            kept = _thinned(times)
            times, knots = times[kept], knots[kept]
        for order, what in ((1, "velocities"), (2, "accelerations")):
            if (given := getattr(trajectory, what)) is None:
                fill_derivative(times, knots, order)
            else:
                knots[..., order] = numbers(what, given, knots.shape[:2])

        reach = _reach(times, knots)
        within("between waypoints, position", names, reach[:2], lower - _RANGE_TOLERANCE, upper + _RANGE_TOLERANCE)
        within("speed", names, reach[2] / _SPEED_TOLERANCE, 0.0, max_speed)
        # Derived velocities are zero at both ends, whatever the slope there.
        judged = slice(1, -1) if trajectory.velocities is None else slice(None)
        if len(times[judged]) > 1:
            changes = np.abs(np.diff(knots[judged, :, 1], axis=0)) / np.diff(times[judged])[:, None]
            within("acceleration", names, changes, 0.0, _ACCELERATION_TOLERANCE * max_speed / ramp_time)
        if trajectory.accelerations is not None:
            within("acceleration", names, np.abs(knots[..., 2]), 0.0, _ACCELERATION_TOLERANCE * max_speed / ramp_time)
        if trajectory.velocities is not None:
            for what, knot, sign in (
                ("to run up to the first", knots[0], -1),
                ("to stop after the last", knots[-1], 1),
            ):
                velocities = knot[:, 1].copy()  # one memory layout, so one compilation
                rest = knot[:, 0] + sign * velocities * ramp_duration(self._joints, joints, velocities, ramp_time) / 2
                within(f"{what} waypoint, position", names, rest, lower - _RANGE_TOLERANCE, upper + _RANGE_TOLERANCE)
        return Waypoints(joints, times, knots, start)


@kernel
def _thinned(times: Floats) -> Ints:
    """Choose waypoints far enough apart to differentiate: between closer ones, rounding would pass for motion."""
    kept = [0]
    for index in range(1, len(times) - 1):
        if min(times[index] - times[kept[-1]], times[-1] - times[index]) >= _LEAST_SPACING:
            kept.append(index)
    kept.append(len(times) - 1)
    return np.array(kept)


@kernel
def _reach(times: Floats, knots: Floats) -> Floats:
    """(3, joints) the lowest and highest position, and the top speed, from the first waypoint to the last."""
    reach = np.empty((3, knots.shape[1]))
    for joint in range(knots.shape[1]):
        lowest, highest, fastest = knots[0, joint, 0], knots[0, joint, 0], abs(knots[0, joint, 1])
        for end in range(1, len(times)):
            last = knot_at(knots, end, joint)
            low, high, speed, _ = extremes(knot_at(knots, end - 1, joint), last, times[end] - times[end - 1])
            lowest, highest, fastest = min(lowest, low), max(highest, high), max(fastest, speed, abs(last[1]))
        reach[0, joint], reach[1, joint], reach[2, joint] = lowest, highest, fastest
    return reach
