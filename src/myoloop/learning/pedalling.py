"""Driving the car of the scene `pedal` at a wanted speed, by planning on a dynamic schema of ankle and car."""

from collections.abc import Callable

import numpy as np

from myoloop.backends.scenes.pedal import town_speeds
from myoloop.body.robot import Robot
from myoloop.jit import Floats
from myoloop.learning.dynamic.babbling import random_commands
from myoloop.learning.dynamic.port import Port
from myoloop.schema.dynamic import Channels, DynamicSchema, Follower, Goal, Planner

CHANNELS = Channels(
    sensors={"speed": "sensors/car.position", "tension": "muscle_states.effort[soleus, tibialis]"},
    muscles={"soleus": (-0.044, -0.004), "tibialis": (0.0, 0.012)},
)
HORIZON, EFFORT = 20, 1e-4
_URGE = 0.003  # m of soleus per m/s


def practise(port: Port, seconds: float, seed: int = 0) -> None:
    """Babble on the pedal. It leans towards the speeds of a town, or the car would stand still or run away."""
    speeds, start, first = town_speeds([seed, 5], seconds), port.time, port.command
    commands, lean = random_commands(port.channels, first, seed), 0.0
    tibialis = first[1] + 0.012
    port.step([first[0], tibialis]); port.step(port.command); port.take()
    low, high = first[0] + np.array(port.channels.muscles["soleus"])
    while (time := port.time - start) < seconds:
        lean += 0.1 * (_URGE * np.clip(port.reading[0] - speeds(time) + 1, -5, 5) - lean)
        soleus = next(commands)[0]
        port.step([np.clip(soleus + lean, low, high), tibialis])


class Pedalling:
    def __init__(self, port: Port, schema: DynamicSchema) -> None:
        self._port, self._follower = port, Follower(schema)
        port.step([port.command[0], schema.command_scales.mean[1]]); port.step(port.command)
        self._planner = Planner(self._follower, horizon=HORIZON, effort=EFFORT)

    def step(self, speeds: Callable[[Floats], Floats]) -> None:
        """Run one period, given the speed that is wanted at any time on the robot's clock."""
        port = self._port
        times = port.time + port.channels.period * np.arange(1, HORIZON + 1)
        self._follower.update(port.command, port.reading)
        port.step(self._planner.plan(port.time, Goal(self._follower.schema, {"speed": speeds(times), "length_command/tibialis": self._follower.schema.command_scales.mean[1]}, times, {"length_command/tibialis": np.inf})))
