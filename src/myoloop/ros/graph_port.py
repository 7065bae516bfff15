"""A `Port` on a graph that is running, in real time or in lockstep."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory

from myoloop.bags.topics import SCENE_ORDERS
from myoloop.body.robot import Robot
from myoloop.control.inputs import LengthRamp
from myoloop.errors import InputError, MyoloopError, Refused
from myoloop.jit import Floats
from myoloop.learning.dynamic.port import SOURCE, Port, RobotStopped
from myoloop.learning.dynamic.sampler import LEEWAY, Period
from myoloop.ros import qos
from myoloop.ros.client import Client
from myoloop.ros.commands import RAMPS
from myoloop.ros.feed import Feed
from myoloop.ros.footage import Camera
from myoloop.ros.messages import to_seconds
from myoloop.ros.plan_messages import ESTIMATE, ramp_message
from myoloop.ros.watched_graph import DISCOVERY_TIME
from myoloop.schema.dynamic import Channels

_GLANCE, _BRIEF_SEARCH, _PATIENCE = 0.001, 1.0, 10.0  # s on the wall clock
_MOST_STEPS = 10  # that are asked for at once: the depth of a service's queue


class GraphPort(Port):
    """It spins the client's node while it waits. Making one runs the robot to the end of a period.

    In lockstep it calls `step`, and first lets a `planner` node finish the period. Otherwise the robot does not wait:
    periods that end between two calls are only kept for `take`. A refusal is raised up to 0.2 s after its cause.
    Give a schema's `entries` if a topic may be absent, or names them in another order.
    """

    def __init__(
        self, client: Client, robot: Robot, channels: Channels, entries: Sequence[str] = (), source: str = SOURCE
    ) -> None:
        super().__init__(channels)
        channels.require_fit(robot)
        self._client, self._source, self._sent_since = client, source, math.inf
        self.feed = feed = Feed(client.node, robot, channels, entries)
        self._robot, self._periods, self._cameras = robot, list[Period](), list[Camera]()
        self._refusals: str | None = None  # the graph's count, before an order that it may yet refuse
        self._planned: float | None = None
        self._stride = math.inf  # s of one step
        try:
            if not self._discover(lambda: feed.reports.is_complete and feed.sampler.now >= 0, DISCOVERY_TIME):
                raise InputError(feed.trouble)
            is_heard = self._discover(lambda: not feed.sampler.unheard, _BRIEF_SEARCH if entries else DISCOVERY_TIME)
            if not (is_heard or entries):
                raise InputError(feed.flaw)
            self.entries, self._is_in_lockstep = feed.sampler.entries, feed.reports["lockstep"] == "True"
            self._publisher = client.publisher(JointTrajectory, RAMPS)
            self._poll()
            self.time = begun = feed.sampler.now + LEEWAY
            while self.time <= begun:
                self.wait()
            self.take()
        except BaseException:
            feed.close()
            raise

    def close(self) -> None:
        """Stop listening. The last command expires into a hold."""
        self.feed.close()
        for camera in self._cameras:
            camera.close()

    def order(self, words: str) -> None:
        """Tell a simulator's scene what to do."""
        self._refusals = self._refusals or self.feed.reports["refused"]
        self._client.publish(SCENE_ORDERS, String(data=words))

    def film(self, interval: float = 0.05) -> Camera:
        """Gather a simulator's truth from now on, with a frame every `interval` s. Ask the result for its `footage`."""
        self._cameras.append(camera := Camera(self._client.node, self._robot, interval))
        self._discover(lambda: camera.is_ready, DISCOVERY_TIME)
        return camera

    def _send(self, ramp: LengthRamp) -> None:
        self._keep(self._poll())
        self._require_working()
        if self.feed.latched:
            raise Refused(self.feed.latched)
        start = self.feed.sampler.end - self.channels.period
        self._publisher.publish(ramp_message(replace(ramp, start=start, source=self._source)))
        self._sent_since = min(self._sent_since, start)

    def _await_period(self) -> tuple[float, Floats, Floats]:
        if self._is_in_lockstep and not self._poll():
            self._run()
        while not self._poll():
            self._require_working()
            self._client.spin_until(time.monotonic() + (_GLANCE if self._is_in_lockstep else self.feed.lull))
        *missed, last = self._periods
        self._keep(missed)
        self._require_working()
        return last

    def _is_behind(self) -> bool:
        return bool(self._poll())

    def _poll(self) -> list[Period]:
        self._periods += self.feed.poll()
        for camera in self._cameras:
            camera.poll()
        return self._periods

    def _keep(self, periods: Sequence[Period]) -> None:
        self._rows.extend(map(np.hstack, periods))
        self._periods = []

    def _require_working(self) -> None:
        feed, process = self.feed, self._client.process
        if process and process.poll() is not None:
            raise RobotStopped(f"the graph ended with status {process.returncode}")
        refusal = feed.refusal(self._source, self._sent_since)
        if trouble := None if feed.is_taking_up else feed.trouble:
            self._sent_since = math.inf
            raise RobotStopped(trouble)
        if self._refusals not in (None, feed.reports["refused"]):
            self._refusals = feed.reports["refused"]
            if (last := feed.reports["last_refusal"]).startswith(SCENE_ORDERS):
                raise Refused(last)
        if refusal:
            self._sent_since = math.inf
            raise Refused(refusal)
        for flaw in feed.sampler.flaws.values():
            raise InputError(flaw)

    def _run(self) -> None:
        """Step to the period's end."""
        self._await_planner()
        end, now = self.feed.sampler.end, self.feed.sampler.now
        while now < end - LEEWAY:
            count = min(max(math.ceil((end - LEEWAY - now) / self._stride), 1), _MOST_STEPS)
            try:
                answer = self._client.call(Trigger, "step", _PATIENCE, count)
            except MyoloopError as error:
                raise RobotStopped(str(error)) from None
            if not answer.success:
                raise RobotStopped(answer.message)
            before, now = now, float(answer.message)
            self._stride = max((now - before) / count, LEEWAY)

    def _await_planner(self) -> None:
        node = self._client.node
        if not node.count_publishers(node.resolve_topic_name(ESTIMATE)):
            return
        if self._planned is None:
            self._planned = -math.inf
            node.create_subscription(JointState, ESTIMATE, self._note_plan, qos.LATCHED)
        end = self.feed.sampler.end - self.channels.period
        if self.feed.sampler.now < end + LEEWAY:
            with suppress(MyoloopError):  # the robot goes on without it
                self._client.wait_for("the planner", lambda: (self._planned or 0) > end - LEEWAY, _PATIENCE)

    def _note_plan(self, message: JointState) -> None:
        self._planned = to_seconds(message.header.stamp)

    def _discover(self, is_found: Callable[[], object], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not is_found() and time.monotonic() < deadline:
            self._client.spin_until(time.monotonic() + 10 * _GLANCE)
            self._poll()
        return bool(is_found())
