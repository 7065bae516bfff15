"""Markov chains on a curve's posterior, which is a bent funnel in four dimensions.

They first cool down and explore, by jumps that are differences of their own earlier states. A mixture of Student's
t is then laid over where they have been, and stays as it is. From there on, they take turns at such a jump and at a
fresh proposal from the mixture. Both are Metropolis–Hastings steps, so a poor mixture costs time, but not truth.
"""

import math
from typing import NamedTuple

import numpy as np

from myoloop.jit import Floats, inner_kernel, kernel
from myoloop.uncertainty.posterior import Posterior, completed, condition

CHAINS, DRAWS, THINNING = 4, 1000, 4
_WARM_UP = 100  # states that a chain stores in each third of its warm-up
_HOTTEST = 30.0  # the temperature at which it starts, so that it finds every mode
_COMPONENTS, _NEIGHBOURS = 16, 0.2  # the second is the share of the states that shapes one


class _Mixture(NamedTuple):
    """Of J Student's t, each with 4 degrees of freedom. J is the last axis, which lets the sums be vectorised."""

    means: Floats  # (4, J)
    roots: Floats  # (4, 4, J) Cholesky's of each scale
    whiteners: Floats  # their inverses
    heights: Floats  # (J,)


def sample(posterior: Posterior, random: np.random.Generator, thinning: int = THINNING) -> Floats:
    """(CHAINS, DRAWS, 6) of `PARAMETERS`. All of its work grows with `thinning`, the turns between two draws."""
    chains = np.array([_explore(posterior, 4 * thinning, random) for _ in range(CHAINS)])
    for count in (2 * _WARM_UP, DRAWS):
        visited = chains.reshape(-1, 4)
        mixture = _mixture_over(visited, posterior, random)
        chains = np.array([_run(posterior, chain[-1], visited, mixture, count, thinning, random) for chain in chains])
    normals = random.standard_normal((CHAINS * DRAWS, 2))
    return completed(posterior, chains.reshape(-1, 4), normals).reshape(CHAINS, DRAWS, -1)


def _mixture_over(states: Floats, posterior: Posterior, random: np.random.Generator) -> _Mixture:
    spread = np.cov(states.T) + 1e-14 * np.eye(4)
    white = states @ np.linalg.inv(np.linalg.cholesky(spread)).T
    seeds, size = random.choice(white, _COMPONENTS), round(_NEIGHBOURS * len(states))
    distances = np.sum(white**2, axis=1) - 2 * seeds @ white.T
    near = states[np.argpartition(distances, size, axis=1)[:, :size]]
    means = near.mean(axis=1)
    near -= means[:, None]
    scales = 1.3 * near.mT @ near / size + 1e-4 * spread
    means[:4], scales[:3] = states.mean(axis=0), spread * np.array([1, 1.5, 3])[:, None, None]  # for the tails
    scales[3] = np.diag(posterior.width[2:] ** 2) / 2
    roots = np.linalg.cholesky(scales)
    parts = means, roots, np.linalg.inv(roots), 1 / np.linalg.det(roots)
    return _Mixture(*(np.ascontiguousarray(np.moveaxis(part, 0, -1)) for part in parts))


@inner_kernel
def _height(mixture: _Mixture, theta: Floats) -> float:
    """The mixture's density, times a constant."""
    means, _, whiteners, heights = mixture
    total = 0.0
    for part in range(len(heights)):
        distance = 4.0
        for row in range(4):
            white = 0.0
            for column in range(row + 1):
                white += whiteners[row, column, part] * (theta[column] - means[column, part])
            distance += white * white
        total += heights[part] / (distance * distance) ** 2
    return total


@kernel
def _pick(random: np.random.Generator, low: int, high: int) -> int:
    return low + int(random.random() * (high - low))  # numba's `integers` allocates


@kernel
def _explore(posterior: Posterior, steps: int, random: np.random.Generator) -> Floats:
    """The last (_WARM_UP, 4) states of a chain whose first jumps are as wide as the priors."""
    states, ends = np.empty((3 * _WARM_UP, 4)), np.empty(5)
    for row in range(_WARM_UP):
        for index in range(4):
            states[row, index] = posterior.centre[index + 2] + posterior.width[index + 2] * (4 * random.random() - 2)
    theta, trial = states[0].copy(), np.empty(4)
    density = condition(posterior, theta, ends)
    for row in range(_WARM_UP, len(states)):
        oldest, temperature = 2 * (row - _WARM_UP) // 3 + row // 4, max(1.0, _HOTTEST ** (2.5 - 1.5 * row / _WARM_UP))
        for _ in range(steps):
            one, other = _pick(random, oldest, row), _pick(random, oldest, row)
            size, moved = 1.2 * random.random() ** 2, _pick(random, 1, 16)  # a bit for each parameter
            for index in range(4):
                trial[index] = theta[index] + (moved >> index & 1) * size * (states[one, index] - states[other, index])
            proposed = condition(posterior, trial, ends)
            if random.random() < math.exp((proposed - density) / temperature):
                theta, trial, density = trial, theta, proposed
        for index in range(4):
            states[row, index] = theta[index]
    return states[-_WARM_UP:]


@kernel
def _run(
    posterior: Posterior,
    start: Floats,
    visited: Floats,
    mixture: _Mixture,
    count: int,
    thinning: int,
    random: np.random.Generator,
) -> Floats:
    states, ends, normals = np.empty((count, 4)), np.empty(5), np.empty(4)
    theta, trial = start.copy(), np.empty(4)
    density = condition(posterior, theta, ends)
    for row in range(count):
        one, other, size = _pick(random, 0, len(visited)), _pick(random, 0, len(visited)), random.random() ** 2
        for index in range(4):
            trial[index] = theta[index] + size * (visited[one, index] - visited[other, index])
        proposed = condition(posterior, trial, ends)
        if random.random() < math.exp(proposed - density):
            theta, trial, density = trial, theta, proposed
        height = _height(mixture, theta)
        for _ in range(thinning):
            part = _pick(random, 0, len(mixture.heights))
            widening = math.sqrt(2 / (random.standard_exponential() + random.standard_exponential()))  # 4/χ²₄
            for index in range(4):
                normals[index], trial[index] = widening * random.standard_normal(), mixture.means[index, part]
                for column in range(index + 1):
                    trial[index] += mixture.roots[index, column, part] * normals[column]
            proposed, proposed_height = condition(posterior, trial, ends), _height(mixture, trial)
            if random.random() * proposed_height < math.exp(proposed - density) * height:
                theta, trial, density, height = trial, theta, proposed, proposed_height
        for index in range(4):
            states[row, index] = theta[index]
    return states
