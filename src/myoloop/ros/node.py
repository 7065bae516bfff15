"""The base of the graph's nodes. Each is the ROS face of some stages of the tick."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import WrenchStamped
from rclpy.context import Context
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.publisher import Publisher
from rclpy.qos import QoSProfile
from rclpy.serialization import serialize_message
from rclpy.subscription import Subscription
from sensor_msgs.msg import Image, JointState

from myoloop.bags.parcels import Published
from myoloop.bags.recorder import Step
from myoloop.bags.states import State
from myoloop.control.controller import Receipt
from myoloop.control.inputs import Input, Stop
from myoloop.errors import Refused
from myoloop.ros import qos
from myoloop.ros.chores import Work
from myoloop.ros.diagnostics import WARN, Finding, to_status
from myoloop.ros.messages import ImageMessage, StateMessage, WrenchMessage, set_seconds
from myoloop.ros.parameters import StageParameters
from myoloop.ros.runtime import STATE_RATE, Runtime

_DIAGNOSTICS_RATE = 5.0  # Hz


class StageNode(LifecycleNode):
    """A lifecycle node that the control depends on.

    Its parameters and diagnostics are always there. Its topics exist once it is configured, and work while it is
    active. Deactivating it stops the robot; shutting it down lowers the limb and ends the graph.
    """

    node_name: str
    stages: tuple[str, ...]  # whose settings are its parameters

    def __init__(self, runtime: Runtime, context: Context, namespace: str) -> None:
        super().__init__(self.node_name, context=context, namespace=namespace)
        self.runtime, self.controller, self.robot = runtime, runtime.controller, runtime.loop.robot
        self._configured = ExitStack()
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", qos.STATE)
        runtime.inactive.add(self.node_name)
        runtime.inbox.add_node(self)
        runtime.chores.add(StageParameters(self, runtime.loop, self.stages).send, STATE_RATE)
        runtime.chores.add(self._publish_diagnostics, _DIAGNOSTICS_RATE)

    def add_topics(self) -> None:
        """Create the topics, with `add_command`, `add_state`, `add_publisher` and `add_subscription`."""

    def findings(self) -> Iterator[Finding]:
        """Yield the node's diagnostics."""
        yield from ()

    @property
    def is_active(self) -> bool:
        return self.node_name not in self.runtime.inactive

    def log(self, level: str, text: str) -> None:
        self.runtime.journal.add(self.get_logger(), level, text)

    def refuse(self, what: str, reason: object) -> None:
        text = f"{what} refused: {reason}"
        self.runtime.count_refusal(text)
        self.log("warning", text)

    def add_publisher(self, kind: type, topic: str, profile: QoSProfile = qos.STATE) -> Publisher:
        publisher = self.create_publisher(kind, topic, profile)
        self._configured.callback(self.destroy_publisher, publisher)
        return publisher

    def add_subscription(
        self, kind: type, topic: str, callback: Callable[[Any], None], profile: QoSProfile
    ) -> Subscription:
        subscription = self.create_subscription(kind, topic, callback, profile)
        self._configured.callback(self.destroy_subscription, subscription)
        return subscription

    def add_command(
        self,
        kind: type,
        topic: str,
        translate: Callable[[Any], Input],
        profile: QoSProfile,
        on_answer: Callable[[Any, str | None], None] = lambda message, refusal: None,
    ) -> None:
        """Submit and count a topic's messages. `on_answer` is given each, and why it was refused, or None."""

        def count(message: Any, receipt: Receipt) -> None:
            if receipt.refusal:  # the controller's own event logs it
                self.runtime.count_refusal(f"{topic} refused: {receipt.refusal}")
            else:
                self.runtime.accepted += 1
            on_answer(message, receipt.refusal)

        def take(message: Any) -> None:
            try:
                if not self.is_active:
                    raise Refused(f"{self.node_name} is not active")
                self.runtime.submit(translate(message), partial(count, message))
            except Refused as refusal:
                self.refuse(topic, refusal)
                on_answer(message, str(refusal))

        self.add_subscription(kind, topic, take, profile)

    def add_chore(self, work: Work, rate: float) -> None:
        """Repeat `work` for as long as the topics exist."""
        chores = self.runtime.chores
        self._configured.callback(chores.remove, chores.add(work, rate))

    def add_state(
        self,
        kind: type,
        topic: str,
        message: Callable[[], Any],
        rate: float = STATE_RATE,
        when: Callable[[], bool] = lambda: True,
    ) -> None:
        """Publish `message()` at that rate, while `when()` holds. A recording gets it too."""
        publisher, recorder = self.add_publisher(kind, topic), self.runtime.recorder
        type_name = f"{kind.__module__.partition('.')[0]}/msg/{kind.__name__}"

        def send() -> None:
            is_heard, is_recorded = publisher.get_subscription_count(), recorder.step is Step.RECORDING
            if (is_heard or is_recorded) and self.is_active and when():
                data = serialize_message(message()) if is_recorded else message()
                if is_recorded:
                    recorder.add(Published(topic, type_name, data))
                if is_heard:
                    publisher.publish(data)

        message()  # whatever it compiles or imports, it does so now
        self.add_chore(send, rate)

    def add_table(self, state: State, rate: float = STATE_RATE) -> None:
        kind: type
        fill: Callable[..., Any]
        if state.image:
            kind, fill = Image, ImageMessage(*state.image).filled
        elif state.frame:
            kind, fill = WrenchStamped, WrenchMessage(state.frame).filled
        else:
            kind, fill = JointState, StateMessage(state.names, *state.fields()).filled
        self.add_state(
            kind, state.topic, lambda: fill(self.controller.time, *state.fields().values()), rate, state.when
        )

    def while_heard(self, publisher: Publisher, work: Work, rate: float) -> None:
        """Repeat `work` while the node is active and the publisher has a subscriber."""
        self.add_chore(lambda: work() if self.is_active and publisher.get_subscription_count() else None, rate)

    def start(self) -> None:
        """Configure and activate. rclpy hides a transition's exception, so that is raised again here."""
        self._failure: Exception | None = None
        self.trigger_configure()
        if self._failure:
            raise self._failure
        self.trigger_activate()

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        try:
            self.add_topics()
        except Exception as error:
            self._failure = error
            self.log("error", f"cannot be configured: {error}")
            self._configured.close()
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.runtime.inactive.discard(self.node_name)
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.runtime.inactive.add(self.node_name)
        if not self.controller.sealed:
            self.runtime.submit(Stop(f"{self.node_name} was deactivated"))
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._configured.close()
        return TransitionCallbackReturn.SUCCESS

    def on_shutdown(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.log("info", "shut down: lowering the limb")
        self.runtime.inactive.add(self.node_name)
        self.runtime.close()
        return self.on_cleanup(state)

    def report(self, finding: Finding) -> None:
        """Publish one finding now."""
        for _ in self._publish_diagnostics([finding]):
            pass

    def _publish_diagnostics(self, findings: Iterable[Finding] = ()) -> Iterator[None]:
        if not self._diagnostics.get_subscription_count():
            return
        message, node = DiagnosticArray(), self.get_fully_qualified_name()
        statuses: list[DiagnosticStatus] = message.status
        if not self.is_active:
            statuses.append(to_status(Finding("lifecycle", WARN, "not active", {}), node, self.robot.name))
        set_seconds(message.header.stamp, self.controller.time)
        for finding in findings or self.findings():
            statuses.append(to_status(finding, node, self.robot.name))
            yield
        self._diagnostics.publish(message)
