"""The `stiffness_controller` node: it takes the commands, for joints, the end effector, stiffness and muscles."""

from collections.abc import Iterator
from functools import partial

from geometry_msgs.msg import PointStamped, Vector3Stamped
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from myoloop.bags.states import commanded_muscles
from myoloop.control.inputs import Activations, Contractions, Currents, Lengths, Tensions
from myoloop.ros import diagnostics, qos
from myoloop.ros.commands import Translator
from myoloop.ros.messages import PostureMessage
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

    def add_topics(self) -> None:
        controller, wanted = self.controller, PostureMessage(self.robot)
        translate = Translator(controller, refuses_stale=self.runtime.is_guarded)
        self.add_command(JointTrajectory, "joint_trajectory", translate.trajectory, qos.GOAL)
        if not controller.inverse_statics.model:  # or its node takes them
            self.add_command(PointStamped, "target_point", translate.target, qos.GOAL)
        for name, kind in _MUSCLE_COMMANDS.items():
            topic = f"muscle_commands/{name}"
            self.add_command(JointState, topic, partial(translate.muscles, kind, topic), qos.STREAM)
        self.add_command(JointTrajectory, "muscle_commands/length_ramp", translate.ramp, qos.STREAM)
        self.add_command(JointState, "muscle_commands/twitch", translate.twitch, qos.GOAL)
        self.add_command(JointState, "stiffness_commands/joints", translate.joint_stiffness, qos.GOAL)
        self.add_command(Vector3Stamped, "stiffness_commands/tip", translate.tip_stiffness, qos.GOAL)
        self.add_command(Vector3Stamped, "stiffness_commands/tip_along", translate.stiffness_along, qos.GOAL)
        publisher = self.add_publisher(JointState, "stiffness_states")
        self.while_heard(publisher, StiffnessStates(controller, publisher.publish).send, _STIFFNESS_RATE)
        self.add_table(commanded_muscles(self.runtime.loop))
        self.add_state(
            JointState,
            "commanded/joint_states",
            lambda: wanted.filled(controller.time, *controller.reference.motion[:2]),
        )

    def findings(self) -> Iterator[diagnostics.Finding]:
        yield diagnostics.torque(self.controller)
        yield diagnostics.situations(self.controller)
        yield diagnostics.commands(self.runtime)
        shortfalls = "; ".join(self.controller.variable_stiffness.shortfalls())
        level = diagnostics.WARN if shortfalls else diagnostics.OK
        yield diagnostics.Finding("stiffness", level, shortfalls or "none is out of reach", {})
