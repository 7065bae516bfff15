"""Online updating of a dynamic schema's weights. As with a static one, a candidate must first prove itself."""

from dataclasses import replace

import numpy as np

from myoloop.schema.dynamic.schema import DynamicSchema
from myoloop.schema.dynamic.trace import Trace
from myoloop.schema.dynamic.training import FEWEST_PERIODS, retrained
from myoloop.schema.dynamic.windows import misfit
from myoloop.schema.learner import Verdict

_STEPS = 150  # of training, in a round
_MOST_PERIODS = 6000  # in its memory
_LEAST_MOVE = 0.3  # of some command's spread
_LEAST_DREAM, _TURNING = 300, 0.15  # periods, and the chance in each that a command takes a new goal


class DynamicLearner:
    """Each trace counts as of the known label that explains it best.

    Labels that it has not met are rehearsed on the first schema's own simulations, or they would be forgotten.

    Attributes:
        schema: the best so far.
        memory: the newest traces.
    """

    def __init__(self, schema: DynamicSchema) -> None:
        self.schema = schema
        self.memory: list[Trace] = []
        self._first, self._candidate, self._rounds = schema, schema, 0

    def learn(self, trace: Trace) -> Verdict | None:
        """Train on all that came before this trace, and test on it. Return None if there was too little."""
        schema = self.schema
        spans = [np.ptp(part.commands, axis=0) / schema.command_scales.spread for part in trace.stretches()]
        misfits = {label: misfit(schema, trace, bias) for label, bias in schema.biases.items()}
        label = min(misfits, key=misfits.__getitem__)
        if np.isnan(misfits[label]) or np.max(spans) < _LEAST_MOVE:
            return None
        trace, earlier = replace(trace, label=label), self.memory
        self.memory = [*earlier, trace]
        while len(self.memory) > 1 and sum(map(len, self.memory)) > _MOST_PERIODS:
            del self.memory[0]
        if sum(len(part) for old in earlier for part in old.stretches()) < FEWEST_PERIODS:
            return None
        self._rounds += 1
        met, random = {old.label for old in earlier}, np.random.default_rng(self._rounds)
        periods = max(sum(map(len, earlier)) // len(met), _LEAST_DREAM)
        dreams = [_dream(self._first, other, periods, random) for other in schema.biases if other not in met]
        self._candidate = retrained(self._candidate, [*earlier, *dreams], _STEPS, self._rounds)
        verdict = Verdict.between(misfit(self._candidate, trace), misfits[label])
        if verdict.is_better:
            self.schema = self._candidate
        return verdict


def _dream(schema: DynamicSchema, label: str, periods: int, random: np.random.Generator) -> Trace:
    """What it expects of random commands, within the range and speed that it was trained on."""
    scales, count = schema.command_scales, len(schema.channels.commands)
    commands, goals, speeds = np.tile(scales.mean, (periods, 1)), scales.mean, scales.fastest
    for period in range(1, periods):
        is_turning, last = random.random(count) < _TURNING, commands[period - 1]
        goals = np.where(is_turning, random.uniform(scales.lowest, scales.highest), goals)
        speeds = np.where(is_turning, scales.fastest * random.random(count), speeds)
        commands[period] = last + np.clip(goals - last, -speeds, speeds)
    readings = random.normal(schema.simulate(commands, label), schema.noise)
    times = schema.channels.period * np.arange(periods, dtype=float)
    return Trace(schema.channels, schema.entries, times, commands, readings, label)
