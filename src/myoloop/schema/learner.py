"""Online learning: round after round, a new schema is trained, and must prove itself before it is used."""

import warnings
from dataclasses import replace
from typing import Generic, NamedTuple, Self, TypeVar

import numpy as np

from myoloop.schema.memory import thinned
from myoloop.schema.recording import Recording
from myoloop.schema.samples import Samples
from myoloop.schema.schema import Groups, Schema
from myoloop.schema.sightings import with_credible_tips

ROUND_TIME = 10.0  # s of the robot's
_FEWEST_SAMPLES = 10
_LEAST_MOVE = 0.05  # of some joint's range
_LEAST_GAIN = 0.01  # of the misfit

Kind = TypeVar("Kind", bound=Schema)


class Verdict(NamedTuple):
    """The outcome of a round. The misfits are on its own recording, which neither schema was trained on."""

    is_better: bool
    candidate_misfit: float
    incumbent_misfit: float

    @classmethod
    def between(cls, candidate: float, incumbent: float) -> Self:
        return cls(bool(candidate < (1 - _LEAST_GAIN) * incumbent), candidate, incumbent)


class Learner(Generic[Kind]):
    """It trains on a memory of varied samples, so a long stay in one corner erases nothing.

    Attributes:
        schema: the best so far.
        memory: the samples that it keeps, or None before the first.
    """

    def __init__(self, schema: Kind, groups: Groups | None = None) -> None:
        self.schema = self._first = self._candidate = schema
        self.memory: Samples | None = None
        self._groups = groups

    def learn(self, recording: Recording) -> Verdict | None:
        """Train on all that came before this recording, and test on it. Return None if there was too little.

        A round in which the robot stands still is no test, and is skipped. If wild readings break a fit, it warns,
        keeps its schema, and collects anew.
        """
        robot = self.schema.robot
        recent, spans = with_credible_tips(robot, Samples.of(recording)), np.ptp(robot.joint_limits, axis=1)
        if len(recent) < _FEWEST_SAMPLES or (np.ptp(recent.postures, axis=0) <= _LEAST_MOVE * spans).all():
            return None
        if self.memory is None:
            self.memory = thinned(robot, recent)
            return None
        try:
            candidate = self._first.fitted(self.memory, self._candidate, self._groups)
            ours, theirs, slips = candidate.misfit(recent), self.schema.misfit(recent), candidate.slips(recent)
        except np.linalg.LinAlgError as error:
            warnings.warn(f"a fit failed, so the learner's samples are dropped: {error}", RuntimeWarning, stacklevel=2)
            self.memory = None
            return None
        self._candidate, verdict = candidate, Verdict.between(ours, theirs)
        if verdict.is_better:
            self.schema = candidate
        # What the old samples say of other postures still holds, from the new zero.
        self.memory = thinned(robot, replace(self.memory, lengths=self.memory.lengths + slips) + recent)
        return verdict
