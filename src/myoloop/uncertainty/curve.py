"""One muscle's recruitment curve, with its model uncertainty and its motor noise kept apart."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import ndtr

from myoloop.errors import InputError
from myoloop.extras import needs
from myoloop.jit import Floats
from myoloop.uncertainty.posterior import PARAMETERS, Priors, posterior_of, rises
from myoloop.uncertainty.sampler import THINNING, sample
from myoloop.uncertainty.samples import Samples

KNOTS = 129
MOST_RHAT, LEAST_ESS = 1.01, 400  # as Vehtari et al. (2021) advise for four chains
_TRIES, _LONGER = 4, 3  # each try is so many times as long as the last
_KEPT = 250  # draws of each chain


class NotConverged(InputError):
    """The sampler's chains disagree, so their draws say nothing reliable."""


class Table(NamedTuple):
    """At (K,) levels, of the force along the muscle's direction. It is taken as straight between them."""

    levels: Floats
    mean: Floats
    model_variance: Floats
    noise_variance: Floats


@dataclass(frozen=True, eq=False)
class Curve:
    """The posterior of Eq. 1, from level 0 to the highest that was tried.

    Attributes:
        draws: (S, 6) of `posterior.PARAMETERS`, in units of the samples' highest level and greatest force.
        direction: (D,) of its force.
        wobble: the σ of its force on each axis across that direction, as a share of the force.
        rhat, ess: ArviZ's rank-normalised R̂ and bulk effective sample size, each of the worst parameter.
    """

    samples: Samples
    draws: Floats
    direction: Floats
    wobble: float
    rhat: float
    ess: float

    @property
    def highest(self) -> float:
        return float(self.samples.levels.max())

    def forces(self, levels: ArrayLike) -> tuple[Floats, Floats]:
        """(S, K) by each draw, the mean force at (K,) levels and the variance of its noise."""
        shares, scale = rises(self.draws, np.array(levels, float, ndmin=1) / self.highest), self.samples.greatest
        rest, top, _, _, floor, noise = self.draws.T[..., None]
        return scale * (rest + (top - rest) * shares), scale**2 * (floor**2 + (noise * shares) ** 2)

    @cached_property
    def table(self) -> Table:
        levels = np.linspace(0, self.highest, KNOTS)
        forces, noises = self.forces(levels)
        return Table(levels, forces.mean(axis=0), forces.var(axis=0), noises.mean(axis=0))

    def interval(self, level: float, share: float = 0.95) -> tuple[float, float]:
        """The central interval that holds that share of new forces at a level. Their distribution is no Gaussian."""
        if not 0 < share < 1:
            raise InputError(f"a share lies between 0 and 1, not {share}")
        if not 0 <= level <= self.highest:
            raise InputError(f"give a level from 0 to the highest that was tried, {self.highest:g}, not {level}")
        means, variances = self.forces(level)
        sigmas = np.sqrt(variances)
        bracket = np.min(means - 10 * sigmas), np.max(means + 10 * sigmas)
        low, high = (
            brentq(
                lambda force, tail=tail: ndtr((force - means) / sigmas).mean() - tail, *bracket, xtol=1e-300, rtol=1e-8
            )
            for tail in ((1 - share) / 2, (1 + share) / 2)
        )
        return low, high

    def equation(self) -> dict[str, Floats]:
        """(S,) draws of Eq. 1's own α, β, γ and δ, in the data's units."""
        rest, top, steepness, middle = self.draws.T[:4]
        first, last = 1 / (1 + np.exp(steepness * middle)), 1 / (1 + np.exp(steepness * (middle - 1)))
        beta = self.samples.greatest * (top - rest) / (last - first)
        alpha = self.samples.greatest * rest - beta * first
        return {"alpha": alpha, "beta": beta, "gamma": -steepness / self.highest, "delta": middle * self.highest}


def fit_curve(samples: Samples, priors: Priors, random: np.random.Generator) -> Curve:
    """Sample for longer and longer, until the chains agree. Raise `NotConverged` if they never do."""
    posterior = posterior_of(samples, priors)
    for attempt in range(_TRIES):
        draws = sample(posterior, random, THINNING * _LONGER**attempt)
        rhats, sizes = diagnosed(draws)
        if rhats.max() <= MOST_RHAT and sizes.min() >= LEAST_ESS:
            break
    else:
        raise NotConverged(
            f"its fit did not converge: `{PARAMETERS[rhats.argmax()]}` has an R̂ of {rhats.max():.3f}, and "
            f"`{PARAMETERS[sizes.argmin()]}` {sizes.min():.0f} effective samples. Its points may fit several curves "
            "that are far apart: add some between them"
        )
    direction, count = samples.direction(), len(samples)
    along = samples.forces @ direction
    across = np.sum((samples.forces - np.outer(along, direction)) ** 2) / max(len(direction) - 1, 1)
    wobble = np.sqrt(across / (along @ along) * (count + 1) / max(count - 1, 1))
    kept = draws[:, :: draws.shape[1] // _KEPT].reshape(-1, len(PARAMETERS))
    return Curve(samples, kept, direction, float(wobble), float(rhats.max()), float(sizes.min()))


def diagnosed(draws: Floats) -> tuple[Floats, Floats]:
    """(P,) R̂ and effective sample sizes of (chains, draws, P)."""
    with needs("uncertainty"):
        from arviz_stats.base import array_stats

    return array_stats.rhat(draws, chain_axis=0, draw_axis=1), array_stats.ess(draws, chain_axis=0, draw_axis=1)
