"""Which antagonists to free for a swing: the mask m of Kawaharazuka et al., Eq. 29, without trying all 2^M."""

import math
from typing import Any

import numpy as np

from myoloop.body.robot import JointDrive, Robot, tension_range
from myoloop.control.allocation import SparseAllocator
from myoloop.control.approach import SWING_SHARE
from myoloop.control.spline import between
from myoloop.jit import Bools, Floats, Records, bind, kernel, records
from myoloop.sparse import Pattern, add_gram, factorise, inverse_diagonal, new_matrix

STEPS = 13  # odd, so that one step is centred on the peak of speed
PHASES = np.linspace(0.0, 1.0, STEPS + 1)
TENSION_SHARE = 0.8  # of what a muscle can pull; the rest is for feedback
MOST_BLUR = 4.0  # times by which the estimate of a joint may grow less certain
_PRIOR = 1e-8  # m²/rad², the weight of a joint that no muscle crosses


class MaskSearch:
    """Finds the quickest minimum-jerk swing along a line, and the muscles that must be freed for it.

    The line makes Eq. 29's step Δθ a multiple of θ_end − θ_start. Each muscle then sets a least duration by itself,
    and a mask costs the longest of those that it keeps. So the best mask frees the muscles whose own duration is above
    some threshold. A mask is safe if the others can make the swing's torque, hold the limb anywhere on the way, and
    reveal its joints. Keeping more muscles never harms that, so the threshold is raised until the mask is safe.

    The work is cut into pieces of one posture each, at most 2·(`STEPS` + 1) + M of them.

    Attributes:
        lengths: (STEPS + 1, M) the paths at each of `PHASES`.
        kept: (M,) the least duration in s that each muscle allows if it is kept.
        coasted: (M,) the same if it coasts.
        arrays: all that one piece passes to the next.
    """

    def __init__(self, robot: Robot, pattern: Pattern) -> None:
        count, muscles = len(robot.muscles), robot.muscles
        self._geometry = geometry = robot.new_geometry()
        weights = robot.joints["torque_weight"] * (robot.joints["drive"] == JointDrive.MUSCLES)
        self._allocator = allocator = SparseAllocator(pattern, muscles["effort_weight"], weights)
        self._profile = np.array([between((0.0, 0.0, 0.0), (1.0, 0.0, 0.0), 1.0, phase) for phase in PHASES])
        self.lengths, self._line = np.zeros((STEPS + 1, count)), np.zeros((2, len(robot.joints)))
        self._terms, self._durations = np.zeros((2, 3, count))
        self.kept, self.coasted, _ = self._durations
        self._progress = records(1, "duration", piece=int)
        self.arrays = {
            "lengths": self.lengths, "line": self._line, "terms": self._terms, "durations": self._durations,
            "progress": self._progress, "allocator": allocator.state,
        }  # fmt: skip
        self._still, self._torque = np.zeros((2, len(robot.joints)))
        self._is_freed = np.zeros(count, bool)
        self._time = bind(_time, muscles, self.lengths, self._terms, self._durations)
        self._bound = bind(
            _bound, muscles, geometry.lengths, self._terms[2], self._is_freed, allocator.lower, allocator.upper
        )
        self._sees = bind(_sees, tuple(pattern), geometry.jacobian, self._is_freed, self._terms[2], new_matrix(pattern))

    @property
    def duration(self) -> float:
        """Of the swing, in s."""
        return float(self._progress["duration"][0])

    @property
    def freed(self) -> Bools:
        """(M,) where m is 0."""
        return self.kept > self.duration

    def begin(self, start: Floats, goal: Floats, shortest: float, slack: Floats, pace: Floats, ceiling: Floats) -> None:
        """Set out on a swing between two postures, which is to take at least `shortest`.

        The rest is (M,): the `slack` in m that a freed muscle may be given, the share of its top speed at which it
        may coast instead (`pace`), and a `ceiling` on its tension in N.
        """
        self._line[:], self._terms[:], self._progress[0] = (start, goal - start), (slack, pace, ceiling), (shortest, 0)

    def advance(self) -> bool:
        """Do one piece of the work. Return whether the search is over."""
        progress, (start, travel) = self._progress[0], self._line
        is_checking, step = divmod(int(progress["piece"]), STEPS + 1)
        self._geometry.update(start + travel * self._profile[step, 0])
        if not is_checking:
            self.lengths[step] = self._geometry.lengths
            if step == STEPS:
                progress["duration"] = max(self.duration, self._time())
        elif not self._is_safe(step):
            progress["duration"] = self.kept[self._is_freed].min()
            return not self.freed.any()
        progress["piece"] += 1
        return step == STEPS and (bool(is_checking) or not self.freed.any())

    def holding_torque(self, posture: Floats) -> Floats:
        """(N,) the torque in N·m that holds a posture still."""
        self._geometry.update(posture)
        self._geometry.inverse_dynamics(self._still, self._still, self._torque)
        return self._torque.copy()

    def _is_safe(self, step: int) -> bool:
        self._is_freed[:] = self.freed
        self._bound()
        (_, speed, acceleration), travel = self._profile[step], self._line[1]
        swinging = travel * (speed / self.duration), travel * (acceleration / self.duration**2)
        return self._sees() and self._can_make(self._still, self._still) and self._can_make(*swinging)

    def _can_make(self, velocity: Floats, acceleration: Floats) -> bool:
        self._geometry.inverse_dynamics(velocity, acceleration, self._torque)
        return self._allocator.solve(self._geometry.jacobian, self._torque)


