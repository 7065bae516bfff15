"""The `planner` node, in a process of its own: it follows the robot with a dynamic schema, and steers it to a goal."""

import math
import time
from pathlib import Path

import numpy as np
from rclpy.context import Context
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from trajectory_msgs.msg import JointTrajectory

from myoloop.control.arbiter import MAX_SOURCE_NAME
from myoloop.errors import InputError, Refused
from myoloop.learning.dynamic.pilot import Pilot, PilotSettings
from myoloop.learning.dynamic.port import SOURCE, ramp_to
from myoloop.learning.dynamic.sampler import Period
from myoloop.ros import plan_messages, qos
from myoloop.ros.client import trajectory_message
from myoloop.ros.commands import RAMPS, checked_start
from myoloop.ros.companion import Companion, file_version
from myoloop.ros.diagnostics import OK, WARN, Finding
from myoloop.ros.feed import Feed
from myoloop.ros.messages import StateMessage, set_seconds
from myoloop.ros.parameters import PLANNER, declare_group
from myoloop.schema.dynamic import Cost, DynamicSchema, load_dynamic

_GLANCE, _SETTLING_TIME = 0.01, 3.0  # s on the wall clock
_ANOMALOUS = 6.0  # σ
_MOST_NAMED = 8  # entries in the diagnostics


