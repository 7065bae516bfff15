"""The sweep: with its limb held against a force sensor, one muscle after another pulls at a few levels."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from myoloop.body.robot import Robot
from myoloop.jit import Floats
from myoloop.learning.babbling import checked_settings
from myoloop.learning.recruitment.guide import PERIOD, Ended, Guide, HeldLimb
from myoloop.learning.recruitment.rows import Row
from myoloop.learning.recruitment.sampling import STRAIGHT, Sampler, Sweep, SweepSettings
from myoloop.learning.recruitment.site import Chain
from myoloop.uncertainty import sample_actively

SOURCE = "sweep"
_PATIENCE = 2.0  # s more, in which a handover may fade or a limit let go
_LONGEST_SILENCE = 1.0  # s, of the sensor


class _Cancelled(Exception):
    pass


class Sweeper:
    """Sweeps some muscles: by default, all that move the tip. `settings` are those of `SweepSettings`.

    An even sweep takes the muscles in turn at each level, from the lowest up. An active one takes as many samples,
    each where it will cut the force error most.

    Attributes:
        sampler: has what the last run found, however that ended.
        pulls: how many a whole run makes.
    """

    def __init__(
        self, robot: Robot, muscles: Sequence[str] = (), is_active: bool = False, seed: int = 0, **settings: float
    ) -> None:
        self.chain, self.settings = Chain(robot), checked_settings(SweepSettings, settings, seed)
        self.muscles, self.is_active, self._seed = list(dict.fromkeys(muscles or self.chain.names)), is_active, seed
        self.chain.places(self.muscles)
        self.sampler, self.pulls = Sampler(self.chain, self.settings), len(self.muscles) * (self.settings.levels - 1)

    @property
    def seconds(self) -> float:
        """About how long a run takes."""
        settings = self.settings
        return self.pulls * (2 * (settings.settle + settings.window) + 1.5 * settings.highest / settings.ramp)

    def run(
        self,
        limb: HeldLimb,
        keep: Callable[[list[Row]], object] = len,
        is_cancelled: Callable[[], object] = bool,
    ) -> Sweep | None:
        """Leave the robot holding its posture. Return None if cancelled, and raise `Ended` if it cannot go on.

        `keep` is given the rows after each pull, and at any end.
        """
        self._limb, self._keep, self._is_cancelled, self._rows = limb, keep, is_cancelled, list[Row]()
        self.sampler, settings = Sampler(self.chain, self.settings), self.settings
        self._guide = Guide(limb, self.chain, limb.posture, settings, SOURCE)
        try:
            if self.is_active:
                highest = dict.fromkeys(self.muscles, settings.highest)
                sample_actively(self._measure, highest, self.pulls, priors=STRAIGHT, seed=self._seed)
            else:
                for level, name in product(np.linspace(0, settings.highest, settings.levels)[1:], self.muscles):
                    self._pull(name, level)
            self._begin()
            self._rest()
            return self.sampler.sweep(limb.frame, self.is_active)
        except _Cancelled:
            return None
        finally:
            self._guide.let_go()
            keep(self._rows)

    def _measure(self, name: str, level: float) -> Floats:
        if (change := self._pull(name, level)) is None:
            raise Ended(f"{self.sampler.notes()[-1]}. An active sweep cannot do without it; lower the highest level")
        return change

    def _begin(self) -> None:
        """Choosing and saving take time, in which the levels may have expired."""
        self._limb.run_until(self._limb.time)
        self._guide.resume()
        self._heard_at = self._limb.time

    def _pull(self, name: str, level: float) -> Floats | None:
        """Return the force that it added, if that made a sample."""
        self._begin()
        rest, levels = self._rest(), np.zeros(len(self.chain.muscles))
        levels[self.chain.places([name])] = level
        force = self._stand(levels)
        while self._guide.levels.any():
            self._step(0 * levels)
        rows, self._rows = self._rows, []
        self._keep(rows)
        return None if force is None else force - rest

    def _rest(self) -> Floats:
        if (force := self._stand(np.zeros(len(self.chain.muscles)))) is None:
            raise Ended(self.sampler.left_out.get(("rest", 0.0), "the robot's states come too seldom to read a force"))
        return force

    def _stand(self, levels: Floats) -> Floats | None:
        """Go to those levels, and return their force if it can be read."""
        settings, sampler = self.settings, self.sampler
        seconds = levels.max() / settings.ramp + settings.settle + settings.window + _PATIENCE
        deadline = self._limb.time + seconds
        while self._limb.time < deadline:
            self._step(levels)
            if sampler.is_at(levels) and sampler.force is not None:
                return sampler.force
        return None

    def _step(self, goal: Floats) -> None:
        limb, most = self._limb, self.settings.most_force
        if self._is_cancelled():
            raise _Cancelled
        rows, now = limb.take(), limb.time
        self._rows += rows
        for row in rows:
            self.sampler.add(row)
            if (force := np.linalg.norm(row.force)) > most:
                raise Ended(f"the sensor reads {force:.4g} N, and `most_force` is {most:g} N")
            self._heard_at = self._heard_at if np.isnan(force) else now
        if now > self._heard_at + _LONGEST_SILENCE:
            raise Ended(f"the force sensor has been silent for {_LONGEST_SILENCE:g} s")
        self._guide.step(goal, rows)
        limb.run_until(now + PERIOD)
