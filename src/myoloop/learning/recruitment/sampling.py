"""From a held limb's rows to each muscle's samples. A running sweep and its bag give the same ones."""

import math
from collections import defaultdict, deque
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from myoloop.errors import InputError
from myoloop.jit import Floats
from myoloop.learning.recruitment.guide import GuideSettings
from myoloop.learning.recruitment.rows import Row
from myoloop.learning.recruitment.site import Chain, Site
from myoloop.schema.archives import Arrays
from myoloop.schema.schema import Progress
from myoloop.settings import setting
from myoloop.uncertainty import Priors, Recruitment, Samples, fit_recruitment
from myoloop.uncertainty.labels import Labels
from myoloop.uncertainty.samples import FEWEST_LEVELS

STRAIGHT = Priors(steepness=1.0)  # a robot's level is in proportion to force, unlike an electrode's
UNALTERED = 0.001  # the mean difference between a level and what is passed
SAME = 1e-9  # a winch's level comes back by way of its tension
_FEWEST_IF_ACTIVE = 2  # levels: the highest, and 0
_GAP, _ROUNDING = 0.2, 1e-6  # s


class SweepSettings(GuideSettings):
    highest: float = setting(0.5, "", "The highest level that a muscle is tried at", 0.01, 1)
    levels: int = setting(FEWEST_LEVELS, "", "How many each muscle is tried at, 0 among them", FEWEST_LEVELS, 100)
    settle: float = setting(0.4, "s", "For which levels stand before their force is read", 0.05, 60)
    window: float = setting(0.3, "s", "Over which a force is averaged", 0.05, 60)
    most_force: float = setting(300.0, "N", "The sweep stops if the sensor reads more", 0.001, 1e6)


class Sweep(NamedTuple):
    """By muscle, levels and the changes of force from rest. `fewest` is the number of levels that a curve needs."""

    samples: dict[str, Samples]
    context: Arrays
    fewest: int

    def fit(self, priors: Priors = STRAIGHT, seed: int = 0, progress: Progress | None = None) -> Recruitment:
        return replace(fit_recruitment(self.samples, priors, seed, self.fewest, progress), context=self.context)


class Sampler:
    """Reads the force once on each plateau of the levels, in the first window after settling that nothing altered.

    With one level above 0, a sample is that force less the one of the last rest. The rest after a pull, less the rest
    before it, is a sample of that muscle at level 0.

    Attributes:
        levels, force: the (K,) of the plateau, and the (3,) that was read on it, or None.
        left_out: the muscles and levels that stood long enough and made none, and why.
    """

    def __init__(self, chain: Chain, settings: SweepSettings) -> None:
        self._chain, self._settings = chain, settings
        self.levels, self._since, self._time = np.full(len(chain.muscles), np.nan), 0.0, -math.inf
        self.force: Floats | None = None
        self.left_out: dict[tuple[str, float], str] = {}
        self._window: deque[Row] = deque()
        self._rests, self._postures, self._pulled = list[Floats](), list[Floats](), ""
        self._samples = defaultdict[str, list[tuple[float, Floats]]](list)

    def add(self, row: Row) -> None:
        levels, settings = row.asked[self._chain.muscles], self._settings
        if not (self.is_at(levels) and 0 < row.time - self._time < _GAP):
            self.levels, self._since, self.force = levels, row.time, None
            self._window.clear()
        self._time, pulling = row.time, np.flatnonzero(levels)
        if self.force is not None or len(pulling) > 1 or np.isnan(levels).any():
            return
        self._window.append(row)
        while self._window[0].time < row.time - settings.window - _ROUNDING:
            self._window.popleft()
        if row.time < self._since + settings.settle + settings.window - _ROUNDING:
            return
        _, asked, passed, postures, forces = map(np.array, zip(*self._window, strict=True))
        name, level = (self._chain.names[pulling[0]], float(levels[pulling[0]])) if len(pulling) else ("rest", 0.0)
        if flaw := self._flaw(np.abs(passed - asked), postures, forces, level):
            self.left_out[name, level] = flaw
            return
        self.left_out.pop((name, level), None)
        self.force = force = np.nanmean(forces, axis=0)
        if level:
            self._pulled = name
            self._samples[name].append((level, force - self._rests[-1]))
        else:
            if self._pulled:
                self._samples[self._pulled].append((0.0, force - self._rests[-1]))
            self._pulled = ""
            self._rests.append(force)
            self._postures.append(postures.mean(axis=0))

    def is_at(self, levels: Floats) -> bool:
        return bool(np.abs(levels - self.levels).max() <= SAME)

    @property
    def pulls(self) -> int:
        """How many made a sample."""
        return sum(level > 0 for own in self._samples.values() for level, _ in own)

    def sweep(self, frame: str, is_active: bool = False) -> Sweep:
        """An active one leaves some muscles with few levels, on purpose."""
        if not self._samples:
            raise InputError(
                next(iter(self.notes()), None)
                or f"it has no sample: {', '.join(self._chain.names)} must all rest at level 0, and then one pull, "
                f"each for {self._settings.settle + self._settings.window:g} s"
            )
        site = Site.on(self._chain.robot, np.mean(self._postures, axis=0), frame, np.mean(self._rests, axis=0))
        names = [name for name in self._chain.names if name in self._samples]
        samples = {name: Samples(*zip(*self._samples[name], strict=True)) for name in names}
        context = site.context | Labels(("Fx", "Fy", "Fz"), "N").context()
        return Sweep(samples, context, _FEWEST_IF_ACTIVE if is_active else FEWEST_LEVELS)

    def notes(self) -> list[str]:
        return [f"{name} at level {level:.3g} is left out: {flaw}" for (name, level), flaw in self.left_out.items()]

    def _flaw(self, changes: Floats, postures: Floats, forces: Floats, level: float) -> str | None:
        chain = self._chain
        if not (is_kept := changes[:, chain.muscles].mean(axis=0) <= UNALTERED).all():
            return f"a limit, a reflex or a fault altered the level of {chain.names[is_kept.argmin()]}"
        if np.isnan(forces).all():
            return "the sensor was silent"
        if level and not self._rests:
            return "no rest came before it"
        first = self._postures[0] if self._postures else postures[0]
        return next(filter(None, (chain.departure(each, first, self._settings.leeway) for each in postures)), None)
