"""A design as a cost to minimise on a few cases, and a verdict on many."""

from typing import NamedTuple

import numpy as np

from myoloop.design.design_file import DesignFile
from myoloop.design.groups import Group
from myoloop.design.limits import Limits
from myoloop.design.mockup import Measures, Mockup
from myoloop.design.task import Cases
from myoloop.jit import Bools, Floats, Ints

_HOLD_CUSHION = 0.002  # of a group's strength
_THRIFT = 1e-4  # the cost of moving every part across its region, which keeps those that do not matter in place


class Survey(NamedTuple):
    """One layout on every case."""

    margins: Floats  # (P, G) in strengths: over ruptures and loads in the task, and with neither outside it
    excess: Floats  # (P, M + G) cushions past each muscle's limits, and short of each group's hold
    least: Floats  # (G,) of the task's margins


class Problem:
    """Raise the sum of the groups' least margins, each in units of that group's strength.

    Every posture of the whole range that a group could hold must stay held.

    Attributes:
        ruptures: for each group, whether its margin is taken after the worst rupture.
    """

    def __init__(self, mockup: Mockup, groups: list[Group], design: DesignFile, cases: Cases) -> None:
        self.mockup, self.freedom, self.groups, self.cases = mockup, mockup.freedom, groups, cases
        mockup.move(self.freedom.written)
        measures = mockup.measure(cases.postures)
        self.limits = Limits(mockup, design, measures)
        self._strengths = np.array([group.strength(measures) for group in groups])
        self.ruptures = [design.rupture and not self._is_doomed(group, measures) for group in groups]
        self._must_hold: Bools = (self._margins(measures) > 0) & ~cases.in_task[:, None]
        self.before = self.survey(self.freedom.written)

    def survey(self, positions: Floats) -> Survey:
        self.mockup.move(positions)
        measures = self.mockup.measure(self.cases.postures)
        margins = self._margins(measures)
        excess = np.hstack([self.limits.excess(measures), np.where(self._must_hold, -margins / _HOLD_CUSHION, -np.inf)])
        return Survey(margins, excess, margins[self.cases.in_task].min(axis=0))

    def cost(
        self, variables: Floats, rows: Ints, temperature: float, strictness: Floats, priorities: Floats
    ) -> tuple[float, Floats]:
        """Return the cost on those rows of the cases, and its (V,) gradient.

        `strictness` (M + G,) weighs the columns of a survey's `excess`, and `priorities` (G,) the groups' margins.
        """
        cases, freedom = self.cases.only(rows), self.freedom
        self.mockup.move(freedom.positions(variables))
        measures = self.mockup.measure(cases.postures)
        slopes = Measures(*(np.zeros_like(field) for field in measures))
        by_muscle, by_group = np.split(strictness, [len(freedom.owners)])
        cost, task = self.limits.penalty(measures, slopes, by_muscle), np.flatnonzero(cases.in_task)
        for group, rupture, strength, priority, weight, must_hold in zip(
            self.groups, self.ruptures, self._strengths, priorities, by_group, self._must_hold[rows].T, strict=True
        ):
            margin, slope = group.soft_margin(measures, task, cases.needs[task], rupture, temperature * strength)
            cost -= priority * margin / strength
            group.add_slopes(slopes, task, slope, -priority / strength)
            if len(held := np.flatnonzero(must_hold)):
                cushion = _HOLD_CUSHION * strength
                margin, slope = group.soft_margin(measures, held, cases.needs[held, :1], False, cushion / 4)
                if (depth := 1 - margin / cushion) > 0:
                    cost += weight * depth**2
                    group.add_slopes(slopes, held, slope, -2 * weight * depth / cushion)
        gradient, room = (
            self.mockup.gradient(variables, cases.postures, measures, slopes),
            freedom.upper - freedom.lower,
        )
        moves = (variables - freedom.start) / room
        return cost + _THRIFT * np.mean(moves**2), gradient + 2 * _THRIFT * moves / room / len(moves)

    def _is_doomed(self, group: Group, measures: Measures) -> bool:
        """With too few muscles to survive, the least bad layout would only be a feeble one."""
        task = np.flatnonzero(self.cases.in_task)
        is_short = len(group.muscles) <= 2 * len(group.joints)
        return is_short and bool(group.margins(measures, task, self.cases.needs[task], True)[0].min() < 0)

    def _margins(self, measures: Measures) -> Floats:
        cases, margins = self.cases, np.empty((len(self.cases.postures), len(self.groups)))
        task, others = np.flatnonzero(cases.in_task), np.flatnonzero(~cases.in_task)
        for column, group, rupture in zip(margins.T, self.groups, self.ruptures, strict=True):
            column[task] = group.margins(measures, task, cases.needs[task], rupture)[0].min(axis=1)
            column[others] = group.margins(measures, others, cases.needs[others, :1], False)[0][:, 0]
        return margins / self._strengths
