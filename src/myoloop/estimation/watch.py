"""Faults that no one reading shows: sensors that are stuck, wires that are broken, and motors wired backwards."""

import numpy as np

from myoloop.body.robot import Actuator, Robot
from myoloop.estimation.ekf import JointEstimator
from myoloop.estimation.loose_wires import DROP_TIME, find_broken, go_slack, lean, pays_out_by_itself
from myoloop.estimation.rupture import are_traced, is_ruptured, start_over, trace
from myoloop.estimation.senses import PROBATION, Senses
from myoloop.estimation.stuck_sensors import REPEATS, find_stuck
from myoloop.estimation.symptoms import Duty, Fault
from myoloop.jit import Floats, Ints, Record, Records, bind, inner_kernel, records
from myoloop.settings import Settings, setting
from myoloop.sparse import span
from myoloop.stage import Stage


class WatchSettings(Settings):
    unseen_travel: float = setting(
        0.003, "m", "An encoder that misses this much of its wire's travel is stuck", 5e-4, 1
    )
    max_slack: float = setting(0.05, "m", "The most slack that is taken up before a wire counts as broken", 0.005, 1)
    limp_stretch: float = setting(
        0.004, "m", "With joint encoders: the least stretch without tension that counts as a broken wire", 0.002, 1
    )


class Watch(Stage):
    """Gives each winch a verdict, from how its sensors bear on each other and on the other muscles'.

    A sensor is stuck when it repeats one value exactly although it must have changed, and stays so until it changes.
    A wire is broken when it has no tension although its path, less its length, stretches it. The model's errors can
    feign that, so the allowance is small only after a drop that was too abrupt for the wire's speed. Where
    encoders trace its path, the test in `rupture` is quicker.

    Attributes:
        muscles: (M,) each one's present `fault`, the screen's included. `is_known` marks one that has been acted on.
    """

    name = "watch"
    declaration = WatchSettings
    saved = ("muscles", "_start_angles")

    def __init__(
        self, robot: Robot, senses: Senses, motions: Records, estimator: JointEstimator, commands: Floats, dt: float
    ) -> None:
        """`commands` (M,) are the last tick's currents."""
        super().__init__()
        self._estimator = estimator
        numbers = "first_misfit last_misfit first_stretch ghost_speed ghost_travel silence tension_dispute "
        numbers += "load_known current_dispute heat recent_tension taut_misfit slack_length slack_path slack_time"
        numbers += " lean start_gap loose_tension loose_time leverage"
        self.muscles = records(
            len(robot.muscles),
            numbers,
            fault=int,
            finding=int,
            is_known=bool,
            is_slack=bool,
            has_dropped=bool,
            is_stretched=bool,
            is_traced=bool,
        )
        self.muscles["is_traced"], self.muscles["leverage"] = are_traced(robot), robot.leverage
        geometry, self._start_angles = estimator.geometry, np.zeros(len(robot.layout.columns))
        self._judge = bind(
            _judge, self.tuning, estimator.tuning, robot.muscles, robot.sensors.tension_noise, senses.muscles,
            senses.joints, motions, robot.layout.row_start, robot.layout.columns, geometry.posture, geometry.lengths,
            geometry.jacobian, estimator.velocity, estimator.length_errors, estimator.misfits, commands, dt,
            self.muscles, self._start_angles, later=(int, bool),
        )  # fmt: skip

    def update(self, duty: int) -> bool:
        """Refresh the verdicts. Return whether there is a fault that has not been acted on."""
        return self._judge(duty, self._estimator.is_homed)

    def restart(self) -> None:
        """The lengths have new offsets, or the wires are to be given another chance."""
        self.muscles["is_slack"] = self.muscles["has_dropped"] = False


