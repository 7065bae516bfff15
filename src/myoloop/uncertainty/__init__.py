"""Recruitment curves with their uncertainty, and the commands that make a force most precisely."""

from myoloop.uncertainty.choosing import next_sample, sample_actively
from myoloop.uncertainty.controller import ForceCommand, ForceController
from myoloop.uncertainty.curve import Curve, NotConverged
from myoloop.uncertainty.posterior import Priors
from myoloop.uncertainty.recruitment import Prediction, Recruitment, fit_recruitment, load_recruitment
from myoloop.uncertainty.samples import Samples

__all__ = [
    "Curve",
    "ForceCommand",
    "ForceController",
    "NotConverged",
    "Prediction",
    "Priors",
    "Recruitment",
    "Samples",
    "fit_recruitment",
    "load_recruitment",
    "next_sample",
    "sample_actively",
]
