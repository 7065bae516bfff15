"""Groups of muscles, which are learned one group at a time (Kawaharazuka et al., III-C)."""

import numpy as np

from myoloop.body.robot import Robot
from myoloop.control.checks import indices
from myoloop.errors import InputError
from myoloop.jit import Ints
from myoloop.schema.schema import Groups


def group_indices(robot: Robot, groups: Groups) -> dict[str, Ints]:
    """Look up each group's muscles. Every muscle must be in exactly one."""
    index_of = {name: index for index, name in enumerate(robot.muscle_names)}
    members = {group: indices("muscle", names, index_of) for group, names in groups.items()}
    counts = np.bincount(np.concatenate([np.zeros(0, int), *members.values()]), minlength=len(index_of))
    if (counts != 1).any():
        odd = int(np.argmax(counts != 1))
        raise InputError(f"muscle {robot.muscle_names[odd]} is in {counts[odd]} groups, and must be in one")
    return members
