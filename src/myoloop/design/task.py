"""The postures and loads that a design is for."""

from collections.abc import Iterable
from typing import NamedTuple

import mujoco
import numpy as np

from myoloop.body.robot import JointDrive, Robot
from myoloop.body.yaml_file import Place, Source
from myoloop.design.design_file import DesignFile, Load
from myoloop.errors import unknown
from myoloop.jit import Bools, Floats, Ints


class Cases(NamedTuple):
    """P postures. Those outside the task only have to be held, intact and empty-handed, and keep the limits."""

    postures: Floats  # (P, N)
    needs: Floats  # (P, L, N) the torque that holds each load there, N·m; the first load is none
    in_task: Bools  # (P,)

    def only(self, rows: Ints) -> "Cases":
        return Cases._make(field[rows] for field in self)

    def joined(self, other: "Cases") -> "Cases":
        return Cases._make(map(np.concatenate, zip(self, other, strict=True)))

    def of_the_task(self) -> "Cases":
        return self.only(np.flatnonzero(self.in_task))


class Task:
    """Checks a design's postures and loads against the robot, and draws cases from them."""

    def __init__(self, robot: Robot, design: DesignFile, source: Source) -> None:
        self._robot, self._source = robot, source
        self._whole = np.where(robot.joints["drive"] != JointDrive.PASSIVE, robot.joint_limits.T, robot.home)
        self._box = self._whole.copy()
        for name, span in design.ranges.items():
            self._box[:, self._joint_at(name, span, ("ranges", name))] = span
        self._named = np.tile(robot.home, (len(design.postures), 1))
        for posture, (label, angles) in zip(self._named, design.postures.items(), strict=True):
            for name, angle in angles.items():
                posture[self._joint_at(name, [angle], ("postures", label, name))] = angle
        self.load_names = ["", *design.loads]
        self._loads = [self._placed(load, ("loads", name)) for name, load in design.loads.items()]

    def joint(self, name: str, place: Place) -> int:
        if name not in self._robot.joint_names:
            raise self._source.error(place, unknown("joint", name, self._robot.joint_names))
        return self._robot.joint_names.index(name)

    def draw(self, count: int, random: np.random.Generator) -> Cases:
        """Return up to `count` postures of the task, and as many from the robot's whole range."""
        task = self._between_named(count, random) if len(self._named) else _in_box(self._box, count, random)
        postures = np.vstack([task, _in_box(self._whole, count, random)])
        return Cases(postures, np.array([self._needs(q) for q in postures]), np.arange(len(postures)) < len(task))

    def _between_named(self, count: int, random: np.random.Generator) -> Floats:
        """The postures themselves, the straight moves between them, and mixtures of them all."""
        named = self._named
        first, second = named[random.integers(len(named), size=(2, count))]
        moves = first + random.random((count, 1)) * (second - first)
        mixtures = random.dirichlet(np.full(len(named), 0.5), count // 4) @ named
        return _distinct(np.vstack([named, mixtures, moves]))[: max(count, len(named))]

    def _needs(self, posture: Floats) -> Floats:
        robot = self._robot
        needs = np.tile(robot.gravity_torque(posture), (len(self.load_names), 1))
        geometry, jacobian = robot.posed(posture), np.zeros((3, robot.model.nv))
        for need, (body, at, force, torque) in zip(needs[1:], self._loads, strict=True):
            point = geometry.data.xpos[body] + geometry.data.xmat[body].reshape(3, 3) @ at
            mujoco.mj_jac(robot.model, geometry.data, jacobian, None, point, body)
            need -= force @ jacobian @ geometry.tangent_matrix() + torque
        return needs

    def _joint_at(self, name: str, angles: Iterable[float], place: Place) -> int:
        joint = self.joint(name, place)
        lower, upper = self._robot.joint_limits[joint]
        for angle in angles:
            if not lower <= angle <= upper:
                raise self._source.error(place, f"{angle:g} is outside its range, {lower:g} to {upper:g} (rad or m)")
        return joint

    def _placed(self, load: Load, place: Place) -> tuple[int, Floats, Floats, Floats]:
        """Return the body, the point on it, the force in the base frame and the joints' torques."""
        model, tip = self._robot.model, self._robot.end_effector
        force, torque = np.add(load.force, load.mass * model.opt.gravity), np.zeros(len(self._robot.joints))
        for name, value in load.torques.items():
            torque[self.joint(name, (*place, "torques", name))] = value
        links = [model.body(body).name for body in range(model.nbody)]
        if load.link in links:
            return links.index(load.link), np.array(load.at), force, torque
        if load.link is not None:
            raise self._source.error((*place, "link"), unknown("link", load.link, links))
        if tip is not None:
            return model.site_bodyid[tip], model.site_pos[tip].copy(), force, torque
        if force.any():
            raise self._source.error(place, "the robot has no `end_effector`, so give the load's `link` and `at`")
        return 0, np.zeros(3), force, torque


def _in_box(box: Floats, count: int, random: np.random.Generator) -> Floats:
    """From corners, through edges and faces, to the inside: muscles are most often weakest at the ends."""
    shares = random.random((count, box.shape[1]))
    at_an_end = random.random(shares.shape) < np.linspace(1.2, -0.2, count)[:, None]
    return _distinct(box[0] + np.where(at_an_end, shares.round(), shares) * (box[1] - box[0]))


def _distinct(postures: Floats) -> Floats:
    return postures[np.sort(np.unique(postures.round(12), axis=0, return_index=True)[1])]
