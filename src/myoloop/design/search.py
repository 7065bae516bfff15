"""Finding a good layout: L-BFGS-B from several starts on a few cases, to which the worst of all are added in turn."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize

from myoloop.body.robot import Robot
from myoloop.design.inspection import Inspection
from myoloop.design.problem import Problem, Survey
from myoloop.jit import Bools, Floats, Ints

Progress = Callable[[str, float], None]

_FIRST_CASES = 12  # of the task, and half as many from outside it
_ROUGH, _FINE = 0.005, (0.003, 0.002, 0.001, 0.0005, 0.0005, 0.0005)  # temperatures, in strengths
_STRICTNESS = 1e-4
_ITERATIONS = 60
_NEGLIGIBLE = 1e-4  # strengths
_STUCK = 3  # cushions
_FINALISTS = 3
_RETREAT = np.array([1, 0.85, 0.6, 0.3, 0])  # shares of a move that are kept


class _Layout(NamedTuple):
    merit: float
    variables: Floats


class Search:
    def __init__(self, problem: Problem, original: Robot, random: np.random.Generator) -> None:
        self._problem, self._freedom, self._random = problem, problem.freedom, random
        self._inspection = Inspection(original)
        self._priorities = np.ones(len(problem.groups))
        self._strictness = np.full(problem.before.excess.shape[1], _STRICTNESS)
        task, others = np.flatnonzero(problem.cases.in_task), np.flatnonzero(~problem.cases.in_task)
        self._rows: Ints = np.union1d(task[:_FIRST_CASES], others[: _FIRST_CASES // 2])
        self._add_worst(problem.before)

    def best(self, tries: int, progress: Progress) -> Floats:
        """Return the (K, 3) positions of the parts: those in the robot's file, if no better ones keep the limits."""
        freedom, finalists = self._freedom, self._explore(tries, lambda share: progress("Trying layouts", 0.6 * share))
        best = _Layout(0.0, freedom.start)
        for rank, (_, variables) in enumerate(finalists):
            allowed = freedom.start
            for turn, temperature in enumerate(_FINE):
                progress("Refining", 0.6 + 0.3 * (rank + turn / len(_FINE)) / len(finalists))
                variables = self._descend(variables, temperature).variables
                self._learn_from(survey := self._problem.survey(freedom.rounded(variables)))
                gain, allowed = self._retreat(variables, allowed, survey, inspected=False)
                # A wire that has crossed the middle of a shape is pushed further, so it must be led back.
                stuck = freedom.owners[survey.excess[:, : len(freedom.owners)].max(axis=0) > _STUCK]
                variables = np.where(np.isin(range(len(variables)), stuck), allowed, variables)
                best = max(best, _Layout(gain, allowed), key=lambda layout: layout.merit)
        progress("Checking", 0.9)
        gain, variables = self._retreat(best.variables, freedom.start, None, inspected=True)
        return freedom.rounded(variables) if gain > _NEGLIGIBLE else freedom.written

    def _explore(self, tries: int, progress: Callable[[float], None]) -> list[_Layout]:
        """Return the best rough layouts. The first tries are random; the rest redraw two muscles of a good layout."""
        freedom, random, found = self._freedom, self._random, list[_Layout]()
        for count in range(tries):
            progress(count / tries)
            start = random.uniform(freedom.lower, freedom.upper) if count else freedom.start
            if count > tries / 3:
                parent = found[random.integers(1 + (tries - count) // 20)]
                redrawn = freedom.owners[random.choice(np.flatnonzero(freedom.is_moved), 2)]
                start = np.where(np.isin(range(len(start)), redrawn), start, parent.variables)
            found.append(self._descend(start, _ROUGH))
            found.sort(key=lambda layout: -layout.merit)
        return found[: min(_FINALISTS, 1 + tries // 20)]

    def _descend(self, start: Floats, temperature: float) -> _Layout:
        def cost(scaled: Floats) -> tuple[float, Floats]:
            value, slope = self._problem.cost(
                scaled * unit, self._rows, temperature, self._strictness, self._priorities
            )
            return value, slope * unit

        lower, upper = self._freedom.lower, self._freedom.upper
        unit, options = np.median(upper - lower), {"maxiter": _ITERATIONS, "maxfun": 3 * _ITERATIONS // 2, "maxcor": 20}
        bounds = Bounds(lower / unit, upper / unit)
        result = minimize(cost, start / unit, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        return _Layout(-result.fun, (result.x * unit).clip(lower, upper))

    def _learn_from(self, survey: Survey) -> None:
        """Weigh more what was given up on the cases in use, and add the cases that were missed."""
        self._strictness[survey.excess[self._rows].max(axis=0) > 0] *= 4
        self._priorities[survey.least < self._problem.before.least - _NEGLIGIBLE] *= 2
        self._add_worst(survey)

    def _add_worst(self, survey: Survey) -> None:
        task = np.flatnonzero(self._problem.cases.in_task)
        weakest = task[np.argsort(survey.margins[task], axis=0)[: 1 + 4 // len(self._problem.groups)]]
        self._rows = np.union1d(self._rows, weakest)
        # Every case costs time, and one often shows nearly the worst of several muscles.
        shows = survey.excess > np.maximum(0.8 * survey.excess.max(axis=0), 0)
        shows = shows[:, ~shows[self._rows].any(axis=0)]
        while shows.any():
            self._rows = np.union1d(self._rows, row := shows.sum(axis=1).argmax())
            shows = shows[:, ~shows[row]]

    def _retreat(self, variables: Floats, safe: Floats, survey: Survey | None, inspected: bool) -> _Layout:
        """Take the muscles at fault back towards a safe layout, until none is. Return that layout, with its gain."""
        problem, freedom, steps = self._problem, self._freedom, np.zeros(len(variables), int)
        while True:
            layout = safe + _RETREAT[steps] * (variables - safe)
            survey = survey or problem.survey(freedom.rounded(layout))
            at_fault = self._at_fault(survey)
            if inspected and not at_fault.any():
                problem.mockup.move(freedom.rounded(layout))
                at_fault = self._inspection.suspects(problem.mockup.robot)
            can_retreat = steps < len(_RETREAT) - 1
            if not (at_fault.any() and can_retreat.any()):
                return _Layout(float((survey.least - problem.before.least).sum()), layout)
            retreating = can_retreat & np.isin(range(len(steps)), freedom.owners[at_fault])
            steps, survey = steps + (retreating if retreating.any() else can_retreat), None

    def _at_fault(self, survey: Survey) -> Bools:
        """(M,) the muscles past a limit, or else those of a group that is worse off or has lost a posture."""
        muscles, groups = np.split(survey.excess.max(axis=0) > 0, [len(self._freedom.owners)])
        if not muscles.any():
            for index in np.flatnonzero(groups | (survey.least < self._problem.before.least - _NEGLIGIBLE)):
                muscles[self._problem.groups[index].muscles] = True
        return muscles
