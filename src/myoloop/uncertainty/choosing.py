"""Choosing each next sample where it will cut the force error most."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from myoloop.errors import InputError
from myoloop.jit import Floats
from myoloop.uncertainty.controller import ForceController
from myoloop.uncertainty.feasible import spread_forces
from myoloop.uncertainty.pooling import pooled_priors
from myoloop.uncertainty.posterior import Priors
from myoloop.uncertainty.recruitment import Recruitment, fit_curves, fit_recruitment
from myoloop.uncertainty.samples import Samples

FIRST_LEVELS = (1.0, 0.5)  # shares of each muscle's highest, which are tried before any choice is made
_CHOICES, _TARGETS = 33, 60
_DOUBT = 0.3  # of the model's uncertainty that is expected to stay: a level that is shunned now may be worth learning

Measure = Callable[[str, float], ArrayLike]  # the steady force that one muscle adds at a level


def next_sample(recruitment: Recruitment, forces: ArrayLike) -> tuple[str, float]:
    """The muscle and level whose sample most cuts the expected squared error of making the (T, D) forces.

    A sample at x cuts the variance at a level u that is in use by cov(f(u), f(x))²/(var f(x) + noise(x)).
    """
    controller = ForceController(recruitment, doubt=_DOUBT)
    used, gains = np.transpose([controller.command(force).levels for force in np.asarray(forces, float)]), {}
    for (name, curve), levels in zip(recruitment.curves.items(), used, strict=True):
        choices = np.linspace(0, curve.highest, _CHOICES)
        means, noises = curve.forces(choices)
        covariance = np.cov(means.T)
        uses = np.bincount(np.rint(levels / choices[1]).astype(int), minlength=_CHOICES)
        cuts = (
            curve.direction @ curve.direction * (uses @ covariance**2) / (covariance.diagonal() + noises.mean(axis=0))
        )
        gains[name, float(choices[cuts.argmax()])] = cuts.max()
    return max(gains, key=gains.__getitem__)


def sample_actively(
    measure: Measure,
    highest: Mapping[str, float],
    count: int,
    forces: Floats | None = None,
    priors: Priors | None = None,
    seed: int = 0,
    watch: Callable[[Recruitment], object] = lambda _: None,
) -> Recruitment:
    """Take `count` samples in all, of muscles that may go up to their `highest` levels, and return the curves.

    `forces` are (T, D) of those that matter. By default they are spread over all that the muscles can make. `watch`
    is shown the curves before each choice.
    """
    if count < len(FIRST_LEVELS) * len(highest):
        raise InputError(f"too few points: {len(highest)} muscles need {len(FIRST_LEVELS) * len(highest)}, not {count}")

    def sampled(name: str, levels: ArrayLike) -> Samples:
        return Samples(levels, [measure(name, float(level)) for level in np.asarray(levels)])

    samples = {name: sampled(name, np.multiply(FIRST_LEVELS, level)) for name, level in highest.items()}
    random, priors = np.random.default_rng(seed), priors or Priors()
    for step in range(count - len(FIRST_LEVELS) * len(highest)):
        if step % len(highest) == 0:  # between these, only the muscle that was sampled is fitted again
            recruitment = fit_recruitment(samples, priors, seed, len(FIRST_LEVELS))
            pooled = pooled_priors(samples, priors, random)
        watch(recruitment)
        wanted = spread_forces(recruitment, _TARGETS, random) if forces is None else forces
        name, level = next_sample(recruitment, wanted)
        samples[name] += sampled(name, [level])
        recruitment = Recruitment({**recruitment.curves, **fit_curves({name: samples[name]}, pooled, random)})
    return fit_recruitment(samples, priors, seed, len(FIRST_LEVELS))
