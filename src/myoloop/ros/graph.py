"""The one description of the graph, which `myoloop up`, the launch files and the demo all run."""

import math
import signal
import subprocess
import sys
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack, closing, suppress
from enum import Enum
from functools import partial
from pathlib import Path

from rclpy.context import Context

from myoloop.control.controller import Phase
from myoloop.errors import InputError, unknown
from myoloop.interrupts import noted_interrupts
from myoloop.loop import Loop
from myoloop.pacing import DEFAULT_PRIORITY, present_threads, undisturbed
from myoloop.ros import diagnostics, journal
from myoloop.ros.context import check_namespace, ros_context
from myoloop.ros.estimator import Estimator
from myoloop.ros.hardware_interface import HardwareInterface
from myoloop.ros.inverse_statics import InverseStaticsNode
from myoloop.ros.lockstep import Lockstep
from myoloop.ros.node import StageNode
from myoloop.ros.parameters import PLANNER, PRESS
from myoloop.ros.processes import child_process
from myoloop.ros.reflex_node import ReflexNode
from myoloop.ros.runtime import Runtime
from myoloop.ros.state_publisher import state_publisher
from myoloop.ros.stiffness_controller import StiffnessController

NODES: tuple[type[StageNode], ...] = (HardwareInterface, Estimator, StiffnessController)
_COMPANION_PATIENCE = 5.0  # s
NodeKind = Callable[[Runtime, Context, str], StageNode]


class Pace(Enum):
    REAL_TIME = "in real time"
    FAST = "as fast as it can"
    LOCKSTEP = "in lockstep"


def run_graph(
    loop: Loop,
    pace: Pace = Pace.REAL_TIME,
    duration: float = math.inf,
    namespace: str = "",
    priority: int = DEFAULT_PRIORITY,
    ros_arguments: Sequence[str] = (),
    learner_arguments: Sequence[str] = (),
    bag: Path | None = None,
    more_nodes: Sequence[NodeKind] = (),
    planner_arguments: Sequence[str] = (),
    press_arguments: Sequence[str] = (),
) -> None:
    """Serve a loop over ROS until a signal, a node's shutdown or `duration` on its clock. Then lower the limb.

    Given `learner_arguments`, `myoloop learner` runs beside it, and so do `planner` and `press` with their own.
    Given a `bag`, all of it is recorded there.
    """
    is_simulated, real_time = loop.backend.is_simulated, pace is Pace.REAL_TIME
    if not (real_time or is_simulated):
        raise InputError(f"only a simulator can run {pace.value}")
    check_namespace(namespace)
    backend_threads = present_threads()  # ROS has yet to start its own
    with ExitStack() as stack:
        interrupts = stack.enter_context(noted_interrupts())
        context = stack.enter_context(ros_context([*journal.ROS_ARGUMENTS, *ros_arguments]))
        node_stack = stack.enter_context(ExitStack())  # the nodes outlive the journal, which logs through them
        runtime = Runtime(loop, stack.enter_context(closing(journal.Journal())), real_time)
        nodes = []
        kinds: list[NodeKind] = [*NODES, *more_nodes]
        if loop.controller.inverse_statics.model:
            kinds.append(InverseStaticsNode)
        for kind in kinds + [partial(ReflexNode, reflex) for reflex in loop.controller.reflexes.members]:
            nodes.append(kind(runtime, context, namespace))
            node_stack.callback(nodes[-1].destroy_node)
            nodes[-1].start()
        commanders = {name: words for name, words in ((PLANNER, planner_arguments), (PRESS, press_arguments)) if words}
        _check_overrides(nodes, commanders)

        hardware = nodes[0]
        assert isinstance(hardware, HardwareInterface)
        stack.enter_context(hardware.recording.from_the_start(bag))
        lockstep = Lockstep(hardware, runtime) if pace is Pace.LOCKSTEP else None
        if not stack.enter_context(state_publisher(loop.robot, hardware.get_namespace(), is_simulated, ros_arguments)):
            hardware.log("info", "robot_state_publisher is not installed, so there is no TF")

        def companion(name: str, arguments: Sequence[str]) -> subprocess.Popen[bytes] | None:
            command = [sys.executable, "-m", "myoloop", name, f"--namespace={namespace}", *arguments, *ros_arguments]
            return (
                stack.enter_context(child_process(command, _COMPANION_PATIENCE, signal.SIGTERM)) if arguments else None
            )

        runtime.learner = companion("learner", learner_arguments)
        runtime.commanders = {name: companion(name, arguments) for name, arguments in commanders.items()}
        runtime.chores.run_all()  # the first line logged is slow
        runtime.has_priority = stack.enter_context(undisturbed(priority if real_time else 0, backend_threads))
        if real_time and priority and not runtime.has_priority:
            hardware.log("warning", "real-time priority is not permitted (see `ulimit -r`), so ticks may be late")
        hardware.log("info", f"{loop.robot.name} is up at {1 / loop.backend.dt:g} Hz, {pace.value}")
        if runtime.is_guarded:
            hardware.log("info", "the motors are off until `enable` is called")
        try:
            if not loop.controller.ticks:  # it has yet to learn the time
                runtime.tick()
            _serve(hardware, lockstep, interrupts, loop.controller.time + duration)
        except Exception:
            with suppress(Exception):  # the backend itself may be what failed
                _lower_unattended(runtime)
            raise
        runtime.chores.run_all()
        hardware.log("info", f"down; {diagnostics.loop_timing(runtime).summary}")


def _serve(hardware: StageNode, lockstep: Lockstep | None, interrupts: list[str], end: float) -> None:
    runtime, controller = hardware.runtime, hardware.controller
    while not runtime.is_closed:
        if interrupts or (controller.time >= end and not runtime.is_closing):
            deed = "ending" if controller.sealed else "lowering the limb"
            hardware.log("info", f"{interrupts[0] if interrupts else 'time is up'}: {deed}")
            interrupts.clear()
            runtime.close()
        if lockstep:
            if not runtime.is_closing:
                lockstep.advance()
                continue
            lockstep.abandon()
        runtime.tick()
        runtime.use_slack()


def _lower_unattended(runtime: Runtime) -> None:
    """Lower the limb with no ROS work, which may be what failed."""
    runtime.close()
    runtime.tick()
    while runtime.controller.phase is Phase.LOWERING and not runtime.is_closed:
        runtime.tick()


def _check_overrides(nodes: Sequence[StageNode], companions: Collection[str]) -> None:
    """ROS ignores a start-up parameter that no node declares, so a misspelt limit would go unnoticed."""
    known = {name for node in nodes for name in node.get_parameters_by_prefix("")}
    for node in nodes:
        for name in node._parameter_overrides.keys() - known:
            if name.partition(".")[0] not in companions:  # which check their own
                node.log("warning", f"ignoring {unknown('parameter', name, sorted(known))}")
