"""Giving a running graph a trajectory or settings as `Loop.send` does, so that a task's code serves both."""

import numpy as np
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.parameter import Parameter

from myoloop.control.inputs import JointTrajectory, Tune
from myoloop.errors import InputError, Refused
from myoloop.ros.client import Client, trajectory_message
from myoloop.ros.graph import NODES
from myoloop.ros.messages import set_seconds


class Sender:
    """Call it with a command. A topic gives no answer, so a trajectory's refusal is raised by a later call."""

    def __init__(self, client: Client) -> None:
        client.wait_for("the graph's diagnostics", lambda: "commands" in client.statuses)
        self._client, self._refused = client, client.diagnostic("commands")["refused"]

    def __call__(self, command: JointTrajectory | Tune) -> None:
        commands = self._client.diagnostic("commands")
        if commands["refused"] != self._refused:
            self._refused = commands["refused"]
            raise Refused(commands["last_refusal"])
        if isinstance(command, Tune):
            self._tune(command)
        elif isinstance(command, JointTrajectory):
            self._move(command)
        else:
            raise InputError(f"a Sender takes a JointTrajectory or a Tune, not a {type(command).__name__}")

    def _move(self, move: JointTrajectory) -> None:
        message = trajectory_message(move.names, move.times, move.positions)
        message.header.frame_id = move.source
        set_seconds(message.header.stamp, move.start or 0.0)
        for field, given in ("velocities", move.velocities), ("accelerations", move.accelerations):
            if given is not None:
                rows = np.full((len(message.points), len(move.names)), given, float).tolist()
                for point, row in zip(message.points, rows, strict=True):
                    setattr(point, field, row)
        self._client.publish("joint_trajectory", message)

    def _tune(self, tune: Tune) -> None:
        node = next((kind.node_name for kind in NODES if tune.stage in kind.stages), f"{tune.stage}_reflex")
        changes = [Parameter(f"{tune.stage}.{key}", value=new).to_parameter_msg() for key, new in tune.changes.items()]
        answer = self._client.call(SetParametersAtomically, f"{node}/set_parameters_atomically", parameters=changes)
        if not answer.result.successful:
            raise Refused(answer.result.reason)
