"""Fitting the angles that no encoder measures, sample by sample, with little heed to outliers."""

import numpy as np

from myoloop.jit import Floats, inner_kernel, kernel

GUESS_SIGMA = 0.3  # rad, of a sample's first guess at θ
TAIL = 4.0  # degrees of freedom of Student's t, by which outliers lose their weight


@kernel
def trusted(precisions: Floats, errors: Floats) -> Floats:
    return precisions / (1 + precisions * errors**2 / TAIL)


@kernel
def eliminated(rows: Floats, errors: Floats, precisions: Floats, leniency: float) -> tuple[Floats, ...]:
    """Fit each sample's unknown angles by reweighted least squares. Most of `rows` (S, R, U) is zero, and is skipped.

    Return the angles' steps, the errors left, the weights W, and K = W·rows·L⁻ᵀ for the Cholesky factor L.
    """
    count, size, unknowns = rows.shape
    steps, left, used, absorbed = np.zeros((count, unknowns)), errors.copy(), precisions.copy(), np.zeros_like(rows)
    for sample in range(count):
        slopes, weights, (readings, angles) = rows[sample], used[sample], np.nonzero(rows[sample])
        for attempt in range(3):
            if attempt:
                weights[:] = trusted(precisions[sample], left[sample] / leniency)
            normal, pull = np.eye(unknowns) / GUESS_SIGMA**2, np.zeros(unknowns)
            for entry in range(len(readings)):
                reading, angle = readings[entry], angles[entry]
                weighted = weights[reading] * slopes[reading, angle]
                pull[angle] += weighted * errors[sample, reading]
                for other in range(unknowns):
                    normal[angle, other] += weighted * slopes[reading, other]
            upper: Floats = np.linalg.cholesky(normal).T.astype(np.float64).copy()
            _divide(pull, upper)
            for angle in range(unknowns - 1, -1, -1):
                pull[angle] /= upper[angle, angle]
                for earlier in range(angle):
                    pull[earlier] -= pull[angle] * upper[earlier, angle]
            steps[sample] = pull
            left[sample] = errors[sample] - slopes @ steps[sample]
        for reading in range(size):
            for angle in range(unknowns):
                absorbed[sample, reading, angle] = weights[reading] * slopes[reading, angle]
            _divide(absorbed[sample, reading], upper)
    return steps, left, used, absorbed


@inner_kernel
def _divide(row: Floats, upper: Floats) -> None:
    """Replace a row by row·U⁻¹, skipping its zeros."""
    for first in range(len(row)):
        if row[first]:
            row[first] = share = row[first] / upper[first, first]
            for later in range(np.uint64(first + 1), np.uint64(len(row))):
                row[later] -= share * upper[first, later]
