"""Simulated hindlimbs of 9 to 13 muscles, on a force sensor in a plane. No animal's data is in them.

Their shapes and noise are plausible guesses. `STRENGTH` and `NOISE` were then set, once, so that the paper's method
predicts the paper's figures: 0.9 N² of uncertainty, which its probabilistic controller cuts by 0.29. Leave them alone.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from myoloop.uncertainty import Curve, Recruitment, Samples

STRENGTH, NOISE = 2.4, 0.05  # the medians of a muscle's plateau in N, and of its noise's share of its force
FLOOR, SENSOR = 0.02, 0.01  # N: of each muscle, and on each of the sensor's axes


@dataclass
class Muscle:
    """Levels are in mA, up to the `highest`, at which the experimenter sees the plateau."""

    highest: float
    strength: float
    middle: float  # a share of `highest`
    width: float  # and that of the rise from 5% to 95%
    noise: float
    direction: np.ndarray
    is_sigmoid: bool = True

    def mean(self, levels):
        """Eq. 1, or else a curve that is nothing until a threshold, and then saturates exponentially."""
        past = (np.asarray(levels) / self.highest - self.middle) / self.width
        return self.strength * (expit(5.9 * past) if self.is_sigmoid else -np.expm1(-3 * np.maximum(past + 0.3, 0)))

    def variance(self, levels):
        return FLOOR**2 + (self.noise * self.mean(levels)) ** 2

    def measure(self, level, random):
        force = random.normal(self.mean(level), np.sqrt(self.variance(level)))
        return random.normal(force * self.direction, SENSOR)

    def sweep(self, count, random):
        levels = np.linspace(0, self.highest, count)
        return Samples(levels, [self.measure(level, random) for level in levels])


def muscle(random, is_sigmoid=True):
    angle, middle = random.uniform(0, 2 * np.pi), random.uniform(0.3, 0.65)
    width = 2 * min(middle, 1 - middle) * random.uniform(0.3, 0.9)
    strength, noise = np.array([STRENGTH, NOISE]) * random.lognormal(0, [0.6, 0.5])
    return Muscle(
        random.uniform(0.5, 4), strength, middle, width, noise, np.array([np.cos(angle), np.sin(angle)]), is_sigmoid
    )


def limb(random):
    return {f"muscle_{index}": muscle(random) for index in range(random.integers(9, 14))}


def squared_errors(muscles, levels, forces):
    """(T,) the expected squared error of the true limb, at (T, M) levels, from (T, 2) forces."""
    pairs = list(zip(muscles.values(), np.transpose(levels), strict=True))
    made = sum(np.outer(one.mean(own), one.direction) for one, own in pairs)
    return np.sum((made - forces) ** 2, axis=1) + sum(one.variance(own) for one, own in pairs)


def known(muscles):
    """The true curves as a posterior of one draw, for the controller that knows them."""
    curves = {}
    for name, one in muscles.items():
        rest, top = one.mean([0, one.highest])
        noise = np.sqrt(one.variance(one.highest) - FLOOR**2)
        draw = np.array([[rest / top, 1, 5.9 / one.width, one.middle, FLOOR / top, noise / top]])
        curves[name] = Curve(Samples([one.highest], [top]), draw, one.direction, 0.0, 1.0, np.inf)
    return Recruitment(curves)
