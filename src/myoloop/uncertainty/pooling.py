"""What a limb's other muscles say of each one's noise and steepness. Five points alone hardly fix those.

The logarithms of the muscles' `noise` are taken to be drawn from one Gaussian, of unknown mean and spread, and so are
those of their `floor` and `steepness`. Each muscle's prior becomes what the others predict of it, so no sample counts
twice.
"""

from collections.abc import Mapping

import numpy as np
from scipy.special import softmax

from myoloop.jit import Floats
from myoloop.uncertainty.posterior import PARAMETERS, Priors, posterior_of
from myoloop.uncertainty.sampler import sample
from myoloop.uncertainty.samples import Samples

_MEANS, _SPREADS = np.linspace(-5, 5, 41)[:, None], np.array([0.3, 0.45, 0.6, 0.8, 1.0])  # in σ of the stated prior


def pooled_priors(samples: Mapping[str, Samples], priors: Priors, random: np.random.Generator) -> dict[str, Priors]:
    if not priors.pooled or len(samples) < 2:
        return dict.fromkeys(samples, priors)
    alone = np.array([sample(posterior_of(own, priors), random, 1)[:, ::10] for own in samples.values()])
    changes: list[dict[str, float]] = [{} for _ in samples]
    for key in ("steepness", "floor", "noise"):
        median, factor = getattr(priors, key), getattr(priors, f"{key}_factor")
        draws = np.log(alone[..., PARAMETERS.index(key)].reshape(len(samples), -1) / median) / np.log(factor)
        for change, mean, spread in zip(changes, *_predicted_by_others(draws), strict=True):
            change |= {key: float(median * factor**mean), f"{key}_factor": float(factor**spread)}
    return {name: priors.model_copy(update=change) for name, change in zip(samples, changes, strict=True)}


def _predicted_by_others(draws: Floats) -> tuple[Floats, Floats]:
    """(M,) means and σ, from (M, S) draws that each muscle made alone under a prior of N(0, 1)."""
    evidence = np.empty((len(draws), len(_MEANS), len(_SPREADS)))
    for row, own in zip(evidence, draws[..., None, None], strict=True):
        row[:] = np.log(np.exp(0.5 * own**2 - 0.5 * ((own - _MEANS) / _SPREADS) ** 2).mean(axis=0) / _SPREADS + 1e-300)
    weights = softmax(evidence.sum(axis=0) - evidence - 0.5 * _MEANS**2, axis=(1, 2))
    means, squares = (np.sum(weights * moment, axis=(1, 2)) for moment in (_MEANS, _MEANS**2 + _SPREADS**2))
    return means, np.sqrt(squares - means**2)
