"""Groups of joints that share muscles. Each has a set of torques, and so a margin, of its own."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
from scipy.sparse.csgraph import connected_components

from myoloop.body.limbs import joint_limbs
from myoloop.body.robot import JointDrive, Robot
from myoloop.design.margin import margins, soft_margin
from myoloop.design.mockup import Measures
from myoloop.jit import Bools, Floats, Ints

MOST_FACES = 5000  # of one group, beyond which it is cut in two


class Group:
    """Some joints, and all the muscles that cross them.

    Attributes:
        neighbours: the other muscle-driven joints that those muscles cross, and which are taken to hold still.
    """

    def __init__(self, robot: Robot, joints: Ints, scales: Floats) -> None:
        crosses, layout = _crossings(robot), robot.layout
        self.joints, self.muscles = joints, np.flatnonzero(crosses[:, joints].any(axis=1))
        self.neighbours = np.setdiff1d(np.flatnonzero(crosses[self.muscles].any(axis=0)), joints)
        self._scales, cells = scales[joints], np.zeros(crosses.shape, int)
        cells[layout.rows, layout.columns] = range(len(layout.rows))
        self._cells, self._crosses = cells[self.muscles][:, joints], crosses[self.muscles][:, joints]
        self._to_arms = self._crosses / -self._scales
        size = min(len(joints) - 1, len(self.muscles))
        faces = np.array(list(itertools.combinations(range(len(self.muscles)), size)), int, ndmin=2)
        self._faces = np.hstack([faces, np.zeros((len(faces), len(joints) - 1 - size), int)])
        self._distinct_faces = _distinct(self._faces, self._crosses)

    def strength(self, measures: Measures) -> float:
        """A typical torque of its muscles in N·m, which scales the search."""
        arms, lower, upper = self._gathered(measures, slice(None))
        return max(float(np.einsum("pmn,pm->pn", np.abs(arms), upper - lower).mean()) / 2, 1e-9)

    def margins(self, measures: Measures, rows: Ints, needs: Floats, rupture: bool) -> tuple[Floats, Ints]:
        """For (P, L, N) needs at those rows, return (P, L) margins and the worst rupture's place in `muscles`."""
        return margins(self._faces, *self._gathered(measures, rows), self._scaled(needs), rupture)

    def soft_margin(
        self, measures: Measures, rows: Ints, needs: Floats, rupture: bool, temperature: float
    ) -> tuple[float, tuple[Floats, ...]]:
        """Return a smooth least margin, and slopes for `add_slopes`."""
        gathered = self._gathered(measures, rows)
        value, *slopes = soft_margin(self._distinct_faces, *gathered, self._scaled(needs), rupture, temperature)
        return value, tuple(slopes)

    def add_slopes(self, total: Measures, rows: Ints, slopes: tuple[Floats, ...], factor: float) -> None:
        by_arm, by_lower, by_upper = slopes
        total.jacobian[rows[:, None], self._cells[self._crosses]] += factor * (by_arm * self._to_arms)[:, self._crosses]
        total.lower[rows[:, None], self.muscles] += factor * by_lower
        total.upper[rows[:, None], self.muscles] += factor * by_upper

    def _gathered(self, measures: Measures, rows: Ints | slice) -> tuple[Floats, Floats, Floats]:
        lower, upper = (bound[rows].take(self.muscles, axis=1) for bound in (measures.lower, measures.upper))
        return measures.jacobian[rows].take(self._cells, axis=1) * self._to_arms, lower, upper

    def _scaled(self, needs: Floats) -> Floats:
        return needs.take(self.joints, axis=2) / self._scales


def joint_groups(robot: Robot, joints: Ints, moved: Bools, scales: Floats) -> list[Group]:
    """Part the joints into groups, and return those that a moved muscle crosses."""
    crosses = _crossings(robot)
    parts = _parted(joints, crosses, joint_limbs(robot)) if len(joints) else ()
    return [Group(robot, part, scales) for part in parts if crosses[moved][:, part].any()]


def _crossings(robot: Robot) -> Bools:
    """(M, N) which muscles cross which muscle-driven joints."""
    crosses = np.zeros((len(robot.muscles), len(robot.joints)), bool)
    crosses[robot.layout.rows, robot.layout.columns] = True
    return crosses & (robot.joints["drive"] == JointDrive.MUSCLES)


def _parted(joints: Ints, crosses: Bools, limbs: Ints) -> Iterator[Ints]:
    """Joints that share no muscle part at no cost. Too large a group is cut between limbs, or where fewest cross."""
    count, labels = connected_components(crosses[:, joints].T @ crosses[:, joints])
    if count == 1:
        if math.comb(int(crosses[:, joints].any(axis=1).sum()), len(joints) - 1) <= MOST_FACES:
            yield joints
            return
        labels = limbs[joints]
        if np.ptp(labels) == 0:
            sides = [np.arange(len(joints)) >= cut for cut in range(1, len(joints))]
            labels = min(
                sides, key=lambda far: (crosses[:, joints[far]].any(1) & crosses[:, joints[~far]].any(1)).sum()
            )
    for label in np.unique(labels):
        yield from _parted(joints[labels == label], crosses, limbs)


def _distinct(faces: Ints, crosses: Bools) -> Ints:
    """Keep one of the sets of muscles that span the same plane whatever their arms, and none that spans less.

    That serves the search. Margins are measured on all, since the one that is kept may happen to be flat.
    """
    if not faces.shape[1]:
        return faces
    arms = crosses * np.random.default_rng(0).normal(size=crosses.shape)
    _, sizes, axes = np.linalg.svd(arms[faces])
    spans = np.flatnonzero(sizes[:, -1] > 1e-10)
    firsts = np.unique(np.abs(axes[spans, -1] @ arms.T) < 1e-10, axis=0, return_index=True)[1]
    return faces[spans[np.sort(firsts)]] if len(spans) else faces
