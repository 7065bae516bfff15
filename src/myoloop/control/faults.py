"""What becomes of a muscle that has a fault, and whether the robot can go on without it."""

from collections.abc import Callable

import numpy as np

from myoloop.body.robot import Robot
from myoloop.control.lost_postures import PostureSurvey
from myoloop.control.reference import Reference
from myoloop.control.reserve import MARGIN, Reserve
from myoloop.control.waypoints import Waypoints
from myoloop.errors import Refused
from myoloop.estimation.ekf import JointEstimator
from myoloop.estimation.senses import Senses
from myoloop.estimation.symptoms import MESSAGES, Duty, Fault
from myoloop.estimation.watch import Watch
from myoloop.jit import Bools, Floats, Ints, Records, bind, inner_kernel
from myoloop.signals import Drive, Readings
from myoloop.stage import Stage, State

_PACE = 0.4  # of the top speeds: a dead winch is a flywheel, which a fast move would snatch
_PATROL_TIME = 0.02  # s
_LOOK_AHEAD = 0.1  # s, about as far as a stop runs on
_PATH_SAMPLES = 8
_SURVEYED = 200  # postures, one to a tick
_BRAKING_TIME, _BRAKING_RATE = 0.06, 40.0  # s and 1/s: a spool with no wire would coast on, and wind the end in
_MOVING = Duty.MOVING.value


