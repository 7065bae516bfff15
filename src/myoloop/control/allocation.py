"""Tension allocation: the muscle tensions f that make a joint torque τ = −Gᵀf, or come closest.

    minimise  fᵀW₁f + (Gᵀf + τ)ᵀW₂(Gᵀf + τ)   subject to  lower ≤ f ≤ upper,

where G = ∂l/∂θ has a row for each of M muscles and a column for each of N joints, and W₁ and W₂ are diagonal.
"""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from myoloop.body.robot import Robot
from myoloop.control.dual_newton import Demand, Scratch, Search, minimise
from myoloop.control.feasibility import IGNORED, is_feasible
from myoloop.errors import InputError
from myoloop.jit import Bools, Floats, bind, inner_kernel, kernel
from myoloop.sparse import Indices, Pattern, analyse, new_matrix

_LARGEST = 1e30  # of any input, so that no product overflows

# What `_unpack` takes apart. It is few arrays in plain tuples, since numba's cost per call rivals that of a solve.
_Memory = tuple[tuple[Any, ...], Floats, Floats, Floats, Floats]

_INFEASIBLE, _FEASIBLE, _NOT_FINITE, _OUTSIDE_PATTERN = range(4)


class Allocation(NamedTuple):
    """The answer to one request for torque."""

    tension: Floats  # (M,) N
    residual: Floats  # (N,) the torque asked less the torque made, N·m
    feasible: bool  # whether some tensions within the bounds make the torque, on every joint that has weight


class SparseAllocator:
    """Allocates tension for a G of fixed sparsity, in preallocated arrays.

    Weights are scalars or arrays. A solve takes at most `max_steps` Newton steps for the tensions, and as many for
    their feasibility. One that is cut short returns tensions within the bounds, with their true residual.

    Attributes:
        lower, upper: (M,) bounds in N, at first 0 and ∞. Write into them between solves.
        strength, compliance: (M,) W₁⁻¹ and (N,) W₂⁻¹, which may be written too.
        tension: (M,) the latest tensions, N.
        residual: (N,) the torque asked less the torque made, N·m.
        state: all that one solve passes to the next. Restoring it makes the solves that follow bit-identical.
    """

    def __init__(
        self, pattern: Pattern, tension_weight: ArrayLike, torque_weight: ArrayLike, max_steps: int = 100
    ) -> None:
        n_muscles, n_joints = len(pattern.row_start) - 1, len(pattern.diagonal)
        tension_weight, torque_weight = _checked_weights(tension_weight, torque_weight)
        strength = 1 / _one_each(tension_weight, "tension_weight", n_muscles, "muscles")
        weight = _one_each(torque_weight, "torque_weight", n_joints, "joints")
        compliance = np.divide(1, weight, out=np.full(n_joints, IGNORED), where=weight > 1 / IGNORED)

        self.state = np.zeros(2 * n_muscles + n_joints)
        per_muscle, per_joint = np.zeros((8, n_muscles)), np.zeros((6, n_joints))
        self._memory: _Memory = tuple(pattern), self.state, per_muscle, per_joint, np.array([new_matrix(pattern)] * 2)
        soft, rigid, _ = inspect.unwrap(_unpack)(self._memory)  # compiled, it cannot hand arrays to Python
        soft.strength[:], rigid.strength[:] = strength, 1.0
        soft.compliance[:] = rigid.compliance[:] = compliance
        self.lower, self.upper = np.zeros(n_muscles), np.full(n_muscles, np.inf)
        self.tension, self.residual, self.compliance = soft.tension, soft.residual, soft.compliance
        self.strength = soft.strength
        self._sizes = len(pattern.columns), n_joints
        self._max_steps = max_steps

    @classmethod
    def of(cls, robot: Robot) -> Self:
        """For the values of a robot's G, with its file's weights."""
        pattern = analyse(robot.layout.row_start, robot.layout.columns, len(robot.joints))
        return cls(pattern, robot.muscles["effort_weight"], robot.joints["torque_weight"])

    def solve(self, values: Floats, torque: Floats, judge: bool = True) -> bool:
        """Allocate `torque` (N,) for G's CSR `values`, and return whether it is feasible.

        If either holds NaN or infinity, nothing changes and the answer is False. Without `judge` it is always False,
        which saves about half the time.
        """
        if (len(values), len(torque)) != self._sizes:
            raise InputError(f"G's values and the torque need the lengths {self._sizes}: {len(values), len(torque)}")
        return _allocate(self._memory, values, torque, self.lower, self.upper, self._max_steps, judge) == _FEASIBLE

    def bound_to(self, values: Floats, torque: Floats) -> Callable[[], object]:
        """Return a quicker `solve` without `judge`, for arrays that are overwritten in place."""
        return bind(_allocate, self._memory, values, torque, self.lower, self.upper, self._max_steps, False)


