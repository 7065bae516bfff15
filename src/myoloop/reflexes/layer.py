"""Switching the reflexes, and combining what they ask for."""

import math
import re
from collections.abc import Sequence

import numpy as np

from myoloop.control.setpoints import new_adjustments
from myoloop.errors import InputError
from myoloop.jit import Bools, Floats, Records, bind, inner_kernel, records
from myoloop.reflexes.inhibition import Inhibition
from myoloop.reflexes.reflex import Reflex, Situation, View
from myoloop.reflexes.relaxation import Relaxation
from myoloop.reflexes.situations import SwitchingSettings, classify
from myoloop.reflexes.speed import Speed
from myoloop.reflexes.stretch import Stretch
from myoloop.reflexes.thermal import Thermal
from myoloop.stage import Stage

BUILT_IN: tuple[type[Reflex], ...] = (Stretch, Inhibition, Thermal, Speed, Relaxation)


class Reflexes(Stage):
    """Runs each reflex, and lets it act on the muscles whose situation it is for.

    Of the softenings, coastings and thrifts the greatest counts, and of the limits the lowest. The rest add up.

    Attributes:
        members: the reflexes, in the order in which they run.
        limbs: their state, with each muscle's `Situation`.
    """

    name = "reflexes"
    declaration = SwitchingSettings
    saved = ("_limb_rows", "_signs", "_joints", "_muscles", "_asks", "_gates", "_total", "_is_resting")

    def __init__(self, view: View, extra: Sequence[type[Reflex]] = ()) -> None:
        super().__init__()
        kinds, robot = (*BUILT_IN, *extra), view.robot
        for kind in extra:
            if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", getattr(kind, "name", "")):
                raise InputError(f"reflex {kind.__name__} needs a `name` in lower case, such as `my_reflex`")
        shape = len(kinds), len(robot.muscles)
        self._asks, self._gates = new_adjustments(shape[0] * shape[1]).reshape(shape), np.zeros(shape)
        self.members = [kind(view, *rows) for kind, *rows in zip(kinds, self._asks, self._gates, strict=True)]
        self.stretch = next(member for member in self.members if isinstance(member, Stretch))
        self.limbs, self._total = view.limbs, view.adjustments
        self._limb_rows, self._signs = view.limbs.rows, view.limbs.signs
        self._joints, self._muscles = view.limbs.joints, view.limbs.muscles
        self._is_resting, self._muscle_names = np.ones(1, bool), robot.muscle_names

        self._switches = records(len(kinds), "opening closing", situations=int, is_whole=bool, moves=bool)
        self._switches["moves"] = [kind.moves_joints for kind in kinds]
        self._switches["is_whole"] = [kind.applies_gates for kind in kinds]
        self._switches["opening"] = [view.dt / max(kind.opening_time, view.dt) for kind in kinds]
        self._switches["closing"] = [view.dt / max(kind.closing_time, view.dt) for kind in kinds]
        for member in self.members:
            member.on_tuned = self._set_switches
        self._set_switches()
        self._steps = [
            bind(
                classify, self.tuning, robot.muscles, view.reference.paces, view.reference.motion[0],
                view.estimator.position, view.setpoints, view.posture.paths, view.adjustments,
                view.temperature.motors, view.dt, self._limb_rows, self._signs, self._joints, self._muscles,
            ),
            *(member.update for member in self.members[: len(BUILT_IN)]),
        ]  # fmt: skip
        self._own = self.members[len(BUILT_IN) :]
        self._combine = bind(
            _combine, self._switches, self._muscles, self._asks, self._gates, self._total, self._is_resting
        )

    def update(self) -> str | None:
        """Refresh the adjustments. Name a user's reflex that has failed, whose asks are then left out."""
        for step in self._steps:
            step()
        failure = self._update_own() if self._own else None
        self._combine()
        return failure

    def rest(self) -> None:
        """The robot is not active, so nothing is asked for, and each reflex will start afresh."""
        if not self._is_resting[0]:
            self._asks[:] = self._total[:] = new_adjustments(1)
            self._gates[:], self._limb_rows[:], self._signs[:], self._is_resting[0] = 0.0, 0, 0, True
            for member in self.members:
                member.restart()

    def _update_own(self) -> str | None:
        failure = None
        for reflex in self._own:
            try:
                reflex.update()
                if (muscle := _first_impossible(reflex.asks)) >= 0:
                    raise ValueError(f"it asks the impossible of muscle {self._muscle_names[muscle]}")
            except Exception as error:  # a stop holds the limb, and a crash may not
                reflex.asks[:], failure = new_adjustments(1), f"reflex {reflex.name} failed: {error!r}"
        return failure

    def _set_switches(self) -> None:
        for switch, member in zip(self._switches, self.members, strict=True):
            when = member.settings.get("when", "auto")
            acts_in = member.acts_in if when == "auto" else frozenset(Situation if when == "always" else ())
            switch["situations"] = sum(1 << situation for situation in acts_in)


@inner_kernel
def _first_impossible(asks: Records) -> int:
    for index, ask in enumerate(asks):
        is_finite = math.isfinite(ask.release + ask.rate + ask.pull + ask.trim + ask.thrift)
        are_shares = 0.0 <= ask.softening <= 1.0 and 0.0 <= ask.coasting <= 1.0
        if not (is_finite and are_shares and ask.ceiling >= 0.0 and ask.force_limit >= 0.0):
            return index
    return -1


@inner_kernel
def _combine(
    switches: Records, muscles: Records, asks: Records, gates: Floats, totals: Records, is_resting: Bools
) -> None:
    """The sums are local variables, which stay in registers."""
    is_resting[0] = False
    for index, total in enumerate(totals):
        release = rate = pull = trim = softening = coasting = thrift = 0.0
        ceiling, force_limit, yields, is_unplanned = np.inf, np.inf, False, False
        situation = 1 << muscles[index].situation
        for row, switch in enumerate(switches):
            gate = gates[row, index]
            if switch.situations & situation:
                gate = min(gate + switch.opening, 1.0)
            elif gate == 0.0 and not switch.is_whole:
                continue
            else:
                gate = max(gate - switch.closing, 0.0)
            gates[row, index], ask = gate, asks[row, index]
            gate = 1.0 if switch.is_whole else gate
            release += gate * ask.release
            pull += gate * ask.pull
            trim += gate * ask.trim
            rate += gate * ask.rate
            softening = max(softening, gate * ask.softening)
            coasting = max(coasting, gate * ask.coasting)
            thrift = max(thrift, gate**4 * ask.thrift)  # which does most while it is small
            if ask.ceiling < ceiling * gate:
                ceiling = ask.ceiling / gate
            if ask.force_limit < force_limit * gate:
                force_limit = ask.force_limit / gate
            yields |= ask.yields
            is_unplanned |= ask.is_unplanned
            is_unplanned |= switch.moves and (ask.release != 0.0 or ask.trim != 0.0 or ask.pull != 0.0)
        total.release, total.rate, total.pull, total.trim = release, rate, pull, trim
        total.softening, total.coasting, total.thrift = softening, coasting, thrift
        total.ceiling, total.force_limit, total.yields, total.is_unplanned = ceiling, force_limit, yields, is_unplanned
