"""Symmetric positive definite systems A = diag(d) + Gᵀ diag(w) G, for a sparse G of M rows and N columns.

A muscle crosses few joints, so A couples few pairs of them. Eliminating the least coupled joint first keeps the
factor about as sparse as A, and the cost then grows linearly with the number of limbs.

G is passed as its CSR `values`. A matrix and its factor are flat arrays from `new_matrix`, which hold one triangle.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from myoloop.jit import Floats, Ints, inner_kernel, kernel

# Unsigned, which spares the inner loops numba's test for negative indices.
Indices = NDArray[np.uint32]

_ROUNDING = float(np.finfo(np.float64).eps)


class Pattern(NamedTuple):
    """Where G may be nonzero, and how A and its factor are laid out: one run of entries per elimination step."""

    row_start: Ints  # (M + 1,) G's CSR row pointers
    columns: Ints  # G's CSR column indices
    diagonal: Ints  # (N,) the index of entry (j, j) in a matrix
    entry: Indices  # (N, N) the index of entry (i, j), where the factor has one
    step_start: Indices  # (N + 1,) where each step's run begins, with its pivot
    unknown: Indices  # for each entry: the unknown that it couples to its step's pivot


def analyse(row_start: Ints, columns: Ints, n_columns: int) -> Pattern:
    """Choose the elimination order for G's CSR structure. Rows and columns may be empty."""
    row_start, columns = np.array(row_start, np.int64), np.array(columns, np.int64)
    coupled: dict[int, set[int]] = {column: set() for column in range(n_columns)}
    for row in {tuple(row.tolist()) for row in np.split(columns, row_start[1:-1])}:
        for column in row:
            coupled[column].update(row)

    entry = np.zeros((n_columns, n_columns), np.uint32)
    step_start = [0]
    unknown: list[int] = []
    for run in _eliminate_by_least_degree(coupled):
        entry[run[0], run] = entry[run, run[0]] = range(len(unknown), len(unknown) + len(run))
        unknown += run
        step_start.append(len(unknown))
    diagonal = entry.diagonal().astype(np.int64)
    return Pattern(row_start, columns, diagonal, entry, np.array(step_start, np.uint32), np.array(unknown, np.uint32))


def _eliminate_by_least_degree(coupled: dict[int, set[int]]) -> list[list[int]]:
    """Consume the graph. Return, for each step, its pivot and then the unknowns still coupled to it."""
    runs = []
    while coupled:
        pivot = min(coupled, key=lambda column: len(coupled[column]))
        others = coupled.pop(pivot) - {pivot}
        for other in others:
            coupled[other] |= others
            coupled[other].remove(pivot)
        runs.append([pivot, *sorted(others)])
    return runs


def new_matrix(pattern: Pattern) -> Floats:
    """Return a zero matrix, which also has room for a factor."""
    return np.zeros(len(pattern.unknown))


@inner_kernel
def span(start: Ints, index: int) -> range:
    """The positions of one CSR row's values, unsigned for the same reason as `Indices`."""
    return range(np.uint64(start[index]), np.uint64(start[index + 1]))


@inner_kernel
def multiply(pattern: Pattern, values: Floats, x: Floats, out: Floats) -> None:
    """out (M,) = G x."""
    for row in range(len(out)):
        total = 0.0
        for k in span(pattern.row_start, row):
            total += values[k] * x[np.uint64(pattern.columns[k])]
        out[row] = total


@inner_kernel
def multiply_transposed(pattern: Pattern, values: Floats, y: Floats, out: Floats) -> None:
    """out (N,) = Gᵀ y."""
    for column in range(len(out)):
        out[column] = 0.0
    for row in range(len(y)):
        scale = y[row]
        for k in span(pattern.row_start, row):
            out[np.uint64(pattern.columns[k])] += values[k] * scale


@inner_kernel
def add_gram(pattern: Pattern, values: Floats, weights: Floats, matrix: Floats) -> None:
    """matrix += Gᵀ diag(weights) G. Rows of weight zero cost nothing."""
    columns, entry = pattern.columns, pattern.entry
    for row in range(len(weights)):
        weight = weights[row]
        if weight == 0.0:
            continue
        end = np.uint64(pattern.row_start[row + 1])
        for a in span(pattern.row_start, row):
            column, scale = np.uint64(columns[a]), weight * values[a]
            for b in range(np.uint64(a), end):
                matrix[entry[column, np.uint64(columns[b])]] += scale * values[b]


@inner_kernel
def _below_pivot(pattern: Pattern, step: int) -> range:
    """The positions of one step's run, after the first."""
    return range(np.uint64(pattern.step_start[step] + 1), np.uint64(pattern.step_start[step + 1]))


@inner_kernel
def factorise(pattern: Pattern, matrix: Floats, factor: Floats) -> None:
    """Write A = L D Lᵀ into `factor`, as L's entries with 1/D on the diagonal. `matrix` is left as it was."""
    entry, unknown = pattern.entry, pattern.unknown
    for k in range(len(matrix)):
        factor[k] = matrix[k]
    for step in range(len(pattern.diagonal)):
        pivot, end = pattern.step_start[step], pattern.step_start[step + 1]
        # In a nearly singular matrix, rounding can leave a pivot at or below zero.
        inverse = 1.0 / max(factor[pivot], _ROUNDING * matrix[pivot])
        factor[pivot] = inverse
        for a in _below_pivot(pattern, step):
            row, multiplier = unknown[a], factor[a] * inverse
            for b in range(np.uint64(a), np.uint64(end)):
                factor[entry[row, unknown[b]]] -= multiplier * factor[b]
            factor[a] = multiplier


@inner_kernel
def solve(pattern: Pattern, factor: Floats, x: Floats) -> None:
    """Replace x (N,) by A⁻¹ x."""
    step_start, unknown = pattern.step_start, pattern.unknown
    for step in range(len(x)):
        pivot = step_start[step]
        known = x[unknown[pivot]]
        for a in _below_pivot(pattern, step):
            x[unknown[a]] -= factor[a] * known
    for step in range(len(x) - 1, -1, -1):
        pivot = step_start[step]
        total = factor[pivot] * x[unknown[pivot]]
        for a in _below_pivot(pattern, step):
            total -= factor[a] * x[unknown[a]]
        x[unknown[pivot]] = total


@kernel
def inverse_diagonal(pattern: Pattern, factor: Floats, out: Floats) -> None:
    """out (N,) = diag(A⁻¹), by Takahashi's recurrence Z = D⁻¹L⁻¹ + (I − Lᵀ) Z, which needs Z only on L's pattern."""
    entry, unknown = pattern.entry, pattern.unknown
    inverse = np.empty_like(factor)
    for step in range(len(out) - 1, -1, -1):
        pivot, end = pattern.step_start[step], pattern.step_start[step + 1]
        inverse[pivot] = factor[pivot]
        for a in range(pivot + 1, end):
            total = 0.0
            for b in range(pivot + 1, end):
                total -= inverse[entry[unknown[a], unknown[b]]] * factor[b]
            inverse[a] = total
            inverse[pivot] -= factor[a] * total
        out[unknown[pivot]] = inverse[pivot]


@inner_kernel
def dot(left: Floats, right: Floats) -> float:
    """For short rows, on which it is far quicker than BLAS."""
    total = 0.0
    for index in range(len(left)):
        total += left[index] * right[index]
    return total
