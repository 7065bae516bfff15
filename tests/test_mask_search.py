"""Eq. 29's mask, against trying every one: OSQP takes each step, and HiGHS judges the torques."""

import itertools
from pathlib import Path

import numpy as np
import osqp
import pytest
from rig import robot
from scipy.linalg import null_space
from scipy.optimize import linprog
from scipy.sparse import csc_matrix

import myoloop
from myoloop.control.approach import SWING_SHARE
from myoloop.reflexes.mask_search import MOST_BLUR, PHASES, STEPS, TENSION_SHARE, MaskSearch
from myoloop.sparse import analyse

LEG = Path(__file__).parents[1] / "urdf" / "leg.urdf.xacro"
SHARES = np.polynomial.Polynomial([0, 0, 0, 10, -15, 6])  # of the way, against the phase
SHORTEST, INTERVAL = 0.3, 0.01


def searched(model, start, goal, ceiling=np.inf):
    search = MaskSearch(model, analyse(model.layout.row_start, model.layout.columns, len(start)))
    each = np.ones(len(model.muscles))
    search.begin(start, goal, SHORTEST, 10 * each, 0 * each, ceiling * each)
    pieces = 1
    while not search.advance():
        pieces += 1
    assert pieces <= 2 * (STEPS + 1) + len(each)
    return search


def rate_of_progress(jacobian, travel, speed, kept):
    """One step of Eq. 29, where W₃ is infinite across the line. Return the share of the way made per second."""
    across, solver = null_space(travel[None]).T, osqp.OSQP()
    rows, on_line = np.vstack([jacobian / speed[:, None], across]), np.zeros(len(across))
    lower, upper = np.append(-np.ones(len(speed)), on_line), np.append(np.where(kept, 1.0, np.inf), on_line)
    solver.setup(
        csc_matrix(np.eye(len(travel))), -travel / INTERVAL, csc_matrix(rows), lower, upper,
        eps_abs=1e-6, eps_rel=1e-6, max_iter=100_000, verbose=False,
    )  # fmt: skip
    return solver.solve(raise_error=True).x @ travel / (travel @ travel)


def is_safe(model, start, travel, kept, duration):
    lower, upper = model.min_tension, TENSION_SHARE * model.muscles["working_tension"]
    for phase in PHASES:
        geometry, torque = model.posed(start + travel * SHARES(phase)), np.zeros(len(start))
        jacobian = geometry.dense_jacobian()
        some, every = (
            np.linalg.inv(g.T @ g + 1e-8 * np.eye(len(start))).diagonal() for g in (jacobian[kept], jacobian)
        )
        if (some > MOST_BLUR**2 * every).any():
            return False
        for rate in (0, 1 / duration):
            velocity, acceleration = (travel * SHARES.deriv(order)(phase) * rate**order for order in (1, 2))
            geometry.inverse_dynamics(velocity, acceleration, torque)
            bounds = np.column_stack([lower, upper])[kept]
            if linprog(0 * lower[kept], A_eq=-jacobian[kept].T, b_eq=torque, bounds=bounds).status != 0:
                return False
    return True


def exhaustive(model, start, goal):
    """Return the duration of the best safe mask, and that of keeping every muscle."""
    travel, shares, speed = goal - start, SHARES(PHASES), SWING_SHARE * model.muscles["max_speed"]
    jacobians = [model.muscle_jacobian(start + travel * share) for share in (shares[1:] + shares[:-1]) / 2]
    lengthening = (np.array(jacobians) @ travel > 1e-9).any(axis=0)  # freeing another changes no constraint
    masks = map(np.array, itertools.product(*[(True, False) if each else (True,) for each in lengthening]))

    def duration(kept):
        rates = [rate_of_progress(jacobian, travel, speed, kept) for jacobian in jacobians]
        return max(SHORTEST, STEPS * max(np.diff(shares) / rates))

    costs = [(duration(kept), kept) for kept in masks]
    ranked = sorted(costs, key=lambda pair: pair[0])
    return next(cost for cost, kept in ranked if kept.all() or is_safe(model, start, travel, kept, cost)), costs[0][0]


def random_leg(folder, random):
    signs = np.array([[1, 0], [-1, 0], [0, 1], [0, -1], [1, 1], [-1, -1], [1, -1], [-1, 1]])
    lines = [
        f"skeleton: {LEG}",
        "joints: {hip: {range: [-0.2, 0.9], home: 0.1}, knee: {range: [0.15, 1.5], home: 0.6}}",
    ]
    lines += ["winch: {max_tension: 550}", "muscles:"]
    for index, (hip, knee) in enumerate(signs * random.uniform(0.02, 0.12, signs.shape)):
        winch = f"winch: {{max_speed: {random.uniform(0.1, 0.3):.3f}}}"
        lines.append(f"  m{index}: {{pulleys: {{hip: {hip:.4f}, knee: {knee:.4f}}}, length: 0.5, {winch}}}")
    (folder / "leg.yaml").write_text("\n".join(lines))
    return myoloop.load_robot(folder / "leg.yaml")


def test_the_search_matches_the_exhaustive_one_on_random_small_robots(tmp_path):
    random, counts = np.random.default_rng(0), []
    for _ in range(12):
        model = random_leg(tmp_path, random)
        start, goal = random.uniform(*model.joint_limits.T, (2, 2))
        search, (best, plain) = searched(model, start, goal), exhaustive(model, start, goal)
        assert search.duration == pytest.approx(best, rel=0.002)
        assert search.freed.any() == (best < plain * 0.999)
        counts.append(search.freed.sum())
    assert min(counts) == 0
    assert max(counts) > 1


def test_it_matches_where_the_moment_arms_vary():
    start, goal = np.array([1.5, 0.1, 0, 2, 0]), np.array([-0.4, 0.1, 0, 0.2, 0])
    search, (best, plain) = searched(robot("arm"), start, goal), exhaustive(robot("arm"), start, goal)
    assert search.duration == pytest.approx(best, rel=0.01)
    assert best < 0.8 * plain


def test_the_last_muscle_that_could_brake_a_joint_is_kept():
    arm = robot("arm")
    search = searched(arm, np.array([0, 0.1, 0, 2, 0]), np.array([0, 0.1, 0, 0.2, 0]))
    flexors = [arm.muscle_names.index(name) for name in ("biceps", "brachialis")]
    assert search.freed[flexors].sum() == search.freed.sum() == 1


def test_nothing_is_freed_if_the_others_are_too_hot_to_take_the_load():
    start, goal = np.array([1.5, 0.1, 0, 2, 0]), np.array([-0.4, 0.1, 0, 0.2, 0])
    assert not searched(robot("arm"), start, goal, ceiling=40).freed.any()
