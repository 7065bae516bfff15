"""Faults that no one reading shows: sensors that are stuck, wires that are broken, and motors wired backwards."""

import math
from enum import IntEnum

import numpy as np

from myoloop.body.robot import Actuator, Robot
from myoloop.body.winch import dry_friction, elastic_stiffness, elastic_stretch
from myoloop.estimation.ekf import JointEstimator
from myoloop.estimation.senses import PROBATION
from myoloop.estimation.symptoms import Fault
from myoloop.jit import Floats, Ints, Record, Records, bind, inner_kernel, records
from myoloop.settings import Settings, setting
from myoloop.sparse import span
from myoloop.stage import Stage

_REPEATS = 3  # equal readings in a row, before a sensor is suspected at all
_GHOST_TRAVEL, _GHOST_COUNTS = 5e-4, 4  # m and counts that a spool must have been pushed, with its encoder still
_STRETCH_DOUBT = 0.3  # of a change in a wire's stretch, by which the elastic law may be off
_SILENCE = 0.25  # s for which a noisy load cell may repeat itself
_DISPUTE = 0.1  # s for which a still reading may be at odds with the current
_UNSEEN_HEAT = 10.0  # K by which a housing must have warmed, with its sensor still
_DROP_TIME = 0.005  # s, of the filter from which a tension's drop is measured
_DROP_MEMORY = 1.0  # s after an abrupt drop, in which the wire has to come taut again
_SLACK_TIME = 0.5  # s: in a swing, so many wires may be slack for a moment that their paths are not known
_SURELY_TAUT = 3.0  # times its least tension: a whole wire that is stretched for that much is not slack
_PATH_DOUBT = 0.3  # of a path's travel, by which its model may be off
_RUNAWAY = 0.45  # of the top speed
_LEAST_REELING = 0.002  # m


class WatchSettings(Settings):
    unseen_travel: float = setting(
        0.002, "m", "An encoder that misses this much of its wire's travel is stuck", 5e-4, 1
    )
    max_slack: float = setting(0.05, "m", "The most slack that is taken up before a wire counts as broken", 0.005, 1)


class Duty(IntEnum):
    """What the motors are doing, which decides what can be expected of their sensors."""

    OFF = 0
    HOLDING = 1
    TAKING_UP = 2
    LOWERING = 3
    MOVING = 4


class Watch(Stage):
    """Gives each winch a verdict, from how its sensors bear on each other and on the other muscles'.

    A sensor is stuck when it repeats one value exactly although it must have changed, and stays so until it changes.
    A wire is broken when it has no tension although its path, less its length, stretches it. The model's errors can
    feign that, so the allowance is small only after a drop that was too abrupt for the wire's speed.

    Attributes:
        muscles: (M,) each one's present `fault`, the screen's included. `is_known` marks one that has been acted on.
    """

    name = "watch"
    declaration = WatchSettings
    saved = ("muscles",)

    def __init__(
        self, robot: Robot, sensed: Records, motions: Records, estimator: JointEstimator, commands: Floats, dt: float
    ) -> None:
        """`commands` (M,) are the last tick's currents."""
        super().__init__()
        self._estimator = estimator
        numbers = "first_misfit first_stretch ghost_speed ghost_travel silence tension_dispute current_dispute heat "
        numbers += "recent_tension taut_misfit slack_length slack_path slack_time"
        self.muscles = records(
            len(robot.muscles), numbers, fault=int, finding=int, is_known=bool, is_slack=bool, has_dropped=bool
        )
        self._judge = bind(
            _judge, self.tuning, estimator.tuning, robot.muscles, robot.sensors.tension_noise, sensed, motions,
            robot.layout.row_start, robot.layout.columns, estimator.geometry.lengths, estimator.geometry.jacobian,
            estimator.velocity, estimator.length_errors, estimator.misfits, commands, dt, self.muscles,
            later=(int, bool),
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
    motions: Records,
    row_start: Ints,
    columns: Ints,
    paths: Floats,
    jacobian: Floats,
    velocity: Floats,
    length_errors: Floats,
    misfits: Floats,
    commands: Floats,
    dt: float,
    states: Records,
    duty: int,
    is_homed: bool,
) -> bool:
    settings, is_news, smoothing = tuning[0], False, dt / (dt + _DROP_TIME)
    for index, state in enumerate(states):
        muscle, seen, motion = muscles[index], sensed[index], motions[index]
        if muscle.actuator == Actuator.WINCH and seen.is_new:
            found = _find_stuck(
                settings, muscle, tension_noise, seen, motion, misfits[index], commands[index], dt, duty, state
            )
            overrun = 0.0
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
                    _go_slack(muscle, seen, path, stretching, dt, state)
                wire = _find_broken(
                    settings, estimator_tuning[0].max_residual, muscle, seen, path, overrun, dt, duty, is_homed, state
                )
                found = found if found else wire
            if duty == Duty.TAKING_UP and not muscle.tension_sensor and _pays_out_by_itself(muscle, motion):
                found = Fault.BACKWARDS.value
            state.recent_tension += smoothing * (seen.tension - state.recent_tension)
            if state.finding and not _persists(seen, overrun * is_homed, state.finding):
                state.finding = 0
            if found and not (state.finding or seen.is_latched or duty == Duty.OFF):
                state.finding = found
        state.fault = seen.fault if seen.fault else state.finding if state.finding else motion.fault
        if state.finding == Fault.LENGTH_STUCK:
            seen.doubt = PROBATION
        elif motion.fault == Fault.BACKWARDS and seen.tension_repeats < _REPEATS and not seen.fault:
            state.fault = motion.fault
        is_news |= state.fault != 0 and not (seen.is_latched or (state.is_known and state.fault < Fault.BACKWARDS))
    return is_news


