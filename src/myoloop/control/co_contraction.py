"""The least tensions f that make a torque τ and give some stiffnesses s*.

    minimise  fᵀW₁f   subject to  −Gᵀf = τ,   s(f) = s*,   least ≤ f ≤ most

    s = 1 / aᵀK⁻¹a        K = Gᵀ·diag(kₛ)·G        1/kₛ = 1/k + 1/(∂f/∂n)

a is the joint torque of a unit load, so s is that load over the deflection along it, with every joint free to give.
Each muscle is the stiffness law's k in series with its elastic element, which stiffens with tension.
"""

import math

import numpy as np

from myoloop.body.robot import in_series
from myoloop.body.winch import elastic_stiffness
from myoloop.jit import Floats, Records, inner_kernel, kernel
from myoloop.sparse import dot

_MOST_STEPS = 40
_CONVERGED = 1e-4  # of a muscle's greatest tension
_CENTRING = 0.15  # the share of the barrier that each step keeps
_LEAST_BARRIER = 1e-7
_TO_THE_BOUND = 0.99
# Both kinds of constraint give a little, so there is always an answer. Torque comes first, then stiffness.
_TORQUE_GIVE, _STIFFNESS_GIVE = 1e-10, 1e-5
_LONGEST_STRIDE = 0.5  # in the logarithm of a stiffness


@kernel
def co_contract(
    muscles: Records, gains: Floats, bounds: Floats, arms: Floats, torque: Floats, loads: Floats, wanted: Floats
) -> Floats:
    """Return (M,) the tensions in N, or those that come nearest to s*, by a primal-dual interior-point method.

    Args:
        gains: (M,) k in N/m.
        bounds: (2, M) the least and the most tension, in N, which must differ.
        arms: (M, N) G.
        torque: (N,) τ.
        loads, wanted: (P, N) each a, and (P,) each s*.
    """
    count, joints = arms.shape
    size = joints + len(loads)
    least, most = bounds[0], bounds[1]
    tension, step, slope, curvature = np.empty(count), np.empty(count), np.empty(count), np.empty(count)
    prices = np.empty((2, count))  # of the bounds
    rows, strains = np.zeros((size, count)), np.empty((len(loads), count))  # the constraints' gradients
    system, multipliers, shortfall = np.empty((size, size)), np.zeros(size), np.empty(size)
    strength, levers = most.max(), np.full(joints, 1e-9)
    for m in range(count):
        tension[m] = least[m] + 0.2 * (most[m] - least[m])
        prices[0, m], prices[1, m] = 0.1 / (tension[m] - least[m]), 0.1 / (most[m] - tension[m])
        for j in range(joints):
            levers[j] += abs(arms[m, j]) * strength
    for m in range(count):
        for j in range(joints):
            rows[j, m] = arms[m, j] / levers[j]

    for _ in range(_MOST_STEPS):
        reached, gap = _deflect(muscles, gains, arms, tension, loads, strains), 0.0
        for m in range(count):
            gap += (prices[0, m] * (tension[m] - least[m]) + prices[1, m] * (most[m] - tension[m])) / (2 * count)
        barrier = max(_CENTRING * gap, _LEAST_BARRIER)
        for j in range(joints):
            shortfall[j] = torque[j] / levers[j]
        for p in range(len(loads)):
            shortfall[joints + p] = min(max(math.log(wanted[p] / reached[p]), -_LONGEST_STRIDE), _LONGEST_STRIDE)
        for m, muscle in enumerate(muscles):
            below, above, weight = tension[m] - least[m], most[m] - tension[m], muscle.effort_weight / strength**2
            slope[m] = weight * tension[m] - barrier / below + barrier / above
            curvature[m] = weight + prices[0, m] / below + prices[1, m] / above
            for j in range(joints):
                shortfall[j] += rows[j, m] * tension[m]
            elastic, series = elastic_stiffness(muscle, tension[m]), in_series(muscle, gains[m], tension[m])
            for p in range(len(loads)):
                rows[joints + p, m] = row = -reached[p] * muscle.elastic_rate * (strains[p, m] * series / elastic) ** 2
                # With each muscle's share of the load fixed, the Hessian is diagonal, and no less than the true one.
                curvature[m] -= 2.0 * max(multipliers[joints + p], 0.0) * row * muscle.elastic_rate / elastic
        _newton_step(rows, joints, slope, curvature, shortfall, system, multipliers, step)
        if _advance(least, most, barrier, step, tension, prices) < _CONVERGED * strength and gap < 10 * _LEAST_BARRIER:
            break
    return tension


