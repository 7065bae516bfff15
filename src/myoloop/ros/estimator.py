"""The `estimator` node: where the joints are."""

from collections.abc import Iterator

from sensor_msgs.msg import JointState

from myoloop.ros import diagnostics
from myoloop.ros.messages import PostureMessage
from myoloop.ros.node import StageNode


class Estimator(StageNode):
    node_name = "estimator"
    stages = ("estimator", "motion")

    def add_topics(self) -> None:
        self._posture = PostureMessage(self.robot)
        self.add_state(JointState, "joint_states", self._joint_states)

    def findings(self) -> Iterator[diagnostics.Finding]:
        yield diagnostics.joints(self.controller)

    def _joint_states(self) -> JointState:
        estimator = self.controller.estimator
        self._posture.show_only(estimator.known())
        return self._posture.filled(self.controller.time, estimator.position, estimator.velocity)
