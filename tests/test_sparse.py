"""The sparse kernels against dense NumPy."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from myoloop import sparse


def compress(jacobian):
    rows = csr_array(jacobian)
    return sparse.analyse(rows.indptr, rows.indices, jacobian.shape[1]), rows.data


def factor_of(jacobian, diagonal, weights):
    pattern, values = compress(jacobian)
    matrix, factor = sparse.new_matrix(pattern), sparse.new_matrix(pattern)
    matrix[pattern.diagonal] = diagonal
    sparse.add_gram(pattern, values, weights, matrix)
    sparse.factorise(pattern, matrix, factor)
    return pattern, factor


def random_jacobian(rng):
    """From empty to full, so some rows and columns are empty."""
    shape = rng.integers(1, 30, 2)
    return rng.normal(size=shape) * (rng.random(shape) < rng.choice([0.0, 0.05, 0.15, 0.4, 1.0]))


@pytest.mark.parametrize("seed", range(20))
def test_products(seed):
    rng = np.random.default_rng(seed)
    jacobian = random_jacobian(rng)
    pattern, values = compress(jacobian)
    y, x = (rng.normal(size=size) for size in jacobian.shape)
    per_row, per_column = np.full_like(y, np.nan), np.full_like(x, np.nan)
    sparse.multiply(pattern, values, x, per_row)
    sparse.multiply_transposed(pattern, values, y, per_column)
    np.testing.assert_allclose(per_row, jacobian @ x, atol=1e-12)
    np.testing.assert_allclose(per_column, jacobian.T @ y, atol=1e-12)


@pytest.mark.parametrize("seed", range(20))
def test_solution_and_inverse_diagonal(seed):
    rng = np.random.default_rng(seed)
    jacobian = random_jacobian(rng)
    n_rows, n_columns = jacobian.shape
    diagonal, weights = rng.uniform(0.1, 2, n_columns), rng.choice([0.0, 0.5, 3.0], n_rows)
    inverse = np.linalg.inv(np.diag(diagonal) + jacobian.T * weights @ jacobian)
    pattern, factor = factor_of(jacobian, diagonal, weights)

    right_side = rng.normal(size=n_columns)
    solution, variances = right_side.copy(), np.empty(n_columns)
    sparse.solve(pattern, factor, solution)
    sparse.inverse_diagonal(pattern, factor, variances)
    np.testing.assert_allclose(solution, inverse @ right_side, atol=1e-10)
    np.testing.assert_allclose(variances, inverse.diagonal(), rtol=1e-10)


def test_a_matrix_singular_to_rounding_still_has_a_positive_factor():
    pattern, factor = factor_of(np.ones((1, 3)), 1e-30, np.ones(1))
    assert np.isfinite(factor).all()
    assert (factor[pattern.diagonal] > 0).all()


@pytest.mark.parametrize("limbs", [4, 40])
def test_limbs_on_a_trunk_cause_no_fill(limbs):
    # Eliminating in the given order, trunk first, would couple every limb to every other.
    jacobian = np.column_stack([np.ones(limbs), np.kron(np.eye(limbs), np.ones(3))])
    pattern, _ = compress(jacobian)
    assert len(sparse.new_matrix(pattern)) == np.count_nonzero(np.tril(jacobian.T @ jacobian))