@kernel
def stiffnesses(muscles: Records, gains: Floats, arms: Floats, tension: Floats, loads: Floats) -> Floats:
    """(P,) s at some tensions."""
    return _deflect(muscles, gains, arms, tension, loads, np.empty((len(loads), len(muscles))))


@kernel
def _deflect(muscles: Records, gains: Floats, arms: Floats, tension: Floats, loads: Floats, strains: Floats) -> Floats:
    """Return (P,) s, and fill `strains` (P, M) with G·K⁻¹a: how far each unit load lengthens each muscle."""
    count, joints = arms.shape
    matrix, deflection, reached = np.zeros((joints, joints)), np.empty(joints), np.empty(len(loads))
    for j in range(joints):
        matrix[j, j] = 1e-9  # a joint may have lost all its muscles
    for m in range(count):
        _add_outer(arms[m], in_series(muscles[m], gains[m], tension[m]), matrix)
    _factorise(matrix)
    for p, load in enumerate(loads):
        for j in range(joints):
            deflection[j] = load[j]
        _solve(matrix, deflection)
        reached[p] = 1.0 / (dot(load, deflection) + 1e-12)
        for m in range(count):
            strains[p, m] = dot(arms[m], deflection)
    return reached


@inner_kernel
def _newton_step(
    rows: Floats,
    joints: int,
    slope: Floats,
    curvature: Floats,
    shortfall: Floats,
    system: Floats,
    multipliers: Floats,
    step: Floats,
) -> None:
    """(A·H⁻¹·Aᵀ + give)·y = r − A·H⁻¹·g, and then Δf = −H⁻¹·(g + Aᵀy)."""
    system[:] = 0.0
    for row in range(len(rows)):
        system[row, row], multipliers[row] = _TORQUE_GIVE if row < joints else _STIFFNESS_GIVE, shortfall[row]
        for m in range(len(step)):
            multipliers[row] -= rows[row, m] * slope[m] / curvature[m]
    for m in range(len(step)):
        _add_outer(rows[:, m], 1.0 / curvature[m], system)
    _factorise(system)
    _solve(system, multipliers)
    for m in range(len(step)):
        step[m] = -(slope[m] + dot(rows[:, m], multipliers)) / curvature[m]


@inner_kernel
def _advance(least: Floats, most: Floats, barrier: float, step: Floats, tension: Floats, prices: Floats) -> float:
    """Take as much of the step as stays inside the bounds. Return the greatest change that it asked for, in N."""
    share, longest = 1.0, 0.0
    for m, change in enumerate(step):
        room = most[m] - tension[m] if change > 0.0 else tension[m] - least[m]
        share, longest = min(share, _TO_THE_BOUND * room / (abs(change) + 1e-30)), max(longest, abs(change))
    for m, change in enumerate(step):
        below, above = tension[m] - least[m], most[m] - tension[m]
        prices[0, m] = max((barrier - prices[0, m] * change) / below, (1.0 - _TO_THE_BOUND) * prices[0, m])
        prices[1, m] = max((barrier + prices[1, m] * change) / above, (1.0 - _TO_THE_BOUND) * prices[1, m])
        tension[m] += share * change
    return longest


@inner_kernel
def _add_outer(vector: Floats, weight: float, lower: Floats) -> None:
    for row in range(len(vector)):
        if vector[row] != 0.0:
            for column in range(row + 1):
                lower[row, column] += weight * vector[row] * vector[column]


@inner_kernel
def _factorise(lower: Floats) -> None:
    """Cholesky's method, in place. LAPACK's overhead is more than the work on a limb's matrix."""
    for row in range(len(lower)):
        for column in range(row + 1):
            rest = lower[row, column] - dot(lower[row, :column], lower[column, :column])
            lower[row, column] = rest / lower[column, column] if column < row else math.sqrt(max(rest, 1e-30))


@inner_kernel
def _solve(factor: Floats, vector: Floats) -> None:
    for row in range(len(vector)):
        vector[row] = (vector[row] - dot(factor[row, :row], vector[:row])) / factor[row, row]
    for row in range(len(vector) - 1, -1, -1):
        vector[row] = (vector[row] - dot(factor[row + 1 :, row], vector[row + 1 :])) / factor[row, row]
