"""Pushes, payloads, tables and straps. They reach the skeleton as joint torques, so both simulators feel the same."""

from dataclasses import dataclass

import mujoco
import numpy as np

from myoloop.body.geometry import mass_matrix
from myoloop.jit import Floats

_GRIP_PHASE_PER_STEP = 0.3  # rad: as stiff a grip as an explicit step carries with room to spare
_TABLE_FRICTION = 0.5


@dataclass
class Point:
    """A point on one of the model's bodies."""

    model: mujoco.MjModel
    data: mujoco.MjData
    body: int
    offset: Floats

    def position(self) -> Floats:
        return self.data.xpos[self.body] + self.data.xmat[self.body].reshape(3, 3) @ self.offset

    def jacobian(self) -> Floats:
        jacobian = np.empty((3, self.model.nv))
        mujoco.mj_jac(self.model, self.data, jacobian, None, self.position(), self.body)
        return jacobian

    def grip(self, mass: float, dt: float) -> tuple[float, float]:
        """The stiffness and damping of a firm, well-damped spring between this point and a mass."""
        jacobian = self.jacobian()
        mobility = jacobian @ np.linalg.solve(mass_matrix(self.model, self.data), jacobian.T)
        reduced_mass, frequency = 1 / (1 / mass + np.trace(mobility)), _GRIP_PHASE_PER_STEP / dt
        return reduced_mass * frequency**2, 2 * reduced_mass * frequency


@dataclass(eq=False)
class Push:
    """A constant force in N, in the base's frame, for the seconds that remain."""

    point: Point
    force: Floats
    remaining: float

    def torque(self, dt: float) -> Floats:
        self.remaining -= dt
        return self.force @ self.point.jacobian()


class Payload:
    """A point mass, gripped by a stiff, well-damped spring. It has weight, inertia and momentum."""

    remaining = np.inf

    def __init__(self, point: Point, mass: float, velocity: Floats, dt: float) -> None:
        self.point, self.mass = point, mass
        self.position, self.velocity = point.position(), velocity + point.jacobian() @ point.data.qvel
        self._stiffness, self._damping = point.grip(mass, dt)

    def torque(self, dt: float) -> Floats:
        jacobian = self.point.jacobian()
        slip = self.velocity - jacobian @ self.point.data.qvel
        force = self._stiffness * (self.position - self.point.position()) + self._damping * slip
        self.velocity += (self.point.model.opt.gravity - force / self.mass) * dt
        self.position += self.velocity * dt
        return force @ jacobian


class Table:
    """A level surface that one point cannot pass from above, with Coulomb friction."""

    remaining = np.inf

    def __init__(self, point: Point, height: float, dt: float) -> None:
        self.point, self.height = point, height
        self._stuck_at = point.position()
        self._stiffness, self._damping = point.grip(np.inf, dt)

    def torque(self, dt: float) -> Floats:
        position, jacobian = self.point.position(), self.point.jacobian()
        self._stuck_at[2] = self.height
        spring = self._stiffness * (self._stuck_at - position)
        force = spring - self._damping * jacobian @ self.point.data.qvel
        force[2] = max(force[2], 0.0) * (position[2] < self.height)
        if (sideways := np.hypot(*force[:2])) > _TABLE_FRICTION * force[2]:
            force[:2] *= _TABLE_FRICTION * force[2] / sideways
            self._stuck_at = position + force / self._stiffness
        return force @ jacobian


class Strap:
    """Holds one point where it is, by a stiff, well-damped spring. `load` is the point's last force on it, in N."""

    def __init__(self, point: Point, dt: float) -> None:
        self.point, self.anchor, self.load = point, point.position(), np.zeros(3)
        self._stiffness, self._damping = point.grip(np.inf, dt)

    def torque(self, dt: float) -> Floats:
        jacobian = self.point.jacobian()
        velocity = jacobian @ self.point.data.qvel
        self.load = self._stiffness * (self.point.position() - self.anchor) + self._damping * velocity
        return -self.load @ jacobian
