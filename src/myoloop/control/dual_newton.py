"""Newton's method on the dual of  min fᵀW₁f + rᵀW₂r,  where r = Gᵀf + τ  and  lower ≤ f ≤ upper.

Given a price λ on each joint's torque, every muscle decides alone: f = clip(wish), with wish = −W₁⁻¹Gλ. The best
prices make the dual's gradient r − W₂⁻¹λ vanish. That gradient is piecewise linear in λ, with the slope
−(W₂⁻¹ + GᵀW₁⁻¹G) summed over the free muscles. So one step is exact once it is known which muscles are free, and a
line search makes the steps find them from any start.
"""

from typing import NamedTuple

import numpy as np

from myoloop.jit import Floats, inner_kernel
from myoloop.sparse import Pattern, add_gram, factorise, multiply, multiply_transposed, solve

_AT_LOWER, _FREE, _AT_UPPER = -1.0, 0.0, 1.0
_TENSION_TOLERANCE = 1e-6  # N
_MAX_TRIAL_LENGTHS = 100
_LEAST_DAMPING = 1e-14  # keeps the Hessian definite where rounding would lose the compliance


class Demand(NamedTuple):
    """What is asked of the muscles."""

    values: Floats  # G's CSR values, m
    torque: Floats  # (N,) N·m
    lower: Floats  # (M,) N
    upper: Floats  # (M,) N


class Search(NamedTuple):
    """One choice of weights, and the point that the steps have reached."""

    side: Floats  # (M,) at the lower bound, free or at the upper bound. It is the warm start, and zeros are a cold one.
    price: Floats  # (N,) λ
    strength: Floats  # (M,) W₁⁻¹
    tension: Floats  # (M,) N
    wish: Floats  # (M,) N
    compliance: Floats  # (N,) W₂⁻¹
    residual: Floats  # (N,) N·m


class Scratch(NamedTuple):
    """Working memory of one step."""

    hessian: Floats
    factor: Floats
    direction: Floats  # (N,) the Newton step in λ
    rate: Floats  # (M,) how far that step moves each wish, N
    free_strength: Floats  # (M,) the weights in `hessian`


@inner_kernel
def minimise(pattern: Pattern, demand: Demand, search: Search, scratch: Scratch, max_steps: int) -> None:
    """Step until the tensions are optimal, or `max_steps` times. Either way they end within their bounds."""
    done = first_step(pattern, demand, search, scratch)
    for _ in range(max_steps - 1):
        if done:
            break
        done = next_step(pattern, demand, search, scratch)


@inner_kernel
def first_step(pattern: Pattern, demand: Demand, search: Search, scratch: Scratch) -> bool:
    """Solve as if every muscle stayed on the side it was on. Return whether the result is optimal.

    The last prices would be a worse start: out of reach they are huge, so a slight change of G scatters the wishes.
    """
    search.price[:] = 0.0
    for i in range(len(search.side)):
        if search.side[i] == _AT_UPPER and demand.upper[i] == np.inf:
            search.side[i] = _FREE
        bound = demand.lower[i] if search.side[i] == _AT_LOWER else demand.upper[i]
        search.tension[i] = 0.0 if search.side[i] == _FREE else bound
        search.wish[i] = 0.0
    _update_residual(pattern, demand, search)
    _find_direction(pattern, demand, search, scratch, True)
    _advance(pattern, demand, search, scratch, 1.0)
    return _gap_is_closed(search)


@inner_kernel
def next_step(pattern: Pattern, demand: Demand, search: Search, scratch: Scratch) -> bool:
    """Move to the best prices along Newton's direction. Return whether the result is optimal."""
    _find_direction(pattern, demand, search, scratch, False)
    # With extreme weights, rounding holds the gap open although the tensions have stopped moving.
    settled = _step_is_negligible(demand, search, scratch)
    _advance(pattern, demand, search, scratch, 1.0 if settled else _best_length(demand, search, scratch))
    return settled or _gap_is_closed(search)


@inner_kernel
def _gradient(search: Search, joint: int) -> float:
    return search.residual[joint] - search.compliance[joint] * search.price[joint]


@inner_kernel
def _clip(demand: Demand, muscle: int, wish: float) -> float:
    return min(max(wish, demand.lower[muscle]), demand.upper[muscle])


@inner_kernel
def _wishes_at(pattern: Pattern, demand: Demand, search: Search, price: Floats, out: Floats) -> None:
    multiply(pattern, demand.values, price, out)
    for i in range(len(out)):
        out[i] *= -search.strength[i]


