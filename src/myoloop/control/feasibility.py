"""Whether any tensions within the bounds make a torque exactly.

The allocation's own residual cannot tell. Its penalty always gives up some torque to save tension, and on a finger's
moment arms that can be a fifth of the torque. So this looks for proof: tensions that make the torque, or a direction
in which no tensions can.
"""

import numpy as np

from myoloop.control.dual_newton import Demand, Scratch, Search, first_step, next_step
from myoloop.jit import Floats, inner_kernel
from myoloop.sparse import Pattern, multiply

# The compliance of a joint whose torque does not matter. It is finite, so that it needs no special case in the steps.
IGNORED = 1e80

_ABSOLUTE_TOLERANCE = 1e-4  # N·m
_RELATIVE_TOLERANCE = 1e-6
_IGNORED_TOLERANCE = 1e64  # N·m: above any residual, yet negligible at an ignored joint's price
_RIGID_GIVE = 1e-13  # the share of a torque that a rigid joint gives up
_LEAST_MOMENT_ARM = 1e-6  # m, the scale of a joint that no muscle crosses


@inner_kernel
def is_feasible(
    pattern: Pattern, demand: Demand, soft: Search, rigid: Search, scratch: Scratch, max_steps: int
) -> bool:
    """Decide from the finished `soft` search if possible, or else by repeating it with nearly rigid joints."""
    if _makes_torque(demand, soft):
        return True
    leverage = scratch.rate
    last_proof_holds = _rules_out_torque(pattern, demand, rigid, leverage)
    if last_proof_holds or _rules_out_torque(pattern, demand, soft, leverage):
        # The rigid search's own warm start would go stale while it is not needed.
        for i in range(len(soft.side)):
            rigid.side[i] = soft.side[i]
        return False

    _stiffen(pattern, demand, soft, rigid)
    for step in range(max_steps):
        done = first_step(pattern, demand, rigid, scratch) if step == 0 else next_step(pattern, demand, rigid, scratch)
        if _makes_torque(demand, rigid):
            return True
        if done or _rules_out_torque(pattern, demand, rigid, leverage):
            break
    return False


@inner_kernel
def _stiffen(pattern: Pattern, demand: Demand, soft: Search, rigid: Search) -> None:
    """Make each joint that has weight as rigid as rounding allows, on the scale of its own moment arms."""
    rigid.compliance[:] = _LEAST_MOMENT_ARM**2
    for k in range(len(demand.values)):
        rigid.compliance[np.uint64(pattern.columns[k])] += demand.values[k] ** 2
    for j in range(len(rigid.compliance)):
        rigid.compliance[j] = IGNORED if soft.compliance[j] == IGNORED else _RIGID_GIVE * rigid.compliance[j]


@inner_kernel
def _tolerance(demand: Demand, search: Search, joint: int) -> float:
    if search.compliance[joint] == IGNORED:
        return _IGNORED_TOLERANCE
    return _ABSOLUTE_TOLERANCE + _RELATIVE_TOLERANCE * abs(demand.torque[joint])


@inner_kernel
def _makes_torque(demand: Demand, search: Search) -> bool:
    made = True
    for j in range(len(search.residual)):
        made &= abs(search.residual[j]) <= _tolerance(demand, search, j)
    return made


@inner_kernel
def _rules_out_torque(pattern: Pattern, demand: Demand, search: Search, leverage: Floats) -> bool:
    """Farkas's test: along the prices λ, even the most helpful tensions leave λᵀr above what the tolerance allows.

    `leverage` (M,) is overwritten with Gλ.
    """
    price, shortfall = search.price, 0.0
    for j in range(len(price)):
        shortfall += price[j] * demand.torque[j] - abs(price[j]) * _tolerance(demand, search, j)
    multiply(pattern, demand.values, price, leverage)
    for i in range(len(leverage)):
        shortfall += leverage[i] * (demand.upper[i] if leverage[i] < 0.0 else demand.lower[i])
    return shortfall > 0.0