class PlannerNode(Companion):
    """`schema` is what `path` holds. The user's `cost` is added to every goal."""

    def __init__(self, path: Path, schema: DynamicSchema, cost: Cost | None, context: Context, namespace: str) -> None:
        super().__init__(PLANNER, schema.robot, context, namespace, has_parameters=True)
        self._path, self._cost, self._channels, self._entries = path, cost, schema.channels, schema.entries
        self._version, self._schemas, self._file_problem = file_version(path), 1, ""
        self._pilot = Pilot(schema, PilotSettings())
        declare_group(self, PLANNER, lambda: self._pilot.settings, self._pilot.tune, self._pilot.check)
        self._feed = Feed(self, self.robot, schema.channels, schema.entries)
        self._period: Period | None = None
        self._is_unshown, self._life, self._logged = False, (0, ""), ""
        self._source, self._sent_since, self._settled_at = SOURCE, math.inf, time.monotonic() + _SETTLING_TIME
        self._goals: dict[str, int] = {"accepted": 0, "refused": 0}
        self._last_refusal, self._is_ready = "", False
        self._ramps = self.create_publisher(JointTrajectory, RAMPS, qos.STATE)
        self._estimates = self.create_publisher(JointState, plan_messages.ESTIMATE, qos.LATCHED)
        self._anomalies = self.create_publisher(JointState, plan_messages.ANOMALY, qos.STATE)
        self._forecasts = self.create_publisher(JointTrajectory, plan_messages.FORECAST, qos.STATE)
        self._labels = self.create_publisher(String, plan_messages.LABEL, qos.STATE)
        self._table = StateMessage(schema.entries, "position")
        self._executor = SingleThreadedExecutor(context=context)
        self._executor.add_node(self)
        self.get_logger().info(f"following the robot with {path}")

    @property
    def time(self) -> float:
        return self._feed.sampler.now

    def work(self) -> None:
        pilot = self._pilot
        self._listen()
        if not self._is_ready:
            self._open_for_goals()
        if (command := pilot.command(self.time)) is not None and self._period:
            ramp = ramp_to(self._channels, command, self._period.time, self._source)
            self._ramps.publish(plan_messages.ramp_message(ramp))
            self._sent_since = min(self._sent_since, self._period.time)
        if pilot.is_planning:
            pilot.wait(_GLANCE)
            return
        if self._is_unshown and self._period:
            self._is_unshown = False
            self._look_at_file()
            pilot.judge()
            self._show(self._period.time)
        self._log(pilot.problem)
        self._executor.spin_once(self._feed.lull)

    def finding(self) -> Finding:
        pilot, feed, anomaly = self._pilot, self._feed, self._pilot.follower.anomaly
        is_lost = np.isnan(self._period.reading) if self._period else np.zeros(0, bool)
        lost = ", ".join(np.compress(is_lost, self._entries)[:_MOST_NAMED])
        oddest = self._entries[int(anomaly.argmax())]
        values: dict[str, object] = {"ready": self._is_ready, "goal": pilot.has_goal}
        values |= {**self._goals, "last_refusal": self._last_refusal, **pilot.counts, **pilot.timing, "lost": lost}
        values |= {"anomaly": float(anomaly.max()), "anomalous": oddest, "label": pilot.label}
        problems = (
            pilot.problem,
            None if (feed.trouble or "") in pilot.problem else feed.trouble,
            self._file_problem,
            feed.flaw,
            lost and f"estimating what is lost: {lost}",
            anomaly.max() > _ANOMALOUS and f"{oddest} is not as predicted",
        )
        problem = "; ".join(map(str, filter(None, problems)))
        summary = problem or ("pursuing the goal" if pilot.has_goal else "following, with no goal")
        values |= {"file": self._path, "schemas": self._schemas}
        return Finding(plan_messages.SUBJECT, WARN if problem else OK, summary, values)

    def _open_for_goals(self) -> None:
        """A sender waits for a subscriber, so there is none until the robot has been heard."""
        feed = self._feed
        is_settled = not (feed.trouble or feed.sampler.unheard) or time.monotonic() > self._settled_at
        if is_settled and feed.reports.is_complete:
            self._is_ready = True
            self.create_subscription(JointTrajectory, plan_messages.GOAL, self._take_goal, qos.GOAL)
            self.report()

    def _listen(self) -> None:
        """Follow the periods that have ended, drop a goal that must not go on, and start on the next plan."""
        feed, pilot, periods = self._feed, self._pilot, self._feed.poll()
        life, self._life = self._life, (feed.sampler.restarts, feed.reports.get("starts", ""))
        if pilot.has_goal:
            restart = "the robot was reset, or has started again" if life != self._life else None
            if reason := feed.trouble or feed.latched or restart or feed.refusal(self._source, self._sent_since):
                pilot.drop(reason)
        for period in periods:
            pilot.follow(period)
        if periods:
            self._period, self._is_unshown = periods[-1], True
            pilot.begin(missed=len(periods) - 1)

    def _take_goal(self, message: JointTrajectory) -> None:
        self._listen()  # what happened before this goal must not drop it
        try:
            if message.points:
                self._pursue(message)
            else:
                self._pilot.drop()
                self._pilot.problem = ""
            self._goals["accepted"] += 1
        except InputError as error:
            self._goals["refused"] += 1
            self._last_refusal = f"{error!s:.500}"
            self._log(f"{plan_messages.GOAL} refused: {self._last_refusal}")
        self.report()

    def _pursue(self, message: JointTrajectory) -> None:
        feed, pilot, source = self._feed, self._pilot, message.header.frame_id or SOURCE
        if reason := feed.trouble or feed.latched:
            raise Refused(reason)
        if len(source) > MAX_SOURCE_NAME or (pilot.has_goal and source != self._source):
            raise Refused(
                f"`frame_id` names the source: up to {MAX_SOURCE_NAME} characters, and that of a goal in force"
            )
        start = checked_start(message.header, self.time, feed.reports["guarded"] == "True") or self.time
        costs = [self._cost] if self._cost else []
        if message.joint_names or not costs:
            costs.append(plan_messages.goal_of(message, pilot.follower.schema, start))
        self._source, self._sent_since = source, self._sent_since if pilot.has_goal else math.inf
        pilot.pursue(*costs, start=start)

    def _show(self, now: float) -> None:
        """The estimate comes last, and so tells a client in lockstep that the period's command is out."""
        pilot, follower = self._pilot, self._pilot.follower
        unknowns = np.full(len(self._entries), np.nan)
        if len(follower) and self._forecasts.get_subscription_count():
            if pilot.forecast:
                values = pilot.forecast.values
            else:
                held = np.tile(follower.command, (pilot.settings.horizon, 1))
                values = np.hstack([follower.predict(held), held])
            times = self._channels.period * np.arange(1, len(values) + 1)
            message = trajectory_message([*self._entries, *self._channels.commands], times, values)
            set_seconds(message.header.stamp, now)
            self._forecasts.publish(message)
        self._labels.publish(String(data=pilot.label))
        self._anomalies.publish(self._table.filled(now, follower.anomaly if len(follower) else unknowns))
        self._estimates.publish(self._table.filled(now, follower.estimate if len(follower) else unknowns))

    def _look_at_file(self) -> None:
        if (version := file_version(self._path)) == self._version:
            return
        self._version, self._file_problem = version, ""
        try:
            self._pilot.take_up(load_dynamic(self._path, self.robot))
            self._schemas += 1
            self.get_logger().info(f"took up the new {self._path}")
        except InputError as error:
            self._file_problem = f"keeping the schema in use: {error}"
            self.get_logger().warning(self._file_problem)

    def _log(self, problem: str) -> None:
        if problem and problem != self._logged:
            self._logged = problem
            self.get_logger().warning(problem)
