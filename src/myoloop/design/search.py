"""Finding a good layout: L-BFGS-B from several starts on a few cases, to which the worst of all are added in turn."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.optimize import Bounds, minimize

from myoloop.body.robot import Robot
from myoloop.design.inspection import Inspection
from myoloop.design.problem import Problem, Survey
from myoloop.jit import Floats, Ints

Progress = Callable[[str, float], None]

_FIRST_CASES = 12  # of the task, and half as many from outside it
_ROUGH = 0.01  # temperatures, in strengths
_FINE = (0.004, 0.002, 0.001, 0.0005, 0.0005, 0.0005, 0.0005, 0.0005)
_STRICTNESS = 3e-4
_ITERATIONS = 60
_SETTLED = 2e-4  # strengths by which the cases left out may be worse than those in use
_NO_WORSE = 1e-4
_FINALISTS, _RETREATS = 2, 4


class Search:
    def __init__(self, problem: Problem, original: Robot, random: np.random.Generator) -> None:
        self._problem, self._random, self._inspection, freedom = problem, random, Inspection(original), problem.freedom
        self._lower, self._upper = freedom.lower.copy(), freedom.upper.copy()
        self._unit = float(np.median(self._upper - self._lower))
        self._priorities = np.ones(len(problem.groups))
        task, others = np.flatnonzero(problem.cases.in_task), np.flatnonzero(~problem.cases.in_task)
        self._rows: Ints = np.union1d(task[:_FIRST_CASES], others[: _FIRST_CASES // 2])
        self._add_worst(problem.before)

    def best(self, tries: int, progress: Progress) -> Floats:
        """Return the (K, 3) positions of the parts: those in the robot's file, if no better ones pass inspection."""
        freedom, mockup = self._problem.freedom, self._problem.mockup
        starts = self._explore(tries, progress)
        for _ in range(_RETREATS):
            progress("Refining", 0.8)
            found = [layout for start in starts for layout in self._refine(start)]
            gain, variables = max(found, key=lambda layout: layout[0], default=(0.0, starts[0]))
            suspects = freedom.is_moved
            if found:
                if gain < _NO_WORSE:
                    break
                progress("Checking", 0.9)
                mockup.move(positions := freedom.rounded(variables))
                if not (suspects := self._inspection.suspects(mockup.robot)).any():
                    return positions
            print("RETREAT", len(found), suspects.sum())
            # Halve the way by which those muscles may move from where they are known to work.
            owned = np.setdiff1d(freedom.owners[suspects], -1)
            leash = np.abs(variables - freedom.start)[owned] / 2
            self._lower[owned] = np.maximum(self._lower[owned], freedom.start[owned] - leash)
            self._upper[owned] = np.minimum(self._upper[owned], freedom.start[owned] + leash)
            starts = [variables.clip(self._lower, self._upper)]
        return freedom.written

    def _explore(self, tries: int, progress: Progress) -> list[Floats]:
        """Return the best few rough layouts. Half the tries are random, and half redraw two muscles of a good one."""
        freedom, random, found = self._problem.freedom, self._random, list[tuple[float, Floats]]()
        for count in range(tries):
            progress("Trying layouts", 0.8 * count / tries)
            start = random.uniform(self._lower, self._upper) if count else freedom.start
            if count > tries / 2:
                redrawn = freedom.owners[random.choice(np.flatnonzero(freedom.is_moved), 2)]
                start = np.where(np.isin(range(len(start)), redrawn), start, found[0][1])
            found.append(self._descend(start, _ROUGH, _STRICTNESS))
            found.sort(key=lambda layout: layout[0])
        return [variables for _, variables in found[:_FINALISTS]]

    def _refine(self, variables: Floats) -> Iterator[tuple[float, Floats]]:
        """Yield the gain and the variables of each layout on the way that is allowed, and leaves no group worse off."""
        problem, strictness = self._problem, _STRICTNESS
        for temperature in _FINE:
            variables = self._descend(variables, temperature, strictness)[1]
            survey = problem.survey(problem.freedom.rounded(variables))
            gains = survey.least - problem.before.least
            is_worse, in_use = gains < -_NO_WORSE, self._rows[problem.cases.in_task[self._rows]]
            if survey.is_allowed and not is_worse.any():
                yield float(gains.sum()), variables
                if temperature == _FINE[-1] and (survey.margins[in_use].min(axis=0) - survey.least).max() < _SETTLED:
                    return
            strictness *= 4 if survey.excess[self._rows].max() > -0.5 else 1
            self._priorities[is_worse] *= 2
            self._add_worst(survey)

    def _add_worst(self, survey: Survey) -> None:
        task = np.flatnonzero(self._problem.cases.in_task)
        weakest = task[np.argsort(survey.margins[task], axis=0)[:3]]
        excessive = np.argsort(-survey.excess, axis=0)[:2, survey.excess.max(axis=0) > 0]
        self._rows = np.union1d(self._rows, np.append(weakest, excessive))

    def _descend(self, start: Floats, temperature: float, strictness: float) -> tuple[float, Floats]:
        def cost(scaled: Floats) -> tuple[float, Floats]:
            value, slope = self._problem.cost(scaled * unit, self._rows, temperature, strictness, self._priorities)
            return value, slope * unit

        unit = self._unit
        bounds, options = (
            Bounds(self._lower / unit, self._upper / unit),
            {"maxiter": _ITERATIONS, "maxfun": 2 * _ITERATIONS, "maxcor": 20},
        )
        result = minimize(cost, start / unit, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        return result.fun, (result.x * unit).clip(self._lower, self._upper)