class TensionSolver:
    """Allocates tension for a dense G. It finds G's sparsity by itself, and starts each solve from the last.

    Each argument is a scalar, or has one value per muscle (per joint, for `torque_weight`).

    Args:
        min_tension, max_tension: the bounds, N. They may be equal, and `max_tension` may be infinite.
        torque_weight: W₂'s diagonal. A joint of weight 0 is ignored.
        tension_weight: W₁'s diagonal, above 0.
    """

    def __init__(
        self,
        min_tension: ArrayLike,
        max_tension: ArrayLike,
        torque_weight: ArrayLike = 1e6,
        tension_weight: ArrayLike = 1.0,
    ) -> None:
        self._lower, self._upper = _checked_bounds(min_tension, max_tension)
        self._weights = _checked_weights(tension_weight, torque_weight)
        self._seen = np.zeros((0, 0), bool)  # where any G so far has been nonzero

    def solve(self, jacobian: ArrayLike, torque: ArrayLike) -> Allocation:
        """Allocate `torque` (N,), in N·m, for the muscle Jacobian G (M, N), in m."""
        jacobian, torque = _numbers(jacobian, "the muscle Jacobian"), _numbers(torque, "torque")
        if jacobian.ndim != 2 or jacobian.size == 0:
            raise InputError(f"the muscle Jacobian must have the shape (muscles, joints), not {jacobian.shape}")
        if torque.shape != jacobian.shape[1:]:
            raise InputError(f"torque must have the shape {jacobian.shape[1:]}, one per joint, not {torque.shape}")
        if jacobian.shape != self._seen.shape:
            self._adopt(_nonzero(jacobian))

        while (outcome := _allocate_dense(jacobian, torque, *self._arguments)) == _OUTSIDE_PATTERN:
            warm_start = self._allocator.state
            self._adopt(self._seen | _nonzero(jacobian))
            self._allocator.state[:] = warm_start
        if outcome == _NOT_FINITE:
            _require_finite(jacobian, "the muscle Jacobian")
            _require_finite(torque, "torque")
        return Allocation(self._allocator.tension.copy(), self._allocator.residual.copy(), outcome == _FEASIBLE)

    def forget(self) -> None:
        """Make the next solve a cold start."""
        if self._seen.size:
            self._allocator.state[:] = 0.0

    def _adopt(self, nonzero: Bools) -> None:
        """Start afresh, for any G that is zero outside `nonzero`."""
        n_muscles, n_joints = nonzero.shape
        pattern = analyse(np.append(0, nonzero.sum(axis=1).cumsum()), nonzero.nonzero()[1], n_joints)
        allocator = SparseAllocator(pattern, *self._weights)
        lower = _one_each(self._lower, "min_tension", n_muscles, "muscles")
        upper = _one_each(self._upper, "max_tension", n_muscles, "muscles")
        positions = np.flatnonzero(nonzero).astype(np.uint32)
        # There is no deadline here, so the limit is far above what any solve has been seen to need.
        max_steps = 100 + 10 * (n_muscles + n_joints)
        self._arguments = positions, allocator._memory, np.zeros(len(positions)), lower, upper, max_steps
        self._allocator, self._seen = allocator, nonzero


@inner_kernel
def _unpack(memory: _Memory) -> tuple[Search, Search, Scratch]:
    """Return the search for the tensions, the search for their feasibility, and the scratch that they share."""
    _, state, muscles, joints, matrices = memory
    count = muscles.shape[1]
    soft_side, rigid_side, rigid_price = state[:count], state[count : 2 * count], state[2 * count :]
    return (
        Search(soft_side, joints[0], muscles[0], muscles[1], muscles[2], joints[1], joints[2]),
        Search(rigid_side, rigid_price, muscles[3], muscles[4], muscles[5], joints[3], joints[4]),
        Scratch(matrices[0], matrices[1], joints[5], muscles[6], muscles[7]),
    )


