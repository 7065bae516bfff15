"""Leading the joints from whatever they are doing into a trajectory, and out of it to rest, within their limits."""

import math

import numpy as np

from myoloop.control.spline import Knot, between, extremes, knot_at
from myoloop.jit import Floats, Ints, Record, Records, kernel

WINDING_SHARE = 0.7  # of a muscle's speed; the rest is for stretching its wire, and for moment arms that grow
SWING_SHARE = 0.8  # the same, where the moment arms on the way have been looked at
_OVERSHOOT = 0.002  # rad past its goal that an approach may stray


@kernel
def ramp_duration(limits: Records, joints: Ints, velocities: Floats, ramp_time: float) -> float:
    """How long the joints take, together and within their accelerations, between rest and these velocities."""
    duration = ramp_time / 8
    for column, joint in enumerate(joints):
        duration = max(duration, 1.5 * ramp_time * abs(velocities[column]) / limits[joint].max_speed)
    return duration


@kernel
def _at_rest(state: Knot, duration: float) -> Knot:
    """Where a ramp of that duration ends, or with a negative one, where it began."""
    return state[0] + state[1] * duration / 2, 0.0, 0.0


@kernel
def _brake_time(limits: Records, joints: Ints, present: Floats, ramp_time: float) -> float:
    """How long the joints take to stop: less than usual if one would run out of range."""
    needed, room = ramp_duration(limits, joints, present[0, :, 1], ramp_time), np.inf
    for column, joint in enumerate(joints):
        position, velocity, _ = knot_at(present, 0, column)
        ahead = limits[joint].upper - position if velocity > 0 else position - limits[joint].lower
        room = min(room, 2 * ahead / (abs(velocity) + 1e-9))
    return max(min(needed, room), needed / 2)


@kernel
def _fits(limit: Record, ramp_time: float, pace: float, state: Knot, goal: Knot, duration: float) -> bool:
    """Whether the one quintic from `state` to `goal` keeps to the joint's speed and acceleration, without straying."""
    lowest, highest, speed, acceleration = extremes(state, goal, duration)
    stop = _at_rest(state, 1.5 * ramp_time * abs(state[1]) / limit.max_speed)[0]
    run_up = _at_rest(goal, -1.5 * ramp_time * abs(goal[1]) / limit.max_speed)[0]
    return (
        speed <= 1.02 * max(pace * limit.max_speed, abs(state[1]), abs(goal[1]))
        and acceleration <= max(pace * limit.max_speed / ramp_time, abs(state[2]), abs(goal[2]))
        and lowest >= min(state[0], stop, run_up, goal[0]) - _OVERSHOOT
        and highest <= max(state[0], stop, run_up, goal[0]) + _OVERSHOOT
    )


@kernel
def _transit_time(limit: Record, ramp_time: float, pace: float, distance: float) -> float:
    """The least duration of a minimum-jerk move, whose peaks are 1.875·d/T and 5.78·d/T²."""
    at_top_speed = abs(distance) / (pace * limit.max_speed)
    return max(1.875 * at_top_speed, math.sqrt(5.78 * at_top_speed * ramp_time))


@kernel
def crossing_time(limits: Records, joints: Ints, position: Floats, goal: Floats, ramp_time: float) -> float:
    """The least time in which the joints' own limits let them go from rest to rest at a goal of (joints, 3)."""
    longest = 0.0
    for column, joint in enumerate(joints):
        longest = max(longest, _transit_time(limits[joint], ramp_time, 1.0, goal[column, 0] - position[joint]))
    return longest


@kernel
def winding_time(
    muscles: Records,
    row_start: Ints,
    columns: Ints,
    jacobian: Floats,
    joints: Ints,
    position: Floats,
    goal: Floats,
    share: float,
) -> float:
    """The least time in which the muscles can take the joints to a goal of (joints, 3), at a share of their speed."""
    step = np.zeros(len(position))
    step[joints] = goal[:, 0] - position[joints]
    longest = 0.0
    for index in range(len(muscles)):
        travel = 0.0
        for entry in range(row_start[index], row_start[index + 1]):
            travel += jacobian[entry] * step[columns[entry]]
        longest = max(longest, abs(travel) / (share * muscles[index].max_speed))
    return longest * (1.0 if goal[:, 1].any() else 1.875)


@kernel
def join(
    tuning: Records,
    limits: Records,
    joints: Ints,
    motion: Floats,
    times: Floats,
    knots: Floats,
    least_duration: float,
    now: float,
    dt: float,
) -> tuple[Floats, Floats]:
    """Put three knots before a trajectory, which lead into it from the present, and one after, which ends it at rest.

    Each joint approaches on one quintic if that fits. Otherwise it brakes, crosses over, and runs up to the first
    waypoint's velocity. If neither fits in the time given, all arrive later.
    """
    ramp_time, then = tuning[0].ramp_time, now - dt  # `motion` is of the previous tick
    pace = tuning[0].gentle_pace if times[0] <= now else 1.0
    all_times, all_knots = np.empty(len(times) + 4), np.empty((len(times) + 4, len(joints), 3))
    for column, joint in enumerate(joints):
        all_knots[0, column] = motion[:, joint]
    brake_time = _brake_time(limits, joints, all_knots, ramp_time)
    run_up_time = ramp_duration(limits, joints, knots[0, :, 1], ramp_time)

    duration = max(times[0] - then, least_duration, dt)
    for column, joint in enumerate(joints):
        limit, state, goal = limits[joint], knot_at(all_knots, 0, column), knot_at(knots, 0, column)
        gap = _at_rest(goal, -run_up_time)[0] - _at_rest(state, brake_time)[0]
        in_stages = brake_time + _transit_time(limit, ramp_time, pace, gap) + run_up_time + dt
        while duration < in_stages and not _fits(limit, ramp_time, pace, state, goal, duration):
            duration = min(duration + max(dt, 0.05 * duration), in_stages)

    has_stages = duration > brake_time + run_up_time
    all_times[0] = then
    all_times[1] = then + (brake_time if has_stages else duration / 3)
    all_times[2] = then + (duration - run_up_time if has_stages else 2 * duration / 3)
    all_times[3:-1], all_knots[3:-1] = times + (then + duration - times[0]), knots
    end_time = ramp_duration(limits, joints, knots[-1, :, 1], ramp_time)
    all_times[-1] = all_times[-2] + end_time
    for column, joint in enumerate(joints):
        limit, state, goal = limits[joint], knot_at(all_knots, 0, column), knot_at(knots, 0, column)
        braked, poised = _at_rest(state, brake_time), _at_rest(goal, -run_up_time)
        transit = _transit_time(limit, ramp_time, pace, poised[0] - braked[0])
        if duration > brake_time + transit + run_up_time and not _fits(limit, ramp_time, pace, state, goal, duration):
            all_knots[1, column], all_knots[2, column] = braked, poised
        else:
            for index in (1, 2):
                all_knots[index, column] = between(state, goal, duration, all_times[index] - then)
        all_knots[-1, column] = _at_rest(knot_at(knots, len(times) - 1, column), end_time)
    return all_times, all_knots
