"""Quintic segments between knots. A knot is (position, velocity, acceleration)."""

from myoloop.jit import Floats, kernel

Knot = tuple[float, float, float]
_SAMPLES = 8


@kernel
def knot_at(knots: Floats, waypoint: int, joint: int) -> Knot:
    return knots[waypoint, joint, 0], knots[waypoint, joint, 1], knots[waypoint, joint, 2]


@kernel
def between(first: Knot, second: Knot, duration: float, time: float) -> Knot:
    """The state `time` into the one quintic that joins two knots `duration` apart."""
    v0, a0 = first[1] * duration, first[2] * duration**2
    gap = second[0] - first[0] - v0 - a0 / 2
    speed_gap, acceleration_gap = second[1] * duration - v0 - a0, second[2] * duration**2 - a0
    c3 = 10 * gap - 4 * speed_gap + acceleration_gap / 2
    c4 = -15 * gap + 7 * speed_gap - acceleration_gap
    c5 = 6 * gap - 3 * speed_gap + acceleration_gap / 2
    s = time / duration
    return (
        first[0] + s * (v0 + s * (a0 / 2 + s * (c3 + s * (c4 + s * c5)))),
        (v0 + s * (a0 + s * (3 * c3 + s * (4 * c4 + s * 5 * c5)))) / duration,
        (a0 + s * (6 * c3 + s * (12 * c4 + s * 20 * c5))) / duration**2,
    )


@kernel
def extremes(first: Knot, second: Knot, duration: float) -> tuple[float, float, float, float]:
    """A segment's lowest and highest position, top speed and top acceleration, from samples inside it."""
    lowest, highest = min(first[0], second[0]), max(first[0], second[0])
    top_speed = top_acceleration = 0.0
    for sample in range(1, _SAMPLES):
        position, velocity, acceleration = between(first, second, duration, duration * sample / _SAMPLES)
        lowest, highest = min(lowest, position), max(highest, position)
        top_speed, top_acceleration = max(top_speed, abs(velocity)), max(top_acceleration, abs(acceleration))
    return lowest, highest, top_speed, top_acceleration


@kernel
def fill_derivative(times: Floats, knots: Floats, order: int) -> None:
    """Estimate velocities (order 1) or accelerations (2) at the inner waypoints of (K, joints, 3) knots.

    The harmonic mean of the slopes on both sides is zero at a turning point, so the curve does not overshoot.
    """
    for waypoint in range(1, len(times) - 1):
        for joint in range(knots.shape[1]):
            values = knots[waypoint - 1 : waypoint + 2, joint, order - 1]
            before = (values[1] - values[0]) / (times[waypoint] - times[waypoint - 1])
            after = (values[2] - values[1]) / (times[waypoint + 1] - times[waypoint])
            knots[waypoint, joint, order] = 2 * before * after / (before + after) if before * after > 0 else 0.0