@inner_kernel
def _find_stuck(
    settings: Record,
    muscle: Record,
    tension_noise: float,
    seen: Record,
    motion: Record,
    misfit: float,
    command: float,
    dt: float,
    duty: int,
    state: Record,
) -> int:
    found = Fault.NONE
    if seen.temperature_repeats == 0:
        state.heat = 0.0
    elif _is_housing_stuck(muscle, seen, dt, state):
        found = Fault.TEMPERATURE_STUCK

    if seen.current_repeats < _REPEATS or duty != Duty.MOVING:  # a motor that is not on yet draws none
        state.current_dispute = 0.0
    else:
        is_off = abs(command - seen.current) > muscle.gear_friction / muscle.force_constant + 0.01 * muscle.max_current
        state.current_dispute = (state.current_dispute + dt) * is_off
        if state.current_dispute > _DISPUTE or (is_off and motion.fault):
            found = Fault.CURRENT_STUCK

    if seen.tension_repeats < _REPEATS or not muscle.tension_sensor:
        state.silence = state.tension_dispute = 0.0
    elif _is_load_cell_stuck(muscle, tension_noise, seen, motion, dt, state):
        found = Fault.TENSION_STUCK

    if seen.length_repeats == 0 or duty <= Duty.HOLDING:  # a spool that is held need not answer a false tension
        state.first_misfit, state.first_stretch, state.ghost_speed, state.ghost_travel = misfit, seen.stretch, 0.0, 0.0
    elif _is_encoder_stuck(settings, muscle, seen, motion, misfit, dt, duty, state):
        found = Fault.LENGTH_STUCK
    return found.value


@inner_kernel
def _is_encoder_stuck(
    settings: Record, muscle: Record, seen: Record, motion: Record, misfit: float, dt: float, duty: int, state: Record
) -> bool:
    """Either the force on the spool must have turned it, or the other muscles say that its wire has run."""
    friction = 2.0 * dry_friction(muscle, seen.tension) + seen.slack_below
    speed = state.ghost_speed + (seen.tension - muscle.force_constant * seen.current) / muscle.mass * dt
    state.ghost_speed = math.copysign(max(abs(speed) - friction / muscle.mass * dt, 0.0), speed)
    state.ghost_travel = (state.ghost_travel + state.ghost_speed * dt) * (state.ghost_speed != 0.0)
    if seen.taut < 1.0 or duty == Duty.TAKING_UP:
        state.first_misfit, state.first_stretch = misfit, seen.stretch
    unseen = abs(misfit - state.first_misfit) - _STRETCH_DOUBT * abs(seen.stretch - state.first_stretch)
    was_pushed = abs(state.ghost_travel) > _GHOST_TRAVEL + _GHOST_COUNTS * muscle.resolution
    if not muscle.tension_sensor:  # a spool at rest hides its gearbox's friction, and so that much stretch
        was_pushed, unseen = False, unseen - friction / elastic_stiffness(muscle, seen.tension)
    return seen.length_repeats >= _REPEATS and (was_pushed or unseen > settings.unseen_travel or motion.fault != 0)