class Faults(Stage):
    """Latches a faulty muscle's motor off if the others can hold the limb, and else asks for a stop.

    In such a stop, a motor that can still pull is spared: it holds with the rest, since the limb would fall without it.

    Attributes:
        latched, spared: why, by the index of each such muscle.
        present: a fault that is there now, other than of a latched muscle, or None.
        outlook: which postures the latched muscles cost, in words. It is empty until some 200 ticks after a latch.
    """

    name = "faults"
    saved = ("_is_off", "_is_halted", "_braking", "_surveyed", "_weak_joints")

    def __init__(
        self,
        robot: Robot,
        senses: Senses,
        motions: Records,
        estimator: JointEstimator,
        watch: Watch,
        reference: Reference,
        drive: Drive,
        report: Callable[[str, str], None],
        dt: float,
    ) -> None:
        super().__init__()
        self._robot, self._senses, self._motions, self._estimator = robot, senses, motions, estimator
        self._watch, self._report, self._dt = watch, report, dt
        self._is_latched, self._is_off = senses.muscles["is_latched"], drive.latched
        self._braking = np.zeros(len(robot.muscles))  # s for which each latched motor stays on, to stop its spool
        self._reserve, self._patrol_ticks = Reserve(robot), max(round(_PATROL_TIME / dt), 2)
        self._reference, self._survey = reference, PostureSurvey(robot, self._reserve, _SURVEYED)
        self._survey.lost, self._weak_joints = self._is_latched, self._survey.weak_joints
        self._surveyed, self.outlook = np.zeros(1, int), ""
        self._is_halted = np.zeros(1, bool)
        self.latched: dict[int, str] = {}
        self.spared: dict[int, str] = {}
        self.present: str | None = None
        self._readings, self._other = Readings.empty(0, 0), ""

    def bind(self, adjustments: Records, paths: Records, forces: Floats, limited: Ints, out: Floats) -> None:
        """Make `leave_out`, which ends each tick on which a muscle is latched."""
        self.leave_out = bind(
            _leave_out, self._robot.muscles, self._senses.muscles, self._motions, self._dt, self._braking,
            self._is_off, adjustments, paths, forces, limited, out,
        )  # fmt: skip

    def update(self, readings: Readings, encoder_fault: str | None, duty: int) -> str | None:
        """Act on this tick's faults. Return why the robot must stop, if it must."""
        if duty != _MOVING:  # `reset` may have switched some motors off for a tick, so that they are wanted anew
            self._is_off[:] = self._is_latched
        self._readings, self._other = readings, readings.halt or encoder_fault or ""
        if not (self._watch.update(duty) or self._other or readings.faults or self.spared):
            self.present = None
            return None
        if readings.halt and duty != Duty.OFF:
            self._is_halted[0] = True
        faults = self._faults(~self._is_latched)
        self.present = self._other or next((self._describe(*item) for item in faults.items()), None)
        news = {i: fault for i, fault in faults.items() if i not in self.spared or self._is_useless(fault)}
        if duty == Duty.OFF or not news:
            return self._other if self._other and duty != Duty.OFF else None

        reason = self._other or self._reason_to_stop(news, duty)
        for muscle, fault in news.items():
            text = self._describe(muscle, fault)
            if reason and not self._is_useless(fault):
                self.spared[muscle], self._watch.muscles["is_known"][muscle] = text, True
                if duty in (Duty.HOLDING, Duty.LOWERING) and len(news) == 1:
                    self._report("error", text)
            else:
                self.spared.pop(muscle, None)
                self._latch(muscle, text)
                self._braking[muscle] = _BRAKING_TIME * (fault is Fault.BROKEN)
                self._report("error", f"{text}. Its motor is latched off{'' if reason else ', and the others go on'}")
        if duty == _MOVING and not reason:
            self._reference.plan_anew(self._reserve.joints(self._is_latched), readings.time)
        return reason

    def patrol(self, tick: int, is_active: bool) -> str | None:
        """Say why a robot with latched muscles must stop, if it nears a posture that the others cannot hold.

        The ticks in between find out which postures those are.
        """
        if tick % self._patrol_ticks or not is_active:
            if not self.outlook:
                self._survey_further()
            return None
        ahead = self._estimator.position + _LOOK_AHEAD * self._reference.motion[1]
        return self._lack(self._is_latched, ahead, MARGIN / 2, "any further")

    def require_working(self, muscles: Ints) -> None:
        if self.latched and (is_out := self._is_latched[muscles]).any():
            raise Refused(f"{self.latched[muscles[is_out.argmax()]]}. Its motor is latched off until a reset")

    def require_holdable(self, waypoints: Waypoints) -> None:
        """Refuse a trajectory that the others cannot carry. It is only sampled; `patrol` does the rest."""
        if not (self.latched and self._reserve.joints(self._is_latched)[waypoints.joints].any()):
            return
        start = self._reference.motion[0]
        corners, posture = np.vstack([start[waypoints.joints], waypoints.knots[:, :, 0]]), start.copy()
        for sample, place in enumerate(np.linspace(0, len(corners) - 1, _PATH_SAMPLES + 1)[1:], start=1):
            before = min(int(place), len(corners) - 2)
            posture[waypoints.joints] = corners[before] + (place - before) * (corners[before + 1] - corners[before])
            margin = MARGIN * (1 + sample / _PATH_SAMPLES) / 2  # so that it can leave a place where it was stopped
            if lack := self._lack(self._is_latched, posture, margin, "along this trajectory"):
                raise Refused(lack)

    def require_sound(self, is_reset: bool = False) -> None:
        """Refuse while there is a fault. A reset tries anew the boards that timed out in a halt."""
        is_retried = is_reset and self._is_halted[0]
        faults = [
            item for item in self._faults(~self._is_latched).items() if not (is_retried and item[1] == Fault.BOARD)
        ]
        if self._other or faults:
            raise Refused(self._other or self._describe(*faults[0]))
        if self._senses.muscles["doubt"][~self._is_latched].any():
            raise Refused("the lengths have only just come back; try again")

    def enable(self) -> None:
        """Refuse to start a robot that has a fault, or whose other muscles cannot do without the latched ones."""
        self.require_sound()
        if self.latched and (lack := self._lack(self._is_latched, self._estimator.position, 0.0, "here")):
            raise Refused(f"{lack}; mend that, and reset")
        self._forget_spared()

    def reset(self, is_powered: bool) -> Bools:
        """Clear every latch whose fault has gone, or refuse. Return (M,) the motors that are to come on again."""
        self.require_sound(is_reset=True)
        lasting, is_lasting = self._faults(self._is_latched), np.zeros_like(self._is_latched)
        is_lasting[list(lasting)] = True
        if is_powered and lasting and (lack := self._lack(is_lasting, self._estimator.position, 0.0, "here")):
            raise Refused(f"{self.latched[next(iter(lasting))]}; {lack}")
        is_waking = self._is_latched & ~is_lasting
        self.latched = {muscle: self.latched[muscle] for muscle in lasting}
        self._is_latched[:] = self._is_off[:] = is_lasting
        self._braking[:] = 0.0
        for muscle in lasting:
            self._report("warning", f"{self.latched[muscle]}. Its motor stays latched off")
        for muscle in self._readings.faults.keys() - lasting.keys():
            self._is_off[muscle] = is_waking[muscle] = True
        self._forget_spared()
        self._do_without_latched()
        self._is_halted[0] = False
        self._watch.restart()
        return is_waking

    def save(self) -> State:
        count = len(self._is_latched)
        texts = [[reasons.get(muscle, "") for muscle in range(count)] for reasons in (self.latched, self.spared)]
        return super().save() | {"reasons": np.array(texts)}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.latched, self.spared = ({i: str(x) for i, x in enumerate(texts) if x} for texts in state["reasons"])
        self.outlook = str(self._survey) if self._surveyed[0] > _SURVEYED else ""
        self._set_pace()

    def _faults(self, among: Bools) -> dict[int, Fault]:
        codes = self._watch.muscles["fault"] * among
        found = {muscle: Fault(codes[muscle]) for muscle in np.flatnonzero(codes).tolist()}
        return found | {muscle: Fault.BOARD for muscle in self._readings.faults if among[muscle]}

    def _describe(self, muscle: int, fault: Fault) -> str:
        readings = self._readings
        cause = (
            readings.faults[muscle] if fault is Fault.BOARD else MESSAGES[fault].format_map(readings.muscles[muscle])
        )
        return f"muscle {self._robot.muscle_names[muscle]}: {cause}"

    def _is_useless(self, fault: Fault) -> bool:
        """A board whose watchdog has fired in a halt is left to do what its `on_timeout` says."""
        return fault >= Fault.BACKWARDS and not (fault is Fault.BOARD and self._is_halted[0])

    def _reason_to_stop(self, news: dict[int, Fault], duty: int) -> str | None:
        muscle, fault = next(iter(news.items()))
        text, lost = self._describe(muscle, fault), self._is_latched.copy()
        lost[muscle] = True
        others = len(news) - 1
        if fault is Fault.STALE:  # the boards of one bus go stale a few ticks apart
            others = max(others, int((self._senses.are_ageing() & ~lost).sum()))
        if others:
            return f"{text}, and {others} more {'muscle has' if others == 1 else 'muscles have'} a fault"
        if duty in (Duty.HOLDING, Duty.LOWERING) or not self._estimator.is_homed:
            return text
        posture = self._estimator.position
        lack = self._lack(lost, posture, MARGIN, "here")
        if duty == _MOVING:
            lack = lack or self._lack(lost, posture, MARGIN, "under this load", self._motions["load"])
        return lack and f"{text}; {lack}"

    def _lack(self, lost: Bools, posture: Floats, margin: float, where: str, load: Floats | None = None) -> str | None:
        if (lack := self._reserve.lack(lost, posture, margin, load)) is None:
            return None
        names = " and ".join(self._robot.muscle_names[muscle] for muscle in np.flatnonzero(lost).tolist())
        return f"without {names}, the other muscles cannot {lack.deed} {self._robot.joint_names[lack.joint]} {where}"

    def _latch(self, muscle: int, text: str) -> None:
        self.latched[muscle] = text
        self._is_latched[muscle] = self._is_off[muscle] = True
        self._senses.muscles["taut"][muscle] = 0.0
        self._do_without_latched()

    def _do_without_latched(self) -> None:
        self._surveyed[0], self.outlook = 0, ""
        self._set_pace()

    def _survey_further(self) -> None:
        if (done := int(self._surveyed[0])) < _SURVEYED:
            self._survey.judge(done)
        else:
            self.outlook = str(self._survey)
            self._report("warning", self.outlook)
        self._surveyed[0] = done + 1

    def _forget_spared(self) -> None:
        self.spared.clear()
        self._watch.muscles["is_known"] = False

    def _set_pace(self) -> None:
        is_slowed = self._reserve.joints(self._is_latched)
        layout, (muscles, joints) = self._robot.layout, self._reference.top_speeds
        crosses = np.bincount(layout.rows, is_slowed[layout.columns], len(muscles)) > 0
        muscles[:] = self._robot.muscles["max_speed"] * np.where(crosses, _PACE, 1.0)
        joints[:] = self._robot.joints["max_speed"] * np.where(is_slowed, _PACE, 1.0)


@inner_kernel
def _leave_out(
    muscles: Records,
    sensed: Records,
    motions: Records,
    dt: float,
    braking: Floats,
    is_off: Bools,
    adjustments: Records,
    paths: Records,
    forces: Floats,
    limited: Ints,
    out: Floats,
) -> None:
    """Allocation gives every muscle its least tension, so a `pull` of as much hands that share to the others."""
    for index, adjustment in enumerate(adjustments):
        if is_off[index] or sensed[index].is_latched:
            adjustment.ceiling = adjustment.force_limit = adjustment.thrift = 0.0
            adjustment.pull, adjustment.yields = paths[index].least, False
            forces[index], limited[index], out[index] = 0.0, 0, 0.0
            is_off[index] = braking[index] <= 0.0
            if not is_off[index]:
                muscle, braking[index] = muscles[index], braking[index] - dt
                force = muscle.mass * _BRAKING_RATE * motions[index].velocity
                out[index] = min(max(force, -muscle.working_tension), 0.0) / muscle.force_constant
