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
from myoloop.uncertainty.recruitment import Recruitment, fit_curves, fit_recruitment, generator
from myoloop.uncertainty.samples import MAX_MUSCLES, Samples

_CHOICES, _TARGETS = 33, 200
_DOUBT = 0.6  # of the model's uncertainty that is expected to stay: a level that is shunned now may be worth learning
_GIVE = 7.0  # how much more cheaply another muscle makes up for a change of force, than an error does

Measure = Callable[[str, float], ArrayLike]  # the steady force that one muscle adds at a level


def next_sample(recruitment: Recruitment, forces: ArrayLike) -> tuple[str, float]:
    """The muscle and level whose sample most cuts the expected squared error of making the (T, D) forces.

    A sample at x cuts the variance at each level u by cov(f(u), f(x))²/(var f(x) + noise(x)). For each force, the
    muscle may then move to a level that has become better, at the price that its force has in the present command.
    """
    controller, wanted = ForceController(recruitment, doubt=_DOUBT), _rows(forces)
    commands, gains = [controller.command(force) for force in wanted], {}
    used = np.transpose([command.levels for command in commands])
    prices = 2 * recruitment.directions @ (wanted - [command.mean for command in commands]).T
    stiffnesses = _stiffnesses(recruitment.directions)
    for (name, curve), levels, price, stiffness in zip(
        recruitment.curves.items(), used, prices, stiffnesses, strict=True
    ):
        choices, size = np.linspace(0, curve.highest, _CHOICES), curve.direction @ curve.direction
        draws, noises = curve.forces(choices)
        mean, noise, covariance = draws.mean(axis=0), noises.mean(axis=0), np.cov(draws.T)
        moves = mean - np.interp(levels, choices, mean)[:, None]
        costs = size * (_DOUBT * covariance.diagonal() + noise + stiffness * moves**2) - price[:, None] * moves
        cuts = size * _DOUBT * covariance**2 / (covariance.diagonal() + noise)[:, None]
        gain = np.sum(costs.min(axis=1)[:, None] - np.min(costs[:, None] - cuts, axis=2), axis=0)
        gains[name, float(choices[gain.argmax()])] = gain.max()
    return max(gains, key=gains.__getitem__)


def _rows(forces: ArrayLike) -> Floats:
    rows = np.array(forces, float, ndmin=2)
    if rows.ndim != 2 or not rows.size or not np.isfinite(rows).all():
        raise InputError(f"give one or more rows of finite forces, not {forces!r:.100}")
    return rows


def _stiffnesses(lines: Floats) -> Floats:
    """(M,) the cost of a change in each muscle's force, over its square, when the others make up for it as springs."""
    units = lines / np.maximum(np.linalg.norm(lines, axis=1, keepdims=True), 1e-300)
    shares = np.sum(units * np.linalg.solve(np.eye(units.shape[1]) + _GIVE * units.T @ units, units.T).T, axis=1)
    return shares / (1 - _GIVE * shares)  # which takes the muscle itself out again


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

    Each is first tried at its highest.

    `forces` are (T, D) of those that matter. By default they are spread over all that the muscles can make. `watch`
    is shown the curves before each choice.
    """
    if not 0 < len(highest) <= MAX_MUSCLES or not all(0 < level < np.inf for level in highest.values()):
        raise InputError(f"give 1 to {MAX_MUSCLES:,} muscles a highest level that is finite and above 0")
    if count < len(highest):
        raise InputError(f"too few points: {len(highest)} muscles need as many samples, not {count}")
    random, priors = generator(seed), priors or Priors()
    forces = None if forces is None else _rows(forces)

    def sampled(name: str, level: float) -> Samples:
        return Samples([level], np.array(measure(name, level), ndmin=2))

    samples = {name: sampled(name, level) for name, level in highest.items()}
    for step in range(count - len(highest)):
        if step % len(highest) == 0:  # between these, only the muscle that was sampled is fitted again
            recruitment = fit_recruitment(samples, priors, seed, fewest=1)
            pooled = pooled_priors(samples, priors, random)
        watch(recruitment)
        wanted = spread_forces(recruitment, _TARGETS, random) if forces is None else forces
        name, level = next_sample(recruitment, wanted)
        samples[name] += sampled(name, level)
        recruitment = Recruitment({**recruitment.curves, **fit_curves({name: samples[name]}, pooled, random)})
    return fit_recruitment(samples, priors, seed, fewest=1)
