"""The global minimum of |Aᵀm − b|² + Σ cᵢ(mᵢ), for tables of costs cᵢ of any shape, by branch and bound.

With each cᵢ replaced by its convex hull, at most D muscles end where hull and cost differ. So that relaxation is nearly
tight, and splitting the range of the worst of them soon closes the gap.
"""

import heapq

import numpy as np

from myoloop.jit import Floats, Ints, kernel
from myoloop.uncertainty.relaxation import Hulls, relax, wrap

TOLERANCE = 1e-3  # of Σ cᵢ


@kernel
def search(lines: Floats, target: Floats, forces: Floats, costs: Floats, most_nodes: int) -> tuple[Floats, float]:
    """Return (M,) places among the knots of the (M, K) tables, and how much lower than theirs a cost could be.

    `lines` are A's (M, D) rows, each of length 1 or 0. Forces rise along a table, and are of the order of 1.
    """
    count, knots = forces.shape
    hulls = Hulls(
        np.zeros(count, np.int64), np.empty(forces.shape, np.int64), np.empty_like(forces), np.empty_like(forces)
    )
    wrapped, corners, made = np.full((count, 2), -1), np.empty(count, np.int64), np.empty(count)
    ranges, prices = [np.array([[0, knots - 1]] * count)], [np.zeros(len(target))]
    waiting, best = [(-np.inf, 0)], np.zeros(count)
    least, slack, unproven = np.inf, 0.0, np.inf
    for _ in range(most_nodes):
        if not waiting or waiting[0][0] >= least - slack:
            break
        bound, node = heapq.heappop(waiting)
        spans, price = ranges[node], prices[node].copy()
        for muscle in range(count):
            low, high = spans[muscle]
            if low != wrapped[muscle, 0] or high != wrapped[muscle, 1]:
                wrap(hulls, muscle, forces[muscle], costs[muscle], low, high)
                wrapped[muscle, 0], wrapped[muscle, 1] = low, high
        is_solved = relax(lines, target, hulls, price, corners, made)
        places, own, gaps = _on_tables(hulls, corners, made, forces, costs)
        value = np.sum((target - made @ lines) ** 2) + own.sum()
        relaxed, worst = value - gaps.sum(), gaps.argmax()
        if value < least:
            least, slack, best = value, TOLERANCE * np.abs(own).sum(), places
        if not is_solved:
            unproven = min(unproven, bound)
        elif relaxed >= least - slack:
            unproven = min(unproven, relaxed)
        else:
            first, last = hulls.corners[worst, corners[worst] : corners[worst] + 2]
            for side in range(2):
                ranges.append(spans.copy())
                ranges[-1][worst, side] = min(max(round(places[worst]), first + 1), last - 1)
                prices.append(price)
                heapq.heappush(waiting, (relaxed, len(prices) - 1))
    return best, max(least - min(unproven, waiting[0][0] if waiting else np.inf), 0.0)


@kernel
def _on_tables(hulls: Hulls, corners: Ints, made: Floats, forces: Floats, costs: Floats) -> tuple[Floats, ...]:
    """(M,) where those forces are among the knots, their true costs, and how far those lie above the hulls."""
    places, own, gaps = np.empty(len(made)), np.empty(len(made)), np.zeros(len(made))
    for muscle, corner in enumerate(corners):
        table, first = forces[muscle], hulls.corners[muscle, corner]
        knot = min(np.searchsorted(table, made[muscle], side="right") - 1, len(table) - 2)
        share = min((made[muscle] - table[knot]) / (table[knot + 1] - table[knot]), 1.0)
        places[muscle], own[muscle] = knot + share, (1 - share) * costs[muscle, knot] + share * costs[muscle, knot + 1]
        if made[muscle] > table[first] and hulls.corners[muscle, corner + 1] > first + 1:
            on_hull = costs[muscle, first] + hulls.slopes[muscle, corner] * (made[muscle] - table[first])
            gaps[muscle] = max(own[muscle] - on_hull, 0.0)
    return places, own, gaps
