"""Which postures a robot may explore: those that it can hold with strength to spare, and in which it hits nothing."""

import copy

import mujoco
import numpy as np

from myoloop.body.geometry import Geometry
from myoloop.body.robot import JointDrive, Robot, tension_range
from myoloop.control.allocation import SparseAllocator
from myoloop.jit import Bools, Floats, Records, kernel

_TRIES = 3  # the allocator takes no more steps at a time than a tick has room for


class Room:
    """A question takes about as long as a tick, so it can be asked between two.

    Links are kept `clearance` apart, in m, even those that a simulator lets pass through each other. Two that are
    nearer at home may come to half of that distance. If they touch there, or share a joint, they are not watched.
    """

    def __init__(self, robot: Robot, spare: float, clearance: float) -> None:
        self._robot, self._spare, self._clearance = robot, spare, clearance
        self._geometry = Geometry(_self_colliding(robot.model, clearance), robot.layout, robot.ripple)
        self._allocator = SparseAllocator.of(robot)
        self._still, self._torque = np.zeros((2, len(robot.joints)))
        is_servo = robot.joints["drive"] == JointDrive.SERVO
        self._servo_torques = np.where(is_servo, (1 - spare) * robot.joints["servo_torque"], np.inf)
        self._geometry.update(robot.home)
        self._leeways = {
            pair: -np.inf if gap <= 0 or _are_joined(robot.model, *pair) else gap / 2
            for pair, gap in self._gaps().items()
        }

    @property
    def lengths(self) -> Floats:
        """(M,) the paths in the posture that was last asked about."""
        return self._geometry.lengths.copy()

    def obstacle(self, posture: Floats, lost: Bools) -> str | None:
        """Say what is wrong with θ when some muscles (M,) are lost, if anything is."""
        robot, geometry, allocator = self._robot, self._geometry, self._allocator
        geometry.update(posture)
        for pair, gap in self._gaps().items():
            if gap < self._leeways.get(pair, self._clearance):
                return "{} would come too near {}".format(*(robot.model.body(link).name for link in pair))
        geometry.inverse_dynamics(self._still, self._still, self._torque)
        allocator.lower[:], allocator.upper[:] = _spared_bounds(robot.muscles, geometry.lengths, self._spare) * ~lost
        if not any(allocator.solve(geometry.jacobian, self._torque) for _ in range(_TRIES)):
            weakest = np.argmax(np.abs(allocator.residual) * (robot.joints["drive"] == JointDrive.MUSCLES))
            return f"the muscles could not hold {robot.joint_names[weakest]} with strength to spare"
        if (is_weak := np.abs(allocator.residual) > self._servo_torques).any():
            return f"the servo could not hold {robot.joint_names[is_weak.argmax()]} with strength to spare"
        return None

    def _gaps(self) -> dict[tuple[int, int], float]:
        """The least distance between each two links that are near each other."""
        model, data = self._geometry.model, self._geometry.data
        mujoco.mj_collision(model, data)
        pairs, gaps = np.sort(model.geom_bodyid[data.contact.geom], axis=1).tolist(), data.contact.dist.tolist()
        return {(first, second): gap for gap, (first, second) in sorted(zip(gaps, pairs, strict=True), reverse=True)}


def _are_joined(model: mujoco.MjModel, inner: int, outer: int) -> bool:
    """Whether no solid link lies between two, as across the several hinges of a wrist."""
    parent, is_solid = model.body_parentid[outer], model.body_contype != 0
    while parent > inner and not is_solid[parent]:
        parent = model.body_parentid[parent]
    return bool(parent == inner)


def _self_colliding(original: mujoco.MjModel, margin: float) -> mujoco.MjModel:
    model = copy.copy(original)
    for kind in ("geom", "body"):
        getattr(model, f"{kind}_conaffinity")[:] |= getattr(model, f"{kind}_contype")
        getattr(model, f"{kind}_margin")[:] = margin
    model.pair_margin[:] = margin
    return model


@kernel
def _spared_bounds(muscles: Records, paths: Floats, spare: float) -> Floats:
    bounds = np.zeros((2, len(muscles)))
    for index, muscle in enumerate(muscles):
        least, most = tension_range(muscle, paths[index], 0.0)
        bounds[0, index], bounds[1, index] = least, most - spare * (most - least)
    return bounds
