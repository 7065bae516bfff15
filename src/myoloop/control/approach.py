"""Leading the joints from whatever they are doing into a trajectory, within their limits."""

import numpy as np

from myoloop.control.spline import Knot, between, extremes, knot_at
from myoloop.jit import Floats, Ints, Record, Records, kernel

_OVERSHOOT = 0.002  # rad past its goal that an approach may stray


@kernel
def _braked(state: Knot, duration: float) -> Knot:
    return state[0] + state[1] * duration / 2, 0.0, 0.0


@kernel
def _state(motion: Floats, joint: int) -> Knot:
    return motion[0, joint], motion[1, joint], motion[2, joint]


@kernel
def _brake_time(limits: Records, joints: Ints, motion: Floats, ramp_time: float) -> float:
    """How long the joints take to stop within their acceleration, or sooner if one would run out of range."""
    needed, room = ramp_time / 4, np.inf
    for joint in joints:
        limit, position, speed = limits[joint], motion[0, joint], abs(motion[1, joint])
        needed = max(needed, 1.5 * ramp_time * speed / limit.max_speed)
        ahead = limit.upper - position if motion[1, joint] > 0 else position - limit.lower
        room = min(room, 2 * ahead / (speed + 1e-9))
    return max(min(needed, room), needed / 2)


@kernel
def _fits(limit: Record, ramp_time: float, pace: float, state: Knot, goal: Knot, duration: float) -> bool:
    """Whether the one quintic from `state` to `goal` keeps to the joint's speed, acceleration and range."""
    lowest, highest, speed, acceleration = extremes(state, goal, duration)
    stop = _braked(state, 1.5 * ramp_time * abs(state[1]) / limit.max_speed)[0]
    run_up = goal[0] - goal[1] * ramp_time
    return (
        speed <= 1.02 * max(pace * limit.max_speed, abs(state[1]), abs(goal[1]))
        and acceleration <= max(pace * limit.max_speed / ramp_time, abs(state[2]), abs(goal[2]))
        and lowest >= min(state[0], stop, run_up, goal[0]) - _OVERSHOOT
        and highest <= max(state[0], stop, run_up, goal[0]) + _OVERSHOOT
    )


@kernel
def join(
    tuning: Records,
    limits: Records,
    joints: Ints,
    motion: Floats,
    times: Floats,
    knots: Floats,
    start: float,
    now: float,
    dt: float,
) -> tuple[Floats, Floats]:
    """Put three knots before a trajectory, which lead into it from the present, and one after, which ends it at rest.

    Each joint approaches on one quintic if that fits, and otherwise brakes first. If neither fits, all arrive later.
    """
    ramp_time, then = tuning[0].ramp_time, now - dt  # `motion` is of the previous tick
    pace = tuning[0].gentle_pace if times[0] <= max(start, now) else 1.0
    brake_time = _brake_time(limits, joints, motion, ramp_time)
    waits = start > then + 2 * brake_time
    set_off = start - then if waits else brake_time + dt  # for a joint that brakes first

    duration = max(times[0] - then, set_off + dt if waits else dt)
    for column, joint in enumerate(joints):
        limit, state, goal = limits[joint], _state(motion, joint), knot_at(knots, 0, column)
        while not (not waits and _fits(limit, ramp_time, pace, state, goal, duration)):
            rest, left = _braked(state, brake_time), duration - set_off
            # The second test ends the search where only a run-up past the goal could reach its velocity.
            if left > 0 and (
                _fits(limit, ramp_time, pace, rest, goal, left) or left > _longest(limit, ramp_time, pace, rest, goal)
            ):
                break
            duration += max(dt, 0.05 * (duration - waits * set_off))

    all_times, all_knots = np.empty(len(times) + 4), np.empty((len(times) + 4, len(joints), 3))
    all_times[3:-1], all_knots[3:-1] = times + (then + duration - times[0]), knots
    all_times[0], all_times[-1] = then, all_times[-2] + ramp_time
    can_brake = duration > set_off
    all_times[1] = then + (brake_time if can_brake else duration / 3)
    all_times[2] = then + (set_off if can_brake else 2 * duration / 3)
    for column, joint in enumerate(joints):
        state, goal = _state(motion, joint), knot_at(knots, 0, column)
        brakes = can_brake and (waits or not _fits(limits[joint], ramp_time, pace, state, goal, duration))
        all_knots[0, column] = state
        for index in (1, 2):
            on_the_way = between(state, goal, duration, all_times[index] - then)
            all_knots[index, column] = _braked(state, brake_time) if brakes else on_the_way
        all_knots[-1, column] = _braked(knot_at(knots, len(times) - 1, column), ramp_time)
    return all_times, all_knots


@kernel
def _longest(limit: Record, ramp_time: float, pace: float, rest: Knot, goal: Knot) -> float:
    """A duration in which a joint can surely get from rest to any goal."""
    return 2 * abs(goal[0] - rest[0]) / (pace * limit.max_speed) + 4 * ramp_time / pace
