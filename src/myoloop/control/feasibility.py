"""Whether any tensions within the bounds make a torque exactly.

The allocation's own residual cannot tell. Its penalty always gives up some torque to save tension, and on a finger's
moment arms that can be a quarter of the torque. So this looks for proof: tensions that make the torque, or a direction
in which no tensions can.
"""

from myoloop.control.dual_newton import Demand, Scratch, Search, first_step, next_step
from myoloop.jit import Floats, kernel
from myoloop.sparse import Pattern

# The compliance of a joint whose torque does not matter. It is finite, so that it needs no special case in the steps.
IGNORED = 1e80

_ABSOLUTE_TOLERANCE = 1e-4  # N·m
_RELATIVE_TOLERANCE = 1e-6
_RIGID_CONDITION = 1e13  # the worst condition number that the rigid search may meet


@kernel
def is_feasible(
    pattern: Pattern, demand: Demand, soft: Search, rigid: Search, scratch: Scratch, max_steps: int
) -> bool:
    """Decide from the finished `soft` search if possible, or else by repeating it with nearly rigid joints."""
    if _makes_torque(demand, soft):
        return True
    if _rules_out_torque(demand, soft):
        # The rigid search's own warm start would go stale while it is not needed.
        for i in range(len(soft.side)):
            rigid.side[i] = soft.side[i]
        return False

    compliance = max(_squared_norm(demand.values) / _RIGID_CONDITION, 1 / IGNORED)
    for j in range(len(soft.compliance)):
        rigid.compliance[j] = IGNORED if soft.compliance[j] == IGNORED else compliance
    for step in range(max_steps):
        done = first_step(pattern, demand, rigid, scratch) if step == 0 else next_step(pattern, demand, rigid, scratch)
        if _makes_torque(demand, rigid):
            return True
        if done or _rules_out_torque(demand, rigid):
            break
    return False


@kernel
def _squared_norm(values: Floats) -> float:
    total = 0.0
    for value in values:
        total += value * value
    return total


@kernel
def _tolerance(demand: Demand, joint: int) -> float:
    return _ABSOLUTE_TOLERANCE + _RELATIVE_TOLERANCE * abs(demand.torque[joint])


@kernel
def _makes_torque(demand: Demand, search: Search) -> bool:
    made = True
    for j in range(len(search.residual)):
        made &= abs(search.residual[j]) <= _tolerance(demand, j) or search.compliance[j] == IGNORED
    return made


@kernel
def _rules_out_torque(demand: Demand, search: Search) -> bool:
    """Farkas's test: along the prices λ, even the most helpful tensions leave λᵀr above what the tolerance allows."""
    shortfall = 0.0
    for j in range(len(search.price)):
        shortfall += search.price[j] * demand.torque[j] - abs(search.price[j]) * _tolerance(demand, j)
    for i in range(len(search.wish)):
        help_per_newton = search.wish[i] / search.strength[i]
        shortfall -= help_per_newton * (demand.upper[i] if help_per_newton > 0.0 else demand.lower[i])
    return shortfall > 0.0
