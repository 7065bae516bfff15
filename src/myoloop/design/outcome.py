"""What a design came to."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from myoloop.body.robot import Robot
from myoloop.design.groups import Group
from myoloop.design.margin import INTACT
from myoloop.design.mockup import Measures
from myoloop.design.parts import Part
from myoloop.design.rewriting import RobotText
from myoloop.design.task import Cases
from myoloop.errors import InputError
from myoloop.files import replacing
from myoloop.jit import Floats

_WEAKEST_POSTURES = 24


class Margin:
    """What one layout leaves to one group of joints, over P postures of the task.

    Attributes:
        torque: the least margin in N·m. It is negative if some load cannot be held.
        posture, load, broken: where that is, with the names of the load and the broken muscle, if any.
        by_posture: (P,) the margin in each.
        intact: the least margin in N·m with no muscle broken.
    """

    def __init__(
        self, robot: Robot, group: Group, measures: Measures, cases: Cases, loads: list[str], rupture: bool
    ) -> None:
        self._group, self._measures, self._needs = group, measures, cases.needs
        rows = np.arange(len(cases.needs))
        margins, broken = group.margins(measures, rows, cases.needs, rupture)
        self.intact = float((group.margins(measures, rows, cases.needs, False)[0] if rupture else margins).min())
        row, load = np.unravel_index(margins.argmin(), margins.shape)
        self.torque, self.by_posture = float(margins.min()), margins.min(axis=1)
        self.posture, self.load = cases.postures[row], loads[load] or None
        self.broken = None if broken[row, load] == INTACT else robot.muscle_names[group.muscles[broken[row, load]]]

    def after_adding(self, torques: Floats, rupture: bool) -> Floats:
        """(K,) the least margin in the weakest postures, if (K, N) torques are needed on top of each load's."""
        rows = np.argsort(self.by_posture)[:_WEAKEST_POSTURES]
        needs = (self._needs[rows, :, None] + torques).reshape(len(rows), -1, torques.shape[1])
        return self._group.margins(self._measures, rows, needs, rupture)[0].reshape(-1, len(torques)).min(axis=0)


@dataclass(frozen=True)
class Comparison:
    """One group of joints, before and after."""

    joints: list[str]
    before: Margin
    after: Margin


@dataclass(frozen=True, eq=False)
class Design:
    """A new layout, judged at the search's postures and at as many drawn afresh."""

    robot: Robot = field(repr=False)  # as it was
    rupture: bool
    groups: list[Comparison]
    notes: list[str]
    parts: list[Part] = field(repr=False)
    positions: Floats = field(repr=False)  # (K, 3) of the parts, m
    text: RobotText = field(repr=False)
    inputs: list[Path] = field(repr=False)  # the files that it is made from

    @property
    def moves(self) -> Floats:
        """(K,) how far each part has moved, in m."""
        return np.linalg.norm(self.positions - [part.start for part in self.parts], axis=1)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the robot's file anew, with the new numbers. Its own file and the design file are never replaced."""
        path = Path(path).expanduser()
        check_output(path, self.inputs, overwrite)
        with replacing(path) as draft:
            draft.write_bytes(self.text.rewritten(self.positions, path.parent).encode())


def check_output(path: Path, inputs: list[Path], overwrite: bool) -> None:
    if path.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"{path}: a robot file's name must end in .yaml")
    if path.exists() and any(given.exists() and path.samefile(given) for given in inputs):
        raise InputError(f"{path}: the design is made from that file, so it is never replaced; choose another name")
    if path.exists() and not overwrite:
        raise InputError(f"{path}: it exists already; choose another name, or add --overwrite (`overwrite=True`)")
