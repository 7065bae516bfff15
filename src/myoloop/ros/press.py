"""The `press` node, in a process of its own: it turns each `target_force` into levels, by recruitment curves."""

import math
import time
from collections.abc import Sequence

import numpy as np
from geometry_msgs.msg import WrenchStamped
from rclpy.context import Context
from sensor_msgs.msg import JointState

from myoloop.bags.topics import PREDICTED_FORCE, TARGET_FORCE
from myoloop.body.robot import Robot
from myoloop.errors import Refused
from myoloop.learning.recruitment.guide import PERIOD
from myoloop.learning.recruitment.press import Press
from myoloop.ros import qos
from myoloop.ros.client import Client
from myoloop.ros.commands import checked_start
from myoloop.ros.companion import Companion
from myoloop.ros.diagnostics import OK, WARN, Finding
from myoloop.ros.held_graph import HeldGraph
from myoloop.ros.messages import StateMessage, WrenchMessage
from myoloop.ros.parameters import PRESS, declare_group

TARGET, MEAN, COVARIANCE = TARGET_FORCE, PREDICTED_FORCE, "predicted/force_covariance"
_GLANCE = 0.005  # s on the wall clock
_RECENT = 5.0  # s for which a refusal is a warning
_RIVAL = f"another press node publishes {MEAN}, and their levels would alternate"


class PressNode(Companion):
    def __init__(self, robot: Robot, press: Press, context: Context, namespace: str) -> None:
        super().__init__(PRESS, robot, context, namespace, has_parameters=True)
        self._press, self._advanced_at, self._counts = press, -math.inf, {"accepted": 0, "refused": 0}
        self._last_refusal, self._refused_at = "", -math.inf
        declare_group(self, PRESS, lambda: press.settings, press.tune)
        self._limb = HeldGraph(Client(self), robot, None)
        self._starts = self._limb.starts
        self._mean, self._means = WrenchMessage(press.site.frame), self.create_publisher(WrenchStamped, MEAN, qos.STATE)
        self._covariance = StateMessage([row + column for row in "xyz" for column in "xyz"], "position")
        self._covariances = self.create_publisher(JointState, COVARIANCE, qos.STATE)
        self._targets: list[WrenchStamped] = []
        self.create_subscription(WrenchStamped, TARGET, self._targets.append, qos.STREAM)
        self.get_logger().info(f"taking forces on {TARGET}, in frame {press.site.frame}")

    @property
    def time(self) -> float:
        return self._limb.time

    def serve(self, interrupts: Sequence[str]) -> None:
        try:
            super().serve(interrupts)
        finally:
            self._press.end(self._limb)

    def work(self) -> None:
        limb, press, was_pressing = self._limb, self._press, self._press.is_pressing
        limb.client.spin_until(time.monotonic() + _GLANCE)
        limb.catch_up()
        if press.is_pressing and limb.starts != self._starts:
            press.end(limb, "the robot was reset")
        if press.is_pressing and self._has_rival():
            press.end(limb, _RIVAL)
        self._starts = limb.starts
        if self._targets:  # the newest takes the place of those that waited with it
            self._take(self._targets[-1])
            self._targets.clear()
        if limb.trouble or not 0 <= self.time - self._advanced_at < PERIOD - 1e-6:
            self._advanced_at = self.time
            press.advance(limb)
        if was_pressing != press.is_pressing:
            if press.ending:
                self.get_logger().warning(f"the force has ended: {press.ending}")
            self.report()

    def finding(self) -> Finding:
        press, altered = self._press, ", ".join(self._press.altered)
        values = {"pressing": press.is_pressing, "ended": press.ending, "altered": altered}
        problem = (
            (press.ending and f"ended: {press.ending}")
            or (self.time - self._refused_at < _RECENT and self._last_refusal)
            or (altered and f"a limit or a reflex alters {altered}, so the prediction does not hold")
        )
        summary = problem or ("pressing" if press.predicted else "letting go" if press.is_pressing else "no force")
        return Finding(
            "force", WARN if problem else OK, summary, values | self._counts | {"last_refusal": self._last_refusal}
        )

    def _has_rival(self) -> bool:
        return self.count_publishers(self._means.topic_name) > 1

    def _take(self, message: WrenchStamped) -> None:
        force, torque, now = message.wrench.force, message.wrench.torque, self.time
        try:
            checked_start(message.header, now, self._limb.is_guarded)
            if self._has_rival():
                raise Refused(_RIVAL)
            if torque.x or torque.y or torque.z:
                raise Refused("the curves are of forces alone; leave `torque` zero")
            command = self._press.command(self._limb, [force.x, force.y, force.z], message.header.frame_id)
        except Refused as refusal:
            self._counts["refused"] += 1
            self._last_refusal, self._refused_at = f"{TARGET} refused: {refusal}", now
            self.get_logger().warning(self._last_refusal, throttle_duration_sec=1.0)
            return
        self._counts["accepted"] += 1
        self._refused_at = -math.inf
        self._covariances.publish(self._covariance.filled(now, command.covariance.ravel()))
        self._means.publish(self._mean.filled(now, command.mean, np.zeros(3)))
