"""Tension allocation against OSQP, the optimality conditions and a linear programme."""

from typing import NamedTuple

import numpy as np
import osqp
import pytest
from scipy.optimize import linprog
from scipy.sparse import csc_matrix, csr_array, eye

from myoloop.control.allocation import SparseAllocator, TensionSolver
from myoloop.errors import InputError
from myoloop.sparse import analyse

KINDS = ["plain", "rank deficient", "duplicates", "ties", "badly scaled", "uneven weights", "stiff", "unbounded"]
ANTAGONISTS = np.array([[-0.02], [0.02]])


class Body(NamedTuple):
    jacobian: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    torque_weight: np.ndarray
    tension_weight: np.ndarray

    def solver(self):
        return TensionSolver(*self[1:])

    def torque_within_reach(self, rng):
        return -self.jacobian.T @ rng.uniform(self.lower, np.minimum(self.upper, 500))


def random_body(rng, kind="plain"):
    """Some rows and columns are zero, and some muscles have equal bounds."""
    n_muscles, n_joints = shape = rng.integers(1, 40), rng.integers(1, 12)
    jacobian = rng.normal(0, 0.03, shape) * (rng.random(shape) < rng.choice([0.1, 0.4, 1]))
    lower = rng.choice([0.0, 5.0], n_muscles)
    upper = lower + rng.choice([0, 10, 300, 300, 3000], n_muscles)
    torque_weight, tension_weight = np.full(n_joints, 1e6), np.ones(n_muscles)
    match kind:
        case "rank deficient":
            jacobian = jacobian[:, :2] @ rng.normal(size=(min(2, n_joints), n_joints))
        case "duplicates":
            jacobian[-1], jacobian[:, -1] = jacobian[0], jacobian[:, 0]
        case "ties":
            jacobian = 0.02 * np.sign(jacobian)
        case "badly scaled":
            jacobian *= 10 ** rng.uniform(-3, 1, n_joints) * 10 ** rng.uniform(-2, 1, (n_muscles, 1))
        case "uneven weights":
            tension_weight = 10 ** rng.uniform(-3, 3, n_muscles)
            torque_weight = 10 ** rng.uniform(-2, 8, n_joints) * (rng.random(n_joints) < 0.8)
        case "stiff":
            torque_weight *= 1e4
        case "unbounded":
            upper[::2] = np.inf
    return Body(jacobian, lower, upper, torque_weight, tension_weight)


def assert_optimal(body, torque, tension):
    """The KKT conditions: the cost falls only out of the bounds, as far as rounding lets one tell."""
    jacobian, lower, upper, torque_weight, tension_weight = body
    assert ((lower <= tension) & (tension <= upper)).all()
    slope = tension_weight * tension + jacobian @ (torque_weight * (jacobian.T @ tension + torque))
    rounding = 1e-13 * abs(jacobian) @ (torque_weight * (abs(jacobian.T) @ tension + abs(torque)))
    allowed = rounding + 1e-4 * tension_weight + 1e-6 * abs(jacobian) @ np.sqrt(torque_weight * tension_weight.min())
    assert (slope <= allowed)[tension > lower].all()
    assert (slope >= -allowed)[tension < upper].all()


def osqp_tension(body, torque):
    jacobian, lower, upper, torque_weight, tension_weight = body
    hessian = csc_matrix(np.diag(tension_weight) + jacobian * torque_weight @ jacobian.T)
    solver = osqp.OSQP()
    settings = {"eps_abs": 1e-10, "eps_rel": 1e-12, "max_iter": 200_000, "polishing": True, "verbose": False}
    solver.setup(hessian, jacobian @ (torque_weight * torque), eye(len(lower), format="csc"), lower, upper, **settings)
    return solver.solve(raise_error=True).x


def sparse_allocator(body, **options):
    rows = csr_array(body.jacobian)
    pattern = analyse(rows.indptr, rows.indices, rows.shape[1])
    allocator = SparseAllocator(pattern, body.tension_weight, body.torque_weight, **options)
    allocator.lower[:], allocator.upper[:] = body.lower, body.upper
    return allocator, rows.data


def test_antagonists_by_hand():
    result = TensionSolver(5, 100).solve(ANTAGONISTS, [1.0])
    flexor = 1e6 * 0.02 * (1 + 0.02 * 5) / (1 + 1e6 * 0.02**2)
    np.testing.assert_allclose(result.tension, [flexor, 5])
    np.testing.assert_allclose(result.residual, [1 - 0.02 * (flexor - 5)])
    assert result.feasible is True


def test_a_torque_out_of_reach_says_by_how_much():
    result = TensionSolver(5, 100).solve(ANTAGONISTS, [-3.0])
    np.testing.assert_allclose(result.tension, [5, 100])
    np.testing.assert_allclose(result.residual, [-1.1])
    assert result.feasible is False


