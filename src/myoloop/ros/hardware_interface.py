"""The `hardware_interface` node: the sensors, the clock, and the services that start and stop the motors."""

import asyncio
from collections.abc import Callable, Iterator
from functools import partial
from typing import Protocol, runtime_checkable

from geometry_msgs.msg import PointStamped
from rclpy.context import Context
from rclpy.task import Future
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from myoloop.backends.scene import Scene
from myoloop.backends.simulator import Simulator
from myoloop.bags.states import sensed_states
from myoloop.bags.topics import SCENE_ORDERS, TEMPERATURES, TRUE_SCENE
from myoloop.body.outline import OUTLINE_TOPIC
from myoloop.body.urdf_export import robot_description
from myoloop.control.controller import Phase
from myoloop.control.inputs import Enable, Input, Reset, Stop
from myoloop.errors import InputError, Refused
from myoloop.jit import Floats
from myoloop.ros import diagnostics, qos
from myoloop.ros.board_diagnostics import BoardDiagnostics, Boards
from myoloop.ros.markers import MuscleMarkers
from myoloop.ros.messages import PointMessage, PostureMessage, StateMessage, set_seconds
from myoloop.ros.node import StageNode
from myoloop.ros.recording import RecordingServices
from myoloop.ros.runtime import STATE_RATE, Runtime

_SERVICES: dict[str, Input] = {"enable": Enable(), "stop": Stop(), "reset": Reset()}
_DESCRIPTION = "robot_description"
_MARKER_RATE = 25.0  # Hz
_TEMPERATURE_RATE = 10.0  # Hz
_WATCH_RATE = 2.0  # Hz


@runtime_checkable
class Truthful(Protocol):
    """A simulator, or a rehearsal on emulated boards."""

    time: float

    def true_joints(self) -> Floats: ...


