"""A steering wheel in front of `arm`, with a knob on its rim for the link `hand`."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from scipy.interpolate import PchipInterpolator

from myoloop.backends.car_parts import ACCENT, STEEL, point_on, rod
from myoloop.backends.scene import Scene
from myoloop.body.robot import Robot
from myoloop.body.shapes import Surface
from myoloop.errors import Refused
from myoloop.jit import Floats, kernel

if TYPE_CHECKING:
    from myoloop.backends.simulator import Simulator

_PALM = (0.0, 0.0, -0.06)  # m, on the hand
_HUB, _RADIUS, _TILT = np.array([0.41, 0.22, 0.8]), 0.16, math.radians(25)  # m, m, and the column's slope
_UP, _LEFT = np.array([math.sin(_TILT), 0.0, math.cos(_TILT)]), np.array([0.0, 1.0, 0.0])
_INERTIA, _DAMPING, _FRICTION = 0.04, 0.2, 0.5  # kg·m², N·m·s and N·m
_CENTRING, _CENTRING_ANGLE = 2.5, math.radians(90)  # N·m at most, and where it is 76% of that
_REACH, _CLOSING_TIME = 0.1, 0.3  # m from which the fingers draw the knob into the palm, and s


class Wheel(Scene):
    """It takes the orders `grip` and `release`. The state is its angle in rad, which is positive to the left.

    I·θ̈ = the hand's torque − centring·tanh(θ/θ₀) − damping·θ̇ − dry friction
    """

    has_objects = False

    def assemble(self, body: Robot) -> None:
        super().assemble(body)
        self.place()

    def place(self) -> None:
        """Find the hand of `model`."""
        self._palm = point_on(self, "hand", _PALM)

    def start(self, simulator: "Simulator") -> None:
        self._motion, self._gap, self._grip = np.zeros(2), np.zeros(3), (0.0, 0.0)

    def act(self, words: str) -> None:
        if words == "release":
            self._grip = 0.0, 0.0
        elif words != "grip":
            raise Refused(f"the wheel takes the orders grip and release, not {words!r:.100}")
        elif math.hypot(*(gap := self._palm.position() - knob(self.angle))) > _REACH:
            raise Refused(f"the hand is {math.hypot(*gap):.3f} m from the knob, and grips from {_REACH} m")
        else:
            self._gap, self._grip = gap, self._palm.grip(_INERTIA / _RADIUS**2, self.model.opt.timestep)

    def step(self, dt: float) -> None:
        palm, data = self._palm, self.data
        _turn(self._motion, self._gap, *self._grip, palm.position(), palm.jacobian(), data.qvel, data.qfrc_applied, dt)

    @property
    def angle(self) -> float:
        return self._motion.item(0)

    def state(self) -> Floats:
        return np.array([self.angle])

    def surfaces(self, state: Floats) -> Iterator[Surface]:
        column = np.cross(_LEFT, _UP)
        hub, rim = _HUB + 0.04 * column, [knob(state[0] + turn) + 0.04 * column for turn in np.arange(25) * np.pi / 12]
        for start, end in [*pairwise(rim), *((hub, rim[spoke]) for spoke in (6, 12, 18))]:
            yield Surface(rod(start, end, 0.01), STEEL)
        yield Surface(rod(hub, hub + 0.15 * column, 0.02), STEEL)
        yield Surface(rod(rim[0], knob(state[0]), 0.02), ACCENT)


@kernel
def knob(angle: float) -> Floats:
    """(3,) where it is, in the base's frame. It is at the top while the car goes straight."""
    return _HUB + _RADIUS * (math.cos(angle) * _UP + math.sin(angle) * _LEFT)


@kernel
def knob_lever(angle: float) -> Floats:
    """(3,) its travel per angle, in m/rad."""
    return _RADIUS * (math.cos(angle) * _LEFT - math.sin(angle) * _UP)


def knob_angle(position: Floats) -> float:
    """The angle, within half a turn, at which the knob is nearest to a position."""
    return math.atan2((position - _HUB) @ _LEFT, (position - _HUB) @ _UP)


def road_angles(seed: int | Sequence[int], seconds: float) -> PchipInterpolator:
    """The wheel's angle in rad against time: straights, bends of 15° to 60°, and corners of 90° to 180°."""
    random, times, angles = np.random.default_rng(seed), [0.0, 2.0], [0.0, 0.0]
    while times[-1] < seconds:
        is_corner = random.random() < 0.4
        turn = random.choice([-1, 1]) * np.radians(random.uniform(90, 180) if is_corner else random.uniform(15, 60))
        for angle, hold in (
            (turn, random.uniform(1, 4) if is_corner else random.uniform(3, 12)),
            (0, random.uniform(2, 15)),
        ):
            arrival = times[-1] + 1.0 + abs(turn) / np.radians(random.uniform(60, 120))
            times += [arrival, arrival + hold]
            angles += [angle, angle]
    return PchipInterpolator(times, angles)


@kernel
def _turn(
    motion: Floats,
    gap: Floats,
    stiffness: float,
    damping: float,
    palm: Floats,
    jacobian: Floats,
    qvel: Floats,
    torque: Floats,
    dt: float,
) -> None:
    """Advance the wheel's angle and speed in `motion`, and add the knob's pull on the hand to `torque`."""
    angle, speed = motion
    gap *= (1 - dt / _CLOSING_TIME) * (np.abs(gap) > 1e-9)
    along = knob_lever(angle)
    force = stiffness * (knob(angle) + gap - palm) + damping * (speed * along - np.sum(jacobian * qvel, axis=1))
    torque += np.sum(jacobian.T * force, axis=1)
    speed -= (np.sum(force * along) + _CENTRING * math.tanh(angle / _CENTRING_ANGLE) + _DAMPING * speed) * dt / _INERTIA
    motion[1] = math.copysign(max(abs(speed) - _FRICTION * dt / _INERTIA, 0.0), speed)
    motion[0] += motion[1] * dt