@pytest.mark.parametrize("seed", range(15))
def test_agrees_with_osqp(seed):
    rng = np.random.default_rng(seed)
    body = random_body(rng)
    solver = body.solver()
    for effort in [0, 1, 5]:
        torque = effort * body.torque_within_reach(rng)
        np.testing.assert_allclose(solver.solve(body.jacobian, torque).tension, osqp_tension(body, torque), atol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_hard_cases_are_optimal_from_warm_and_cold_starts(kind):
    for seed in range(40):
        rng = np.random.default_rng(seed)
        body = random_body(rng, kind)
        warm, cold = body.solver(), body.solver()
        for effort, push in [(1, 0), (1e4, 0), (0, 0), (1, 1), (3, 100)]:
            torque = effort * body.torque_within_reach(rng) + rng.normal(0, push, len(body.torque_weight))
            result = warm.solve(body.jacobian, torque)
            assert_optimal(body, torque, result.tension)
            np.testing.assert_allclose(result.residual, torque + body.jacobian.T @ result.tension, 1e-12, 1e-9)
            cold.forget()
            np.testing.assert_allclose(cold.solve(body.jacobian, torque).tension, result.tension, 1e-8, 1e-4)


def test_a_weight_beyond_double_precision_still_gives_bounded_tensions():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        body = random_body(rng, "rank deficient")
        torque = rng.normal(size=len(body.torque_weight))
        tension = TensionSolver(body.lower, body.upper, 1e20).solve(body.jacobian, torque).tension
        assert ((body.lower <= tension) & (tension <= body.upper)).all()


@pytest.mark.parametrize("kind", KINDS)
def test_feasible_agrees_with_a_linear_programme(kind):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        body = random_body(rng, kind)
        solver, weighted = body.solver(), body.torque_weight > 0
        arms, bounds = body.jacobian.T[weighted], np.column_stack([body.lower, body.upper])
        for effort in [1, 1.5, 4, 1]:
            torque = effort * body.torque_within_reach(rng)
            feasible, wanted = solver.solve(body.jacobian, torque).feasible, torque[weighted]
            # Within the tolerance of the edge of reach, either answer is right.
            margin = 1e-4 + 1e-6 * abs(wanted) if feasible else 0
            limits = np.r_[margin - wanted, margin + wanted]
            assert linprog(np.zeros(len(bounds)), np.r_[arms, -arms], limits, bounds=bounds).success == feasible


@pytest.mark.parametrize("torque_weight", [1, 1e6, 1e12])
@pytest.mark.parametrize("moment_arm", [0.002, 0.05])
def test_feasible_marks_the_edge_of_reach_whatever_the_weight(torque_weight, moment_arm):
    solver, jacobian = TensionSolver(5, 105, torque_weight), [[-moment_arm], [moment_arm]]
    answers = [solver.solve(jacobian, [100 * moment_arm * share]).feasible for share in [0.5, 1.002, 1, -1.002, -0.999]]
    assert answers == [True, False, True, False, True]


def test_a_joint_of_weight_zero_is_ignored_but_reported():
    result = TensionSolver(5, 100, [1e6, 0]).solve([[-0.02, 0.01], [0.02, 0.0]], [1.0, 500.0])
    np.testing.assert_allclose(result.tension, TensionSolver(5, 100).solve(ANTAGONISTS, [1.0]).tension)
    assert result.residual[1] == pytest.approx(500 + 0.01 * result.tension[0])
    assert result.feasible


def test_an_ignored_joint_never_proves_a_torque_infeasible():
    solver, jacobian = TensionSolver(0, 64, [1e6, 0]), [[-(2.0**-6), 0.0]]
    answers = [solver.solve(jacobian, [torque, 500.0]).feasible for torque in [2.0, 1.0, 0.5, 0.0, 1.0]]
    assert answers == [False, True, True, True, True]


def test_sparsity_may_change_between_calls():
    rng = np.random.default_rng(0)
    body = Body(np.zeros((20, 6)), np.ones(20), np.full(20, 200.0), np.full(6, 1e6), np.ones(20))
    solver = body.solver()
    for density in [0, 0.05, 0.05, 0.3, 0, 1, 0.1]:
        body = body._replace(jacobian=rng.normal(0, 0.03, (20, 6)) * (rng.random((20, 6)) < density))
        torque = rng.normal(size=6)
        assert_optimal(body, torque, solver.solve(body.jacobian, torque).tension)


def test_scalar_settings_serve_any_shape_and_layout():
    solver = TensionSolver(0, 100)
    solver.solve(ANTAGONISTS, [1.0])
    jacobian = np.array([[-1, 0, 1], [0, -2, 2]]).T
    np.testing.assert_allclose(solver.solve(jacobian, [3, 4]).tension, [3, 2, 0], atol=1e-4)


def test_results_and_settings_are_not_shared():
    upper = np.full(2, 100.0)
    solver = TensionSolver(5, upper)
    upper[:] = 6
    first = solver.solve(ANTAGONISTS, [3.0])
    solver.solve(ANTAGONISTS, [-1.0])
    np.testing.assert_allclose([*first.tension, *first.residual], [100, 5, 1.1])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ((np.nan, 100), "min_tension must be finite"),
        ((0, [100, np.nan]), r"max_tension must be at least min_tension, but is nan at \[1\]"),
        (([0, 9], 8), "at least min_tension"),
        (([0, 0], [1, 1, 1]), "max_tension has 3 values"),
        (([0, 0, 0], 1), "min_tension has 3 values, but there are 2 muscles"),
        (([[0]], 1), "scalar or a vector"),
        ((0, "strong"), "numbers"),
        ((0, 1, -1), "torque_weight must be finite and at least 0"),
        ((0, 1, [1, 1]), "torque_weight has 2 values, but there are 1 joints"),
        ((0, 1, 1e6, 0), "tension_weight must be finite and above 0"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        TensionSolver(*settings).solve(ANTAGONISTS, [1.0])


@pytest.mark.parametrize(
    ("jacobian", "torque", "message"),
    [
        ([[np.nan], [0.02]], [1], r"Jacobian must be finite, but is nan at \[0, 0\]"),
        ([[-0.02], [np.inf]], [1], r"Jacobian must be finite, but is inf at \[1, 0\]"),
        (ANTAGONISTS, [np.nan], "torque must be finite"),
        (ANTAGONISTS, [1, 2], r"torque must have the shape \(1,\)"),
        (ANTAGONISTS.T, [1, 2], "min_tension has 2 values"),
        ([1, 2], [1], r"shape \(muscles, joints\)"),
        ([[1], [1, 2]], [1], "numbers"),
    ],
)
def test_bad_input_is_named_and_does_no_harm(jacobian, torque, message):
    solver, flexor_only = TensionSolver([5, 5], 100), [[-0.02], [0.0]]
    before = solver.solve(flexor_only, [1.0])
    with pytest.raises(InputError, match=message):
        solver.solve(jacobian, torque)
    np.testing.assert_allclose(solver.solve(flexor_only, [1.0]).tension, before.tension)


@pytest.mark.parametrize("seed", range(10))
def test_bounds_may_move_between_solves(seed):
    rng = np.random.default_rng(seed)
    body = random_body(rng)
    allocator, values = sparse_allocator(body)
    for _ in range(10):
        allocator.lower[:] = rng.uniform(0, 20, len(body.lower))
        allocator.upper[:] = allocator.lower + rng.choice([0, 50, np.inf], len(body.lower))
        torque = rng.normal(0, 3, len(body.torque_weight))
        allocator.solve(values, torque)
        assert_optimal(body._replace(lower=allocator.lower, upper=allocator.upper), torque, allocator.tension)


@pytest.mark.parametrize("max_steps", [2, 100])
@pytest.mark.parametrize("seed", range(10))
def test_restoring_the_state_replays_bit_for_bit(seed, max_steps):
    rng = np.random.default_rng(seed)
    body = random_body(rng)
    torques = [effort * body.torque_within_reach(rng) for effort in rng.uniform(0, 3, 30)]
    original, values = sparse_allocator(body, max_steps=max_steps)
    for torque in torques:
        restored, _ = sparse_allocator(body, max_steps=max_steps)
        restored.state[:] = original.state
        assert original.solve(values, torque) == restored.solve(values, torque)
        for name in ["tension", "residual", "state"]:
            np.testing.assert_array_equal(getattr(restored, name), getattr(original, name))


@pytest.mark.parametrize("seed", range(10))
def test_a_solve_cut_short_keeps_the_bounds_and_a_true_residual(seed):
    rng = np.random.default_rng(seed)
    body = random_body(rng)
    allocator, values = sparse_allocator(body, max_steps=1)
    torque = 3 * body.torque_within_reach(rng)
    allocator.solve(values, torque)
    assert ((body.lower <= allocator.tension) & (allocator.tension <= body.upper)).all()
    np.testing.assert_allclose(allocator.residual, torque + body.jacobian.T @ allocator.tension, atol=1e-9)


def test_the_sparse_allocator_holds_its_tensions_on_nan_and_checks_lengths():
    allocator, values = sparse_allocator(Body(ANTAGONISTS, np.zeros(2), np.full(2, 100.0), np.full(1, 1e6), np.ones(2)))
    assert allocator.solve(values, np.ones(1))
    before = np.r_[allocator.tension, allocator.state]
    assert not allocator.solve(values, np.full(1, np.nan))
    np.testing.assert_array_equal(np.r_[allocator.tension, allocator.state], before)
    with pytest.raises(InputError, match="lengths"):
        allocator.solve(values, np.ones(2))
