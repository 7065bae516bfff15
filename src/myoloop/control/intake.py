"""The one queue of inputs: each is checked when it is submitted, and applied on the next tick."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from myoloop.body.robot_file import EFFORT_WEIGHTS
from myoloop.control.arbiter import MAX_SOURCE_NAME, Order
from myoloop.control.checks import indices, numbers, within
from myoloop.control.crossing import muscles_crossing
from myoloop.control.inputs import (
    Adopt,
    EffortWeights,
    Enable,
    Home,
    Input,
    JointStiffness,
    JointTrajectory,
    Marker,
    MuscleCommand,
    Offsets,
    OrdinaryStiffness,
    Release,
    Reset,
    Stop,
    TargetPoint,
    TipStiffness,
    Tune,
    Twitch,
)
from myoloop.control.phases import Phase, Phases
from myoloop.control.reaching import Reaching, checked_target
from myoloop.control.stack import Stack
from myoloop.control.variable_stiffness import Demand
from myoloop.control.waypoints import WaypointChecker, Waypoints
from myoloop.errors import Refused, unknown
from myoloop.jit import Floats
from myoloop.reflexes.stretch import Stimulus

MAX_QUEUED = 64

Checked = Waypoints | Demand | Order | Stimulus | TargetPoint | Marker | Offsets | Floats | None


@dataclass(eq=False)
class Receipt:
    """An input on its way. `tick` is set when its turn has come, and `refusal` if it was then turned down."""

    input: Input
    checked: Checked = field(repr=False)
    on_done: Callable[["Receipt"], None] | None = None
    tick: int | None = None
    refusal: str | None = None


class Intake:
    """Hands each input to the stages that it concerns, or refuses it.

    Attributes:
        taken, applied: the inputs whose turn came on the last tick, and those of them that took effect.
    """

    def __init__(self, stack: Stack, phases: Phases) -> None:
        self._stack, self._phases, robot = stack, phases, stack.body
        self.taken: list[Input] = []
        self.applied: list[Input] = []
        self._queue: deque[Receipt] = deque()
        self._check_waypoints = WaypointChecker(robot)
        self._reaching = None if robot.end_effector is None else Reaching(robot, robot.end_effector)

    def submit(self, command: Input, on_done: Callable[[Receipt], None] | None = None) -> Receipt:
        if len(self._queue) >= MAX_QUEUED and not isinstance(command, Stop | Release):
            raise Refused(f"{MAX_QUEUED} inputs are already waiting for the next tick")
        source = getattr(command, "source", "")
        if not isinstance(source, str) or len(source) > MAX_SOURCE_NAME:
            raise Refused(f"a source's name is text of at most {MAX_SOURCE_NAME} characters")
        try:
            if isinstance(command, TargetPoint) and not self._stack.inverse_statics.model:
                command = self._as_trajectory(command)
            receipt = Receipt(command, self._check(command), on_done)
        except Refused:
            raise
        except (TypeError, ValueError) as error:
            raise Refused(f"malformed {type(command).__name__}: {error}") from None
        if isinstance(command, Marker):  # a newer one takes the place of one that waits, so they never fill the queue
            for waiting in self._queue:
                if isinstance(waiting.input, Marker):
                    waiting.input, waiting.checked = command, receipt.checked
                    return waiting
        self._queue.append(receipt)
        return receipt

    def take(self) -> None:
        """Apply the inputs that are waiting."""
        self.taken.clear()
        self.applied.clear()
        for _ in range(len(self._queue)):
            receipt = self._queue.popleft()
            self.taken.append(receipt.input)
            try:
                self._apply(receipt.input, receipt.checked)
                self.applied.append(receipt.input)
            except Refused as refusal:
                receipt.refusal = str(refusal)
                if not isinstance(receipt.input, Marker):  # a stream of them would crowd out the other events
                    self._stack.report("warning", f"{type(receipt.input).__name__} refused: {refusal}")
            receipt.tick = self._stack.ticks
            if receipt.on_done:
                receipt.on_done(receipt)

    def clear(self) -> None:
        self._queue.clear()

    def report_delay(self, delay: float) -> None:
        if delay > 0.1:
            self._stack.report("warning", f"the trajectory runs {delay:.2f} s late, to stay within the speed limits")
        elif delay < -0.1:
            self._stack.report("info", f"the speed reflex makes up {-delay:.2f} s of that")

    def _as_trajectory(self, target: TargetPoint) -> JointTrajectory:
        if self._reaching is None:
            raise Refused(f"robot {self._stack.robot.name} has no `end_effector`")
        return self._reaching.trajectory(target, self._stack.reference.motion[0])

    def _check(self, command: Input) -> Checked:
        stack = self._stack
        match command:
            case JointTrajectory():
                return self._check_waypoints(command, stack.reference.tuning["ramp_time"][0])
            case TargetPoint():
                return checked_target(command)
            case JointStiffness() | TipStiffness() | OrdinaryStiffness():
                return stack.variable_stiffness.check(command)
            case MuscleCommand():
                return stack.arbiter.check(command, stack.stiffness.tuning["stiffness"][0])
            case Twitch():
                return stack.reflexes.stretch.check(command)
            case Marker(position, time):
                seen = None if time is None else float(numbers("a marker's time", time, ()))
                return Marker(stack.marker.check(position), seen)
            case Adopt(deviations):
                return stack.schema.check(deviations)
            case EffortWeights(values):
                return self._all_weights(dict(values))
            case Home() | Offsets():
                return stack.homing.check(command)
            case Tune(stage, changes):
                if stage not in stack.stages:
                    raise Refused(unknown("stage", stage, stack.stages))
                stack.stages[stage].checked(changes)
        if not isinstance(command, Input):
            raise Refused(f"not an input: {command!r:.100}")
        return None

    def _apply(self, command: Input, checked: Checked) -> None:
        stack, phases = self._stack, self._phases
        match command, checked:
            case JointTrajectory(source=source), Waypoints() as waypoints:
                self._follow(waypoints, source)
            case TargetPoint(), TargetPoint(position, duration, source):
                phases.require_homed()
                phases.is_handover |= stack.inverse_statics.obey(np.asarray(position), duration, source, stack.time)
                stack.variable_stiffness.withdraw(stack.inverse_statics.muscles)
            case JointStiffness(source=source) | TipStiffness(source=source), Demand() as demand:
                self._stiffen(demand, source)
            case OrdinaryStiffness(), Demand(joints):
                stack.variable_stiffness.withdraw(muscles_crossing(stack.robot, joints))
            case MuscleCommand(source=source), Order() as order:
                phases.require_active()
                stack.faults.require_working(order.muscles)
                if stack.inverse_statics.drives(order.muscles):
                    stack.arbiter.require_free(order.muscles, source, stack.time)
                    phases.hold_posture(order.muscles)
                phases.is_handover |= stack.arbiter.obey(order, source, stack.time)
                if stack.variable_stiffness.withdraw(order.muscles):
                    stack.report("info", "muscle commands take the place of their limb's commanded stiffness")
            case Twitch(source=source), Stimulus() as stimulus:
                phases.require_homed()
                stack.faults.require_working(stimulus.muscles)
                stack.arbiter.require_free(stimulus.muscles, source, stack.time)
                stack.reflexes.stretch.excite(stimulus)
            case Marker(), Marker(position, time):
                phases.require_homed()
                seen = stack.time if time is None else time
                is_news = stack.marker.see(position, seen, stack.time)
                if is_news and stack.inverse_statics.model and not stack.marker.is_stuck:
                    stack.inverse_statics.sight.mark(np.asarray(position), seen, stack.time)
            case Adopt(), np.ndarray() as deviations:
                stack.schema.begin(deviations, at_once=phases.phase is Phase.DISABLED)
            case EffortWeights(), np.ndarray() as weights:
                stack.posture.strength[:] = 1 / weights
                phases.is_handover |= phases.phase is Phase.ACTIVE
            case Home(), np.ndarray() as posture:
                phases.home(stack.homing.at(posture))
            case Offsets(), Offsets() as offsets:
                phases.home(offsets)
            case Tune(stage, changes), _:
                stack.stages[stage].tune(stack.stages[stage].checked(changes))
                phases.is_handover |= phases.phase is Phase.ACTIVE
            case Stop(reason), _:
                phases.stop(str(reason) or Stop.reason)
            case Enable(hold_already), _:
                phases.enable(hold_already)
            case Reset(), _:
                phases.reset()
            case Release(), _:
                phases.release()

    def _all_weights(self, given: dict[str, float]) -> Floats:
        robot, names = self._stack.robot, list(given)
        weights = robot.muscles["effort_weight"].copy()
        if names:
            muscles = indices("muscle", names, {name: index for index, name in enumerate(robot.muscle_names)})
            weights[muscles] = numbers("an effort weight", list(given.values()), muscles.shape)
            within("effort weight", names, weights[muscles], *EFFORT_WEIGHTS)
        return weights

    def _stiffen(self, demand: Demand, source: str) -> None:
        stack = self._stack
        self._phases.require_homed()
        muscles = stack.variable_stiffness.muscles_of(demand)
        stack.arbiter.require_free(muscles, source, stack.time)
        if len(direct := muscles[stack.arbiter.direct()[muscles]]):
            raise Refused(f"muscle {stack.robot.muscle_names[direct[0]]} is commanded itself; send a posture first")
        stack.variable_stiffness.obey(demand, stack.reference.destination())

    def _follow(self, waypoints: Waypoints, source: str) -> None:
        stack, phases = self._stack, self._phases
        phases.require_homed()
        muscles = muscles_crossing(stack.robot, waypoints.joints)
        stack.arbiter.require_free(muscles, source, stack.time)
        waypoints = waypoints.still_ahead(stack.time)
        stack.reference.require_room(waypoints, stack.time)
        stack.faults.require_holdable(waypoints)
        if len(direct := muscles[stack.arbiter.direct()[muscles]]):
            phases.hold_posture(direct)
        delay = stack.reference.follow(waypoints, stack.time)
        stack.arbiter.reserve(muscles, source, stack.reference.ends)
        if waypoints.times[-1] > 0:  # or no duration was asked for
            self.report_delay(delay)
