"""The independent joint coordinates θ, and how MuJoCo's own positions and velocities follow from them.

A revolute or prismatic joint is one coordinate, and a coupled joint is a polynomial of one. A ball joint is a rotation
vector (`_rx`, `_ry`, `_rz`), and a free joint a position (`_x`, `_y`, `_z`) and a rotation vector. MuJoCo's
velocities are T(θ)·θ̇, and T is sparse.
"""

import math

import mujoco
import numpy as np
from numpy.polynomial import Polynomial
from scipy.spatial.transform import Rotation

from myoloop.errors import InputError
from myoloop.jit import Floats, Ints, Records, inner_kernel

_SCALAR = np.dtype([("qpos", int), ("coordinate", int), ("entry", int)], align=True)
_ENTRY = np.dtype([("dof", int), ("coordinate", int)], align=True)
_GIVE = 0.02  # rad, or a tenth as many m, by which a fitted coupling may pass its follower's stops
_UNLIMITED_TURN = math.pi
_UNLIMITED_TRAVEL = 1.0  # m


class Coordinates:
    """The map from θ (N,) to MuJoCo's `qpos`. A free joint that no tendon crosses is not part of the robot."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self.names: list[str] = []
        self.joint_ids: list[int] = []
        self.is_angle: list[bool] = []
        self.is_limited: list[bool] = []
        self.hard_limits: list[tuple[float, float]] = []
        self._model = model
        self._leaders = _leaders(model)
        self._entries: list[tuple[int, int]] = []
        self._scalars: list[tuple[int, int, int]] = []
        self._rotations: list[tuple[int, int, int]] = []
        self._polynomials: list[Polynomial] = []

        for joint in range(model.njnt):
            if joint not in self._leaders:
                self._add_independent(joint)
        self.coupled_names = [model.joint(joint).name for joint in self._leaders]
        self.coupled_qpos = model.jnt_qposadr[list(self._leaders)].astype(int)
        for joint in self._leaders:
            leader, polynomial = self._follow(joint)
            coordinate = self.joint_ids.index(leader) if leader >= 0 else 0
            self._add_scalar(model.jnt_qposadr[joint], model.jnt_dofadr[joint], coordinate, polynomial)
            if leader >= 0 and model.jnt_limited[joint]:
                self._narrow(coordinate, joint, polynomial)

        self.entries = np.array(self._entries, _ENTRY)  # where T is not zero
        self.scalars = np.array(self._scalars, _SCALAR)
        self.rotations = np.array(self._rotations, _SCALAR)
        self.polynomials = np.zeros((len(self._scalars), max((len(p) for p in self._polynomials), default=1)))
        for row, polynomial in zip(self.polynomials, self._polynomials, strict=True):
            row[: len(polynomial)] = polynomial.coef

    def from_qpos(self, qpos: Floats) -> Floats:
        """Return θ for MuJoCo's positions."""
        q = np.empty(len(self.names))
        independent = self.scalars[: len(self.scalars) - len(self.coupled_names)]
        q[independent["coordinate"]] = qpos[independent["qpos"]]
        for address, first, _ in self._rotations:
            q[first : first + 3] = Rotation.from_quat(qpos[address : address + 4], scalar_first=True).as_rotvec()
        return q

    def _add_independent(self, joint: int) -> None:
        model, identity = self._model, Polynomial([0, 1])
        kind, qpos, dof = model.jnt_type[joint], model.jnt_qposadr[joint], model.jnt_dofadr[joint]
        stops = tuple(model.jnt_range[joint]) if model.jnt_limited[joint] else None
        if kind == mujoco.mjtJoint.mjJNT_FREE:
            if dof not in model.ten_J_colind:
                return
            for axis, start in enumerate(model.qpos0[qpos : qpos + 3]):
                reach = (start - _UNLIMITED_TRAVEL, start + _UNLIMITED_TRAVEL)
                self._add_scalar(qpos + axis, dof + axis, self._name(joint, "_" + "xyz"[axis], False, reach), identity)
            self._add_rotation(joint, qpos + 3, dof + 3, _UNLIMITED_TURN)
        elif kind == mujoco.mjtJoint.mjJNT_BALL:
            self._add_rotation(joint, qpos, dof, stops[1] if stops else _UNLIMITED_TURN)
        else:
            is_angle = kind == mujoco.mjtJoint.mjJNT_HINGE
            span = _UNLIMITED_TURN if is_angle else _UNLIMITED_TRAVEL
            self._add_scalar(qpos, dof, self._name(joint, "", is_angle, stops or (-span, span)), identity)

    def _name(self, joint: int, suffix: str, is_angle: bool, limits: tuple[float, float]) -> int:
        self.names.append(self._model.joint(joint).name + suffix)
        self.joint_ids.append(joint)
        self.is_angle.append(is_angle)
        self.is_limited.append(bool(self._model.jnt_limited[joint]))
        self.hard_limits.append(limits)
        return len(self.names) - 1

    def _add_scalar(self, qpos: int, dof: int, coordinate: int, polynomial: Polynomial) -> None:
        self._scalars.append((qpos, coordinate, len(self._entries)))
        self._polynomials.append(polynomial)
        self._entries.append((dof, coordinate))

    def _add_rotation(self, joint: int, qpos: int, dof: int, cone: float) -> None:
        half_side = cone / math.sqrt(3)  # the largest box inside the joint's cone
        first, _, _ = (self._name(joint, "_r" + axis, True, (-half_side, half_side)) for axis in "xyz")
        self._rotations.append((qpos, first, len(self._entries)))
        self._entries += [(dof + row, first + column) for row in range(3) for column in range(3)]

    def _narrow(self, coordinate: int, follower: int, polynomial: Polynomial) -> None:
        """A leader can go no further than its follower's own stops let it."""
        low, high = self._model.jnt_range[follower]
        give = _GIVE * (1.0 if self._model.jnt_type[follower] == mujoco.mjtJoint.mjJNT_HINGE else 0.1)
        grid = np.linspace(*self.hard_limits[coordinate], num=1001)
        allowed = grid[(polynomial(grid) >= low - give) & (polynomial(grid) <= high + give)]
        if 1 < len(allowed) < len(grid):
            self.hard_limits[coordinate], self.is_limited[coordinate] = (allowed[0], allowed[-1]), True

    def _follow(self, joint: int) -> tuple[int, Polynomial]:
        """Compose a chain of couplings down to an independent joint, or to −1 for a locked one."""
        polynomial = Polynomial([0, 1])
        for _ in range(len(self._leaders) + 1):
            if joint not in self._leaders:
                return joint, polynomial
            joint, link = self._leaders[joint]
            polynomial = polynomial(link).trim()
        raise InputError(f"joint {self._model.joint(joint).name} is coupled to itself through a loop of couplings")


