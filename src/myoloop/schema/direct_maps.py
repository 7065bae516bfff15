"""The paper's simpler schemas, which map straight to lengths (Kawaharazuka et al., the end of III-B1)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor

from myoloop.control.inputs import Lengths
from myoloop.errors import Refused
from myoloop.jit import Floats, Ints
from myoloop.schema.network import Part
from myoloop.schema.network_uses import NetworkSchema, solved
from myoloop.schema.perceptron import Layers, forward
from myoloop.schema.schema import COMMAND_STIFFNESS, Rest


class DirectMap(NetworkSchema):
    """A network that gives l alone. The other two are found as the inputs for which it gives the measured l."""

    def posture(self, lengths: ArrayLike, tensions: ArrayLike, drags: ArrayLike = 0.0) -> Floats:
        row = self._row(self._statics.posture(lengths, tensions, drags), tensions, lengths, drags)
        return self._inverted(row, self._angles, np.transpose(self.robot.layout.coordinates.hard_limits))

    def _inverted(self, row: Floats, unknown: slice, bounds: Floats) -> Floats:
        def errors(values: Floats) -> Floats:
            row[0, unknown] = values
            return np.nan_to_num(self._lengths_of(row) - row[:, self._lengths])[0]

        return solved(errors, np.nan_to_num(row[0, unknown]), bounds)

    def _widths(self, part: Part, hidden: int) -> list[int]:
        return [len(self._ends(part)[0]), hidden, hidden, len(part.muscles)]

    def _ends(self, part: Part) -> tuple[Ints, Ints]:
        return part.columns[: self._inputs(part)], part.columns[-len(part.muscles) :]

    def _inputs(self, part: Part) -> int:
        return len(part.joints) + (0 if self.is_relaxed else len(part.muscles))

    def _loss(self, part: Part, layers: Layers, rows: Tensor, random: np.random.Generator) -> Tensor:
        lengths = rows.split_with_sizes(part.sizes, 1)[2]
        errors = (self._predict(part, layers, rows) - lengths.nan_to_num()) * lengths.isfinite()
        return (errors.square().sum(1) + 1e-6).sqrt().mean()

    def _predict(self, part: Part, layers: Layers, rows: Tensor) -> Tensor:
        return forward(layers, rows[:, : self._inputs(part)].nan_to_num())


class AngleTensionMap(DirectMap):
    """l = h(θ, f)."""

    kind = "angles_tensions"

    def tensions(self, posture: ArrayLike, lengths: ArrayLike, drags: ArrayLike = 0.0) -> Floats:
        """A Hill muscle's is NaN: its length says nothing of it."""
        guess, most = self._statics.tensions(posture, lengths, drags), self.robot.max_tension
        row = self._row(posture, np.fmax(guess, self.robot.min_tension), lengths, drags)
        return np.where(np.isnan(guess), np.nan, self._inverted(row, self._tensions, np.outer([0, 2], most)))


class AngleMap(DirectMap):
    """l = h(θ), at the tensions that the robot usually has: at first the least."""

    kind = "angles"
    is_relaxed = True

    def tensions(self, posture: ArrayLike, lengths: ArrayLike, drags: ArrayLike = 0.0) -> Floats:
        raise _blind("estimate them")

    def command(
        self,
        posture: ArrayLike,
        velocity: ArrayLike = 0.0,
        without: Sequence[str] = (),
        stiffness: float = COMMAND_STIFFNESS,
    ) -> Lengths:
        if len(without):
            raise _blind("share out a lost muscle's")
        return super().command(posture, velocity, without, stiffness)

    def simulate(self, command: Lengths) -> Rest:
        raise _blind("simulate")


def _blind(task: str) -> Refused:
    return Refused(f"a schema of kind `angles` knows no tensions, so it cannot {task}; use `angles_tensions`")