class HardwareInterface(StageNode):
    """The services and the clock work in every lifecycle state: a stop must, and other nodes' time depends on it."""

    node_name = "hardware_interface"
    stages = ("sensors", "watch", "faults", "temperature", "supervisor", "brake", "take_up")

    def __init__(self, runtime: Runtime, context: Context, namespace: str) -> None:
        super().__init__(runtime, context, namespace)
        runtime.recorder.latched[_DESCRIPTION] = robot_description(self.robot)
        runtime.recorder.prefix = f"{self.get_namespace()}/".lstrip("/")
        self._starts = 0
        self.recording = RecordingServices(self)
        for name in _SERVICES:
            runtime.inbox.add_urgent(self, self.create_service(Trigger, name, partial(self._serve, name)))
        runtime.chores.add(self._log_events, STATE_RATE)
        runtime.chores.add(self._watch_commanders, _WATCH_RATE)
        backend = runtime.loop.backend
        self._boards = BoardDiagnostics(backend, self.controller) if isinstance(backend, Boards) else None
        if isinstance(backend, Boards) and (problem := backend.calibration_problem):
            self.log("warning", f"{problem}. Run `myoloop hardware calibrate`, or enable the robot and call `home`")
        if runtime.is_guarded:
            self._states_topic = self.resolve_topic_name("muscle_states")
            runtime.objections.append(self._impostor)
            runtime.chores.add(self._stop_for_impostor, STATE_RATE)
        if backend.is_simulated:
            self._clock_message, self._clock_publisher = Clock(), self.create_publisher(Clock, "/clock", qos.STATE)
            runtime.chores.add(self._publish_clock, STATE_RATE)

    def add_topics(self) -> None:
        for topic in (_DESCRIPTION, OUTLINE_TOPIC):
            self.add_publisher(String, topic, qos.LATCHED).publish(String(data=self.runtime.recorder.latched[topic]))
        for state in sensed_states(self.runtime.loop):
            self.add_table(state, _TEMPERATURE_RATE if state.topic == TEMPERATURES else STATE_RATE)
        self._add_markers()
        if "tip" in self.runtime.loop.readings.channels:
            self._add_tip()
        if isinstance(simulator := self.runtime.loop.backend, Truthful):
            truth = PostureMessage(self.robot, with_velocity=False)
            self.add_state(
                JointState, "ground_truth/joint_states", lambda: truth.filled(simulator.time, simulator.true_joints())
            )
        if isinstance(simulator, Simulator):
            cut = partial(self._order, "simulator/break_wire", simulator.break_wire)
            self.add_subscription(String, "simulator/break_wire", cut, qos.GOAL)
            if simulator.scene:
                self._add_scene(simulator, simulator.scene)

    def findings(self) -> Iterator[diagnostics.Finding]:
        yield self._state()
        yield diagnostics.loop_timing(self.runtime)
        yield diagnostics.temperatures(self.controller)
        yield diagnostics.limits(self.controller)
        yield self.recording.finding()
        if self._boards:
            yield from self._boards.findings()

    def _state(self) -> diagnostics.Finding:
        """A controller in another process drops its goal when `starts` changes, however brief the stop was."""
        state, runtime = diagnostics.state(self.controller), self.runtime
        more = {"starts": self._starts, "guarded": runtime.is_guarded, "lockstep": runtime.is_in_lockstep}
        return state._replace(values={**state.values, **more})

    def _impostor(self) -> str | None:
        """A bag that plays the robot's state plays its commands too, and misleads whatever else commands it."""
        topic = self._states_topic
        if self.count_publishers(topic) > sum(publisher.topic_name == topic for publisher in self.publishers):
            return f"something else publishes {topic}, such as a bag or a second graph"
        return None

    def _stop_for_impostor(self) -> None:
        if self.controller.phase in (Phase.TAKING_UP, Phase.ACTIVE) and (reason := self._impostor()):
            self.runtime.submit(Stop(reason))

    def _add_scene(self, simulator: Simulator, scene: Scene) -> None:
        self.add_subscription(String, SCENE_ORDERS, partial(self._order, SCENE_ORDERS, scene.act), qos.GOAL)
        truth = StateMessage([str(index) for index in range(len(scene.state()))], "position")
        self.add_state(JointState, TRUE_SCENE, lambda: truth.filled(simulator.time, scene.state()))

    def _add_markers(self) -> None:
        publisher = self.add_publisher(MarkerArray, "muscle_markers")
        self.while_heard(publisher, MuscleMarkers(self.controller, publisher).publish, _MARKER_RATE)

    def _add_tip(self) -> None:
        message, loop = PointMessage(self.robot.base_frame), self.runtime.loop
        self.add_state(
            PointStamped, "tip_position", lambda: message.filled(self.controller.time, loop.readings.channels["tip"])
        )

    def _order(self, topic: str, obey: Callable[[str], None], message: String) -> None:
        try:
            obey(message.data)
        except InputError as error:
            self.refuse(topic, error)

    def _publish_clock(self) -> None:
        set_seconds(self._clock_message.clock, self.controller.time)
        self._clock_publisher.publish(self._clock_message)

    def _log_events(self) -> None:
        while self.controller.events:
            event = self.controller.events.popleft()
            self.log(event.level, event.text)

    def _watch_commanders(self) -> None:
        for name, process in self.runtime.commanders.items():
            if process and (status := process.poll()) is not None:
                self.log("warning", f"the {name} has ended with status {status}. Its muscles hold the posture")
                self.runtime.commanders[name] = None

    async def _serve(self, name: str, *_: object) -> Trigger.Response:
        """Answer once the tick has taken the input, and any slack is taken up."""
        controller, command, done = self.controller, _SERVICES[name], Future()
        try:
            self.runtime.submit(command, done.set_result)
        except Refused as refusal:
            self.refuse(name, refusal)
            return Trigger.Response(success=False, message=str(refusal))
        if (receipt := await done).refusal:
            self.runtime.count_refusal(f"{name} refused: {receipt.refusal}")
            return Trigger.Response(success=False, message=receipt.refusal)
        self._starts += not isinstance(command, Stop)
        if controller.phase is Phase.TAKING_UP:
            self.report(self._state())
        while controller.phase is Phase.TAKING_UP:
            await asyncio.sleep(0)  # the inbox resumes this after each tick
        self.report(self._state())
        if controller.stop_reason and not isinstance(command, Stop):
            return Trigger.Response(success=False, message=f"the robot has stopped: {controller.stop_reason}")
        return Trigger.Response(success=True, message=f"the robot is {controller.phase.value}")