def _couplings(model: mujoco.MjModel) -> Ints:
    is_enabled = not model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_EQUALITY
    return np.flatnonzero((model.eq_type == mujoco.mjtEq.mjEQ_JOINT) & model.eq_active0.astype(bool) & is_enabled)


def followers(model: mujoco.MjModel) -> list[int]:
    """The joint that follows in each coupling."""
    return model.eq_obj1id[_couplings(model)].tolist()


def _leaders(model: mujoco.MjModel) -> dict[int, tuple[int, Polynomial]]:
    """Map each coupled joint to its leader and its polynomial: y − y₀ = p(x − x₀)."""
    leaders = {}
    for index in _couplings(model):
        follower, leader = int(model.eq_obj1id[index]), int(model.eq_obj2id[index])
        y0, x0 = model.qpos0[model.jnt_qposadr[[follower, leader]]]
        shifted = Polynomial([-x0, 1] if leader >= 0 else [0])
        leaders[follower] = leader, Polynomial(model.eq_data[index, :5])(shifted) + y0
    return leaders


@inner_kernel
def place(
    scalars: Records, polynomials: Floats, rotations: Records, q: Floats, posture: Floats, qpos: Floats, tangent: Floats
) -> None:
    """Copy the posture θ, and fill MuJoCo's `qpos` and the values of T for it."""
    for index in range(len(q)):
        posture[index] = q[index]
    for row in range(len(scalars)):
        x, value, slope = q[scalars[row].coordinate], 0.0, 0.0
        for power in range(polynomials.shape[1] - 1, -1, -1):
            slope = slope * x + value
            value = value * x + polynomials[row, power]
        qpos[scalars[row].qpos] = value
        tangent[scalars[row].entry] = slope
    for ball in rotations:
        _place_rotation(q[ball.coordinate :], qpos[ball.qpos :], tangent[ball.entry :])


@inner_kernel
def _place_rotation(r: Floats, quaternion: Floats, tangent: Floats) -> None:
    """exp(r), and SO(3)'s right Jacobian, which turns ṙ into the body's own angular velocity."""
    angle = max(math.sqrt(r[0] ** 2 + r[1] ** 2 + r[2] ** 2), 1e-9)
    sinc, half_sinc = math.sin(angle) / angle, math.sin(angle / 2) / angle
    quaternion[0] = math.cos(angle / 2)
    for i in range(3):
        quaternion[1 + i] = half_sinc * r[i]
        for j in range(3):
            tangent[3 * i + j] = (1.0 - sinc) * r[i] * r[j] / angle**2
        tangent[3 * i + i] += sinc
        tangent[3 * i + (i + 1) % 3] += 2.0 * half_sinc**2 * r[(i + 2) % 3]
        tangent[3 * i + (i + 2) % 3] -= 2.0 * half_sinc**2 * r[(i + 1) % 3]
