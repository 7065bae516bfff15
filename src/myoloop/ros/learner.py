"""The `learner` node, in a process of its own: it learns from the state topics, and saves what is better."""

import math
import os
import time
from pathlib import Path

import numpy as np
from rclpy.context import Context
from std_msgs.msg import Float64MultiArray

from myoloop.body.robot import Robot
from myoloop.errors import InputError
from myoloop.learning.dynamic.sampler import Period, as_trace
from myoloop.ros import qos
from myoloop.ros.companion import Companion, file_version
from myoloop.ros.diagnostics import ERROR, OK, WARN, Finding
from myoloop.ros.feed import Feed
from myoloop.ros.listener import Listener
from myoloop.ros.schema_messages import IN_USE, OFFER, SchemaMessage
from myoloop.schema.adoptable import objection
from myoloop.schema.body_schema import BodySchema
from myoloop.schema.dynamic import DynamicLearner, DynamicSchema
from myoloop.schema.learner import ROUND_TIME, Learner, Verdict
from myoloop.schema.schema import Groups
from myoloop.schema.storage import fingerprint

_NICENESS = 10
_POLL_TIME, _REPEAT_TIME = 0.05, 5.0  # s on the wall clock
_IN_DOUBT = 0.4  # s before the report of a stop or a fault


class LearnerNode(Companion):
    """Counts the rounds, and saves what is better. No executor runs it: while it trains, messages wait in queues."""

    def __init__(self, robot: Robot, path: Path, is_resuming: bool, context: Context, namespace: str) -> None:
        super().__init__("learner", robot, context, namespace, has_parameters=False)
        self._path, self._counts = path, dict.fromkeys(("rounds", "accepted", "dropped"), 0)
        self._misfit, self._save_failure, self._is_idle = math.nan, "", False
        self.get_logger().info(f"{'resuming from' if is_resuming else 'learning into'} {path}")

    def serve(self) -> None:
        os.nice(_NICENESS)  # on Linux of this thread only: those of DDS share locks with the graph, and must not starve
        super().serve()

    def _conclude(self, verdict: Verdict, is_accepted: bool, best: BodySchema | DynamicSchema | None) -> None:
        self._counts["rounds"] += 1
        self._counts["accepted" if is_accepted else "dropped"] += 1
        self._misfit = verdict.candidate_misfit if is_accepted else verdict.incumbent_misfit
        if is_accepted:
            self.get_logger().info(
                f"a new schema cuts the misfit from {verdict.incumbent_misfit:.3g} to {self._misfit:.3g}"
            )
        try:
            if best is not None and (is_accepted or self._save_failure):
                best.save(self._path)
                self._save_failure = ""
        except InputError as error:
            self._save_failure = str(error)
            self.get_logger().error(self._save_failure)

    def _finding(self, problem: str | None, **values: object) -> Finding:
        level = ERROR if self._save_failure else WARN if problem else OK
        summary = self._save_failure or problem or ("waiting for the robot to move" if self._is_idle else "learning")
        return Finding(
            "learning", level, summary, {**self._counts, "misfit": self._misfit, **values, "file": self._path}
        )


class DynamicLearnerNode(LearnerNode):
    """Updates the weights of the schema that `path` holds. A planner takes each new one from there."""

    def __init__(self, path: Path, saved: DynamicSchema, context: Context, namespace: str) -> None:
        super().__init__(saved.robot, path, True, context, namespace)
        self._learner, self._periods, self._version = DynamicLearner(saved), list[Period](), file_version(path)
        self._feed = Feed(self, saved.robot, saved.channels, saved.entries, is_for_learning=True)

    @property
    def time(self) -> float:
        return self._feed.sampler.now

    def work(self) -> None:
        learner, channels = self._learner, self._learner.schema.channels
        for period in self._feed.poll():
            if np.isfinite(period.command).all():
                self._periods.append(period)
            else:
                self._periods = [kept for kept in self._periods if not 0 < period.time - kept.time <= _IN_DOUBT]
        if len(self._periods) >= max(ROUND_TIME / channels.period, 2 * channels.network.memory):
            trace, self._periods = as_trace(channels, learner.schema.entries, self._periods), []
            memory, verdict = learner.memory, learner.learn(trace)
            self._is_idle = verdict is None and learner.memory is memory
            if verdict:
                self._require_own_file()
                self._conclude(verdict, verdict.is_better, learner.schema)
                self._version = file_version(self._path)
        self._require_own_file()
        time.sleep(_POLL_TIME)

    def finding(self) -> Finding:
        return self._finding(self._feed.trouble or self._feed.latched or self._feed.flaw)

    def _require_own_file(self) -> None:
        if file_version(self._path) not in (self._version, None):
            raise InputError(f"{self._path}: something else has replaced it; start the learner again")


