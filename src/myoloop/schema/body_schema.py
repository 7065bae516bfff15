"""Our static schema: the robot file's physics, and a Gaussian belief about all that the real body does otherwise."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from myoloop.body.deviations import MAX_SIGMAS, deviations
from myoloop.body.limbs import muscle_limbs
from myoloop.body.pliant import PliantBody
from myoloop.body.robot import Robot
from myoloop.control.inputs import Adopt, Lengths
from myoloop.errors import InputError
from myoloop.jit import Floats, Ints
from myoloop.schema.groups import group_indices
from myoloop.schema.path_fit import PathFit, first_covariances
from myoloop.schema.path_step import PathStep
from myoloop.schema.rebuilt import reopened
from myoloop.schema.samples import Samples
from myoloop.schema.schema import COMMAND_STIFFNESS, Arrays, Groups, Progress, Rest, Schema
from myoloop.schema.statics import Statics
from myoloop.schema.weight_fit import Belief, WeightFit, balance

_LENIENCIES = (30.0, 10.0, 3.0, 1.0, 1.0, 1.0, 1.0, 1.0)  # far from the answer, every reading looks like an outlier
_CONVERGED = 0.01  # of the cost
_SLIP_SIGMAS, _SLIP_TRAVEL = 3.0, 0.05  # the latter in rad


class BodySchema(Schema):
    """It learns only what the geometry misses: see `Deviations`. Where it has seen nothing, it is the geometry.

    Attributes:
        deviations: (P,) the values of the terms.
        covariances: of each muscle's terms, and last of the skeleton's.
    """

    kind = "body"

    def __init__(self, robot: Robot, values: Floats | None = None, covariances: Sequence[Floats] = ()) -> None:
        super().__init__(robot)
        self._terms = deviations(robot)
        self.deviations = np.zeros(len(self._terms.terms)) if values is None else values
        self.covariances = list(covariances) or [
            *first_covariances(self._shaped()),
            np.diag(self._terms.terms["sigma"][self._terms.of_skeleton] ** 2),
        ]

    @property
    def body(self) -> Robot:
        """The robot as learned, which answers all the questions that a `Robot` does."""
        return self._pliant.robot

    def adoption(self) -> Adopt:
        """The input that makes a controller work with this schema."""
        return Adopt(self.deviations)

    def lengths(self, posture: ArrayLike, tensions: ArrayLike, drags: ArrayLike = 0.0) -> Floats:
        return self._statics.lengths(posture, tensions, drags)

    def posture(self, lengths: ArrayLike, tensions: ArrayLike, drags: ArrayLike = 0.0) -> Floats:
        return self._statics.posture(lengths, tensions, drags)

    def tensions(self, posture: ArrayLike, lengths: ArrayLike, drags: ArrayLike = 0.0) -> Floats:
        return self._statics.tensions(posture, lengths, drags)

    def command(
        self,
        posture: ArrayLike,
        velocity: ArrayLike = 0.0,
        without: Sequence[str] = (),
        stiffness: float = COMMAND_STIFFNESS,
    ) -> Lengths:
        return self._statics.command(posture, velocity, without, stiffness)

    def simulate(self, command: Lengths) -> Rest:
        return self._statics.simulate(command)

    def anomaly(self, posture: ArrayLike, tensions: ArrayLike, lengths: ArrayLike, drags: ArrayLike = 0.0) -> Floats:
        sample = self._statics.sample(posture, tensions, lengths, drags)
        fit = PathFit(self._pliant, sample)
        evidence, residuals = fit.settle(), np.nan_to_num(sample.lengths - self.lengths(posture, tensions, drags))
        # A slack wire may be longer than its path, but not shorter.
        residuals = np.where(evidence.weights > 0, residuals, np.minimum(residuals, 0.0))
        return (residuals / fit.sigmas(evidence, self.covariances))[0]

    def residuals(self, samples: Samples) -> Floats:
        """(S, M) measured less predicted lengths in m, with unmeasured angles fitted. NaN where masked or slack."""
        evidence = PathFit(self._pliant, samples).settle()
        return np.where(evidence.weights > 0, evidence.residuals, np.nan)

    def slips(self, samples: Samples) -> Floats:
        fit = PathFit(self._pliant, samples)
        evidence = fit.settle()
        residuals, sigmas, lengths = (
            np.where((evidence.weights > 0) | ~evidence.weights.any(axis=0), np.nan_to_num(table), np.nan)
            for table in (evidence.residuals, fit.sigmas(evidence, self.covariances), samples.lengths)
        )
        slips = np.nanmedian(residuals, axis=0)
        scatter = np.nanmedian([sigmas, np.abs(residuals - slips)], axis=1).max(axis=0)
        has_moved = np.nanstd(lengths, axis=0) > _SLIP_TRAVEL * self.robot.leverage  # or it may be one posture's quirk
        return slips * has_moved * (np.abs(slips) > _SLIP_SIGMAS * scatter)

    def misfit(self, samples: Samples) -> float:
        """Of the lengths and the marker, and of the torques."""
        fit = PathFit(self._pliant, samples)
        return fit.settle().cost + balance(self._pliant, samples, fit.postures).cost

    def fitted(
        self,
        samples: Samples,
        start: Self | None = None,
        groups: Groups | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Without `groups`, each limb is one."""
        known, priors = start or self, self.covariances[:-1]
        if self.deviations.any():
            priors = reopened(self._pliant, priors, samples)
        body, precisions = known._shaped(), [np.asarray(np.linalg.inv(prior), float) for prior in priors]
        fit, last_cost = PathFit(body, samples), np.inf
        members, span = self._members(groups, fit.is_encoded), self._terms.of_muscles
        with threadpool_limits(1):  # the other cores are the robot's
            for done, leniency in enumerate(_LENIENCIES):
                evidence = fit.weigh(leniency)
                step, values = PathStep(self._terms, evidence, precisions, members), body.values.copy()
                values[span] += step.change((values - self.deviations)[span])
                values = self._terms.bounded(values)
                body.reshape(values)
                if progress:
                    progress((done + 1) / (len(_LENIENCIES) + 1))
                if leniency == 1.0 and evidence.cost > (1 - _CONVERGED) * last_cost:
                    break
                last_cost = evidence.cost
            covariances = step.covariances()
            if not fit.is_encoded:
                fit.weigh()
            weights = WeightFit(body, samples, fit.postures).fitted(self._weights(), known._weights())
        values[self._terms.of_skeleton] = weights.mean
        if not np.isfinite(values).all():
            raise np.linalg.LinAlgError("what was learned is not finite")
        if progress:
            progress(1.0)
        return type(self)(self.robot, values, [*covariances, weights.covariance])

    def arrays(self) -> Arrays:
        parts = zip([*self.robot.muscle_names, ""], self._spans(), self.covariances, strict=True)
        return {
            f"muscles/{name}" if name else "skeleton": np.vstack([self.deviations[span], covariance])
            for name, span, covariance in parts
        }

    @classmethod
    def from_arrays(cls, robot: Robot, arrays: Arrays, muscles: Sequence[str]) -> Self:
        schema = cls(robot)
        spans = schema._spans()
        keys = {robot.muscle_names.index(name): f"muscles/{name}" for name in muscles} | {-1: "skeleton"}
        for index, key in keys.items():
            stored, sigmas = np.asarray(arrays[key], float), schema._terms.terms["sigma"][spans[index]]
            if stored.shape != (len(sigmas) + 1, len(sigmas)):
                raise InputError(f"it was learned on another robot: `{key}` is built differently")
            if not np.isfinite(stored).all():
                raise ValueError(f"`{key}` is not finite")
            np.linalg.cholesky(stored[1:])
            schema.deviations[spans[index]] = np.clip(stored[0], -MAX_SIGMAS * sigmas, MAX_SIGMAS * sigmas)
            schema.covariances[index] = stored[1:]
        return schema

    def _weights(self) -> Belief:
        return Belief(self.deviations[self._terms.of_skeleton], self.covariances[-1])

    def _spans(self) -> list[slice]:
        return [*map(self._terms.of_muscle, range(len(self.robot.muscles))), self._terms.of_skeleton]

    def _members(self, groups: Groups | None, is_encoded: bool) -> list[Ints]:
        members = None if groups is None else list(group_indices(self.robot, groups).values())
        if is_encoded:
            return list(np.arange(len(self.robot.muscles))[:, None])
        limbs = muscle_limbs(self.robot)
        return members or [np.flatnonzero(limbs == limb) for limb in np.unique(limbs)]

    def _shaped(self) -> PliantBody:
        body = PliantBody(self.robot)
        body.reshape(self.deviations)
        body.ripple.is_on = True  # its polynomials are needed even while they count for nothing
        return body

    @cached_property
    def _pliant(self) -> PliantBody:
        return self._shaped()

    @cached_property
    def _statics(self) -> Statics:
        return Statics(self.body)
