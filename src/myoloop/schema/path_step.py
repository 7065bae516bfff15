"""One step of Gauss and Newton's method in the muscles' terms, a group of muscles at a time."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import block_diag, cho_solve, cholesky
from scipy.linalg.lapack import dtrtri
from scipy.sparse.linalg import LinearOperator, cg

from myoloop.body.deviations import Deviations
from myoloop.jit import Floats, Ints
from myoloop.schema.path_fit import Evidence

_ALIKE = 4.0  # samples in a row share their errors, and count as one
_SWEEPS = 4  # of conjugate gradients; the next step takes up what is left


class PathStep:
    """H = Φᵀ(W − K·Kᵀ)Φ + Λ is formed and factorised only within each group, since that costs the cube of its size.

    Unmeasured angles tie the groups together. Conjugate gradients settle that, with the factors as preconditioner.
    """

    def __init__(
        self, deviations: Deviations, evidence: Evidence, precisions: Sequence[Floats], groups: Sequence[Ints]
    ) -> None:
        """`precisions` are each muscle's block of the prior's Λ."""
        self._sizes = np.diff(deviations.starts)
        self._evidence, self._precisions, self._groups = evidence, precisions, groups
        self._spans = [deviations.of_muscle(muscle) for muscle in range(len(precisions))]
        self._columns = [np.r_[tuple(self._spans[muscle] for muscle in group)] for group in groups]
        self._factors = list(map(self._factor, groups, self._columns))

    def change(self, from_prior: Floats) -> Floats:
        """The step from values that lie this far from the prior's mean."""
        evidence, shape = self._evidence, (len(from_prior),) * 2
        gradient = self._gathered(evidence.weights * evidence.residuals) - self._prior_times(from_prior)
        if len(self._groups) == 1 or not evidence.absorbed.size:
            return self._within_groups(gradient)
        hessian, guess = (LinearOperator(shape, times, dtype=float) for times in (self._times, self._within_groups))
        return cg(hessian, gradient, M=guess, maxiter=_SWEEPS)[0]

    def covariances(self) -> list[Floats]:
        """Of each muscle's terms. With a group's H as UᵀU, they are blocks of U⁻¹·U⁻ᵀ."""
        blocks: dict[int, Floats] = {}
        for group, upper in zip(self._groups, self._factors, strict=True):
            rows = np.split(dtrtri(upper)[0], np.cumsum(self._sizes[group])[:-1])
            blocks |= {muscle: part @ part.T for muscle, part in zip(group, rows, strict=True)}
        return [blocks[muscle] for muscle in sorted(blocks)]

    def _factor(self, group: Ints, columns: Ints) -> Floats:
        evidence, sizes = self._evidence, self._sizes[group]
        slopes, absorbed = evidence.sensitivities.T[columns], evidence.absorbed[:, group]
        couplings = np.moveaxis(-absorbed @ absorbed.mT, 0, -1).copy()
        couplings[np.diag_indices(len(group))] += evidence.weights[:, group].T
        hessian, parts = block_diag(*(self._precisions[muscle] for muscle in group)), np.cumsum([0, *sizes])
        weighted = np.empty_like(slopes)
        for row, coupling in enumerate(couplings / _ALIKE):  # the upper triangle is enough
            for other in range(row, len(group)):
                theirs = slice(parts[other], parts[other + 1])
                np.multiply(slopes[theirs], coupling[other], out=weighted[theirs])
            own, first = slice(parts[row], parts[row + 1]), parts[row]
            hessian[own, first:] += slopes[own] @ weighted[first:].T
        return cholesky(hessian, check_finite=False)

    def _within_groups(self, gradient: Floats) -> Floats:
        change = np.zeros_like(gradient)
        for columns, upper in zip(self._columns, self._factors, strict=True):
            change[columns] = cho_solve((upper, False), gradient[columns], check_finite=False)
        return change

    def _times(self, change: Floats) -> Floats:
        slopes, weights, absorbed = self._evidence.sensitivities, self._evidence.weights, self._evidence.absorbed
        lengthened = np.transpose([slopes[:, span] @ change[span] for span in self._spans])
        pulls = weights * lengthened - (absorbed @ (lengthened[:, None] @ absorbed).mT)[:, :, 0]
        return self._gathered(pulls) + self._prior_times(change)

    def _gathered(self, pulls: Floats) -> Floats:
        """Φᵀ times (S, M) weighted residuals."""
        slopes = self._evidence.sensitivities
        return np.hstack([pull @ slopes[:, span] for pull, span in zip(pulls.T, self._spans, strict=True)]) / _ALIKE

    def _prior_times(self, change: Floats) -> Floats:
        return np.hstack([block @ change[span] for block, span in zip(self._precisions, self._spans, strict=True)])
