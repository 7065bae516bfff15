"""The levels that make a force: Eqs. 2 and 4, and the controllers of the least and the most uncertainty."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from myoloop.errors import InputError, unknown
from myoloop.jit import Floats
from myoloop.uncertainty.curve import KNOTS
from myoloop.uncertainty.recruitment import Recruitment
from myoloop.uncertainty.search import search

PROBABILISTIC, DETERMINISTIC, LEAST, MOST = RULES = "probabilistic", "deterministic", "least", "most"
_LITTLE_EFFORT = 1e-6  # of the cost of missing by a typical muscle's whole force
_YIELDING = 1e-7  # the weight of uncertainty against the force's error, where the force is a constraint
_WORK = 3e5  # the most nodes of a search, times its muscles and its axes
_FARTHEST = 1e6  # times all the muscles' forces together


class ForceCommand(NamedTuple):
    """(M,) levels, and the (D,) mean and (D, D) covariance of the force that they are expected to make.

    Attributes:
        gap: how much lower any other levels could make the rule's cost. It is within 0.1% of its terms for uncertainty
            and effort, unless the search was cut short, as on many axes.
    """

    levels: Floats
    mean: Floats
    covariance: Floats
    gap: float


class ForceController:
    """For the error e = E[F(u)] − force and F's covariance Σ(u), each `rule` finds the global minimum of:

        probabilistic   eᵀΦe + tr(ΦΣ) + uᵀRu
        deterministic   eᵀΦe + uᵀRu
        least, most     ±(tr(ΦΣ) + uᵀRu), among the levels of the least error

    `accuracy` is Φ: a number, (D,) or (D, D). `effort` is R: a number or (M,). By default it only breaks ties, whatever
    the units. `doubt` is the share of the model's uncertainty that the cost counts.
    """

    def __init__(
        self,
        recruitment: Recruitment,
        rule: str = PROBABILISTIC,
        accuracy: ArrayLike = 1.0,
        effort: ArrayLike | None = None,
        doubt: float = 1.0,
    ) -> None:
        if rule not in RULES:
            raise InputError(unknown("rule", rule, RULES))
        self.recruitment, tables = recruitment, recruitment.tables
        self._root = _root_of(accuracy, recruitment.directions.shape[1])
        lines = recruitment.directions @ self._root
        lengths = np.linalg.norm(lines, axis=1, keepdims=True)
        self._unit = float(np.mean(lengths[:, 0] * np.ptp(tables.mean, axis=1))) or 1.0
        weights = (
            _LITTLE_EFFORT * (self._unit / tables.levels[:, -1]) ** 2 if effort is None else np.array(effort, float)
        )
        if weights.shape not in [(), (len(lines),)] or not ((weights >= 0) & (weights < np.inf)).all():
            raise InputError(f"`effort` must be finite and not negative: one number, or one for each of {len(lines)}")
        if not 0 <= doubt <= 1:
            raise InputError(f"`doubt` is a share from 0 to 1, not {doubt}")
        costs = weights[..., None] * tables.levels**2
        if rule != DETERMINISTIC:
            across = np.einsum("mij,ik,jk->m", recruitment.across, self._root, self._root)[:, None]
            costs += lengths**2 * (doubt * tables.model_variance + tables.noise_variance) + across * tables.mean**2
        yielding = _YIELDING / max(costs.max() / self._unit**2, 1.0)  # or a great effort would buy an error
        self._weight = {LEAST: yielding, MOST: -yielding}.get(rule, 1.0)
        self._costs = self._weight * costs / self._unit**2
        self._lines = lines / np.where(lengths > 0, lengths, 1)
        # A draw may fall a little, but the search needs forces that rise.
        self._forces = np.maximum.accumulate(lengths * tables.mean / self._unit, axis=1) + np.linspace(0, 1e-9, KNOTS)

    def command(self, force: ArrayLike) -> ForceCommand:
        """For a (D,) force out of reach, it makes the nearest that it can: compare the `mean`."""
        wanted = np.array(force, float, ndmin=1)
        if wanted.shape != self._root.shape[:1] or not np.isfinite(wanted).all():
            raise InputError(f"a force must be {len(self._root)} finite numbers, not {force!r:.100}")
        target = wanted @ self._root / self._unit
        if not np.abs(target).max() < _FARTHEST * len(self._lines):
            raise InputError(f"a force of {np.abs(wanted).max():g} is a million times what these muscles make")
        places, gap = search(
            self._lines, target, self._forces, self._costs, 1 + int(_WORK / self._lines.size / len(target))
        )
        levels = places / (KNOTS - 1) * self.recruitment.tables.levels[:, -1]
        predicted = self.recruitment.predict(levels)
        return ForceCommand(levels, predicted.mean, predicted.covariance, gap * self._unit**2 / abs(self._weight))


def _root_of(accuracy: ArrayLike, axes: int) -> Floats:
    """L, with L·Lᵀ = Φ."""
    given = np.array(accuracy, float)
    if given.shape in [(), (axes,), (axes, axes)] and np.isfinite(given).all():
        matrix = given if given.ndim == 2 else given * np.eye(axes)
        values, vectors = np.linalg.eigh(matrix)
        if np.allclose(matrix, matrix.T, atol=0) and values[-1] > 0 and values[0] > -1e-12 * values[-1]:
            return vectors * np.sqrt(np.maximum(values, 0))
    raise InputError(f"`accuracy` must be a positive number, {axes} weights, or a positive semidefinite matrix")
