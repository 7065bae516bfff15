"""Effective samples a second, for the worst parameter, against vectorised emcee on the same posterior."""

import itertools
import time

import emcee
import numpy as np
from _simulated_limbs import muscle

from myoloop.uncertainty import Priors
from myoloop.uncertainty.curve import diagnosed
from myoloop.uncertainty.posterior import completed, posterior_of
from myoloop.uncertainty.sampler import sample

MUSCLES, STEPS, BURN_IN = 15, 1200, 200
EMCEES = list(itertools.product((64, 256, 1024), (emcee.moves.StretchMove, emcee.moves.DEMove)))


def log_density(thetas, posterior):
    """Of (W, 4) θ at once. emcee too is spared the two parameters that integrate out."""
    (levels, counts, means, squares), centre, width = posterior.groups.T, posterior.centre, posterior.width
    distances = (thetas - centre[2:]) / width[2:]
    steepness, middle, floor, noise = np.clip(thetas, centre[2:] - 6 * width[2:], centre[2:] + 6 * width[2:]).T[
        ..., None
    ]
    steepness, at = np.exp(steepness), np.append(levels, 1)
    rises = np.expm1(-steepness * at) / (1 + np.exp(np.minimum(steepness * (middle - at), 300)))
    shares = rises[:, :-1] / rises[:, -1:]
    variances = np.exp(2 * floor) + np.exp(2 * noise) * shares**2
    for_rest, for_top = counts / variances * (1 - shares), counts / variances * shares
    rests, tops = width[0] ** -2 + np.sum(for_rest * (1 - shares), 1), width[1] ** -2 + np.sum(for_top * shares, 1)
    both, by_rest, by_top = np.sum(for_rest * shares, 1), for_rest @ means, for_top @ means + width[1] ** -2
    determinant = rests * tops - both**2
    explained = (tops * by_rest**2 - 2 * both * by_rest * by_top + rests * by_top**2) / determinant
    misfit = np.sum((counts * means**2 + squares) / variances + counts * np.log(variances), 1) - explained
    value = -0.5 * (misfit + np.log(determinant) + np.sum(distances**2, 1))
    return np.where(np.abs(distances).max(axis=1) > 6, -np.inf, value)


def by_emcee(posterior, random, walkers, move):
    sampler = emcee.EnsembleSampler(walkers, 4, log_density, moves=move(), args=[posterior], vectorize=True)
    sampler.run_mcmc(random.normal(posterior.centre[2:], 0.3 * posterior.width[2:], (walkers, 4)), STEPS)
    thetas = sampler.get_chain(discard=BURN_IN, thin=5).swapaxes(0, 1).reshape(-1, 4)
    return completed(posterior, thetas, random.standard_normal((len(thetas), 2))).reshape(walkers, -1, 6)


def rate(sampler, *arguments):
    began = time.process_time()
    draws = sampler(*arguments)
    seconds = time.process_time() - began
    return diagnosed(draws)[1].min() / seconds


def trials(seed):
    """Geometric means over the muscles, warm-up included. emcee has its best move and number of walkers."""
    random, rates = np.random.default_rng([seed, 1]), []
    for _ in range(MUSCLES):
        posterior = posterior_of(muscle(random).sweep(5, random), Priors())
        if not rates:
            sample(posterior, random)  # which loads the kernels
        rates.append([rate(sample, posterior, random), *(rate(by_emcee, posterior, random, *way) for way in EMCEES)])
    ours, *theirs = np.exp(np.log(rates).mean(axis=0))
    return {"ess_speedup": ours / max(theirs), "ess_per_s": ours, "emcee_ess_per_s": max(theirs)}
