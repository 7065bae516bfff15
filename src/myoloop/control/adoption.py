"""The body schema on the tick: taking on a learned body while the robot works."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from myoloop.body.deviations import MAX_SIGMAS, Kind
from myoloop.body.pliant import PliantBody
from myoloop.body.winch import follow_drag
from myoloop.control.checks import numbers
from myoloop.errors import Refused
from myoloop.estimation.marker import MarkerCorrection
from myoloop.jit import Floats, Records, bind, inner_kernel, records
from myoloop.settings import Settings, setting
from myoloop.stage import Stage, State

_MOST_AT_HOME = 0.02  # m by which a learned path may differ from the file's, where the encoders are zeroed


class SchemaSettings(Settings):
    easing_time: float = setting(2.0, "s", "Over which a new body schema takes the place of the last", 0.5, 60)


class Adoption(Stage):
    """Every stage works on one pliant body. This eases it from one schema to the next, so that no tension jumps.

    It also follows the way in which each wire last slid, since that decides how much of its tension the guides take.

    Attributes:
        is_in_use: whether a schema has come. Until one does, this stage costs nothing.
        status: one row, with how many were `adopted`, and the `progress` from 0 to 1 towards the last.
        wanted: (P,) that one's deviations.
    """

    name = "schema"
    declaration = SchemaSettings
    saved = ("status", "wanted", "_before", "_wires")

    def __init__(
        self, body: PliantBody, sensed: Records, motions: Records, marker: MarkerCorrection, dt: float
    ) -> None:
        super().__init__()
        self._body, self._marker, self._dt, robot = body, marker, dt, body.robot
        self.wanted, self._before = np.zeros((2, len(body.values)))
        self.status, self._wires = records(1, "progress", adopted=int), records(len(sensed), "length drag")
        self.status["progress"], self.is_in_use, self._is_easing = 1.0, False, False
        self.on_reshaped: Callable[[], None] = lambda: None  # for whoever derives something from the body
        self._spare = PliantBody(body.original)
        self._spare_geometry = self._spare.robot.new_geometry()
        self._follow = bind(_follow, robot.muscles, motions, self._wires, sensed, dt)

    def check(self, given: ArrayLike) -> Floats:
        """Return a copy of a schema's deviations, or refuse them."""
        terms, robot = self._body.deviations.terms, self._body.robot
        if np.shape(given) != terms.shape:
            raise Refused(f"the schema is of another robot: {robot.name} has {len(terms)} terms, not {np.size(given)}")
        values = numbers("a schema's deviations", given, terms.shape)
        if (excess := np.abs(values) / terms["sigma"]).max() > MAX_SIGMAS * (1 + 1e-9):
            kind, owner = Kind(terms["kind"][excess.argmax()]), terms["owner"][excess.argmax()]
            whose = f" of muscle {robot.muscle_names[owner]}" if kind < Kind.MASS else ""
            raise Refused(f"the schema's {kind.name.lower().replace('_', ' ')}{whose} is too far from the robot file")
        self._spare.reshape(values)
        self._spare_geometry.update(robot.home)
        if (shifts := np.abs(self._spare_geometry.lengths - self._body.ripple.muscles["home"])).max() > _MOST_AT_HOME:
            name, shift = robot.muscle_names[shifts.argmax()], 1000 * shifts.max()
            raise Refused(f"the schema changes muscle {name}'s length at home by {shift:.0f} mm: home and learn anew")
        return values

    def begin(self, values: Floats, at_once: bool) -> None:
        self._before[:], self.wanted[:] = self._body.values, values
        self.status["adopted"] += 1
        self.status["progress"], self.is_in_use, self._is_easing = float(at_once), True, True
        self._marker.give_way()

    def update(self) -> None:
        self._follow()
        if self._is_easing:
            last = float(self.status["progress"][0])
            self.status["progress"] = progress = min(last + self._dt / float(self.tuning["easing_time"][0]), 1.0)
            self._marker.fade(0.0 if progress == 1.0 else _left(progress) / _left(last))
            self._reshape()

    def restore(self, state: State) -> None:
        super().restore(state)
        self.is_in_use = bool(self.status["adopted"][0])
        self._reshape()
        self._is_easing = bool(state["is_easing"])

    def save(self) -> State:
        return super().save() | {"is_easing": np.array(self._is_easing)}

    def _reshape(self) -> None:
        progress = float(self.status["progress"][0])
        self._is_easing = progress < 1.0
        self._body.reshape(self.wanted + _left(progress) * (self._before - self.wanted))
        self.on_reshaped()


def _left(progress: float) -> float:
    """The share of the change that is still to come. It starts and ends at rest."""
    return (1 - progress) ** 2 * (1 + 2 * progress)


@inner_kernel
def _follow(muscles: Records, motions: Records, wires: Records, sensed: Records, dt: float) -> None:
    for index, wire in enumerate(wires):
        if wire.length == 0.0:
            wire.length = motions[index].length
        wire.length, wire.drag = follow_drag(wire.length, wire.drag, motions[index].length, dt)
        sensed[index].transmission = 1.0 / (1.0 + muscles[index].guide_friction * wire.drag)
