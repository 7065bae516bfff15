"""Stopping and lowering, from the spools' positions alone: once engaged, no other sensor or estimate is used."""

import math

import numpy as np

from myoloop.body.robot import Robot
from myoloop.jit import Floats, Records, kernel, records
from myoloop.settings import Settings, setting
from myoloop.stage import Stage

_BLIND_FADE_TIME = 3.0  # s over which a muscle with no length reading lets go
_REST_TRAVEL, _REST_TIME = 1e-3, 0.2  # m and s: a spool that moves less in that time is at rest
_BEARING = 0.05  # of its greatest tension: a spool that holds back more still bears the limb
_RELAX_TIME = 0.5  # s, after the first rest, over which the tension that keeps the wires taut fades


class BrakeSettings(Settings):
    stop_time: float = setting(0.15, "s", "In which a stop brings the muscles to rest", 0.02, 1)
    lowering_speed: float = setting(0.03, "m/s", "The fastest that a muscle pays out before its release", 0.002, 0.2)
    lowering_timeout: float = setting(15.0, "s", "After which the motors are released in any case", 1, 120)


class Brake(Stage):
    """Holds each muscle with u = f₀ + K·(l − l_hold) + D·(l̇ − l̇_hold), where f₀ was its tension at the stop.

    A stop runs l̇_hold down to zero. Lowering pays l_hold out, never ahead of the muscle, and keeps unloaded wires
    taut. It is over when the limb has rested with no force left, so that switching off changes nothing.
    A muscle whose length is in doubt keeps the load that it had, and a latched one is left out.
    """

    name = "brake"
    declaration = BrakeSettings
    saved = ("_muscles", "_clock")

    def __init__(self, robot: Robot, mass: Floats, dt: float) -> None:
        super().__init__()
        self._constants, self._mass, self._dt = robot.muscles, mass, dt
        self._muscles = records(len(robot.muscles), "tension length velocity load slowing rested_at")
        self._clock = records(1, "elapsed at_rest relaxed")

    def engage(self, motions: Records) -> None:
        held = self._muscles
        held[["tension", "length", "velocity", "load"]] = motions[["steady_tension", "length", "velocity", "load"]]
        held["slowing"] = np.abs(held["velocity"]) / self.tuning["stop_time"][0]
        self._clock[:] = 0

    def shift(self, change: Floats) -> None:
        """The lengths have new offsets; the spools are to stay where they are."""
        self._muscles["length"] += change

    def update(self, sensed: Records, motions: Records, bandwidth: float, is_lowering: bool, forces: Floats) -> bool:
        """Fill the forces. Return whether lowering is over."""
        return _hold(
            self.tuning, self._constants, self._mass, bandwidth, sensed, motions, is_lowering, self._dt,
            self._muscles, self._clock, forces,
        )  # fmt: skip


@kernel
def _hold(
    tuning: Records,
    muscles: Records,
    masses: Floats,
    bandwidth: float,
    sensed: Records,
    motions: Records,
    is_lowering: bool,
    dt: float,
    holds: Records,
    clocks: Records,
    forces: Floats,
) -> bool:
    settings, clock = tuning[0], clocks[0]
    clock.elapsed += dt * is_lowering
    pays_out = clock.elapsed > settings.stop_time
    clock.at_rest += dt * pays_out
    for index, muscle in enumerate(muscles):
        hold, motion = holds[index], motions[index]
        if sensed[index].is_latched:
            hold.length, hold.velocity, hold.tension, hold.load, forces[index] = motion.length, 0.0, 0.0, 0.0, 0.0
            continue
        if sensed[index].doubt > 0.0:
            hold.length, hold.velocity = motion.length, 0.0
            forces[index] = hold.load * max(0.0, 1.0 - clock.elapsed / _BLIND_FADE_TIME)
            clock.at_rest *= forces[index] <= 0.0
            continue
        stiffness, damping = 0.5 * masses[index] * bandwidth**2, masses[index] * bandwidth
        hold.velocity = math.copysign(max(0.0, abs(hold.velocity) - hold.slowing * dt), hold.velocity)
        hold.length += (hold.velocity + pays_out * settings.lowering_speed) * dt
        spring, slip = hold.tension + stiffness * (motion.length - hold.length), motion.velocity - hold.velocity
        if pays_out:
            slip -= min(max(slip, -settings.lowering_speed), settings.lowering_speed)
            taut = muscle.min_tension * (1.0 - clock.relaxed) * (motion.length > sensed[index].shortest)
            if spring < taut:
                hold.length, spring = motion.length + (hold.tension - taut) / stiffness, taut
            if abs(motion.length - hold.rested_at) > _REST_TRAVEL or spring > taut + _BEARING * muscle.max_tension:
                hold.rested_at, clock.at_rest = motion.length, 0.0
        forces[index] = max(0.0, spring + damping * slip)
    if clock.at_rest > _REST_TIME or clock.relaxed > 0.0:
        clock.relaxed = min(1.0, clock.relaxed + dt / _RELAX_TIME)
    return (clock.relaxed == 1.0 and clock.at_rest > 2 * _REST_TIME) or clock.elapsed > settings.lowering_timeout
