"""Whether the muscles that are left can hold a posture, and tell where the joints are."""

from typing import Any, NamedTuple

import numpy as np

from myoloop.body.limbs import joint_limbs
from myoloop.body.robot import JointDrive, Robot, tension_range
from myoloop.control.allocation import SparseAllocator
from myoloop.control.feasibility import IGNORED
from myoloop.jit import Bools, Floats, Records, bind, inner_kernel
from myoloop.sparse import Pattern, add_gram, analyse, factorise, inverse_diagonal, new_matrix

MARGIN = 0.3  # of the others' strength: a move is accepted with this to spare, and stopped with half of it
_LENGTH_ERROR = 1e-3  # m
_VAGUEST = 0.15  # rad, the σ that such errors may leave in a joint


class Lack(NamedTuple):
    """What the muscles that are left cannot do for a joint."""

    deed: str
    joint: int


class Reserve:
    """Judges the muscle-driven joints of the limbs that have lost a muscle. It keeps nothing between questions."""

    def __init__(self, robot: Robot) -> None:
        self._robot, self._geometry, self._limbs = robot, robot.new_geometry(), joint_limbs(robot)
        pattern = analyse(robot.layout.row_start, robot.layout.columns, len(robot.joints))
        self._allocator = SparseAllocator(pattern, 1.0, robot.joints["torque_weight"])
        self._compliance = self._allocator.compliance.copy()
        self._still, self._torque, self._variance = np.zeros((3, len(robot.joints)))
        self._weights = np.zeros(len(robot.muscles))
        self._assess = bind(
            _assess, robot.muscles, robot.joints, tuple(pattern), self._geometry.lengths,
            self._geometry.jacobian, self._weights, new_matrix(pattern), new_matrix(pattern),
            self._allocator.lower, self._allocator.upper, self._variance, later=(float,),
        )  # fmt: skip
        self.lack(np.zeros(len(robot.muscles), bool), robot.home, 0.0)  # so that it is compiled

    def joints(self, lost: Bools) -> Bools:
        """(N,) the joints that are affected by the loss of some muscles (M,)."""
        layout, is_hit = self._robot.layout, np.zeros(len(self._limbs), bool)
        is_hit[self._limbs[layout.columns[lost[layout.rows]]]] = True
        return is_hit[self._limbs] & (self._robot.joints["drive"] == JointDrive.MUSCLES)

    def lack(self, lost: Bools, posture: Floats, margin: float, tensions: Floats | None = None) -> Lack | None:
        """Say what the others cannot do at θ, with a share `margin` of their strength and of their sight to spare.

        They are to bear gravity, or else the torque of `tensions` (M,), which includes whatever the limb carries.
        """
        geometry, allocator, layout, judged = self._geometry, self._allocator, self._robot.layout, self.joints(lost)
        geometry.update(posture)
        if tensions is None:
            geometry.inverse_dynamics(self._still, self._still, self._torque)
        else:
            self._torque[:] = -np.bincount(layout.columns, geometry.jacobian * tensions[layout.rows], len(posture))
        self._weights[:] = ~lost / _LENGTH_ERROR**2
        self._assess(margin)
        allocator.state[:], allocator.compliance[:] = 0.0, np.where(judged, self._compliance, IGNORED)
        if not allocator.solve(geometry.jacobian, self._torque):
            return Lack("hold", int(np.argmax(judged * np.abs(allocator.residual))))
        if (variance := judged * self._variance).max() > (_VAGUEST * (1.0 - margin)) ** 2:
            return Lack("tell the angle of", int(variance.argmax()))
        return None


@inner_kernel
def _assess(
    muscles: Records,
    joints: Records,
    pattern_arrays: tuple[Any, ...],
    lengths: Floats,
    jacobian: Floats,
    weights: Floats,
    information: Floats,
    factor: Floats,
    lower: Floats,
    upper: Floats,
    variance: Floats,
    margin: float,
) -> None:
    """Fill the tensions open to each muscle, and diag((GᵀWG)⁻¹)."""
    for index, muscle in enumerate(muscles):
        least, most = tension_range(muscle, lengths[index], 0.0)
        is_left = weights[index] > 0.0
        lower[index], upper[index] = is_left * least, is_left * (most - margin * (most - least))
    pattern = Pattern(*pattern_arrays)
    information[:] = 0.0
    for index, joint in enumerate(joints):
        information[pattern.diagonal[index]] = 1e6 if joint.encoder else 1e-2
    add_gram(pattern, jacobian, weights, information)
    factorise(pattern, information, factor)
    inverse_diagonal(pattern, factor, variance)
