"""The truth of a simulated run, gathered from its topics for an animation or a score. No controller may use it."""

from typing import NamedTuple

import numpy as np
from rclpy.node import Node
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState

from myoloop.bags.topics import MUSCLES, TRUE_SCENE, TRUTH
from myoloop.body.robot import Robot
from myoloop.errors import MyoloopError
from myoloop.jit import Floats
from myoloop.learning.dynamic.sampler import LEEWAY, stamp_of
from myoloop.ros.feed import unserved_subscription
from myoloop.ros.listener import in_order_of_arrival
from myoloop.ros.messages import to_seconds
from myoloop.ros.tracking import resampled


class Footage(NamedTuple):
    """The first three are `save_animation`'s, and the last is its `Backdrop`'s."""

    times: Floats  # (T,) s on the robot's clock
    true_joints: Floats  # (T, N)
    tensions: Floats  # (T, M)
    states: Floats  # (T, S) the scene's, and (T, 0) without one


class Camera:
    """Keeps a frame every `interval` s of the robot's, as long as it is polled."""

    def __init__(self, node: Node, robot: Robot, interval: float) -> None:
        self._node, self._robot, self._interval = node, robot, interval
        self._kept = {topic: list[bytes]() for topic in (TRUTH, MUSCLES, TRUE_SCENE)}
        self._topics = {unserved_subscription(node, JointState, topic): topic for topic in self._kept}

    @property
    def is_ready(self) -> bool:
        return all(self._kept[topic] for topic in self._kept if topic != TRUE_SCENE or self._has_scene())

    def poll(self) -> None:
        for subscription, data in in_order_of_arrival(self._topics):
            kept = self._kept[self._topics[subscription]]
            if not kept or stamp_of(data) > stamp_of(kept[-1]) + self._interval - LEEWAY:
                kept.append(data)

    def footage(self) -> Footage:
        self.poll()
        if not self.is_ready:
            raise MyoloopError(f"nothing has come on {TRUTH}, which only a simulator publishes")
        joints, muscles, scene = ([deserialize_message(x, JointState) for x in kept] for kept in self._kept.values())
        times = np.array([to_seconds(message.header.stamp) for message in scene or joints])
        states = np.array([message.position for message in scene]).reshape(len(times), -1 if scene else 0)
        postures = resampled(joints, "position", self._robot.joint_names, times)
        return Footage(times, postures, resampled(muscles, "effort", self._robot.muscle_names, times), states)

    def close(self) -> None:
        for subscription in self._topics:
            self._node.destroy_subscription(subscription)
        self._topics = {}

    def _has_scene(self) -> bool:
        return bool(self._node.count_publishers(self._node.resolve_topic_name(TRUE_SCENE)))
