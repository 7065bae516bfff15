"""The posterior of one recruitment curve, in units of the highest level tried and of the greatest force seen.

Eq. 1 is written by its ends, which data fixes far better than α and β:

    f(x) = rest·(1 − h) + top·h + n,   h = (s(x) − s(0))/(s(1) − s(0)),   s = 1/(1 + exp(−steepness·(x − middle)))
    var n = floor² + (noise·h)²

Given the other four, `rest` and `top` are Gaussian. They are integrated out, and drawn afterwards.
"""

import math
from typing import NamedTuple

import numpy as np

from myoloop.jit import Floats, inner_kernel, kernel
from myoloop.settings import Settings, setting
from myoloop.uncertainty.samples import Samples

PARAMETERS = ("rest", "top", "steepness", "middle", "floor", "noise")
_MOST_LEVELS = 256  # beyond which they are rounded, since each costs time at every step
_STRAY = 0.05  # the most at level 0 that may be noise alone
_FARTHEST = 6.0  # σ of a prior, beyond which there is no belief, and a sigmoid would overflow


class Priors(Settings):
    """What is believed of a muscle before its data. Forces are shares of its greatest, and levels of its highest."""

    rest: float = setting(0.01, "", "σ of the force at level 0, about none. It widens to a clear force there", 1e-4, 10)
    top: float = setting(0.5, "", "σ of the force at the highest level, about 1", 0.01, 10)
    steepness: float = setting(
        10.0, "", "The median of −γ. At 10, 10% to 90% of the rise takes 0.44 of the range", 1, 30
    )
    steepness_factor: float = setting(2.0, "", "That it may be off by, as one σ", 1.01, 2.5)
    middle: float = setting(0.25, "", "σ of δ, the middle of the rise, about 0.5", 0.01, 1)
    floor: float = setting(0.01, "", "The median σ of the noise at rest", 1e-6, 1)
    floor_factor: float = setting(3.0, "", "That it may be off by, as one σ", 1.01, 30)
    noise: float = setting(0.07, "", "The median σ of the noise that the highest level adds", 1e-6, 1)
    noise_factor: float = setting(3.0, "", "That it may be off by, as one σ", 1.01, 30)
    pooled: bool = setting(True, "", "Whether the other muscles say what noise and steepness to expect")


class Posterior(NamedTuple):
    """Of θ = (log steepness, middle, log floor, log noise).

    Attributes:
        groups: (L, 4) for each level that was tried: it, its count of forces, their mean, and their summed squares
            about that.
        centre, width: (6,) of the Gaussian priors of `rest`, `top` and θ.
    """

    groups: Floats
    centre: Floats
    width: Floats


def posterior_of(samples: Samples, priors: Priors) -> Posterior:
    levels, forces = samples.levels / samples.levels.max(), samples.forces @ samples.direction() / samples.greatest
    if len(np.unique(levels)) > _MOST_LEVELS:
        levels = np.rint(levels * _MOST_LEVELS) / _MOST_LEVELS
    tried, group, counts = np.unique(levels, return_inverse=True, return_counts=True)
    means = np.bincount(group, forces) / counts
    groups = np.column_stack([tried, counts, means, np.bincount(group, (forces - means[group]) ** 2)])
    centre = [0, 1, math.log(priors.steepness), 0.5, math.log(priors.floor), math.log(priors.noise)]
    factors = np.log([priors.steepness_factor, priors.floor_factor, priors.noise_factor])
    seen = max(abs(means[0]) - _STRAY / counts[0], 0) * (tried[0] == 0)
    width = [math.hypot(priors.rest, seen), priors.top, factors[0], priors.middle, *factors[1:]]
    return Posterior(groups, np.array(centre, float), np.array(width))


@inner_kernel
def rise(level: float, steepness: float, middle: float) -> float:
    """h, in a form that keeps its digits wherever the middle lies."""
    return math.expm1(-steepness * level) / (1 + math.exp(min(steepness * (middle - level), 300.0)))


@inner_kernel
def condition(posterior: Posterior, theta: Floats, ends: Floats) -> float:
    """Return θ's log density, less a constant. Fill `ends` with the mean and precision of (rest, top)."""
    groups, centre, width = posterior
    misfit = 0.0
    for index in range(4):
        distance = (theta[index] - centre[index + 2]) / width[index + 2]
        if abs(distance) > _FARTHEST:
            return -np.inf
        misfit += distance * distance
    steepness, floor, noise = math.exp(theta[0]), math.exp(2 * theta[2]), math.exp(2 * theta[3])
    whole = rise(1.0, steepness, theta[1])
    rests, both, tops = width[0] ** -2, 0.0, width[1] ** -2
    by_rest, by_top = rests * centre[0], tops * centre[1]
    for group in range(len(groups)):
        level, count, mean, squares = groups[group, 0], groups[group, 1], groups[group, 2], groups[group, 3]
        share = rise(level, steepness, theta[1]) / whole
        variance = floor + noise * share * share
        weight = count / variance
        rests += weight * (1 - share) ** 2
        both += weight * (1 - share) * share
        tops += weight * share * share
        by_rest += weight * (1 - share) * mean
        by_top += weight * share * mean
        misfit += weight * mean * mean + squares / variance + count * math.log(variance)
    determinant = rests * tops - both * both
    ends[0], ends[1] = (tops * by_rest - both * by_top) / determinant, (rests * by_top - both * by_rest) / determinant
    ends[2], ends[3], ends[4] = rests, both, tops
    return -0.5 * (misfit - ends[0] * by_rest - ends[1] * by_top + math.log(determinant))


@kernel
def completed(posterior: Posterior, thetas: Floats, normals: Floats) -> Floats:
    """(S, 6) draws of `PARAMETERS`, from (S, 4) of θ and (S, 2) standard normal numbers."""
    draws, ends = np.empty((len(thetas), 6)), np.empty(5)
    for row in range(len(thetas)):
        theta, draw = thetas[row], draws[row]
        condition(posterior, theta, ends)
        rest, top, rests, both, tops = ends
        draw[1] = top + normals[row, 1] / math.sqrt(tops - both * both / rests)
        draw[0] = rest - both / rests * (draw[1] - top) + normals[row, 0] / math.sqrt(rests)
        draw[2], draw[3], draw[4], draw[5] = math.exp(theta[0]), theta[1], math.exp(theta[2]), math.exp(theta[3])
    return draws


@kernel
def rises(draws: Floats, levels: Floats) -> Floats:
    """(S, K) h of each of (S, 6) draws, at (K,) levels."""
    shares = np.empty((len(draws), len(levels)))
    for row in range(len(draws)):
        whole = rise(1.0, draws[row, 2], draws[row, 3])
        for column in range(len(levels)):
            shares[row, column] = rise(levels[column], draws[row, 2], draws[row, 3]) / whole
    return shares
