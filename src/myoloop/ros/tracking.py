"""Send a simulated robot one trajectory over ROS, and record from its topics how it was followed."""

from typing import NamedTuple

import numpy as np
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from myoloop.body.robot import Robot
from myoloop.errors import MyoloopError
from myoloop.jit import Floats
from myoloop.ros.client import Client, trajectory_message
from myoloop.ros.messages import set_seconds, to_seconds
from myoloop.ros.runtime import STATE_RATE

_LEAD = 0.5  # s from sending a trajectory to its start
_TAIL = 0.5  # s recorded after its end
_PATIENCE = 60  # times the trajectory's duration, for a machine that is far slower than real time


class Tracking(NamedTuple):
    times: Floats  # (T,) s from the trajectory's start
    commanded: Floats  # (T, N)
    estimated: Floats
    true: Floats
    tensions: Floats  # (T, M)


def track(client: Client, robot: Robot, times: Floats, postures: Floats) -> Tracking:
    """Follow (K, N) postures at (K,) times. A refusal or a stop is an error."""
    topics = "commanded/joint_states", "joint_states", "ground_truth/joint_states", "muscle_states"
    records = [client.record(JointState, topic) for topic in topics]

    def now() -> float:
        return min(to_seconds(record[-1].header.stamp) for record in records)

    def trouble() -> str:
        return client.diagnostic("state")["stop_reason"] or client.diagnostic("commands")["last_refusal"]

    publisher = client.publisher(JointTrajectory, "joint_trajectory")
    message = trajectory_message(robot.joint_names, times, postures)
    start, duration = now() + _LEAD, times[-1] + _TAIL
    set_seconds(message.header.stamp, start)
    publisher.publish(message)
    client.wait_for("the trajectory's end", lambda: trouble() or now() > start + duration, _PATIENCE * duration)
    if trouble() or not int(client.diagnostic("commands")["accepted"]):
        raise MyoloopError(f"the trajectory was not followed: {trouble() or 'it never arrived'}")

    grid = np.arange(0, duration, 1 / STATE_RATE)
    commanded, estimated, true = (resampled(r, "position", robot.joint_names, start + grid) for r in records[:3])
    return Tracking(grid, commanded, estimated, true, resampled(records[3], "effort", robot.muscle_names, start + grid))


def resampled(messages: list[JointState], field: str, names: list[str], times: Floats) -> Floats:
    """(times, names) one field of the messages. Each topic is sampled on its own tick, so they are interpolated."""
    stamps = [to_seconds(message.header.stamp) for message in messages]
    rows = [dict(zip(message.name, getattr(message, field), strict=True)) for message in messages]
    columns = []
    for name in names:
        samples = [(stamp, row[name]) for stamp, row in zip(stamps, rows, strict=True) if name in row]
        if not samples:
            raise MyoloopError(f"{name} was never published; /diagnostics names the joints that are unknown")
        columns.append(np.interp(times, *np.transpose(samples)))
    return np.column_stack(columns)