@inner_kernel
def _update_residual(pattern: Pattern, demand: Demand, search: Search) -> None:
    multiply_transposed(pattern, demand.values, search.tension, search.residual)
    for j in range(len(search.residual)):
        search.residual[j] += demand.torque[j]


@inner_kernel
def _weigh_free(search: Search, free_strength: Floats) -> bool:
    """Return whether other muscles are free than at the last step."""
    has_changed = False
    for i in range(len(free_strength)):
        strength = search.strength[i] * (search.side[i] == _FREE)
        has_changed |= strength != free_strength[i]
        free_strength[i] = strength
    return has_changed


@inner_kernel
def _find_direction(pattern: Pattern, demand: Demand, search: Search, scratch: Scratch, is_first: bool) -> None:
    hessian, factor, direction, rate, free_strength = scratch
    if _weigh_free(search, free_strength) or is_first:  # a step that only corrects rounding keeps the factor
        hessian[:] = 0.0
        add_gram(pattern, demand.values, free_strength, hessian)
        for j, diagonal in enumerate(pattern.diagonal):
            hessian[diagonal] += max(search.compliance[j], _LEAST_DAMPING * hessian[diagonal])
        factorise(pattern, hessian, factor)
    for j in range(len(direction)):
        direction[j] = _gradient(search, j)
    solve(pattern, factor, direction)
    _wishes_at(pattern, demand, search, direction, rate)


@inner_kernel
def _advance(pattern: Pattern, demand: Demand, search: Search, scratch: Scratch, length: float) -> None:
    cancelled = False
    for j in range(len(search.price)):
        change = length * scratch.direction[j]
        search.price[j] += change
        cancelled |= abs(change) > abs(search.price[j])
    # Adding to the wishes lets each step correct the rounding of the last. But on the way back from much larger
    # prices, the sum would keep their rounding.
    if cancelled:
        _wishes_at(pattern, demand, search, search.price, search.wish)
    else:
        for i in range(len(search.wish)):
            search.wish[i] += length * scratch.rate[i]
    for i in range(len(search.wish)):
        wish = search.wish[i]
        tension = search.tension[i] = _clip(demand, i, wish)
        search.side[i] = _AT_LOWER if wish < tension else _AT_UPPER if wish > tension else _FREE
    _update_residual(pattern, demand, search)


@inner_kernel
def _gap_is_closed(search: Search) -> bool:
    """Test the duality gap gᵀW₂g, which bounds the error (f − f*)ᵀW₁(f − f*)."""
    gap = 0.0
    for j in range(len(search.price)):
        gap += _gradient(search, j) ** 2 / search.compliance[j]
    closed = True
    for i in range(len(search.strength)):
        closed &= gap * search.strength[i] <= _TENSION_TOLERANCE**2
    return closed


@inner_kernel
def _step_is_negligible(demand: Demand, search: Search, scratch: Scratch) -> bool:
    for i in range(len(search.wish)):
        rate = scratch.rate[i]
        change = rate if search.side[i] == _FREE else _clip(demand, i, search.wish[i] + rate) - search.tension[i]
        if abs(change) > _TENSION_TOLERANCE:
            return False
    return True


@inner_kernel
def _best_length(demand: Demand, search: Search, scratch: Scratch) -> float:
    """Find where the dual's slope along the direction, a falling piecewise linear function, crosses zero."""
    first_slope = joint_curvature = 0.0
    for j in range(len(search.price)):
        first_slope += _gradient(search, j) * scratch.direction[j]
        joint_curvature += search.compliance[j] * scratch.direction[j] ** 2

    too_short, length, too_long = 0.0, 1.0, np.inf
    for _ in range(_MAX_TRIAL_LENGTHS):
        slope, curvature = first_slope - length * joint_curvature, joint_curvature
        for i in range(len(search.wish)):
            rate = scratch.rate[i]
            wish, weighted_rate = search.wish[i] + length * rate, rate / search.strength[i]
            tension = _clip(demand, i, wish)
            slope -= weighted_rate * (tension - search.tension[i])
            curvature += weighted_rate * rate * (tension == wish)
        if abs(slope) <= 1e-6 * first_slope:
            break
        too_short, too_long = (length, too_long) if slope > 0.0 else (too_short, length)
        length += slope / curvature
        if not too_short < length < too_long:
            length = 0.5 * (too_short + too_long)
    return length
