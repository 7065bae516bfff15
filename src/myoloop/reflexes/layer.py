"""Switching the reflexes, and combining what they ask for."""

from collections.abc import Sequence

import numpy as np

from myoloop.control.setpoints import new_adjustments
from myoloop.jit import Floats, Ints, Records, bind, inner_kernel, records
from myoloop.reflexes.reflex import Reflex, Situation, View
from myoloop.reflexes.situations import SwitchingSettings, classify
from myoloop.reflexes.speed import Speed
from myoloop.reflexes.stretch import Stretch
from myoloop.stage import Stage

BUILT_IN: tuple[type[Reflex], ...] = (Stretch, Speed)


class Reflexes(Stage):
    """Runs each reflex, and lets it act on the muscles whose situation it is for.

    Releases add up. Of the softenings, coastings and thrifts the greatest counts, and of the ceilings the lowest.

    Attributes:
        members: the reflexes, in the order in which they run.
        situations: (M,) each muscle's `Situation`.
    """

    name = "reflexes"
    declaration = SwitchingSettings
    saved = ("situations", "_joints", "_asks", "_gates", "_total", "_is_resting")

    def __init__(self, view: View, extra: Sequence[type[Reflex]] = ()) -> None:
        super().__init__()
        kinds, robot = (*BUILT_IN, *extra), view.robot
        shape = len(kinds), len(robot.muscles)
        self._asks, self._gates = new_adjustments(shape[0] * shape[1]).reshape(shape), np.zeros(shape)
        self.members = [kind(view, *rows) for kind, *rows in zip(kinds, self._asks, self._gates, strict=True)]
        self.stretch = next(member for member in self.members if isinstance(member, Stretch))
        self.situations, self._total = np.zeros(shape[1], int), view.adjustments
        self._joints = records(len(robot.joints), "still at", situation=int)
        self._is_resting = np.ones(1, bool)

        self._switches = records(len(kinds), "step", situations=int)
        self._switches["step"] = [view.dt / max(kind.fade_time, view.dt) for kind in kinds]
        for member in self.members:
            member.on_tuned = self._set_switches
        self._set_switches()
        layout, estimate = robot.layout, view.estimator.position
        self._steps = [
            bind(
                classify, self.tuning, layout.row_start, layout.columns, view.reference.paces, estimate,
                view.setpoints, view.dt, self._joints, self.situations,
            ),
            *(member.update for member in self.members),
            bind(_combine, self._switches, self.situations, self._asks, self._gates, self._total),
        ]  # fmt: skip

    def update(self) -> None:
        self._is_resting[0] = False
        for step in self._steps:
            step()

    def rest(self) -> None:
        """The robot is not active, so nothing is asked for, and each reflex will start afresh."""
        if not self._is_resting[0]:
            self._asks[:] = self._total[:] = new_adjustments(1)
            self._gates[:], self._joints[:], self._is_resting[0] = 0.0, 0, True
            for member in self.members:
                member.restart()

    def _set_switches(self) -> None:
        for switch, member in zip(self._switches, self.members, strict=True):
            when = member.settings.get("when", "auto")
            acts_in = member.acts_in if when == "auto" else frozenset(Situation if when == "always" else ())
            switch["situations"] = sum(1 << situation for situation in acts_in)


@inner_kernel
def _combine(switches: Records, situations: Ints, asks: Records, gates: Floats, totals: Records) -> None:
    for total in totals:
        total.release = total.rate = total.softening = total.coasting = total.thrift = 0.0
        total.ceiling, total.yields = np.inf, False
    for row, switch in enumerate(switches):
        for index, total in enumerate(totals):
            gate = gates[row, index]
            if switch.situations >> situations[index] & 1:
                gate = min(gate + switch.step, 1.0)
            elif gate == 0.0:
                continue
            else:
                gate = max(gate - switch.step, 0.0)
            gates[row, index], ask = gate, asks[row, index]
            total.release += gate * ask.release
            total.rate += gate * ask.rate
            total.softening = max(total.softening, gate * ask.softening)
            total.coasting = max(total.coasting, gate * ask.coasting)
            total.thrift = max(total.thrift, gate * ask.thrift)
            if ask.ceiling < total.ceiling * gate:
                total.ceiling = ask.ceiling / gate
            total.yields |= ask.yields
