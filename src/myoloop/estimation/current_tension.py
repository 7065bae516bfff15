"""The tension of a winch that has no load cell, from its current and the motion of its spool."""

import math

import numpy as np

from myoloop.body.robot import Actuator, Robot
from myoloop.body.winch import dry_friction
from myoloop.jit import Records, inner_kernel, records
from myoloop.settings import Settings, setting
from myoloop.signals import Readings
from myoloop.stage import Stage

_SLIDING_SPEED = 0.004  # m/s, from which the gearbox's friction counts in full
_JUMP = 0.005  # m: a length this far from the one expected is for the senses to judge


class CurrentTensionSettings(Settings):
    bandwidth: float = setting(60.0, "rad/s", "Of the tension estimate where there is no load cell", 10, 100)


class CurrentTension(Stage):
    """Observes the load f on the spool, from m·l̈ = f − k_f·i − friction(l̇).

    A spool at rest hides up to its gearbox's friction, so that is how coarse the estimate is.
    """

    name = "current_tension"
    declaration = CurrentTensionSettings
    saved = ("_spools",)

    def __init__(self, robot: Robot, dt: float) -> None:
        super().__init__()
        lacking = np.flatnonzero((robot.muscles["actuator"] == Actuator.WINCH) & (robot.muscles["tension_sensor"] == 0))
        self._constants, self._dt = robot.muscles, dt
        self._spools = records(len(lacking), "length velocity load sliding tension", muscle=int)
        self._spools["muscle"], self._spools["length"] = lacking, np.nan
        self._completed = Readings.empty(len(robot.muscles), len(robot.joints))

    def complete(self, readings: Readings) -> Readings:
        """Return the readings with those tensions filled in. The backend's own are left as they are."""
        if not len(self._spools):
            return readings
        completed = self._completed
        completed.muscles[:], completed.joints = readings.muscles, readings.joints
        _observe(self.tuning, self._constants, self._dt, self._spools, completed.muscles)
        return completed


@inner_kernel
def _observe(tuning: Records, muscles: Records, dt: float, spools: Records, readings: Records) -> None:
    pole = math.exp(-tuning[0].bandwidth * dt)
    to_length, to_velocity, to_load = 1 - pole**3, 1.5 * (1 - pole**2) * (1 - pole) / dt, (1 - pole) ** 3 / dt**2
    for spool in spools:
        winch, reading = muscles[spool.muscle], readings[spool.muscle]
        pull = winch.force_constant * reading.current
        if reading.valid and math.isfinite(reading.length + reading.age + pull):
            acceleration = (spool.load - pull) / winch.mass
            spool.length += (spool.velocity + 0.5 * acceleration * dt) * dt
            spool.velocity += acceleration * dt
            surprise = reading.length + reading.age * spool.velocity - spool.length
            if not abs(surprise) < _JUMP:
                spool.length, spool.velocity, spool.load, surprise = reading.length, 0.0, pull, 0.0
            spool.length += (to_length + reading.age * to_velocity) * surprise
            spool.velocity += (to_velocity + reading.age * to_load) * surprise
            spool.load += to_load * surprise * winch.mass
            # The load lags, so the friction that is added to it must lag too.
            sliding = min(max(spool.velocity / _SLIDING_SPEED, -1.0), 1.0)
            spool.sliding += (1 - pole) * 0.5 * (sliding - spool.sliding)
            friction = spool.sliding * dry_friction(winch, spool.tension) + winch.gear_damping * spool.velocity
            spool.tension = max(spool.load + friction, 0.0)
        reading.tension = spool.tension
