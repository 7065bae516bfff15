"""Whether a winch's sensor repeats one value although it must have changed. `state` is its row of `Watch.muscles`."""

import math

from myoloop.body.winch import dry_friction, elastic_stiffness
from myoloop.estimation.motion import LOAD_TIME
from myoloop.estimation.symptoms import Duty, Fault
from myoloop.jit import Record, inner_kernel

REPEATS = 3  # equal readings in a row, before a sensor is suspected at all
_GHOST_TRAVEL, _GHOST_COUNTS = 5e-4, 4  # m and counts that a spool must have been pushed, with its encoder still
_COARSEST = 5e-4  # m: the count of an encoder that has not yet been seen to change
_STANDING = 0.2  # of the most friction that is plausible: no spool turns under less
_STRETCH_DOUBT = 0.3  # of a change in a wire's stretch, by which the elastic law may be off
_SILENCE = 0.25  # s for which a noisy sensor may repeat itself
_DISPUTE = 0.1  # s for which a still reading may be at odds with the current
_UNSEEN_HEAT = 10.0  # K by which a housing must have warmed, with its sensor still


@inner_kernel
def find_stuck(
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

    if seen.current_repeats < REPEATS or duty != Duty.MOVING:  # a motor that is not on yet draws none
        state.current_dispute = max(state.current_dispute - dt, 0.0)  # a driver may bridge a lost reading with a guess
    elif _is_current_stuck(muscle, seen, motion, command, dt, state):
        found = Fault.CURRENT_STUCK

    if seen.tension_repeats < REPEATS or not muscle.tension_sensor:
        state.silence = state.tension_dispute = 0.0
    elif _is_load_cell_stuck(muscle, tension_noise, seen, motion, dt, state):
        found = Fault.TENSION_STUCK

    if not muscle.tension_sensor:  # the load is estimated from the current, so it starts from nothing
        state.load_known = (state.load_known + (1.0 - state.load_known) * dt / LOAD_TIME) * (duty != Duty.OFF)
    if seen.length_repeats == 0 or duty <= Duty.HOLDING:  # a spool that is held need not answer a false tension
        state.first_misfit, state.first_stretch, state.ghost_travel = misfit, seen.stretch, 0.0
        state.ghost_speed = 0.0 if muscle.tension_sensor else 0.5 * motion.velocity  # no rotor stops dead
    elif _is_encoder_stuck(settings, muscle, seen, motion, misfit, dt, duty, state):
        found = Fault.LENGTH_STUCK
    state.last_misfit = misfit
    return found.value


@inner_kernel
def _is_current_stuck(muscle: Record, seen: Record, motion: Record, command: float, dt: float, state: Record) -> bool:
    """A command that sweeps past the still reading does not clear it. A board may cap it above the working tension."""
    most, slop = muscle.working_tension / muscle.force_constant, 0.01 * muscle.max_current
    gap = min(max(command, -most), most) - min(max(seen.current, -most), most)
    is_off = abs(gap) > muscle.gear_friction / muscle.force_constant + slop
    state.current_dispute += dt * is_off
    return is_off and (state.current_dispute > _DISPUTE or motion.fault != 0)


@inner_kernel
def _is_encoder_stuck(
    settings: Record, muscle: Record, seen: Record, motion: Record, misfit: float, dt: float, duty: int, state: Record
) -> bool:
    """The force on the spool must have turned it, the others say that its wire has run, or its noise has ceased.

    Without a load cell the tension has only bounds: no wire pushes, and none abruptly pulls twice as hard on a still
    spool.
    """
    friction = 2.0 * dry_friction(muscle, seen.tension) + seen.slack_below
    pull, tension, doubt = muscle.force_constant * seen.current, seen.tension, friction
    count = max(muscle.resolution, min(seen.length_step, _COARSEST))  # it may be coarser than the robot file says
    if not muscle.tension_sensor:
        tension = motion.load + (1.0 - state.load_known) * muscle.max_tension
        tension += _GHOST_COUNTS * count * elastic_stiffness(muscle, pull)
        doubt = tension + 2.0 * dry_friction(muscle, pull)
    speed = state.ghost_speed + (tension - pull) / muscle.mass * dt
    state.ghost_speed = math.copysign(max(abs(speed) - doubt / muscle.mass * dt, 0.0), speed)
    state.ghost_travel = (state.ghost_travel + state.ghost_speed * dt) * (state.ghost_speed != 0.0)
    if seen.taut < 1.0 or duty != Duty.MOVING:  # only then do the spools follow their paths
        state.first_misfit, state.first_stretch = misfit, seen.stretch
    elif muscle.tension_sensor and abs(motion.steady_drive - motion.steady_tension) < _STANDING * friction:
        state.first_misfit += misfit - state.last_misfit  # the spool truly stands, so that is the model's error
    unseen = abs(misfit - state.first_misfit) - _STRETCH_DOUBT * abs(seen.stretch - state.first_stretch)
    was_pushed = abs(state.ghost_travel) > _GHOST_TRAVEL + _GHOST_COUNTS * count
    if not muscle.tension_sensor:  # a spool at rest hides its gearbox's friction, and so that much stretch
        unseen -= friction / elastic_stiffness(muscle, seen.tension)
    was_noisy = seen.length_jitter > 1.5 * max(seen.length_step, count)
    is_silenced = was_noisy and seen.length_repeats * dt > _SILENCE
    is_stuck = was_pushed or is_silenced or unseen > settings.unseen_travel or motion.fault != 0
    return seen.length_repeats >= REPEATS and is_stuck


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
