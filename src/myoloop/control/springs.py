"""A limb as a network of springs: which joints and muscles share a stiffness, and what they can make of it."""

from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from myoloop.body.geometry import Geometry
from myoloop.body.limbs import joint_limbs, muscle_limbs
from myoloop.body.robot import Actuator, JointDrive, Robot, in_series
from myoloop.control.co_contraction import co_contract, stiffnesses
from myoloop.control.crossing import muscles_crossing
from myoloop.jit import Bools, Floats, Ints, Records, kernel

_CEILING_SHARE = 0.85  # of what heat allows, so that the thermal reflex need not let a muscle go
_LIMP, _RIGID = 1e-9, 1e12
_CAUGHT = 1.01  # times the wanted stiffness
_BISECTIONS = 8
_SOFTENING_STRAIN = 1.5  # times the highest share of a muscle's greatest tension that the torque alone needs


class Springs(NamedTuple):
    """A network's m muscles and n joints in one posture, with the arguments of `co_contract`."""

    muscles: Records
    gains: Floats
    bounds: Floats
    arms: Floats
    torque: Floats

    def solve(self, loads: Floats, wanted: Floats) -> tuple[Floats, Floats]:
        """Return the tensions (m,) for some stiffnesses (P,), and the stiffnesses that they give.

        A taut muscle's stiffness levels off at the law's gain. So the last few percent of softness would come from
        heaping tension on a pair of muscles, up to their limit, and they are done without.
        """
        plain, springs = co_contract(*self, loads[:0], wanted[:0]), self
        if (wanted < self.at(plain, loads)).all():
            (least, most), strength = self.bounds, self.muscles["max_tension"]
            gentle = _SOFTENING_STRAIN * (plain / strength).max() * strength
            springs = self._replace(bounds=np.array([least, np.minimum(most, gentle)]))
        return springs._nearest(loads, wanted)

    def _nearest(self, loads: Floats, wanted: Floats) -> tuple[Floats, Floats]:
        tension = co_contract(*self, loads, wanted)
        reached = self.at(tension, loads)
        if len(wanted) == 1 and reached[0] > _CAUGHT * wanted[0] > 2 * _LIMP:
            # Softening has local minima. Any blend with the one that `range` offers makes the same torque.
            softest, lowest = self._nearest(loads, np.array([_LIMP]))
            if lowest[0] >= wanted[0]:
                return softest, lowest
            for _ in range(_BISECTIONS):
                middle = (softest + tension) / 2
                softest, tension = (middle, tension) if self.at(middle, loads)[0] < wanted[0] else (softest, middle)
            reached = self.at(tension, loads)
        return tension, reached

    def at(self, tension: Floats, loads: Floats) -> Floats:
        return stiffnesses(self.muscles, self.gains, self.arms, tension, loads)

    def range(self, load: Floats) -> tuple[float, float]:
        """The lowest and the highest stiffness under a load (n,)."""
        lowest, highest = (float(self.solve(load[None], np.array([end]))[1][0]) for end in (_LIMP, _RIGID))
        return lowest, highest


class Network:
    """Some joints, and all the muscles that cross them.

    Attributes:
        obstacle: why co-contraction cannot set its stiffness, or None.
    """

    def __init__(self, robot: Robot, is_member: Bools) -> None:
        self._robot, layout = robot, robot.layout
        self.joints = np.flatnonzero(is_member)
        self.muscles = muscles_crossing(robot, self.joints)
        self._entries = np.flatnonzero(is_member[layout.columns])
        rows = np.searchsorted(self.muscles, layout.rows[self._entries])
        self._cells = rows * len(self.joints) + np.searchsorted(self.joints, layout.columns[self._entries])
        self._leverage = robot.leverage[self.muscles]
        self.obstacle = None
        if len(others := self.joints[robot.joints["drive"][self.joints] != JointDrive.MUSCLES]):
            self.obstacle = f"joint {robot.joint_names[others[0]]} is not driven by muscles"
        elif len(hills := self.muscles[robot.muscles["actuator"][self.muscles] != Actuator.WINCH]):
            self.obstacle = f"{robot.muscle_names[hills[0]]} is a Hill muscle, with no elastic element to stiffen"

    def posed(self, geometry: Geometry, torque: Floats, gains: Floats, ceilings: Floats, travel: float) -> Springs:
        """`torque` (N,), `gains` (M,) and `ceilings` (M,) are the whole robot's. A ceiling of 0 marks a lost muscle.

        The bounds leave each muscle room to be a spring both ways, for a deflection of `travel` rad.
        """
        muscles, arms = self._robot.muscles.take(self.muscles), np.zeros((len(self.muscles), len(self.joints)))
        arms.put(self._cells, geometry.jacobian[self._entries])
        gains = gains[self.muscles]
        bounds = _bounds(muscles, ceilings[self.muscles], travel * self._leverage, gains)
        return Springs(muscles, gains, bounds, arms, torque[self.joints])


def joint_networks(robot: Robot) -> Ints:
    """(N,) a number for each joint. Those of one limb share it, and so do limbs that a muscle spans."""
    limbs, layout = joint_limbs(robot), robot.layout
    spans = np.eye(limbs.max() + 1)
    spans[muscle_limbs(robot)[layout.rows], limbs[layout.columns]] = 1.0
    return np.array(connected_components(spans, directed=False)[1][limbs], int)


@kernel
def _bounds(muscles: Records, ceilings: Floats, travels: Floats, gains: Floats) -> Floats:
    """Return (2, m) the least and the most tension, and zero the gains of the muscles that are lost."""
    bounds = np.empty((2, len(muscles)))
    for index, muscle in enumerate(muscles):
        # The supervisor limits the tension at the bone, which a learned friction may put above that sensed.
        working = muscle.working_tension * (1.0 - abs(muscle.guide_friction))
        least, most = muscle.min_tension, min(working, _CEILING_SHARE * ceilings[index])
        if ceilings[index] == 0.0:
            least = gains[index] = 0.0
        most -= travels[index] * in_series(muscle, gains[index], most)
        least = min(least + travels[index] * in_series(muscle, gains[index], least), max(most, least))
        bounds[0, index], bounds[1, index] = least, max(most, least + 1e-4 * muscle.max_tension)
    return bounds
