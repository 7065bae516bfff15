"""A force sensor that is fixed to the ground, with the end effector strapped to it."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial import ConvexHull

from myoloop.backends.backend import WRENCH
from myoloop.backends.loads import Strap
from myoloop.backends.scene import Scene
from myoloop.body.shapes import Surface
from myoloop.errors import InputError, Refused
from myoloop.jit import Floats

if TYPE_CHECKING:
    from myoloop.backends.simulator import Simulator

NOISE = 0.2  # N, σ on each axis
_PLATE, _BELOW = np.array([0.09, 0.06, 0.015]), np.array([0.0, 0.0, -0.05])  # m: its half sizes, and where it is drawn


class Press(Scene):
    """The sensor `force` reads what the limb does to it, in the base's frame. The strap is a ball joint, so no torque.

    Orders: `release`, and `strap`, which brings the sensor to where the end effector is.
    """

    has_objects = False

    def __init__(self) -> None:
        self.sensors = {"force": WRENCH}

    def start(self, simulator: "Simulator") -> None:
        if simulator.robot.end_effector is None:
            raise InputError(f"scene press straps the `end_effector`, and {simulator.robot.name} has none")
        self._tip = simulator.point()
        self.act("strap")

    def act(self, words: str) -> None:
        if words.strip() not in ("strap", "release"):
            raise Refused(f"say `strap` or `release`, not {words!r:.100}")
        if words.strip() == "strap":
            self._strap = Strap(self._tip, self.model.opt.timestep)
        self._is_strapped = words.strip() == "strap"

    def step(self, dt: float) -> None:
        if self._is_strapped:
            self.data.qfrc_applied += self._strap.torque(dt)

    def sense(self, random: np.random.Generator | None) -> Mapping[str, Floats]:
        wrench = np.zeros(len(WRENCH))
        wrench[:3] = self._strap.load * self._is_strapped + (random.normal(0, NOISE, 3) if random else 0.0)
        return {"force": wrench}

    def state(self) -> Floats:
        """Where the sensor is."""
        return self._strap.anchor.copy()

    def surfaces(self, state: Floats) -> Iterator[Surface]:
        corners = state + _BELOW + _PLATE * list(product((-1, 1), repeat=3))
        yield Surface(corners[ConvexHull(corners).simplices], np.array([0.95, 0.55, 0.15]))
