"""Whether a wire that has no tension is only slack, or will never pull. `state` is its row of `Watch.muscles`."""

from myoloop.body.winch import elastic_stiffness, elastic_stretch
from myoloop.estimation.symptoms import Duty, Fault
from myoloop.jit import Record, inner_kernel

DROP_TIME = 0.005  # s, of the filter from which a tension's drop is measured
_DROP_MEMORY = 1.0  # s after an abrupt drop, in which the wire has to come taut again
_SLACK_TIME = 0.5  # s: in a swing, so many wires may be slack for a moment that their paths are not known
_SURELY_TAUT = 3.0  # times its least tension: a whole wire that is stretched for that much is not slack
_PATH_DOUBT = 0.3  # of a path's travel, by which its model may be off
_RUNAWAY = 0.45  # of the top speed
_LEAST_REELING = 0.004  # m
_LEAN_DELAY, _LEAN_TIME = 0.15, 0.1  # s of slack before a wire is leant on, and in which that rises or falls
_LIMP = 0.4  # of the tension below which a wire may be slack


@inner_kernel
def pays_out_by_itself(muscle: Record, motion: Record) -> bool:
    """Without a load cell, a reversed current looks like a great load, which a limb at rest does not bring."""
    return motion.velocity > _RUNAWAY * muscle.max_speed and motion.steady_drive > muscle.gear_friction


@inner_kernel
def lean(muscle: Record, is_free: bool, dt: float, state: Record) -> None:
    """The least tension barely turns a spool. So after a drop, or with no load cell to see one, pull until it tells."""
    is_doubted = is_free and state.is_slack and state.slack_time > _LEAN_DELAY
    most = _SURELY_TAUT * muscle.min_tension
    state.lean = min(max(state.lean + (most if is_doubted else -most) * dt / _LEAN_TIME, 0.0), most)


@inner_kernel
def go_slack(muscle: Record, seen: Record, path: float, stretching: float, dt: float, state: Record) -> None:
    unloading = elastic_stiffness(muscle, state.recent_tension) * abs(stretching)
    explained = seen.slack_below + unloading * (DROP_TIME + muscle.elastic_damping + 2.0 * dt)
    state.has_dropped = muscle.tension_sensor > 0 and state.recent_tension - seen.tension > explained
    state.is_slack, state.slack_length, state.slack_path, state.slack_time = True, seen.length, path, 0.0


@inner_kernel
def find_broken(
    settings: Record,
    max_residual: float,
    muscle: Record,
    seen: Record,
    motion: Record,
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
    overrun += min(state.taut_misfit, 0.0)  # a misfit may fade, so it never counts against the wire
    if state.has_dropped and state.slack_time < _DROP_MEMORY:
        doubt = min(_PATH_DOUBT * abs(path - state.slack_path), max_residual)
        is_limp = max(state.recent_tension, motion.steady_tension) < _LIMP * seen.slack_below
        is_broken = is_limp and overrun > allowed + doubt and reeled > _LEAST_REELING
        is_broken &= state.slack_time > _SLACK_TIME / 2
    else:
        is_overrun = overrun > allowed + max_residual
        if duty != Duty.MOVING:  # with many wires slack, their paths are poorly known; unhomed, not at all
            return (Fault.SLACK if reeled > settings.max_slack and (is_overrun or not is_homed) else Fault.NONE).value
        if state.lean > 0.0:  # on a lengthening path that reels in nothing, but only holds the spool back
            reeled = max(reeled, overrun - allowed - max_residual)
        is_broken = is_overrun and reeled > allowed and state.slack_time > _SLACK_TIME
    return (Fault.BROKEN if is_broken else Fault.NONE).value
