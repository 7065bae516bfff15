"""Eq. 4 by our search, against the best of many starts of SciPy's L-BFGS-B with exact gradients."""

import time

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.optimize import Bounds, minimize

from myoloop.uncertainty import ForceController
from myoloop.uncertainty.feasible import spread_forces

STARTS, TARGETS = 200, 10  # the second for each limb
ACCURACY, EFFORT = 1e10, 10.0  # the paper's Φ and R
GOOD_ENOUGH = 0.01  # the gap that the multistart is timed to, although ours is smaller


def own_costs(curve, levels):
    """(2, K) a muscle's mean force and its part of Eq. 4 over Φ, straight from the draws."""
    forces, noises = curve.forces(levels)
    mean = forces.mean(axis=0)
    return mean, forces.var(axis=0) + noises.mean(axis=0) + (curve.wobble * mean) ** 2 + EFFORT / ACCURACY * levels**2


def exact_cost(recruitment, levels, force):
    means, costs = np.hstack(
        [own_costs(*pair) for pair in zip(recruitment.curves.values(), levels[:, None], strict=True)]
    )
    return np.sum((means @ recruitment.directions - force) ** 2) + costs.sum()


def smooth_cost(recruitment):
    """Of levels as shares of the highest, from splines that are made once."""
    shares, lines = np.linspace(0, 1, 65), recruitment.directions
    tables = [own_costs(curve, shares * curve.highest) for curve in recruitment.curves.values()]
    pieces, muscles = CubicSpline(shares, tables, axis=2).c.transpose(1, 2, 0, 3).copy(), np.arange(len(lines))

    def cost(at, force):
        knots = np.minimum((at * 64).astype(int), 63)
        (a, b, c, d), x = pieces[knots, muscles].transpose(1, 2, 0), at - shares[knots]
        (means, costs), (rises, slopes) = ((a * x + b) * x + c) * x + d, (3 * a * x + 2 * b) * x + c
        error = means @ lines - force
        return error @ error + costs.sum(), 2 * (lines @ error) * rises + slopes

    return cost


def trial(recruitment, seed):
    """For each target: our gap and seconds, and the multistart's seconds and its gap after each start."""
    random, controller = np.random.default_rng(seed), ForceController(recruitment, accuracy=ACCURACY, effort=EFFORT)
    cost, highest, rows = smooth_cost(recruitment), recruitment.tables.levels[:, -1], []
    controller.command([0, 0])
    for force in spread_forces(recruitment, TARGETS, random):
        began = time.process_time()
        levels = controller.command(force).levels
        between = time.process_time()
        starts = random.random((STARTS, len(highest)))
        found = [minimize(cost, start, (force,), "L-BFGS-B", True, bounds=Bounds(0, 1)) for start in starts]
        seconds = between - began, (time.process_time() - between) / STARTS
        values = np.array([one.fun for one in found])
        gap = exact_cost(recruitment, levels, force) / exact_cost(
            recruitment, found[values.argmin()].x * highest, force
        )
        rows.append([gap - 1, *seconds, *(np.minimum.accumulate(values) / values.min() - 1)])
    return rows


def figures(rows):
    gaps, ours, each_start, *by_starts = np.transpose(rows)
    needed = 1 + np.argmax(np.percentile(by_starts, 95, axis=1) <= max(GOOD_ENOUGH, np.percentile(gaps, 95)))
    return {
        "optimality_gap_pct": 100 * np.percentile(gaps, 95),
        "solve_speedup": needed * each_start.mean() / ours.mean(),
        "solve_us": 1e6 * ours.mean(),
        "scipy_starts_needed": needed,
    }
