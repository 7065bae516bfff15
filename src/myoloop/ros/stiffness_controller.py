"""The `stiffness_controller` node: it takes the commands, for joints, the end effector, stiffness and muscles."""

from collections.abc import Iterator, Mapping
from functools import partial

from geometry_msgs.msg import PointStamped, Vector3Stamped
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from myoloop.bags.states import commanded_activations, commanded_muscles
from myoloop.control.inputs import Activations, Contractions, Currents, Lengths, Tensions
from myoloop.ros import diagnostics, qos
from myoloop.ros.commands import RAMPS, Translator
from myoloop.ros.messages import PostureMessage, to_seconds
from myoloop.ros.node import StageNode
from myoloop.ros.stiffness_states import StiffnessStates

_MUSCLE_COMMANDS = {
    "length": Lengths,
    "tension": Tensions,
    "current": Currents,
    "activation": Activations,
    "contraction": Contractions,
}
_STIFFNESS_RATE = 5.0  # Hz


class StiffnessController(StageNode):
    node_name = "stiffness_controller"
    stages = ("stiffness", "variable_stiffness", "posture", "trajectory", "commands", "reflexes")
    _refused_ramp: Mapping[str, str] = {}

    def add_topics(self) -> None:
        controller, wanted = self.controller, PostureMessage(self.robot)
        translate = Translator(controller, refuses_stale=self.runtime.is_guarded)
        self.add_command(JointTrajectory, "joint_trajectory", translate.trajectory, qos.GOAL)
        if not controller.inverse_statics.model:  # or its node takes them
            self.add_command(PointStamped, "target_point", translate.target, qos.GOAL)
        for name, kind in _MUSCLE_COMMANDS.items():
            topic = f"muscle_commands/{name}"
            self.add_command(JointState, topic, partial(translate.muscles, kind, topic), qos.STREAM)
        self.add_command(JointTrajectory, RAMPS, translate.ramp, qos.STREAM, self._note_ramp)
        self.add_command(JointState, "muscle_commands/twitch", translate.twitch, qos.GOAL)
        self.add_command(JointState, "stiffness_commands/joints", translate.joint_stiffness, qos.GOAL)
        self.add_command(Vector3Stamped, "stiffness_commands/tip", translate.tip_stiffness, qos.GOAL)
        self.add_command(Vector3Stamped, "stiffness_commands/tip_along", translate.stiffness_along, qos.GOAL)
        self.add_command(JointState, "effort_weights", translate.effort_weights, qos.GOAL)
        publisher = self.add_publisher(JointState, "stiffness_states")
        self.while_heard(publisher, StiffnessStates(controller, publisher.publish).send, _STIFFNESS_RATE)
        self.add_table(commanded_muscles(self.runtime.loop))
        self.add_table(commanded_activations(self.runtime.loop))
        self.add_state(
            JointState,
            "commanded/joint_states",
            lambda: wanted.filled(controller.time, *controller.reference.motion[:2]),
        )

    def findings(self) -> Iterator[diagnostics.Finding]:
        yield diagnostics.torque(self.controller)
        yield diagnostics.situations(self.controller)
        commands = diagnostics.commands(self.runtime)
        yield commands._replace(values={**commands.values, **self._refused_ramp})
        shortfalls = "; ".join(self.controller.variable_stiffness.shortfalls())
        level = diagnostics.WARN if shortfalls else diagnostics.OK
        yield diagnostics.Finding("stiffness", level, shortfalls or "none is out of reach", {})

    def _note_ramp(self, message: JointTrajectory, refusal: str | None) -> None:
        """A topic gives no answer, so the diagnostics tell a sender which ramp was the last to be refused."""
        if refusal:
            start, source = f"{to_seconds(message.header.stamp):.3f}", message.header.frame_id[:100]
            self._refused_ramp = {"refused_ramp": refusal, "refused_ramp_source": source, "refused_ramp_start": start}
