"""What every kind of static body schema can do (Kawaharazuka et al., III-B1)."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from myoloop.body.robot import Robot
from myoloop.control.inputs import Lengths
from myoloop.jit import Floats
from myoloop.schema.samples import Samples
from myoloop.schema.storage import write_schema

Arrays = Mapping[str, NDArray[Any]]
Groups = Mapping[str, Sequence[str]]  # the muscles of each group, by name
Progress = Callable[[float], None]  # is told the share of the work that is done

COMMAND_STIFFNESS = 20_000.0  # N/m


class Rest(NamedTuple):
    """Where a limb comes to rest."""

    posture: Floats
    tensions: Floats


class Schema(ABC):
    """The relation between joint angles θ (N,), sensed tensions f (M,) and motor-side lengths l (M,) of a robot.

    A new one knows the robot file's geometry. It never changes: learning returns another. A length of NaN masks its
    muscle, and `drags` are as in `Samples`.
    """

    kind: ClassVar[str]

    def __init__(self, robot: Robot) -> None:
        self.robot = robot

    @abstractmethod
    def lengths(self, posture: ArrayLike, tensions: ArrayLike, drags: ArrayLike = 0.0) -> Floats:
        """l from θ and f."""

    @abstractmethod
    def posture(self, lengths: ArrayLike, tensions: ArrayLike, drags: ArrayLike = 0.0) -> Floats:
        """θ from l and f."""

    @abstractmethod
    def tensions(self, posture: ArrayLike, lengths: ArrayLike, drags: ArrayLike = 0.0) -> Floats:
        """f from θ and l."""

    @abstractmethod
    def command(
        self,
        posture: ArrayLike,
        velocity: ArrayLike = 0.0,
        without: Sequence[str] = (),
        stiffness: float = COMMAND_STIFFNESS,
    ) -> Lengths:
        """The command that holds θ at the least tension, or passes it at a velocity, `without` some muscles."""

    @abstractmethod
    def simulate(self, command: Lengths) -> Rest:
        """Where a command leaves the limb. The muscles that it does not name are taken as lost."""

    @abstractmethod
    def anomaly(self, posture: ArrayLike, tensions: ArrayLike, lengths: ArrayLike, drags: ArrayLike = 0.0) -> Floats:
        """(M,) how far each muscle's readings are from what the schema expects, in σ."""

    @abstractmethod
    def fitted(
        self,
        samples: Samples,
        start: Self | None = None,
        groups: Groups | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Return what this schema becomes on seeing the samples. `start` is a guess at that, which saves time."""

    @abstractmethod
    def misfit(self, samples: Samples) -> float:
        """How badly it explains some samples. Only the figures of one kind of schema can be compared."""

    @abstractmethod
    def arrays(self) -> Arrays:
        """All that was learned, for storage."""

    @classmethod
    @abstractmethod
    def from_arrays(cls, robot: Robot, arrays: Arrays, muscles: Sequence[str]) -> Self:
        """Rebuild a schema that was learned on `muscles`. The robot has them all, and perhaps more, in any order."""

    def slips(self, samples: Samples) -> Floats:
        """(M,) the m by which each muscle's zero has plainly moved, as when a knot gives. Not every kind can tell."""
        return np.zeros(len(self.robot.muscles))

    def save(self, path: str | PathLike[str]) -> None:
        """Write a `.npz` file, which `load_schema` reads."""
        write_schema(path, self.robot, self.kind, self.arrays())
