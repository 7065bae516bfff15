"""The tick: the order in which the stages turn readings into a drive."""

from collections.abc import Callable, Sequence

import numpy as np

from myoloop.body.robot import Robot
from myoloop.control.inputs import Input
from myoloop.control.intake import Intake, Receipt
from myoloop.control.inverse_statics.policy import StaticsModel
from myoloop.control.phases import Phase, Phases
from myoloop.control.stack import Stack
from myoloop.errors import Refused
from myoloop.estimation.symptoms import Duty
from myoloop.estimation.uncertainty import joint_variance
from myoloop.jit import Floats
from myoloop.reflexes.reflex import Reflex
from myoloop.signals import Drive, Readings
from myoloop.stage import State

__all__ = ["Controller", "Phase", "Receipt"]

# An enum is too slow to look up on every tick.
_ACTIVE, _TAKING_UP, _DISABLED, _MOVING = Phase.ACTIVE, Phase.TAKING_UP, Phase.DISABLED, Duty.MOVING.value
_DUTIES = {
    Phase.DISABLED: Duty.OFF.value,
    Phase.TAKING_UP: Duty.TAKING_UP.value,
    Phase.STOPPED: Duty.HOLDING.value,
    Phase.LOWERING: Duty.LOWERING.value,
}


class Controller(Stack):
    """The whole control stack, on arrays and a time step. It starts disabled.

    `reflexes` are the user's own, which run after the built-in ones. Unless `is_homed`, the lengths that it is given
    have unknown offsets. Given `inverse_statics`, that model reaches for every `TargetPoint`.

    Attributes:
        applied: the inputs that took effect on the last tick. With the readings, they replay it exactly.
        taken: the same, with those that it refused.
        sealed: why every input is refused, or None.
    """

    def __init__(
        self,
        robot: Robot,
        dt: float,
        reflexes: Sequence[type[Reflex]] = (),
        is_homed: bool = True,
        inverse_statics: StaticsModel | None = None,
    ) -> None:
        super().__init__(robot, dt, reflexes, is_homed, inverse_statics)
        self._phases = Phases(self)
        self._intake = Intake(self, self._phases)
        self.taken, self.applied = self._intake.taken, self._intake.applied
        self.sensor_fault: str | None = None
        self.sealed: str | None = None

    @property
    def phase(self) -> Phase:
        """What the motors are doing."""
        return self._phases.phase

    @property
    def stop_reason(self) -> str | None:
        """Why a stop is latched, or None."""
        return self._phases.stop_reason

    def submit(self, command: Input, on_done: Callable[[Receipt], None] | None = None) -> Receipt:
        """Queue an input for the next tick. One that is wrong in itself raises `Refused` at once."""
        if self.sealed:
            raise Refused(self.sealed)
        return self._intake.submit(command, on_done)

    def tick(self, readings: Readings) -> Drive:
        """Read, estimate, take the inputs, control, supervise. The drive returned is overwritten by the next tick."""
        self.time, phases = readings.time, self._phases
        encoder_fault = self.senses.update(self.current_tension.complete(readings))
        if self.delay.update():
            self.stiffness.bound_gains()
        self.motion.update()
        self.temperature.update()
        if self.schema.is_in_use:
            self.schema.update()
        misfit = self.estimator.update()
        faults, is_active = self.faults, phases.phase is _ACTIVE
        if not (is_active and self.estimator.is_homed):  # slack or unzeroed wires fit no posture
            misfit, self.estimator.residuals[:] = None, 0.0
        if self.marker.is_in_use and not self.ticks % self.marker.every and (news := self.marker.update(self.time)):
            self.report("warning", news)
        fault = faults.update(readings, encoder_fault, _MOVING if is_active else _DUTIES[phases.phase]) or misfit
        self.sensor_fault = faults.present
        if faults.latched and (lack := faults.patrol(self.ticks, is_active)):
            fault = fault or lack
        if fault and phases.phase in (_TAKING_UP, _ACTIVE):
            phases.stop(fault)
        if (statics := self.inverse_statics).model:
            statics.sight.measure(readings.channels.get("tip"), self.time)
        self._intake.take()
        if phases.phase is _ACTIVE and (expired := self.arbiter.expired(self.time)) is not None:
            phases.expire(expired)

        if phases.phase is _TAKING_UP:
            phases.take_up_slack()
        drive, is_active = self.drive, phases.phase is _ACTIVE
        if is_active:
            self._control()
        else:
            self.reflexes.rest()
            if statics.is_running:
                statics.let_go()
            if self.variable_stiffness.is_in_use:
                self.variable_stiffness.let_go()
            if phases.phase in (Phase.STOPPED, Phase.LOWERING):
                phases.brake()
        drive.powered = phases.phase is not _DISABLED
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

    def save(self) -> State:
        """Return all that the next ticks depend on, as plain arrays. Inputs still in the queue are not part of it."""
        own = {"ticks": self.ticks, "phase": self.phase.value, "stop_reason": self.stop_reason or ""}
        drive = {"muscles": self.drive.muscles, "servos": self.drive.servos}
        state = {key: np.array(value) for key, value in (own | drive).items()}
        for name, stage in self.stages.items():
            state |= {f"{name}/{key}": array for key, array in stage.save().items()}
        return state

    def restore(self, state: State) -> None:
        self.ticks, self._phases.phase = int(state["ticks"]), Phase(str(state["phase"]))
        self._phases.stop_reason = str(state["stop_reason"]) or None
        self.drive.muscles[:], self.drive.servos[:] = state["muscles"], state["servos"]
        self._intake.clear()
        for name, stage in self.stages.items():
            stage.restore({key.partition("/")[2]: array for key, array in state.items() if key.startswith(f"{name}/")})

    def _control(self) -> None:
        self.arbiter.advance(self.time)
        if delay := self.reference.update(self.time):
            self.arbiter.extend(self.reference.ends)
            self._intake.report_delay(delay)
        if self.inverse_statics.is_running:
            self._phases.is_handover |= self.inverse_statics.update(self.ticks, self.time)
        failure = None
        if self.estimator.is_homed:  # both rest on the joints' angles
            self.posture.update()
            failure = self.reflexes.update()
            if self.variable_stiffness.is_in_use:
                self.variable_stiffness.update(self.ticks)
        self.stiffness.update(self._phases.is_handover)
        self.supervisor.limit_motion(self.stiffness.bandwidth)
        self._phases.is_handover = False
        if failure:
            self._phases.stop(failure)
