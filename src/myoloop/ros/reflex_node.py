"""The node of one reflex, built in or the user's own: its settings, and what it does to each muscle."""

from collections.abc import Iterator

import numpy as np
from rclpy.context import Context
from sensor_msgs.msg import JointState

from myoloop.reflexes.reflex import Reflex
from myoloop.ros.diagnostics import OK, Finding, listed
from myoloop.ros.messages import StateMessage
from myoloop.ros.node import StageNode
from myoloop.ros.runtime import Runtime


class ReflexNode(StageNode):
    def __init__(self, reflex: Reflex, runtime: Runtime, context: Context, namespace: str) -> None:
        self.node_name, self.stages, self._reflex = f"{reflex.name}_reflex", (reflex.name,), reflex
        super().__init__(runtime, context, namespace)

    def add_topics(self) -> None:
        self._message = StateMessage(self.robot.muscle_names, "position", "velocity", "effort")
        self.add_state(JointState, f"reflexes/{self._reflex.name}", self._effect)

    def findings(self) -> Iterator[Finding]:
        is_on = self._reflex.gates > 0.0
        summary = f"on for {is_on.sum()} of {len(is_on)} muscles"
        yield Finding("switch", OK, summary, {"on": listed(self.robot.muscle_names, is_on)})

    def _effect(self) -> JointState:
        effect = self._reflex.effect()
        taken = np.maximum(effect["softening"], effect["coasting"])
        cap = np.minimum(effect["ceiling"], self.robot.muscles["max_tension"])
        return self._message.filled(self.controller.time, effect["release"], taken, cap)