class StaticLearnerNode(LearnerNode):
    """Offers each better schema to the controller. `saved` is what `path` holds."""

    def __init__(
        self,
        robot: Robot,
        path: Path,
        saved: BodySchema | None,
        groups: Groups | None,
        context: Context,
        namespace: str,
    ) -> None:
        super().__init__(robot, path, saved is not None, context, namespace)
        self._groups, self._fingerprint = groups, fingerprint(robot)
        self._best, self._learner = saved, Learner(saved or BodySchema(robot), groups)
        self._listener = Listener(self, robot)
        self._in_use: SchemaMessage | None = None
        self._shown = self.create_subscription(Float64MultiArray, IN_USE, self._note_schema, qos.LATCHED)
        self._offers = self.create_publisher(Float64MultiArray, OFFER, qos.GOAL)
        self._objection: str | None = None
        self._markers, self._offer_due = 0, 0.0

    @property
    def time(self) -> float:
        return self._listener.time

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
        time.sleep(_POLL_TIME)

    def finding(self) -> Finding:
        problem = self._listener.obstacle or self._objection
        if not (problem or self._markers or self.robot.joints["encoder"].any()) and self._counts["rounds"]:
            problem = "no encoder and no marker tells the joints' angles, so little can be learned"
        return self._finding(problem, markers=self._markers, in_use=self._is_adopted())

    def _note_schema(self, message: Float64MultiArray) -> None:
        """A candidate must beat the schema that the controller has. Ours goes untested only if it has none."""
        shown, before = SchemaMessage.unpacked(message), self._in_use
        if shown.fingerprint != self._fingerprint:
            raise InputError(f"the graph in {self.get_namespace()} runs another robot than this {self.robot.name}")
        if before is not None and before.ticket == shown.ticket:
            return
        if before is not None and before.run != shown.run:  # the old samples may be of other zeros, and another clock
            self._learner = Learner(self._best or BodySchema(self.robot), self._groups)
            self._listener.take()
        self._in_use, self._offer_due = shown, 0.0
        is_ours = self._best is not None and np.array_equal(shown.deviations, self._best.deviations)
        if shown.adopted != "0" and not is_ours:
            self._learner.schema = BodySchema(self.robot, shown.deviations)
        elif self._best is not None:
            self._learner.schema = self._best

    def _is_adopted(self) -> bool:
        return self._in_use is not None and np.array_equal(self._in_use.deviations, self._learner.schema.deviations)

    def _learn(self) -> None:
        recording, incumbent, memory = self._listener.take(), self._learner.schema, self._learner.memory
        self._markers += len(recording.markers)
        verdict = self._learner.learn(recording)
        self._is_idle = verdict is None and self._learner.memory is memory
        if verdict is None:
            return
        self._objection = objection(self._learner.schema) if verdict.is_better else None
        is_accepted = verdict.is_better and not self._objection
        if is_accepted:
            self._best, self._offer_due = self._learner.schema, 0.0
        else:
            self._learner.schema = incumbent
        if self._objection:
            self.get_logger().warning(f"dropped: {self._objection}")
        self._conclude(verdict, is_accepted, self._best)
