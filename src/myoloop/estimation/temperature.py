"""The temperature of each motor's core, which no sensor reaches."""

import math

import numpy as np

from myoloop.body.heat import heat_rates, winding_resistance
from myoloop.body.robot import Actuator, Robot
from myoloop.jit import Records, bind, inner_kernel, records
from myoloop.stage import Stage

_TOLERANCE = 0.15  # of the thermal constants
_LEAST_POWER = 0.25  # of what it can shed for ever: a motor found too hot cools on this, and still holds some load
_APPROACH_TIME = 1.0  # s, over which a core may close the gap to its limit


class Temperature(Stage):
    """Runs the heat model on the measured current, with the constants at the hot end of their tolerance.

    Attributes:
        motors: (M,) `core` and `housing` in °C, and the `safe_current` in A that keeps the core under its limit.
    """

    name = "temperature"
    saved = ("motors",)

    def __init__(self, robot: Robot, sensed: Records, dt: float) -> None:
        super().__init__()
        self._worst = robot.muscles.copy()
        for resistance, capacity in (("core_to_housing", "core_capacity"), ("housing_to_air", "housing_capacity")):
            self._worst[resistance] *= 1 + _TOLERANCE
            self._worst[capacity] *= 1 - _TOLERANCE
        self.motors = records(len(robot.muscles), "core housing safe_current")
        ambient = np.where(robot.muscles["actuator"] == Actuator.WINCH, robot.muscles["ambient_temperature"], np.nan)
        self.motors["core"] = self.motors["housing"] = ambient
        self.update = bind(_warm, self._worst, sensed, dt, self.motors)


@inner_kernel
def _warm(winches: Records, sensed: Records, dt: float, motors: Records) -> None:
    for index, winch in enumerate(winches):
        if winch.actuator != Actuator.WINCH:
            continue
        motor = motors[index]
        core_rate, housing_rate = heat_rates(winch, sensed[index].current, motor.core, motor.housing)
        motor.housing = sensed[index].temperature if winch.temperature_sensor else motor.housing + housing_rate * dt
        motor.core = max(motor.core + core_rate * dt, motor.housing)
        shed = (motor.core - motor.housing) / winch.core_to_housing
        stored = winch.core_capacity * (winch.max_temperature - motor.core) / _APPROACH_TIME
        sustainable = (winch.max_temperature - winch.ambient_temperature) / (
            winch.core_to_housing + winch.housing_to_air
        )
        power = max(shed + stored, _LEAST_POWER * sustainable)
        motor.safe_current = math.sqrt(power / winding_resistance(winch, motor.core))
