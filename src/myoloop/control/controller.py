"""The tick: one queue of inputs, and the stages that turn readings into a drive."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

import numpy as np

from myoloop.body.pliant import PliantBody
from myoloop.body.robot import Actuator, Robot
from myoloop.control.adoption import Adoption
from myoloop.control.arbiter import MAX_SOURCE_NAME, Arbiter, Order
from myoloop.control.brake import Brake
from myoloop.control.checks import numbers
from myoloop.control.faults import Faults
from myoloop.control.homing import Homing
from myoloop.control.inputs import (
    Adopt,
    Enable,
    Home,
    Input,
    JointTrajectory,
    Marker,
    MuscleCommand,
    Offsets,
    Release,
    Reset,
    Stop,
    TargetPoint,
    Tune,
    Twitch,
)
from myoloop.control.posture import Posture
from myoloop.control.reaching import Reaching
from myoloop.control.reference import Reference
from myoloop.control.setpoints import new_adjustments
from myoloop.control.stiffness import Stiffness
from myoloop.control.supervisor import Supervisor
from myoloop.control.take_up import SlackWire, TakeUp
from myoloop.control.waypoints import WaypointChecker, Waypoints
from myoloop.errors import InputError, Refused, unknown
from myoloop.estimation.current_tension import CurrentTension
from myoloop.estimation.delay import Delay
from myoloop.estimation.ekf import JointEstimator
from myoloop.estimation.marker import MarkerCorrection
from myoloop.estimation.motion import Motion
from myoloop.estimation.senses import Senses
from myoloop.estimation.symptoms import Duty
from myoloop.estimation.temperature import Temperature
from myoloop.estimation.uncertainty import joint_variance
from myoloop.estimation.watch import Watch
from myoloop.jit import Bools, Floats, Ints
from myoloop.reflexes.layer import Reflexes
from myoloop.reflexes.reflex import Reflex, View
from myoloop.reflexes.situations import Limbs
from myoloop.reflexes.stretch import Stimulus
from myoloop.signals import Drive, Readings
from myoloop.stage import Stage, State

MAX_QUEUED = 64
_HOLD_LEEWAY = 0.02  # rad
_SERVO_LOWERING_TIME = 0.1  # s, of the lag with which a servo's target gives way

Checked = Waypoints | Order | Stimulus | Marker | Offsets | Floats | None


class Phase(Enum):
    DISABLED = "disabled"
    TAKING_UP = "taking up slack"
    ACTIVE = "active"
    STOPPED = "stopped"
    LOWERING = "lowering"


_MOVING = Duty.MOVING.value  # an enum is too slow to look up on every tick
_DUTIES = {
    Phase.DISABLED: Duty.OFF.value,
    Phase.TAKING_UP: Duty.TAKING_UP.value,
    Phase.STOPPED: Duty.HOLDING.value,
    Phase.LOWERING: Duty.LOWERING.value,
}


class Event(NamedTuple):
    """Something that the user should hear of."""

    tick: int
    level: str  # "info", "warning" or "error"
    text: str


@dataclass(eq=False)
class Receipt:
    """An input on its way. `tick` is set when its turn has come, and `refusal` if it was then turned down."""

    input: Input
    checked: Checked = field(repr=False)
    on_done: Callable[["Receipt"], None] | None = None
    tick: int | None = None
    refusal: str | None = None


class Controller:
    """The whole control stack, on arrays and a time step. It starts disabled.

    `reflexes` are the user's own, which run after the built-in ones. Unless `is_homed`, the lengths that it is given
    have unknown offsets.

    Attributes:
        body: the robot as the stages know it, with what a body schema has taught them.
        phase: what the motors are doing.
        stop_reason: why a stop is latched, or None.
        faults: the muscles that are latched off, and why.
        stages: by name, for their settings.
        applied: the inputs that took effect on the last tick. With the readings, they replay it exactly.
        events: the newest ones, for whoever reports them to take.
    """

    def __init__(self, robot: Robot, dt: float, reflexes: Sequence[type[Reflex]] = (), is_homed: bool = True) -> None:
        self.robot, self.dt, pliant = robot, dt, PliantBody(robot)
        self.body = robot = pliant.robot
        self.drive = Drive.off(len(robot.muscles), len(robot.joints))
        self.current_tension = CurrentTension(robot, dt)
        self.senses = Senses(robot, dt)
        sensed, adjustments = self.senses.muscles, new_adjustments(len(robot.muscles))
        self.delay = Delay(sensed, dt)
        self.motion = Motion(robot, sensed, self.delay.period, dt)
        self.temperature = Temperature(robot, sensed, dt)
        self.estimator = estimator = JointEstimator(robot, sensed, self.senses.joints, dt)
        self.marker = MarkerCorrection(robot, sensed, estimator, dt)
        self.schema = Adoption(pliant, sensed, self.motion.muscles, self.marker, dt)
        self.arbiter = Arbiter(robot)
        setpoints, motions = self.arbiter.setpoints, self.motion.muscles
        self.reference = reference = Reference(robot, estimator.geometry, dt)
        self.stiffness = stiffness = Stiffness(robot, setpoints, adjustments, sensed, motions, self.delay.period, dt)
        self.supervisor = Supervisor(
            robot,
            setpoints,
            adjustments,
            sensed,
            motions,
            self.temperature.motors,
            estimator,
            stiffness,
            self.drive.muscles,
        )
        limited = self.supervisor.limited
        self.posture = Posture(
            robot, estimator, reference.motion, adjustments, stiffness.posture_stiffness, limited, setpoints,
            self.drive.servos, dt,
        )  # fmt: skip
        view = View(
            robot, dt, sensed, motions, setpoints, adjustments, stiffness.muscles, limited, estimator, self.temperature,
            reference, self.posture, Limbs(robot),
        )  # fmt: skip
        self.reflexes = Reflexes(view, reflexes)
        self.brake = Brake(robot, stiffness.mass, dt)
        self.take_up = TakeUp(robot, dt)
        self.homing = Homing(robot, self.senses, motions, estimator, self.marker, stiffness, setpoints, is_homed)
        self.watch = Watch(robot, self.senses, motions, estimator, self.drive.muscles, dt)
        self.faults = Faults(robot, self.senses, motions, estimator, self.watch, reference, self.drive, self.report, dt)
        self.faults.bind(adjustments, self.posture.paths, stiffness.force, limited, self.drive.muscles)
        stages = [stage for stage in vars(self).values() if isinstance(stage, Stage)] + self.reflexes.members
        self.stages = {stage.name: stage for stage in stages}
        if len(self.stages) < len(stages):
            raise InputError(f"each stage needs a name of its own: {', '.join(stage.name for stage in stages)}")
        for name, given in robot.control.items():
            if name not in self.stages:
                raise robot.source.error(("control", name), unknown("stage", name, self.stages))
            self.stages[name].tune(robot.source.validate(self.stages[name].declaration, given, ("control", name)))

        self.ticks, self.time = 0, 0.0
        self.phase = Phase.DISABLED
        self.stop_reason: str | None = None
        self.sensor_fault: str | None = None
        self.applied: list[Input] = []
        self.events: deque[Event] = deque(maxlen=100)
        self._queue: deque[Receipt] = deque()
        self._is_handover = False
        self._check_waypoints = WaypointChecker(robot)
        self._reaching = None if robot.end_effector is None else Reaching(robot, robot.end_effector)

    def submit(self, command: Input, on_done: Callable[[Receipt], None] | None = None) -> Receipt:
        """Queue an input for the next tick. One that is wrong in itself raises `Refused` at once."""
        if len(self._queue) >= MAX_QUEUED and not isinstance(command, Stop | Release):
            raise Refused(f"{MAX_QUEUED} inputs are already waiting for the next tick")
        source = getattr(command, "source", "")
        if not isinstance(source, str) or len(source) > MAX_SOURCE_NAME:
            raise Refused(f"a source's name is text of at most {MAX_SOURCE_NAME} characters")
        try:
            command = self._as_trajectory(command) if isinstance(command, TargetPoint) else command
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

    def tick(self, readings: Readings) -> Drive:
        """Read, estimate, take the inputs, control, supervise. The drive returned is overwritten by the next tick."""
        self.time = readings.time
        encoder_fault = self.senses.update(self.current_tension.complete(readings))
        if self.delay.update():
            self.stiffness.bound_gains()
        self.motion.update()
        self.temperature.update()
        if self.schema.is_in_use:
            self.schema.update()
        misfit = self.estimator.update()
        faults, is_active = self.faults, self.phase is Phase.ACTIVE
        if not (is_active and self.estimator.is_homed):  # slack or unzeroed wires fit no posture
            misfit, self.estimator.residuals[:] = None, 0.0
        if self.marker.is_in_use and not self.ticks % self.marker.every and (news := self.marker.update(self.time)):
            self.report("warning", news)
        fault = faults.update(readings, encoder_fault, _MOVING if is_active else _DUTIES[self.phase]) or misfit
        self.sensor_fault = faults.present
        if faults.latched and (lack := faults.patrol(self.ticks, is_active)):
            fault = fault or lack
        if fault and self.phase in (Phase.TAKING_UP, Phase.ACTIVE):
            self._stop(fault)
        self._take_inputs()
        if self.phase is Phase.ACTIVE and (expired := self.arbiter.expired(self.time)) is not None:
            self._expire(expired)

        if self.phase is Phase.TAKING_UP:
            self._take_up_slack()
        drive, is_active = self.drive, self.phase is Phase.ACTIVE
        if is_active:
            self._control()
        else:
            self.reflexes.rest()
            if self.phase in (Phase.STOPPED, Phase.LOWERING):
                self._brake()
        drive.powered = self.phase is not Phase.DISABLED
        if drive.powered:
            self.supervisor.drive(is_active)
        if faults.latched:
            faults.leave_out()
            self.reference.due[:] = np.nan  # no swing is hastened: a dead winch cannot be freed
        self.ticks += 1
        return drive

    def uncertainty(self) -> Floats:
        """(N,) the σ in rad of the estimate's error. It is worked out when asked, and leaves the tick alone."""
        return np.sqrt(joint_variance(self.robot, self.senses, self.estimator) + self.marker.joint_variance())

    def report(self, level: str, text: str) -> None:
        """Add to `events`."""
        self.events.append(Event(self.ticks, level, text))

    def save(self) -> State:
        """Return all that the next ticks depend on, as plain arrays. Inputs still in the queue are not part of it."""
        own = {"ticks": self.ticks, "phase": self.phase.value, "stop_reason": self.stop_reason or ""}
        drive = {"muscles": self.drive.muscles, "servos": self.drive.servos}
        state = {key: np.array(value) for key, value in (own | drive).items()}
        for name, stage in self.stages.items():
            state |= {f"{name}/{key}": array for key, array in stage.save().items()}
        return state

    def restore(self, state: State) -> None:
        self.ticks, self.phase = int(state["ticks"]), Phase(str(state["phase"]))
        self.stop_reason = str(state["stop_reason"]) or None
        self.drive.muscles[:], self.drive.servos[:] = state["muscles"], state["servos"]
        self._queue.clear()
        for name, stage in self.stages.items():
            stage.restore({key.partition("/")[2]: array for key, array in state.items() if key.startswith(f"{name}/")})

    def _control(self) -> None:
        if delay := self.reference.update(self.time):
            self.arbiter.extend(self.reference.ends)
            self._report_delay(delay)
        failure = None
        if self.estimator.is_homed:  # both rest on the joints' angles
            self.posture.update()
            failure = self.reflexes.update()
        self.stiffness.update(self._is_handover)
        self.supervisor.limit_motion(self.stiffness.bandwidth)
        self._is_handover = False
        if failure:
            self._stop(failure)

    def _expire(self, muscles: Ints) -> None:
        source, layout = str(self.arbiter.owners[muscles[0]]), self.robot.layout
        self.report("warning", f"commands from source {source!r} stopped coming: holding")
        self._hold_posture(muscles)
        is_known = self.estimator.known()[_linked(muscles, layout.rows, layout.columns)]
        if not (is_known.all() or self.senses.muscles["taut"][muscles].all()):
            self._begin_take_up()

    def _begin_take_up(self, was_off: Bools | bool = False) -> None:
        self.phase = Phase.TAKING_UP
        self.take_up.begin(was_off)

    def _take_up_slack(self) -> None:
        sensed, motions, stiffness = self.senses.muscles, self.motion.muscles, self.stiffness
        try:
            if self.take_up.update(sensed, motions, stiffness.bandwidth, stiffness.force):
                self._activate()
        except SlackWire as failure:
            self._stop(str(failure))

    def _brake(self) -> None:
        is_lowering, stiffness = self.phase is Phase.LOWERING, self.stiffness
        if is_lowering:
            self.drive.servos += (self.senses.joints["position"] - self.drive.servos) * self.dt / _SERVO_LOWERING_TIME
        sensed, motions = self.senses.muscles, self.motion.muscles
        if self.brake.update(sensed, motions, stiffness.bandwidth, is_lowering, stiffness.force):
            self.phase, self.drive.muscles[:], self.supervisor.limited[:] = Phase.DISABLED, 0.0, 0
            self.report("info", "the limb rests, and the motors are off")

    def _as_trajectory(self, target: TargetPoint) -> JointTrajectory:
        if self._reaching is None:
            raise Refused(f"robot {self.robot.name} has no `end_effector`")
        return self._reaching.trajectory(target, self.reference.motion[0])

    def _check(self, command: Input) -> Checked:
        match command:
            case JointTrajectory():
                return self._check_waypoints(command, self.reference.tuning["ramp_time"][0])
            case MuscleCommand():
                return self.arbiter.check(command, self.stiffness.tuning["stiffness"][0])
            case Twitch():
                return self.reflexes.stretch.check(command)
            case Marker(position, time):
                seen = None if time is None else float(numbers("a marker's time", time, ()))
                return Marker(self.marker.check(position), seen)
            case Adopt(deviations):
                return self.schema.check(deviations)
            case Home() | Offsets():
                return self.homing.check(command)
            case Tune(stage, changes):
                if stage not in self.stages:
                    raise Refused(unknown("stage", stage, self.stages))
                self.stages[stage].checked(changes)
        if not isinstance(command, Input):
            raise Refused(f"not an input: {command!r:.100}")
        return None

    def _take_inputs(self) -> None:
        self.applied.clear()
        for _ in range(len(self._queue)):
            receipt = self._queue.popleft()
            try:
                self._apply(receipt.input, receipt.checked)
                self.applied.append(receipt.input)
            except Refused as refusal:
                receipt.refusal = str(refusal)
                if not isinstance(receipt.input, Marker):  # a stream of them would crowd out the other events
                    self.report("warning", f"{type(receipt.input).__name__} refused: {refusal}")
            receipt.tick = self.ticks
            if receipt.on_done:
                receipt.on_done(receipt)

    def _apply(self, command: Input, checked: Checked) -> None:
        match command, checked:
            case JointTrajectory(source=source), Waypoints() as waypoints:
                self._follow(waypoints, source)
            case MuscleCommand(source=source), Order() as order:
                self._require_active()
                self.faults.require_working(order.muscles)
                self._is_handover |= self.arbiter.obey(order, source, self.time)
            case Twitch(source=source), Stimulus() as stimulus:
                self._require_homed()
                self.faults.require_working(stimulus.muscles)
                self.arbiter.require_free(stimulus.muscles, source, self.time)
                self.reflexes.stretch.excite(stimulus)
            case Marker(), Marker(position, time):
                self._require_homed()
                self.marker.see(position, self.time if time is None else time, self.time)
            case Adopt(), np.ndarray() as deviations:
                self.schema.begin(deviations, at_once=self.phase is Phase.DISABLED)
            case Home(), np.ndarray() as posture:
                self._home(self.homing.at(posture))
            case Offsets(), Offsets() as offsets:
                self._home(offsets)
            case Tune(stage, changes), _:
                self.stages[stage].tune(self.stages[stage].checked(changes))
                self._is_handover |= self.phase is Phase.ACTIVE
            case Stop(reason), _:
                self._stop(str(reason) or Stop.reason)
            case Enable(hold_already), _:
                self._require_released()
                self.faults.enable()
                self._start(np.full(len(self.robot.muscles), self.phase is Phase.DISABLED and not hold_already))
            case Reset(), _:
                is_on = self.phase not in (Phase.DISABLED, Phase.LOWERING)
                was_off, self.stop_reason = self.faults.reset(is_on), None
                if is_on:
                    self._start(was_off)
            case Release(), _ if self.phase not in (Phase.DISABLED, Phase.LOWERING):
                self.phase = Phase.LOWERING
                self.brake.engage(self.motion.muscles)

    def _home(self, offsets: Offsets) -> None:
        self.faults.require_sound()
        if self.phase in (Phase.TAKING_UP, Phase.LOWERING):
            raise Refused(f"the robot is {self.phase.value}; try again in a moment")
        if self.phase is Phase.ACTIVE and self.estimator.is_homed:
            raise Refused("the robot is homed already; to home it anew, stop it first")
        self.brake.shift(self.homing.apply(offsets))
        self.watch.restart()
        if self.phase is Phase.ACTIVE:
            self.stiffness.start_from(self.motion.muscles)
            self.reference.motion[0] = self.estimator.position
            self._hold_posture(np.arange(len(self.robot.muscles)), np.arange(len(self.robot.joints)))
        if self.estimator.is_homed:
            self.report("info", "homed: the joints' angles are known")

    def _follow(self, waypoints: Waypoints, source: str) -> None:
        self._require_homed()
        layout = self.robot.layout
        muscles = _linked(waypoints.joints, layout.columns, layout.rows)
        self.arbiter.require_free(muscles, source, self.time)
        waypoints = waypoints.still_ahead(self.time)
        self.reference.require_room(waypoints, self.time)
        self.faults.require_holdable(waypoints)
        if len(direct := muscles[self.arbiter.direct()[muscles]]):
            self._hold_posture(direct)
        delay = self.reference.follow(waypoints, self.time)
        self.arbiter.reserve(muscles, source, self.reference.ends)
        if waypoints.times[-1] > 0:  # or no duration was asked for
            self._report_delay(delay)

    def _report_delay(self, delay: float) -> None:
        if delay > 0.1:
            self.report("warning", f"the trajectory runs {delay:.2f} s late, to stay within the speed limits")
        elif delay < -0.1:
            self.report("info", f"the speed reflex makes up {-delay:.2f} s of that")

    def _hold_posture(self, muscles: Ints, joints: Ints | None = None) -> None:
        """Hand muscles back to the posture, with their joints' reference starting from where the body is."""
        layout = self.robot.layout
        joints = _linked(muscles, layout.rows, layout.columns) if joints is None else joints
        self.arbiter.free(muscles)
        if not self.estimator.is_homed:
            self.homing.hold_spools(muscles)
        # A reference that the body is already at stays, or each new hold would start from the last one's error.
        leeway, estimate = _HOLD_LEEWAY * (self.phase is Phase.ACTIVE), self.estimator.position
        self.reference.hold(joints, np.clip(self.reference.motion[0], estimate - leeway, estimate + leeway))
        self.posture.restart()
        self._is_handover = True

    def _start(self, was_off: Bools) -> None:
        if self.phase is Phase.DISABLED:
            self.posture.correction[:] = 0.0
            self.drive.servos[:] = self.senses.joints["position"]
        is_taut = (self.senses.muscles["taut"] > 0.0) | self.drive.latched
        is_waking = self.phase is Phase.TAKING_UP or was_off[self.robot.muscles["actuator"] == Actuator.WINCH].any()
        if not is_waking and (self.phase is Phase.ACTIVE or is_taut.all()):
            self._activate()
        elif self.phase is not Phase.TAKING_UP or was_off.any():
            self._begin_take_up(was_off)

    def _activate(self) -> None:
        if self.phase is not Phase.ACTIVE:
            self.homing.guess()
            self.watch.restart()
            self.stiffness.start_from(self.motion.muscles)
        self._hold_posture(np.arange(len(self.robot.muscles)), np.arange(len(self.robot.joints)))
        self.phase = Phase.ACTIVE
        self.report("info", "enabled, and holding the present posture")

    def _stop(self, reason: str) -> None:
        if self.phase not in (Phase.DISABLED, Phase.STOPPED):
            self.phase, self._is_handover = Phase.STOPPED, False
            self.brake.engage(self.motion.muscles)
        if self.stop_reason is None:
            self.stop_reason = reason
            self.report("error", f"stopped: {reason}")

    def _require_active(self) -> None:
        self._require_released()
        if self.phase is not Phase.ACTIVE:
            advice = "try again in a moment" if self.phase is Phase.TAKING_UP else "enable it first"
            raise Refused(f"the robot is {self.phase.value}; {advice}")

    def _require_homed(self) -> None:
        self._require_active()
        if not self.estimator.is_homed:
            raise Refused("the joints' angles are not known yet; let the robot find its posture, or home it")

    def _require_released(self) -> None:
        if self.stop_reason:
            raise Refused(f"the robot is stopped ({self.stop_reason}); reset it first")


def _linked(chosen: Ints, own_side: Ints, other_side: Ints) -> Ints:
    """Across G's entries: the muscles that cross some joints, or the joints that some muscles cross."""
    is_chosen = np.zeros(max(own_side.max(), chosen.max()) + 1, bool)
    is_chosen[chosen] = True
    return np.flatnonzero(np.bincount(other_side[is_chosen[own_side]]))
