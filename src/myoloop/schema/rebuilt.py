"""What of a saved belief still holds. Since it was learned, a wire may have been tied anew, or a muscle rebuilt."""

from collections.abc import Sequence

import numpy as np

from myoloop.body.limbs import muscle_limbs
from myoloop.body.pliant import PliantBody
from myoloop.jit import Floats
from myoloop.schema.angle_fit import trusted
from myoloop.schema.path_fit import PathFit, first_covariances
from myoloop.schema.samples import Samples

_ZERO_SIGMA = 5e-4  # m by which any encoder's zero may have moved
_RETIED = 3.0  # σ in the median residual
_SURPRISING = 1.0  # σ in the residuals' median deviation, which is about half of that for a sound muscle
_LEFT = 0.5  # of it, by a fresh fit. Noise, and what no term describes, would stay.
_OVERHAULED = 0.3  # of a limb's muscles: then the rest are doubted too
_FEWEST_READINGS = 50


def reopened(body: PliantBody, covariances: Sequence[Floats], samples: Samples) -> list[Floats]:
    """Return each muscle's covariance, widened where the samples contradict it. The offset is its first term."""
    fit, firsts, limbs = PathFit(body, samples), first_covariances(body), muscle_limbs(body.robot)
    evidence, shifts, is_rebuilt = fit.settle(), np.zeros(len(firsts)), np.zeros(len(firsts), bool)
    sigmas = fit.sigmas(evidence, covariances)
    for muscle, is_used in enumerate((evidence.weights > 0).T):
        if is_used.sum() >= _FEWEST_READINGS:
            residuals, scales = evidence.residuals[is_used, muscle], sigmas[is_used, muscle]
            slopes, shift = evidence.sensitivities[is_used, body.deviations.of_muscle(muscle)], np.median(residuals)
            is_rebuilt[muscle] = _needs_refit((residuals - shift) / scales, slopes / scales[:, None], firsts[muscle])
            shifts[muscle] = shift * (abs(shift) > _RETIED * np.median(scales))
    is_rebuilt |= np.array([is_rebuilt[limbs == limb].mean() > _OVERHAULED for limb in limbs])
    widened = [
        (first if is_new else old).copy() for first, old, is_new in zip(firsts, covariances, is_rebuilt, strict=True)
    ]
    for covariance, shift in zip(widened, shifts, strict=True):
        covariance[0, 0] += _ZERO_SIGMA**2 + shift**2
    return widened


def _needs_refit(residuals: Floats, slopes: Floats, first_covariance: Floats) -> bool:
    """Both are in σ of each reading."""
    if (surprise := np.median(np.abs(residuals))) <= _SURPRISING:
        return False
    weighted = slopes.T * trusted(np.ones_like(residuals), residuals / surprise)
    change = np.linalg.solve(weighted @ slopes + np.linalg.inv(first_covariance), weighted @ residuals)
    return bool(np.median(np.abs(residuals - slopes @ change)) < _LEFT * surprise)
