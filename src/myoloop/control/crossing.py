"""Which muscles cross which joints."""

import numpy as np

from myoloop.body.robot import Robot
from myoloop.jit import Ints


def joints_crossed(robot: Robot, muscles: Ints) -> Ints:
    return _linked(muscles, robot.layout.rows, robot.layout.columns)


def muscles_crossing(robot: Robot, joints: Ints) -> Ints:
    return _linked(joints, robot.layout.columns, robot.layout.rows)


def _linked(chosen: Ints, own_side: Ints, other_side: Ints) -> Ints:
    is_chosen = np.zeros(max(own_side.max(), chosen.max()) + 1, bool)
    is_chosen[chosen] = True
    return np.flatnonzero(np.bincount(other_side[is_chosen[own_side]]))
