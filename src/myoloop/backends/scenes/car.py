"""The pedal and the wheel together, in a car that they drive over a plane."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from myoloop.backends.scene import Scene
from myoloop.backends.scenes.pedal import Pedal
from myoloop.backends.scenes.wheel import Wheel
from myoloop.body.robot import Robot
from myoloop.body.shapes import Surface
from myoloop.jit import Floats

if TYPE_CHECKING:
    from myoloop.backends.simulator import Simulator

WHEELBASE, STEERING_RATIO = 1.6, 12.0  # m, and the wheel's angle over the tyres'
_POSE_NOISE = np.array([0.02, 0.02, 0.003])  # m, m and rad


class Car(Scene):
    """The sensor `pose` tells where its rear axle is. The state is the pedal's, the wheel's, and that pose.

    The tyres do not slip: ψ̇ = v·tan(θ/ratio)/wheelbase. The robot feels none of the car's acceleration.
    """

    has_objects = False
    sensors: Mapping[str, Sequence[str]] = {**Pedal.sensors, "pose": ["x", "y", "heading"]}

    def assemble(self, body: Robot) -> None:
        super().assemble(body)
        self.pedal, self.wheel = Pedal(), Wheel()
        for part in self.pedal, self.wheel:
            part.model, part.data = self.model, self.data
            part.place()

    def start(self, simulator: "Simulator") -> None:
        self.pedal.start(simulator)
        self.wheel.start(simulator)
        self.pose = np.zeros(3)

    def step(self, dt: float) -> None:
        self.pedal.step(dt)
        self.wheel.step(dt)
        heading, curvature = self.pose[2], math.tan(self.wheel.angle / STEERING_RATIO) / WHEELBASE
        self.pose += self.pedal.speed * dt * np.array([math.cos(heading), math.sin(heading), curvature])

    def sense(self, random: np.random.Generator | None) -> Mapping[str, Floats]:
        noise = _POSE_NOISE * random.standard_normal(3) if random else 0.0
        return {**self.pedal.sense(random), "pose": self.pose + noise}

    def act(self, words: str) -> None:
        self.wheel.act(words)

    def state(self) -> Floats:
        return np.concatenate([self.pedal.state(), self.wheel.state(), self.pose])

    def surfaces(self, state: Floats) -> Iterator[Surface]:
        yield from self.pedal.surfaces(state[:2])
        yield from self.wheel.surfaces(state[2:3])
