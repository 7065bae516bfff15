"""The quick test for a broken wire, where it has a load cell and all its joints have encoders.

The wire last pulled at t₀, with a tension f₀ that stretched it by n(f₀). If it were whole, its stretch would now be

    n = n(f₀) + (g(θ) − g(θ₀)) − (l − l₀)

Only changes of g count, so the model's offsets do not matter. A limp wire is tugged until it answers with tension, or
until the least that n can be is too much to go unfelt. `state` is its row of `Watch.muscles`.
"""

import math

import numpy as np

from myoloop.body.robot import Robot
from myoloop.body.winch import elastic_stretch
from myoloop.estimation.loose_wires import DROP_TIME
from myoloop.jit import Bools, Floats, Ints, Record, Records, inner_kernel

_LIMP = 0.5  # of the tension below which a wire may be slack
_TUG, _HARDEST_TUG = 7.0, 0.2  # times the least tension, and of the working tension
_HASTE = 2.0  # a spool at its top speed is tugged with this much more, which offsets its loop's damping
_STRETCH_TRUST = 0.6  # of n(f₀), since the elastic law and the guides' friction are not known well
_ARM_DOUBT = 0.3  # of a muscle's greatest moment arm, by which its row of G may be off
_FEELING_TIME = 0.05  # s in which a spool shows a load that a dead load cell does not


def are_traced(robot: Robot) -> Bools:
    """(M,) the muscles that the test is for."""
    return robot.has_encoded_path & (robot.muscles["tension_sensor"] > 0)


@inner_kernel
def trace(
    row: range,
    columns: Ints,
    jacobian: Floats,
    posture: Floats,
    velocity: Floats,
    encoders: Records,
    age: float,
    is_start: bool,
    start_angles: Floats,
) -> tuple[float, float]:
    """Return how much longer in m the encoders make a path than the estimate does, and ‖θ − θ₀‖ over its joints.

    The estimate lags a blow. `age` is that of the muscle's own readings, and `start_angles` keeps θ₀ by entry of G.
    """
    lead = turned = 0.0
    for entry in row:
        joint = np.uint64(columns[entry])
        angle = encoders[joint].position + (encoders[joint].age - age) * velocity[joint]
        if is_start:
            start_angles[entry] = angle
        lead += jacobian[entry] * (angle - posture[joint])
        turned += (angle - start_angles[entry]) ** 2
    return lead, math.sqrt(turned)


@inner_kernel
def start_over(seen: Record, path: float, state: Record) -> None:
    """Make this moment t₀."""
    state.start_gap = path - seen.length - _STRETCH_TRUST * seen.stretch
    state.loose_tension, state.loose_time = seen.slack_below, 0.0


@inner_kernel
def is_ruptured(
    settings: Record, muscle: Record, seen: Record, motion: Record, path: float, turned: float, dt: float, state: Record
) -> bool:
    """Say whether a wire that is not taut has failed the test, or else ask for the tug that will tell."""
    state.loose_tension += (seen.tension - state.loose_tension) * dt / (dt + DROP_TIME)
    state.loose_time += dt
    if abs(state.loose_tension) > _LIMP * seen.slack_below or motion.excess > 0.0:  # or the spool feels a load
        return False
    least_stretch = path - seen.length - state.start_gap - _ARM_DOUBT * state.leverage * turned
    if least_stretch > max(settings.limp_stretch, elastic_stretch(muscle, muscle.min_tension)):
        return state.loose_time > _FEELING_TIME
    haste = 1.0 + _HASTE * min(max(-motion.velocity / muscle.max_speed, 0.0), 1.0)
    seen.tug = haste * min(_TUG * muscle.min_tension, _HARDEST_TUG * muscle.working_tension)
    return False