@inner_kernel
def _allocate(
    memory: _Memory, values: Floats, torque: Floats, lower: Floats, upper: Floats, max_steps: int, judge: bool
) -> int:
    if not (_is_usable(values) and _is_usable(torque)):
        return _NOT_FINITE
    pattern, demand = Pattern(*memory[0]), Demand(values, torque, lower, upper)
    soft, rigid, scratch = _unpack(memory)
    minimise(pattern, demand, soft, scratch, max_steps)
    return _FEASIBLE if judge and is_feasible(pattern, demand, soft, rigid, scratch, max_steps) else _INFEASIBLE


@kernel
def _allocate_dense(
    jacobian: Floats,
    torque: Floats,
    positions: Indices,
    memory: _Memory,
    values: Floats,
    lower: Floats,
    upper: Floats,
    max_steps: int,
) -> int:
    """Gather G's values from their flat `positions` and allocate, unless G is nonzero elsewhere too."""
    flat = jacobian.reshape(jacobian.size)
    for k in range(len(positions)):
        values[k] = flat[positions[k]]
    if _count_nonzero(values) != _count_nonzero(flat):
        return _OUTSIDE_PATTERN
    return _allocate(memory, values, torque, lower, upper, max_steps, True)


@kernel
def _count_nonzero(values: Floats) -> int:
    """Unlike numba's np.count_nonzero, this compiles to vector instructions."""
    count = 0
    for k in range(len(values)):
        count += values[k] != 0.0
    return count


@inner_kernel
def _is_usable(values: Floats) -> bool:
    usable = True
    for k in range(len(values)):
        usable &= abs(values[k]) < _LARGEST
    return usable


def _numbers(value: ArrayLike, name: str) -> Floats:
    try:
        return np.asarray(value, np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a dense array of numbers: {error}") from None


def _setting(value: ArrayLike, name: str) -> Floats:
    array = _numbers(value, name).copy()
    if array.ndim > 1:
        raise InputError(f"{name} must be a scalar or a vector, not of the shape {array.shape}")
    return array


def _require(holds: Bools, array: Floats, rule: str) -> None:
    if not holds.all():
        index = np.argwhere(~holds)[0].tolist()
        raise InputError(f"{rule}, but is {array[tuple(index)]}" + (f" at {index}" if index else ""))


def _require_finite(array: Floats, name: str) -> None:
    _require(np.abs(array) < _LARGEST, array, f"{name} must be finite")


def _nonzero(jacobian: Floats) -> Bools:
    # Checked first, or one G full of NaN would leave the pattern dense for good.
    _require_finite(jacobian, "the muscle Jacobian")
    return jacobian != 0


def _one_each(array: Floats, name: str, count: int, things: str) -> Floats:
    if array.shape not in ((), (count,)):
        raise InputError(f"{name} has {len(array)} values, but there are {count} {things}")
    return np.full(count, array)


def _checked_bounds(min_tension: ArrayLike, max_tension: ArrayLike) -> tuple[Floats, Floats]:
    lower, upper = _setting(min_tension, "min_tension"), _setting(max_tension, "max_tension")
    _require_finite(lower, "min_tension")
    if lower.ndim:
        upper = _one_each(upper, "max_tension", len(lower), "in min_tension")
    _require(upper >= lower, upper, "max_tension must be at least min_tension")
    return lower, np.where(upper < _LARGEST, upper, np.inf)


def _checked_weights(tension_weight: ArrayLike, torque_weight: ArrayLike) -> tuple[Floats, Floats]:
    tension, torque = _setting(tension_weight, "tension_weight"), _setting(torque_weight, "torque_weight")
    _require((tension > 1 / _LARGEST) & (tension < _LARGEST), tension, "tension_weight must be finite and above 0")
    _require((torque >= 0) & (torque < _LARGEST), torque, "torque_weight must be finite and at least 0")
    return tension, torque
