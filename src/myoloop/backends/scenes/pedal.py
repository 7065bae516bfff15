"""A sprung pedal under the link `foot`, and a car that it alone speeds up and slows down."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import mujoco
import numpy as np
from scipy.interpolate import PchipInterpolator

from myoloop.backends.car_parts import ACCENT, STEEL, point_on, rod
from myoloop.backends.scene import Scene
from myoloop.body.robot import Robot
from myoloop.body.shapes import Surface
from myoloop.jit import Floats, kernel

if TYPE_CHECKING:
    from myoloop.backends.simulator import Simulator

TRAVEL = 0.05  # m
_BALL = (0.14, 0.0, -0.05)  # m, on the foot
_GAP = 0.002  # m between the pedal and a foot whose joints are at zero
_PRELOAD, _SPRING, _FRICTION = 12.0, 400.0, 2.0  # N, N/m and N
_DAMPING, _CREEP = 20.0, 0.005  # N·s/m, and the m/s below which the friction fades
_SOLE, _FLOOR = 10_000.0, 20_000.0  # N/m

_PEDAL_POINTS = np.array([0.1, 0.35, 0.45, 1.0])  # of the travel: the end of the free play, coasting, and the floor
_THRUSTS = np.array([-2.0, 0.0, 0.0, 2.8])  # m/s² there
DELAY, _LAG = 0.2, 0.4  # s
_ROLLING, _AIR = 0.12, 4e-4  # m/s² and 1/m
SPEEDOMETER_NOISE, SPEEDOMETER_PERIOD = 0.05, 0.02  # m/s and s


class Pedal(Scene):
    """The sensor `car` is its speedometer, in m/s. The state is the pedal's share of its travel, and the speed."""

    has_objects = False
    sensors: Mapping[str, Sequence[str]] = {"car": ["speed"]}

    def assemble(self, body: Robot) -> None:
        super().assemble(body)
        self.place()

    def place(self) -> None:
        """Put the pedal under the foot of `model`."""
        self._ball, data = point_on(self, "foot", _BALL), mujoco.MjData(self.model)
        mujoco.mj_kinematics(self.model, data)
        self._axes = data.xmat[self._ball.body].reshape(3, 3).copy()
        self._inwards = -self._axes[:, 2]
        self._top = data.xpos[self._ball.body] + self._axes @ _BALL + _GAP * self._inwards

    def start(self, simulator: "Simulator") -> None:
        self._pressed, self._car = 0.0, new_car(self.model.opt.timestep)
        self._reading, self._reading_age = np.zeros(1), np.inf

    def step(self, dt: float) -> None:
        ball, data = self._ball, self.data
        depth = _press(self._top, self._inwards, ball.position(), ball.jacobian(), data.qvel, data.qfrc_applied)
        self._pressed = min(max(depth / TRAVEL, 0.0), 1.0)
        drive(self._car, self._pressed, dt)
        self._reading_age += dt

    def sense(self, random: np.random.Generator | None) -> Mapping[str, Floats]:
        if self._reading_age > SPEEDOMETER_PERIOD - 1e-9:
            self._reading = self._car[:1] + (random.normal(0, SPEEDOMETER_NOISE) if random else 0.0)
            self._reading_age = 0.0
        return {"car": self._reading}

    @property
    def speed(self) -> float:
        return self._car.item(0)

    def state(self) -> Floats:
        return np.array([self._pressed, self.speed])

    def surfaces(self, state: Floats) -> Iterator[Surface]:
        face = self._top + TRAVEL * state[0] * self._inwards
        floor = self._top + (TRAVEL + 0.04) * self._inwards
        yield Surface(rod(face, face + 0.012 * self._inwards, 0.035), ACCENT)
        yield Surface(rod(face + 0.012 * self._inwards, floor, 0.008), STEEL)
        yield Surface(rod(floor, floor + 0.01 * self._inwards, 0.07), STEEL)


def town_speeds(seed: int | Sequence[int], seconds: float) -> PchipInterpolator:
    """The speed in m/s to drive at, against time: from rest, stretches at 15 to 50 km/h with stops among them."""
    random, times, speeds = np.random.default_rng(seed), [0.0, 2.0], [0.0, 0.0]
    while times[-1] < seconds + 10:  # for those who look ahead
        speed = 0.0 if speeds[-1] and random.random() < 0.3 else random.uniform(15, 50) / 3.6
        arrival = times[-1] + max(1.5 * abs(speed - speeds[-1]) / random.uniform(0.8, 1.6), 2.0)  # at that peak m/s²
        times += [arrival, arrival + random.uniform(2, 6)]
        speeds += [speed, speed]
    return PchipInterpolator(times, speeds)


def new_car(dt: float) -> Floats:
    """A car at rest: its speed, its thrust, and an index into the ring of thrusts asked for over the last `DELAY`."""
    return np.array([0.0, _THRUSTS[0], 0.0, *[_THRUSTS[0]] * round(DELAY / dt)])


@kernel
def drive(car: Floats, pressed: float, dt: float) -> None:
    """lag·da/dt = thrust(pedal(t − delay)) − a, and dv/dt = a − rolling − air·v². It never rolls backwards."""
    asked, oldest = car[3:], int(car[2])
    car[1] += (asked[oldest] - car[1]) * dt / _LAG
    car[0] = max(car[0] + (car[1] - _ROLLING - _AIR * car[0] ** 2) * dt, 0.0)
    asked[oldest], car[2] = _THRUSTS[0], (oldest + 1) % len(asked)
    for low in range(len(_THRUSTS) - 1):
        share = (pressed - _PEDAL_POINTS[low]) / (_PEDAL_POINTS[low + 1] - _PEDAL_POINTS[low])
        asked[oldest] += min(max(share, 0.0), 1.0) * (_THRUSTS[low + 1] - _THRUSTS[low])


@kernel
def _press(top: Floats, inwards: Floats, ball: Floats, jacobian: Floats, qvel: Floats, torque: Floats) -> float:
    """Add the torque of a pedal without mass, and return how far it is pressed, in m."""
    depth, lever = np.sum((ball - top) * inwards), np.sum(jacobian.T * inwards, axis=1)
    speed = np.sum(lever * qvel)
    force = _PRELOAD + _SPRING * depth + _FRICTION * np.tanh(speed / _CREEP) + _DAMPING * speed
    force = max(min(force + _FLOOR * max(depth - TRAVEL, 0.0), _SOLE * depth), 0.0)
    torque -= force * lever
    return depth
