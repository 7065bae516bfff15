"""A table before the robot, and a cloth that is clipped by one edge to a light rod in its hand: the hanger."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import mujoco
import numpy as np

from myoloop.backends.loads import Point
from myoloop.backends.scene import Scene
from myoloop.backends.scenes.cloth import sheet, views
from myoloop.body.shapes import Shape, Surface
from myoloop.errors import Refused
from myoloop.jit import Floats

if TYPE_CHECKING:
    from myoloop.backends.simulator import Simulator

_GRIP, _HANGER_MASS, _HANGER_RADIUS = [0, 0, -0.15], 0.04, 0.008  # m in the hand's frame, kg and m
_FRAME_TIME, _PIXEL_NOISE = 0.05, 2.0  # s, and grey levels
_CLIPS = np.outer(np.linspace(-0.5, 0.5, sheet.COLUMNS), [0, sheet.SIDE, 0])  # in the hanger's frame
_COLOUR, _WOOD = np.array([0.95, 0.45, 0.4]), [0.5, 0.38, 0.26, 1]


class Cloth(Scene):
    """The hanger moves the cloth, and the cloth's pull loads the hand. The one order is `crumple SEED`.

    Its `state` is the robot's `qpos`, then the places of the cloth's vertices.
    """

    sensors: Mapping[str, tuple[int, int]] = {"camera": (views.PIXELS, views.PIXELS)}

    def build(self, spec: mujoco.MjSpec) -> None:
        if (hand := spec.body("hand")) is None:
            raise ValueError("it has no link named `hand`")
        ends = _CLIPS[[0, -1]].ravel()
        hanger = hand.add_body(name="hanger", pos=_GRIP)
        hanger.add_geom(type=Shape.mjGEOM_CAPSULE, fromto=ends, size=[_HANGER_RADIUS, 0, 0], mass=_HANGER_MASS)
        spec.worldbody.add_geom(type=Shape.mjGEOM_BOX, pos=sheet.TABLE_CENTRE, size=sheet.TABLE_HALVES, rgba=_WOOD)

    def start(self, simulator: "Simulator") -> None:
        self._hanger = Point(self.model, self.data, self.model.body("hanger").id, np.zeros(3))
        self._sheet, self._pull = sheet.Sheet(), np.zeros(self.model.nv)
        self._until_step = self._until_frame = 0.0
        clips = self._clips()
        drop = min(clips[:, 2].min() / sheet.SIDE, 1.0) * 0.98  # so that its hem clears the floor
        self._sheet.hold_out(clips, np.array([np.sqrt(1 - drop**2), 0, -drop]))

    def step(self, dt: float) -> None:
        if self._until_step < dt / 2:
            self._until_step += sheet.STEP
            clips, jacobians = self._clips(), np.empty((sheet.COLUMNS, 3, self.model.nv))
            for clip, jacobian in zip(clips, jacobians, strict=True):
                mujoco.mj_jac(self.model, self.data, jacobian, None, clip, self._hanger.body)
            self._pull = self._sheet.step(clips, jacobians @ self.data.qvel).ravel() @ jacobians.reshape(clips.size, -1)
        self._until_step -= dt
        self._until_frame -= dt
        self.data.qfrc_applied += self._pull

    def sense(self, random: np.random.Generator | None) -> Mapping[str, Floats]:
        if self._until_frame < 1e-9:
            self._until_frame = _FRAME_TIME
            image = views.photograph(self._sheet.points)
            self._frame = {"camera": image if random is None else random.normal(image, _PIXEL_NOISE)}
        return self._frame

    def act(self, words: str) -> None:
        """Lift the cloth by its hem, and bunch it into a heap. It has come to rest a second later."""
        order, _, seed = words.strip().partition(" ")
        if order != "crumple" or not (seed.isdecimal() and len(seed) < 20):
            raise Refused(f"the cloth takes the order `crumple SEED`, with a whole number from 0, not {words!r:.100}")
        self._sheet.hold_out(self._clips(), np.array([0, 0, 1.0]))
        self._sheet.gather(np.random.default_rng(int(seed)))

    def state(self) -> Floats:
        return np.append(self.data.qpos, self._sheet.points)

    def surfaces(self, state: Floats) -> Iterator[Surface]:
        yield from super().surfaces(state)
        yield Surface(_vertices(state)[sheet.FACES], _COLOUR)

    @staticmethod
    def spread(state: Floats) -> float:
        """The area of the table that the cloth lies on in a `state`, as a share of its own."""
        return views.spread(_vertices(state))

    def _clips(self) -> Floats:
        return np.asarray(self._hanger.position() + _CLIPS @ self.data.xmat[self._hanger.body].reshape(3, 3).T)


def _vertices(state: Floats) -> Floats:
    return state[-3 * sheet.ROWS * sheet.COLUMNS :].reshape(-1, 3)