@inner_kernel
def _is_load_cell_stuck(muscle: Record, noise: float, seen: Record, motion: Record, dt: float, state: Record) -> bool:
    """Either its noise has ceased, or the spool feels another tension. A quiet cell that reads in steps may repeat."""
    was_noisy = seen.tension_jitter > max(0.3 * noise, 2.0 * seen.tension_step) and seen.tension > seen.slack_below
    state.silence += dt * was_noisy
    state.tension_dispute = (state.tension_dispute + dt) * (motion.excess > 0.5 * seen.slack_below)
    return state.silence > _SILENCE or state.tension_dispute > _DISPUTE or motion.fault != 0


@inner_kernel
def _is_housing_stuck(muscle: Record, seen: Record, dt: float, state: Record) -> bool:
    """Integrate the least by which the motor can have warmed, even if it is cooled twice as well as stated."""
    shed = 2.0 * max(seen.temperature + state.heat - muscle.ambient_temperature, 0.0) / muscle.housing_to_air
    net = muscle.resistance * seen.current**2 - shed
    state.heat = max(state.heat + net * dt / (2.0 * (muscle.housing_capacity + muscle.core_capacity)), 0.0)
    return state.heat > _UNSEEN_HEAT


@inner_kernel
def _pays_out_by_itself(muscle: Record, motion: Record) -> bool:
    """Without a load cell, a reversed current looks like a great load, which a limb at rest does not bring."""
    return motion.velocity > _RUNAWAY * muscle.max_speed and motion.steady_drive > muscle.gear_friction


@inner_kernel
def _go_slack(muscle: Record, seen: Record, path: float, stretching: float, dt: float, state: Record) -> None:
    unloading = elastic_stiffness(muscle, state.recent_tension) * abs(stretching)
    explained = seen.slack_below + unloading * (_DROP_TIME + muscle.elastic_damping + 2.0 * dt)
    state.has_dropped = muscle.tension_sensor > 0 and state.recent_tension - seen.tension > explained
    state.is_slack, state.slack_length, state.slack_path, state.slack_time = True, seen.length, path, 0.0


@inner_kernel
def _find_broken(
    settings: Record,
    max_residual: float,
    muscle: Record,
    seen: Record,
    path: float,
    overrun: float,
    dt: float,
    duty: int,
    is_homed: bool,
    state: Record,
) -> int:
    """`overrun` is the stretch in m that the wire would have if it were whole."""
    if duty <= Duty.HOLDING:
        state.slack_length, state.has_dropped = seen.length, False
    state.slack_time, state.slack_length = state.slack_time + dt, max(state.slack_length, seen.length)
    reeled, allowed = state.slack_length - seen.length, elastic_stretch(muscle, _SURELY_TAUT * muscle.min_tension)
    if state.has_dropped and state.slack_time < _DROP_MEMORY:
        doubt = min(_PATH_DOUBT * abs(path - state.slack_path), max_residual)
        is_broken = overrun > allowed + doubt and reeled > _LEAST_REELING
    else:
        is_overrun = overrun + min(state.taut_misfit, 0.0) > allowed + max_residual
        if duty != Duty.MOVING:  # with many wires slack, their paths are poorly known; unhomed, not at all
            return (Fault.SLACK if reeled > settings.max_slack and (is_overrun or not is_homed) else Fault.NONE).value
        is_broken = is_overrun and reeled > allowed and state.slack_time > _SLACK_TIME
    return (Fault.BROKEN if is_broken else Fault.NONE).value


@inner_kernel
def _persists(seen: Record, overrun: float, finding: int) -> bool:
    if finding == Fault.LENGTH_STUCK:
        return seen.length_repeats > 0
    if finding == Fault.TENSION_STUCK:
        return seen.tension_repeats > 0
    if finding == Fault.CURRENT_STUCK:  # a motor that is off draws none
        return seen.current_repeats > 0 and seen.current != 0.0
    if finding == Fault.TEMPERATURE_STUCK:
        return seen.temperature_repeats > 0
    return finding != Fault.BACKWARDS and overrun > 0.0 and seen.tension < 2.0 * seen.slack_below