@inner_kernel
def _judge(
    tuning: Records,
    estimator_tuning: Records,
    muscles: Records,
    tension_noise: float,
    sensed: Records,
    encoders: Records,
    motions: Records,
    row_start: Ints,
    columns: Ints,
    posture: Floats,
    paths: Floats,
    jacobian: Floats,
    velocity: Floats,
    length_errors: Floats,
    misfits: Floats,
    commands: Floats,
    dt: float,
    states: Records,
    start_angles: Floats,
    duty: int,
    is_homed: bool,
) -> bool:
    settings, is_news, smoothing = tuning[0], False, dt / (dt + DROP_TIME)
    for index, state in enumerate(states):
        muscle, seen, motion = muscles[index], sensed[index], motions[index]
        if muscle.actuator == Actuator.WINCH and seen.is_new:
            found = find_stuck(
                settings, muscle, tension_noise, seen, motion, misfits[index], commands[index], dt, duty, state
            )
            overrun, seen.tug, is_free = 0.0, state.lean, duty == Duty.MOVING and is_homed and not seen.is_latched
            if state.is_traced:
                is_start, row = seen.taut > 0.0 or not is_free, span(row_start, index)
                lead, turned = trace(
                    row, columns, jacobian, posture, velocity, encoders, seen.age, is_start, start_angles
                )
                if is_start:
                    start_over(seen, paths[index] + lead, state)
                elif is_ruptured(settings, muscle, seen, motion, paths[index] + lead, turned, dt, state):
                    found = found if found else Fault.BROKEN.value
            if seen.tension > seen.slack_below and not seen.is_latched:
                if seen.taut > 0.0:
                    state.is_slack, state.taut_misfit = False, misfits[index]
            else:
                path = paths[index] + length_errors[index]
                overrun = path - seen.length - state.taut_misfit
                if not state.is_slack:
                    stretching = -motion.velocity
                    for entry in span(row_start, index):
                        stretching += jacobian[entry] * velocity[np.uint64(columns[entry])]
                    go_slack(muscle, seen, path, stretching, dt, state)
                wire = find_broken(
                    settings,
                    estimator_tuning[0].max_residual,
                    muscle,
                    seen,
                    motion,
                    path,
                    overrun,
                    dt,
                    duty,
                    is_homed,
                    state,
                )
                found = found if found else wire
            if duty == Duty.TAKING_UP and not muscle.tension_sensor and pays_out_by_itself(muscle, motion):
                found = Fault.BACKWARDS.value
            state.recent_tension += smoothing * (seen.tension - state.recent_tension)
            state.is_stretched = overrun > 0.0 and is_homed
            if not muscle.tension_sensor or state.has_dropped or state.lean > 0.0:
                lean(muscle, is_free, dt, state)
            if state.finding and not _persists(seen, state.is_stretched, state.finding):
                state.finding = 0
            if found and not (state.finding or seen.is_latched or duty == Duty.OFF):
                state.finding = found
        state.fault = seen.fault if seen.fault else state.finding if state.finding else motion.fault
        if seen.is_latched and state.fault >= Fault.BROKEN and not state.is_stretched:
            state.fault = 0  # a whole wire would be slack here too, so a reset may try it
        elif state.finding == Fault.LENGTH_STUCK:
            seen.doubt = PROBATION
        elif motion.fault == Fault.BACKWARDS and seen.tension_repeats < REPEATS and not seen.fault:
            state.fault = motion.fault
        is_news |= state.fault != 0 and not (seen.is_latched or (state.is_known and state.fault < Fault.BACKWARDS))
    return is_news


@inner_kernel
def _persists(seen: Record, is_stretched: bool, finding: int) -> bool:
    if finding == Fault.LENGTH_STUCK:
        return seen.length_repeats > 0
    if finding == Fault.TENSION_STUCK:
        return seen.tension_repeats > 0
    if finding == Fault.CURRENT_STUCK:  # a motor that is off draws none
        return seen.current_repeats > 0 and seen.current != 0.0
    if finding == Fault.TEMPERATURE_STUCK:
        return seen.temperature_repeats > 0
    return finding != Fault.BACKWARDS and (is_stretched or seen.is_latched) and seen.tension < 2.0 * seen.slack_below
