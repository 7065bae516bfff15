"""Five everyday objects for `hand`, and a person who hands them over, pushes on them and takes them away."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import mujoco
import numpy as np

from myoloop.backends.scene import Scene
from myoloop.body.shapes import Shape, Surface
from myoloop.errors import InputError, Refused, unknown
from myoloop.jit import Floats

if TYPE_CHECKING:
    from myoloop.backends.simulator import Simulator


class Thing(NamedTuple):
    """An object. In its own frame x points away from the palm, and z lies across it."""

    shape: Shape
    size: tuple[float, float, float]  # m, as MuJoCo counts it: radii and half lengths
    mass: float  # kg
    stiffness: float  # N/m under a fingertip, roughly
    colour: tuple[float, float, float]
    neck: float = 0.0  # m


THINGS = {
    "ball": Thing(Shape.mjGEOM_SPHERE, (0.038, 0, 0), 0.1, 1500, (0.95, 0.55, 0.15)),
    "can": Thing(Shape.mjGEOM_CYLINDER, (0.033, 0.058, 0), 0.35, 20_000, (0.85, 0.2, 0.2)),
    "box": Thing(Shape.mjGEOM_BOX, (0.026, 0.029, 0.06), 0.15, 8000, (0.72, 0.55, 0.35)),
    "sponge": Thing(Shape.mjGEOM_BOX, (0.023, 0.028, 0.055), 0.03, 700, (0.95, 0.85, 0.25)),
    "bottle": Thing(Shape.mjGEOM_CYLINDER, (0.029, 0.065, 0), 0.25, 2500, (0.35, 0.65, 0.95), neck=0.03),
}
MOST_FORCE, LONGEST_PUSH = 50.0, 60.0  # N and s

_SEAT = np.array([0.011, 0.0, 0.064])  # m in the palm's frame: where an object is laid against it
_ACROSS = np.array([1.0, 1.0, 0.0, 0.0]) / math.sqrt(2)  # turns an object's z across the palm
_MISPLACED, _TURNED = np.array([0.0, 0.003, 0.003]), 0.05  # the most, in m and rad
_STEADYING = 40.0  # rad/s, of the critically damped spring that stands for the person's hand
_GRIPPED, _LETTING_GO = 0.5, 0.5  # N on a fingertip, and the s for which that must last
_IN_THE_WAY = 0.002  # m by which a link may overlap an object that is handed over
_LOST = 0.3  # m from the palm
_FRICTION = 0.6
_IMPEDANCE, _MOBILITY = 0.97, 20.0  # of a contact: MuJoCo's d, and a fingertip's 1/kg


class Grasp(Scene):
    """Orders: `give NAME`, `take`, and `push X Y Z SECONDS`, whose force in N swells and fades in the base's frame.

    One free body takes each object's shape and mass in turn, so the others cost no time.

    Attributes:
        held: the name of the object that was given, until it is taken or has fallen. It is the truth, for scoring.
        random: misplaces each object a little. Replace it for other offsets.
    """

    def __init__(self, seed: int = 0) -> None:
        self.random = np.random.default_rng(seed)
        self.held: str | None = None
        self._support, self._place, self._turn = 1.0, _SEAT, _ACROSS
        self._force, self._push_time, self._pushed = np.zeros(3), 0.0, 0.0

    def build(self, spec: mujoco.MjSpec) -> None:
        if spec.body("palm") is None or spec.sensor("thumb") is None:
            raise InputError("scene grasp is for `hand`: it needs a link `palm` and a contact sensor `thumb`")
        body = spec.worldbody.add_body(name="object", mass=1, inertia=[1e-3] * 3, explicitinertial=True)
        body.ipos = np.zeros(3)
        body.add_freejoint(name="object")
        for name, thing in THINGS.items():
            seen = {"rgba": [*thing.colour, 1], "contype": 0, "conaffinity": 0}
            body.add_geom(name=f"{name}/look", type=thing.shape, size=thing.size, **seen)
            if thing.neck:
                size, top = [0.012, thing.neck, 0], [0, 0, -thing.size[1]]
                body.add_geom(name=f"{name}/neck", type=thing.shape, size=size, pos=top, **seen)
            body.add_geom(name=name, group=3, priority=1, **_touch(thing))

    def start(self, simulator: "Simulator") -> None:
        model, data, joint = self.model, self.data, self.model.joint("object")
        self._pose, dofs = data.qpos[joint.qposadr[0] :][:7], slice(joint.dofadr[0], joint.dofadr[0] + 6)
        self._velocity, self._load = data.qvel[dofs], data.qfrc_applied[dofs]
        self._palm, self._body = data.body("palm"), model.body("object")
        self._thumb = data.sensor("thumb").data
        fingers = [name for name in simulator.robot.contact_names if name not in ("thumb", "palm")]
        self._fingers = [data.sensor(name).data for name in fingers]
        self._put(None)

    def act(self, words: str) -> None:
        match words.split():
            case ["give", name]:
                self._give(name)
            case ["take"]:
                self._put(None)
            case ["push", *numbers] if len(numbers) == 4:
                self._push(numbers)
            case _:
                raise Refused(f"say `give NAME`, `take` or `push X Y Z SECONDS`, not {words!r:.100}")

    def step(self, dt: float) -> None:
        if self._support > 0:
            self._steady(dt)
        elif math.dist(self._pose[:3], self._palm.xpos) > _LOST:
            self._put(None)
        if self._pushed < self._push_time:
            self._load[:3] += self._force * math.sin(math.pi * self._pushed / self._push_time) ** 2
            self._pushed += dt

    def state(self) -> Floats:
        """MuJoCo's `qpos`, which ends with the object's pose, and then its place in `THINGS`, or −1."""
        return np.append(self.data.qpos, list(THINGS).index(self.held) if self.held else -1)

    def surfaces(self, state: Floats) -> Iterator[Surface]:
        for index, name in enumerate(THINGS):
            for geom in self._geoms:
                if self.model.geom(geom).name.startswith(f"{name}/"):
                    self.model.geom_rgba[geom, 3] = index == state[-1]
        return super().surfaces(state)

    def _give(self, name: str) -> None:
        if name not in THINGS:
            raise Refused(unknown("object", name[:100], THINGS))
        if self.held:
            raise Refused(f"the hand has the {self.held}: say `take` first")
        thing = THINGS[name]
        self._place = _SEAT + np.array([thing.size[0], 0, 0]) + _MISPLACED * self.random.uniform(-1, 1, 3)
        self._turn = _ACROSS.copy()
        mujoco.mju_quatIntegrate(self._turn, np.array([1.0, 0, 0]), self.random.uniform(-_TURNED, _TURNED))
        self._body.mass[:], self._body.inertia[:] = thing.mass, _inertia(thing)
        self._put(name)
        trial = mujoco.MjData(self.model)
        trial.qpos[:] = self.data.qpos
        mujoco.mj_fwdPosition(self.model, trial)
        if (trial.contact.dist < -_IN_THE_WAY).any():
            self._put(None)
            raise Refused(f"the fingers are in the way of the {name}: open the hand first")

    def _put(self, name: str | None) -> None:
        """Hold out that object, or else a body that nothing touches."""
        for other in THINGS:
            self.model.geom(other).conaffinity[:] = other == name
        mujoco.mj_setConst(self.model, mujoco.MjData(self.model))
        self.held, self._support, self._push_time = name, 1.0, 0.0
        self._pose[:], self._velocity[:] = self._goal(), 0.0

    def _push(self, words: list[str]) -> None:
        try:
            *force, seconds = map(float, words)
        except ValueError:
            raise Refused(f"a push is four numbers, X Y Z in N and SECONDS, not {' '.join(words)!r:.100}") from None
        if not (math.hypot(*force) <= MOST_FORCE and 0 < seconds <= LONGEST_PUSH):
            raise Refused(f"a push is at most {MOST_FORCE:g} N, for a positive time of at most {LONGEST_PUSH:g} s")
        if not self.held:
            raise Refused("there is nothing in the hand to push: say `give NAME` first")
        self._force, self._push_time, self._pushed = np.array(force), seconds, 0.0

    def _goal(self) -> Floats:
        """(7,) the pose in which the person holds the object out."""
        goal = np.empty(7)
        mujoco.mju_mulPose(goal[:3], goal[3:], self._palm.xpos, self._palm.xquat, self._place, self._turn)
        return goal

    def _steady(self, dt: float) -> None:
        """Carry the object, and let go gradually while the thumb and some finger press on it."""
        goal, error, mass = self._goal(), np.empty(6), self._body.mass[0]
        error[:3] = goal[:3] - self._pose[:3]
        mujoco.mju_subQuat(error[3:], goal[3:], self._pose[3:])
        wanted = _STEADYING**2 * error - 2 * _STEADYING * self._velocity
        self._load[:3] += self._support * mass * (wanted[:3] - self.model.opt.gravity)
        self._load[3:] += self._support * self._body.inertia * wanted[3:]
        if self._thumb[0] > _GRIPPED and any(finger[0] > _GRIPPED for finger in self._fingers):
            self._support -= dt / _LETTING_GO


def _touch(thing: Thing) -> dict[str, object]:
    """How an object collides. A contact's force is k·depth / ((1 − d)·mobility), for MuJoCo's k and d."""
    spring = thing.stiffness * (1 - _IMPEDANCE) * (_MOBILITY + 1 / thing.mass)
    return {
        # MuJoCo has a closed form for capsules, and a cylinder's ends lie beyond the hand.
        "type": Shape.mjGEOM_CAPSULE if thing.shape == Shape.mjGEOM_CYLINDER else thing.shape,
        "size": thing.size,
        "contype": 0,
        "solref": [-spring, -2 * math.sqrt(spring)],
        "friction": [_FRICTION, 0, 0],
        "solimp": [_IMPEDANCE, _IMPEDANCE, 0.001, 0.5, 2],
    }


def _inertia(thing: Thing) -> Floats:
    """(3,) the principal moments of a solid, in kg·m²."""
    a, b, c = np.square(thing.size)
    spreads = {Shape.mjGEOM_SPHERE: [a / 5] * 3, Shape.mjGEOM_CYLINDER: [a / 4, a / 4, b / 3]}
    spread = np.array(spreads.get(thing.shape, [a / 3, b / 3, c / 3]))
    return thing.mass * (spread.sum() - spread)
