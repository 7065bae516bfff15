"""A `HeldLimb` in another process, through its topics."""

import time
from collections import deque

import numpy as np
from geometry_msgs.msg import WrenchStamped
from rclpy.exceptions import InvalidTopicNameException
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from std_srvs.srv import Trigger
from trajectory_msgs import msg as trajectory_msgs

from myoloop.bags.messages import WRENCH_STAMPED
from myoloop.bags.topics import ACTIVATIONS, ESTIMATES
from myoloop.body.outline import OUTLINE_TOPIC, Outline
from myoloop.body.robot import Robot
from myoloop.control.inputs import Activations, JointTrajectory
from myoloop.errors import InputError, MyoloopError, unknown
from myoloop.jit import Floats
from myoloop.learning.recruitment.rows import Row, RowReader
from myoloop.learning.recruitment.site import require_outline
from myoloop.ros import qos
from myoloop.ros.client import Client, trajectory_message
from myoloop.ros.listener import in_order_of_arrival
from myoloop.ros.messages import set_seconds, to_seconds
from myoloop.ros.watched_graph import DISCOVERY_TIME, WatchedGraph

LEVELS = "muscle_commands/activation"
_BACKLOG = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)  # which hears any sensor
_STALE = 0.2  # s, after which an estimate says nothing of where the limb is


class HeldGraph(WatchedGraph):
    """`sensor` is a topic of `WrenchStamped`. With None, no force is read. `run_until` steps a graph in lockstep."""

    def __init__(self, client: Client, robot: Robot, sensor: str | None) -> None:
        super().__init__(node := client.node, robot, client)
        self._node, self._reader, self._rows = node, RowReader(robot), deque[Row](maxlen=_BACKLOG.depth)
        self._estimated_at, self._is_outlined = -np.inf, False
        node.create_subscription(String, OUTLINE_TOPIC, self._note_outline, qos.LATCHED)
        node.create_subscription(JointState, ESTIMATES, self._note_joints, _BACKLOG)
        node.create_subscription(JointState, ACTIVATIONS, self._note_levels, _BACKLOG)
        self._levels = self.client.publisher(JointState, LEVELS)
        self._goals = self.client.publisher(trajectory_msgs.JointTrajectory, "joint_trajectory")
        self.client.wait_for("the robot's state", lambda: self._is_outlined and self._estimated_at >= 0, DISCOVERY_TIME)
        if sensor is not None:
            self._listen_to(sensor)

    @property
    def posture(self) -> Floats:
        return self._reader.posture * (1.0 if abs(self.time - self._estimated_at) < _STALE else np.nan)

    @property
    def frame(self) -> str:
        return self._reader.frame or ""

    @property
    def trouble(self) -> str | None:
        return self._reported.trouble if self._reported["lockstep"] == "True" else super().trouble

    @property
    def is_guarded(self) -> bool:
        return self._reported["guarded"] == "True"

    @property
    def starts(self) -> str:
        """It changes with each `enable` and `reset`."""
        return self._reported["starts"]

    def catch_up(self) -> None:
        """Take all the messages that wait, so that nothing is decided on old ones."""
        for subscription, message in in_order_of_arrival(self._node.subscriptions):
            subscription.callback(message)

    def take(self) -> list[Row]:
        rows = list(self._rows)
        self._rows.clear()
        return rows

    def send(self, command: Activations | JointTrajectory) -> None:
        """A topic gives no answer, so a refusal shows only in the rows that follow it."""
        if isinstance(command, Activations):
            levels = JointState(name=list(command.names), effort=np.asarray(command.values).tolist())
            levels.header.frame_id = command.source
            set_seconds(levels.header.stamp, self.time)  # so that hardware refuses them out of a bag
            self._levels.publish(levels)
        else:
            goal = trajectory_message(command.names, command.times, command.positions)
            goal.header.frame_id = command.source
            self._goals.publish(goal)

    def run_until(self, time: float) -> None:
        stepped = self.time
        while self._reported["lockstep"] == "True" and stepped < time - 1e-6:
            if not (answer := self.client.call(Trigger, "step", DISCOVERY_TIME)).success:
                raise MyoloopError(answer.message)
            stepped = float(answer.message)
        self.client.wait_for("the robot's clock", lambda: self.time >= time - 1e-6 or self.trouble)
        self.catch_up()

    def _listen_to(self, sensor: str) -> None:
        try:
            self._node.create_subscription(WrenchStamped, sensor, self._reader.add_wrench, _BACKLOG)
        except (InvalidTopicNameException, RuntimeError):
            raise InputError(f"{sensor} cannot be a topic of {WRENCH_STAMPED}") from None
        deadline = time.monotonic() + DISCOVERY_TIME
        self.client.wait_for(sensor, lambda: self._reader.frame is not None or time.monotonic() > deadline)
        if self._reader.frame is None:
            topics = [name for name, kinds in self._node.get_topic_names_and_types() if WRENCH_STAMPED in kinds]
            others = [name for name in topics if self._node.count_publishers(name)]
            raise InputError(f"no {WRENCH_STAMPED} comes: {unknown('topic', sensor, others)}")

    def _note_outline(self, message: String) -> None:
        require_outline(self._robot, Outline.model_validate_json(message.data))
        self._is_outlined = True

    def _note_joints(self, message: JointState) -> None:
        self._reader.add_joints(message)
        self._estimated_at = to_seconds(message.header.stamp)

    def _note_levels(self, message: JointState) -> None:
        self._rows += self._reader.add_levels(message)
