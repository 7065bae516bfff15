"""The `learner` node, in a process of its own: it learns from the state topics, and offers the graph what is better."""

import math
import os
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.context import Context
from rclpy.node import Node
from std_msgs.msg import Float64MultiArray
from threadpoolctl import threadpool_limits

from myoloop.body.robot import Robot
from myoloop.errors import InputError
from myoloop.ros import qos
from myoloop.ros.context import check_namespace, ros_context
from myoloop.ros.diagnostics import ERROR, OK, WARN, Finding, to_status
from myoloop.ros.listener import Listener
from myoloop.ros.messages import set_seconds
from myoloop.ros.schema_messages import IN_USE, OFFER, SchemaMessage
from myoloop.schema.adoptable import objection
from myoloop.schema.body_schema import BodySchema
from myoloop.schema.learner import ROUND_TIME, Learner
from myoloop.schema.schema import Groups
from myoloop.schema.storage import fingerprint

_NICENESS = 10
_POLL_TIME, _REPORT_TIME, _REPEAT_TIME = 0.05, 0.5, 5.0  # s on the wall clock


def run_learner(
    robot: Robot, path: Path, saved: BodySchema | None, groups: Groups | None, namespace: str, arguments: Sequence[str]
) -> None:
    """Learn until interrupted. `saved` is what `path` holds, and `arguments` are for ROS."""
    check_namespace(namespace)
    with ros_context(arguments) as context, threadpool_limits(1):
        node = LearnerNode(robot, path, saved, groups, context, namespace)
        os.nice(_NICENESS)  # on Linux of this thread only: those of DDS share locks with the graph, and must not starve
        try:
            while True:
                node.work()
                time.sleep(_POLL_TIME)
        finally:
            node.destroy_node()


class LearnerNode(Node):
    """No executor runs it. While it trains, messages wait in their queues, which are bounded."""

    def __init__(
        self,
        robot: Robot,
        path: Path,
        saved: BodySchema | None,
        groups: Groups | None,
        context: Context,
        namespace: str,
    ) -> None:
        super().__init__("learner", context=context, namespace=namespace, start_parameter_services=False)
        self._robot, self._path, self._groups, self._fingerprint = robot, path, groups, fingerprint(robot)
        self._best, self._learner = saved, Learner(saved or BodySchema(robot), groups)
        self._listener = Listener(self, robot)
        self._in_use: SchemaMessage | None = None
        self._shown = self.create_subscription(Float64MultiArray, IN_USE, self._note_schema, qos.LATCHED)
        self._offers = self.create_publisher(Float64MultiArray, OFFER, qos.GOAL)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", qos.STATE)
        self._counts = dict.fromkeys(("rounds", "accepted", "dropped", "markers"), 0)
        self._misfit, self._save_failure, self._is_idle = math.nan, "", False
        self._objection: str | None = None
        self._offer_due = self._report_due = 0.0
        self.get_logger().info(f"{'resuming from' if saved else 'learning into'} {path}")

    def work(self) -> None:
        self._listener.poll()
        if taken := self._shown.handle.take_message(Float64MultiArray, False):
            self._note_schema(taken[0])
        if self._in_use is not None and self._listener.duration >= ROUND_TIME:
            self._learn()
        now = time.monotonic()
        if self._in_use is not None and now >= self._offer_due and not self._is_adopted():
            self._offer_due = now + _REPEAT_TIME
            self._offers.publish(self._in_use._replace(deviations=self._learner.schema.deviations).packed())
        if now >= self._report_due:
            self._report_due = now + _REPORT_TIME
            self._report()

    def _note_schema(self, message: Float64MultiArray) -> None:
        """A candidate must beat the schema that the controller has. Ours goes untested only if it has none."""
        shown, before = SchemaMessage.unpacked(message), self._in_use
        if shown.fingerprint != self._fingerprint:
            raise InputError(f"the graph in {self.get_namespace()} runs another robot than this {self._robot.name}")
        if before is not None and before.ticket == shown.ticket:
            return
        if before is not None and before.run != shown.run:  # the old samples may be of other zeros, and another clock
            self._learner = Learner(self._best or BodySchema(self._robot), self._groups)
            self._listener.take()
        self._in_use, self._offer_due = shown, 0.0
        is_ours = self._best is not None and np.array_equal(shown.deviations, self._best.deviations)
        if shown.adopted != "0" and not is_ours:
            self._learner.schema = BodySchema(self._robot, shown.deviations)
        elif self._best is not None:
            self._learner.schema = self._best

    def _is_adopted(self) -> bool:
        return self._in_use is not None and np.array_equal(self._in_use.deviations, self._learner.schema.deviations)

    def _learn(self) -> None:
        recording, incumbent, memory = self._listener.take(), self._learner.schema, self._learner.memory
        self._counts["markers"] += len(recording.markers)
        verdict = self._learner.learn(recording)
        self._is_idle = verdict is None and self._learner.memory is memory
        if verdict is None:
            return
        self._objection = objection(self._learner.schema) if verdict.is_better else None
        is_accepted = verdict.is_better and not self._objection
        self._counts["rounds"] += 1
        self._counts["accepted" if is_accepted else "dropped"] += 1
        if is_accepted:
            self._best, self._misfit, self._offer_due = self._learner.schema, verdict.candidate_misfit, 0.0
            self.get_logger().info(
                f"a new schema cuts the misfit from {verdict.incumbent_misfit:.3g} to {self._misfit:.3g}"
            )
        else:
            self._learner.schema, self._misfit = incumbent, verdict.incumbent_misfit
        if self._objection:
            self.get_logger().warning(f"dropped: {self._objection}")
        if self._best is not None and (is_accepted or self._save_failure):
            self._save(self._best)

    def _save(self, schema: BodySchema) -> None:
        try:
            schema.save(self._path)
            self._save_failure = ""
        except InputError as error:
            self._save_failure = str(error)
            self.get_logger().error(self._save_failure)

    def _report(self) -> None:
        problem = self._save_failure or self._listener.obstacle or self._objection
        if not (problem or self._counts["markers"] or self._robot.joints["encoder"].any()) and self._counts["rounds"]:
            problem = "no encoder and no marker tells the joints' angles, so little can be learned"
        level = ERROR if self._save_failure else WARN if problem else OK
        values = self._counts | {"misfit": self._misfit, "in_use": self._is_adopted(), "file": self._path}
        summary = problem or ("waiting for the robot to move" if self._is_idle else "learning")
        finding = Finding("learning", level, summary, values)
        message = DiagnosticArray(status=[to_status(finding, self.get_fully_qualified_name(), self._robot.name)])
        set_seconds(message.header.stamp, self._listener.time)
        self._diagnostics.publish(message)
