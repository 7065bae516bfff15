"""What a reflex is given, and what it must provide."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np

from myoloop.body.robot import Robot
from myoloop.control.posture import Posture
from myoloop.control.reference import Reference
from myoloop.estimation.ekf import JointEstimator
from myoloop.estimation.temperature import Temperature
from myoloop.jit import Floats, Ints, Records, inner_kernel
from myoloop.reflexes.situations import Limbs, Situation
from myoloop.settings import AnyCase, Settings, setting
from myoloop.stage import Stage

__all__ = ["Reflex", "ReflexSettings", "Situation", "View", "approach"]


@dataclass(frozen=True, eq=False)
class View:
    """The tick as a reflex sees it. Its arrays are overwritten in place, and a reflex only reads them."""

    robot: Robot
    dt: float
    sensed: Records  # (M,) see `Senses.muscles`
    motions: Records  # (M,) see `Motion.muscles`
    setpoints: Records  # (M,) see `new_setpoints`; before any reflex
    adjustments: Records  # (M,) see `new_adjustments`; what all the reflexes together did on the last tick
    laws: Records  # (M,) see `Stiffness.muscles`; the `length`, `stiffness` and `bias` in force on the last tick
    limited: Ints  # (M,) the supervisor's `Limit` on the last tick
    estimator: JointEstimator
    temperature: Temperature
    reference: Reference
    posture: Posture
    limbs: Limbs


class ReflexSettings(Settings):
    when: Annotated[Literal["auto", "always", "never"], AnyCase] = setting(
        "auto", "", "`auto` leaves it to `reflexes.mode`; or `always`, or `never`"
    )


class Reflex(Stage, ABC):
    """Asks for adjustments to the muscles' setpoints. The layer fades them in and out, and the supervisor limits them.

    Attributes:
        asks: (M,) the adjustments, with the fields of `new_adjustments`. `update` writes them.
        gates: (M,) from 0 to 1: how much of them the layer lets through.
    """

    declaration: ClassVar[type[Settings]] = ReflexSettings
    acts_in: ClassVar[frozenset[Situation]] = frozenset(Situation)
    opening_time: ClassVar[float] = 0.5  # s, in which a gate opens
    closing_time: ClassVar[float] = 0.5
    moves_joints: ClassVar[bool] = True  # so that whatever it asks counts as `is_unplanned`
    applies_gates: ClassVar[bool] = False  # itself, so that the layer passes its asks on whole

    def __init__(self, view: View, asks: Records, gates: Floats) -> None:
        super().__init__()
        self.view, self.asks, self.gates = view, asks, gates

    @abstractmethod
    def update(self) -> None:
        """Refresh `asks`. It is called on every tick while the robot is active, whatever the gates."""

    def effect(self) -> Records:
        """(M,) the asks, as far as the gates let them through."""
        effect, gates = self.asks.copy(), 1.0 if self.applies_gates else self.gates
        for field in ("release", "rate", "softening", "coasting", "pull", "trim"):
            effect[field] *= gates
        effect["thrift"] *= gates**4
        for field in ("ceiling", "force_limit"):
            effect[field] = np.divide(effect[field], gates, out=np.full(len(effect), np.inf), where=gates > 0.0)
        return effect

    def restart(self) -> None:
        """Forget the past: the robot is no longer active. The layer has cleared `asks`."""


@inner_kernel
def approach(value: float, goal: float, share: float) -> float:
    """One step of a first-order lag. It ends exactly at its goal, since subnormal numbers would slow the tick."""
    return value + share * (goal - value) if abs(goal - value) > 1e-12 else goal
