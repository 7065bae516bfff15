"""The recruitment curves of a limb's muscles, whose forces add, and their file."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from myoloop.errors import InputError, require_seed
from myoloop.jit import Floats
from myoloop.schema.archives import reading_archive, write_archive
from myoloop.schema.schema import Progress
from myoloop.uncertainty.curve import KNOTS, Curve, NotConverged, Table, fit_curve
from myoloop.uncertainty.pooling import pooled_priors
from myoloop.uncertainty.posterior import PARAMETERS, Priors
from myoloop.uncertainty.samples import FEWEST_LEVELS, MAX_MUSCLES, Samples, dead, flaws

FORMAT, CONTENT = 1, "a set of recruitment curves"
_CLEAR_RISE = 2.0  # of its own σ


class Prediction(NamedTuple):
    """The (D,) mean force, and the (D, D) covariances that come from not knowing the curves and from motor noise."""

    mean: Floats
    model: Floats
    noise: Floats

    @property
    def covariance(self) -> Floats:
        return self.model + self.noise


@dataclass(frozen=True, eq=False)
class Recruitment:
    """F(u) = Σ directionᵢ·fᵢ(uᵢ), over M muscles and D axes. It never changes.

    Attributes:
        context: arrays that say where the curves hold, such as a robot's posture. They are stored, and not used here.
    """

    curves: Mapping[str, Curve]
    context: Mapping[str, np.ndarray] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        return list(self.curves)

    @cached_property
    def directions(self) -> Floats:
        """(M, D)"""
        return np.array([curve.direction for curve in self.curves.values()])

    @cached_property
    def tables(self) -> Table:
        """Each is (M, K)."""
        return Table(*np.stack([curve.table for curve in self.curves.values()], axis=1))

    @cached_property
    def across(self) -> Floats:
        """(M, D, D) the covariance of each muscle's force across its direction, for a force of 1."""
        wobbles, lines = np.array([curve.wobble for curve in self.curves.values()]), self.directions
        return wobbles[:, None, None] ** 2 * (np.eye(lines.shape[1]) - lines[:, :, None] * lines[:, None])

    def predict(self, levels: ArrayLike) -> Prediction:
        """For (M,) levels, which must lie within those that were tried."""
        tables, lines, given = self.tables, self.directions, np.array(levels, float)
        if given.shape != (len(lines),) or not ((given >= 0) & (given <= tables.levels[:, -1])).all():
            raise InputError(f"give {len(lines)} levels, each from 0 to the highest that its muscle was tried at")
        places, rows = given / tables.levels[:, -1] * (KNOTS - 1), np.arange(len(lines))
        knots = np.minimum(places.astype(int), KNOTS - 2)
        mean, model, noise = (
            table[rows, knots] + (places - knots) * (table[rows, knots + 1] - table[rows, knots])
            for table in tables[1:]
        )
        sideways = np.tensordot(mean**2, self.across, 1)
        return Prediction(mean @ lines, lines.T * model @ lines, lines.T * noise @ lines + sideways)

    def along(self, directions: ArrayLike) -> Self:
        """For curves of tension: what they make through (M, D) moment arms, such as −G for joint torques."""
        lines = np.array(directions, float)
        if self.directions.shape[1] != 1:
            raise InputError("these curves have directions already; only those of one axis can be given new ones")
        if lines.ndim != 2 or len(lines) != len(self.curves) or not lines.size or not np.isfinite(lines).all():
            raise InputError(f"give {len(self.curves)} rows of finite directions, not an array of shape {lines.shape}")
        pairs = zip(self.curves.items(), lines * self.directions, strict=True)
        context = {key: value for key, value in self.context.items() if key not in ("axes", "force_unit")}  # of tension
        turned = type(self)({name: replace(curve, direction=line) for (name, curve), line in pairs}, context)
        vars(turned)["tables"] = self.tables  # a new posture must not cost a pass over the draws
        return turned

    def save(self, path: str | PathLike[str]) -> None:
        """Write a `.npz` file, which `load_recruitment` reads. It holds the samples too."""
        arrays = {f"context/{key}": value for key, value in self.context.items()}
        for index, curve in enumerate(self.curves.values()):
            own = vars(curve.samples) | {
                key: getattr(curve, key) for key in ("draws", "direction", "wobble", "rhat", "ess")
            }
            arrays |= {f"{index}/{key}": value for key, value in own.items()}
        write_archive(path, CONTENT, FORMAT, {"muscles": self.names}, arrays)


def fit_recruitment(
    samples: Mapping[str, Samples],
    priors: Priors | None = None,
    seed: int = 0,
    fewest: int = FEWEST_LEVELS,
    progress: Progress | None = None,
) -> Recruitment:
    """Fit each muscle's curve. The error names every muscle that is dead, falls or has too few levels."""
    if not 0 < len(samples) <= MAX_MUSCLES or len({own.forces.shape[1] for own in samples.values()}) > 1:
        raise InputError(f"give the samples of 1 to {MAX_MUSCLES:,} muscles, all with the same axes")
    random = generator(seed)
    _refuse(flaws(samples, fewest))
    return Recruitment(fit_curves(samples, pooled_priors(samples, priors or Priors(), random), random, progress))


def generator(seed: int) -> np.random.Generator:
    require_seed(seed)
    return np.random.default_rng(seed)


def fit_curves(
    samples: Mapping[str, Samples],
    priors: Mapping[str, Priors],
    random: np.random.Generator,
    progress: Progress | None = None,
) -> dict[str, Curve]:
    """Of samples that have no `flaws`."""
    curves, unsettled = {}, {}
    for done, (name, own) in enumerate(samples.items()):
        if progress:
            progress(done / len(samples))
        try:
            curves[name] = fit_curve(own, priors[name], random)
        except NotConverged as error:
            unsettled[name] = str(error)
    _refuse(unsettled, NotConverged)
    rises = {name: curve.draws[:, 1] - curve.draws[:, 0] for name, curve in curves.items()}
    _refuse({name: dead(samples[name]) for name, rise in rises.items() if rise.mean() < _CLEAR_RISE * rise.std()})
    return curves


def _refuse(problems: Mapping[str, str], kind: type[InputError] = InputError) -> None:
    if problems:
        raise kind("\n".join(f"muscle {name}: {problem}" for name, problem in problems.items()))


def load_recruitment(path: str | PathLike[str]) -> Recruitment:
    with reading_archive(path, CONTENT, FORMAT) as (header, arrays):
        curves = {}
        for index, name in enumerate(header["muscles"].tolist()):
            levels, forces, draws, direction = (
                np.array(arrays[f"{index}/{key}"], float) for key in ("levels", "forces", "draws", "direction")
            )
            figures = [float(arrays[f"{index}/{key}"]) for key in ("wobble", "rhat", "ess")]
            if draws.shape[1:] != (len(PARAMETERS),) or direction.ndim != 1:  # the kernels check no bounds
                raise ValueError(f"the draws or the direction of {name} have the wrong shape")
            curves[name] = Curve(Samples(levels, forces), draws, direction, *figures)
        context = {key.removeprefix("context/"): arrays[key] for key in arrays if key.startswith("context/")}
        recruitment = Recruitment(curves, context)
        if not (np.isfinite(recruitment.tables).all() and np.isfinite(recruitment.across).all()):
            raise ValueError("its curves are not finite")
        return recruitment
