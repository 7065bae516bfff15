"""The planner's topics and messages, and giving it a goal from Python."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike
from trajectory_msgs.msg import JointTrajectory

from myoloop.control.inputs import LengthRamp
from myoloop.errors import InputError, Refused
from myoloop.ros.client import START_TIMEOUT, Client, trajectory_message
from myoloop.ros.messages import set_seconds, to_seconds
from myoloop.schema.dynamic import DynamicSchema, Goal
from myoloop.schema.dynamic.goals import require_targets

GOAL, ESTIMATE, ANOMALY = "planner/goal", "planner/estimate", "planner/anomaly"
FORECAST, LABEL = "planner/forecast", "planner/label"
SUBJECT = "planning"  # of its diagnostics


def ramp_message(ramp: LengthRamp) -> JointTrajectory:
    message = trajectory_message(ramp.names, [ramp.duration], [np.asarray(ramp.values)])
    message.header.frame_id = ramp.source
    set_seconds(message.header.stamp, ramp.start or 0.0)
    for field, values in (("velocities", ramp.stiffness), ("effort", ramp.bias)):
        if values is not None:
            setattr(message.points[0], field, np.full(len(ramp.names), values, float).tolist())
    return message


def goal_message(
    targets: Mapping[str, ArrayLike], times: ArrayLike = (0.0,), weights: Mapping[str, float] | None = None
) -> JointTrajectory:
    """Each target is one value, or one for each of the `times`, which are in s from now."""
    seconds = np.array(times, float, ndmin=1)
    columns = [np.broadcast_to(values, seconds.shape) for values in targets.values()]
    message = trajectory_message(list(targets), seconds, np.reshape(columns, (-1, len(seconds))).T)
    if weights:
        require_targets(weights, targets)
        message.points[0].effort = [float(weights.get(name, 1.0)) for name in targets]
    return message


def goal_of(message: JointTrajectory, schema: DynamicSchema, start: float) -> Goal:
    """Raise `InputError` unless a message with points is a goal for that schema."""
    names, points = message.joint_names, message.points
    if len(set(names)) < len(names):
        raise InputError("a name is given twice")
    if any(len(point.positions) != len(names) for point in points) or len(points[0].effort) not in (0, len(names)):
        raise InputError("each point needs one of `positions` for each name, and so does the first's `effort`, if any")
    if any(point.velocities or point.accelerations for point in points) or any(point.effort for point in points[1:]):
        raise InputError("leave `velocities` and `accelerations` empty, and `effort` in all points but the first")
    targets = dict(zip(names, np.transpose([point.positions for point in points]), strict=True))
    times = [start + to_seconds(point.time_from_start) for point in points]
    return Goal(schema, targets, times, dict(zip(names, points[0].effort, strict=False)))


def send_goal(client: Client, message: JointTrajectory) -> None:
    """Wait for the planner, and return once it has taken the goal. Raise `Refused` if it turns it down."""

    def reported(key: str) -> str:
        return client.diagnostic(SUBJECT)[key]

    client.wait_for("the planner", lambda: SUBJECT in client.statuses and reported("ready") == "True", START_TIMEOUT)
    accepted, refused = reported("accepted"), reported("refused")
    client.publish(GOAL, message)
    client.wait_for("the planner's answer", lambda: (reported("accepted"), reported("refused")) != (accepted, refused))
    if reported("refused") != refused:
        raise Refused(reported("last_refusal"))