@kernel
def _time(muscles: Records, lengths: Floats, terms: Floats, durations: Floats) -> float:
    """Fill each muscle's least duration: kept, coasting, and at best. Return the least that all allow at best.

    With a slack σ, a spool of speed v keeps up if l_b − l_a ≤ σ + v·T·(phase_b − phase_a) for all steps a < b.
    """
    for index, muscle in enumerate(muscles):
        slack, pace, path = terms[0, index], max(terms[1, index], SWING_SHARE), lengths[:, index]
        shortening = lengthening = beyond_slack = 0.0
        for last in range(1, STEPS + 1):
            shortening, lengthening = (
                max(shortening, path[last - 1] - path[last]),
                max(lengthening, path[last] - path[last - 1]),
            )
            for first in range(last):
                beyond_slack = max(beyond_slack, (path[last] - path[first] - slack) / (last - first))
        scale, reeling = STEPS / muscle.max_speed, shortening / SWING_SHARE
        durations[0, index] = scale * max(reeling, lengthening / SWING_SHARE)
        durations[1, index] = scale * max(reeling, lengthening / pace)
        durations[2, index] = min(scale * max(reeling, beyond_slack / SWING_SHARE), durations[1, index])
    return durations[2].max()


@kernel
def _bound(muscles: Records, lengths: Floats, ceilings: Floats, is_freed: Bools, lower: Floats, upper: Floats) -> None:
    for index, muscle in enumerate(muscles):
        least, most = tension_range(muscle, lengths[index], 0.0)
        is_taut = not is_freed[index] and ceilings[index] > 0.0
        lower[index], upper[index] = is_taut * least, is_taut * max(least, TENSION_SHARE * min(most, ceilings[index]))


@kernel
def _sees(pattern_arrays: tuple[Any, ...], jacobian: Floats, is_freed: Bools, ceilings: Floats, matrix: Floats) -> bool:
    """Whether the taut muscles fix every joint nearly as well as all of them do."""
    pattern = Pattern(*pattern_arrays)
    factor, variances = np.empty_like(matrix), np.empty((2, len(pattern.diagonal)))
    is_slack = is_freed | (ceilings <= 0.0)
    matrix[:] = 0.0
    matrix[pattern.diagonal] = _PRIOR
    for row, is_added in enumerate((~is_slack, is_slack)):
        add_gram(pattern, jacobian, is_added * 1.0, matrix)
        factorise(pattern, matrix, factor)
        inverse_diagonal(pattern, factor, variances[row])
    return math.sqrt((variances[0] / variances[1]).max()) <= MOST_BLUR
