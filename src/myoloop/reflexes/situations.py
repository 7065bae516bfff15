"""Telling what each muscle is being used for, from the commands and the body's state."""

from typing import Annotated, Literal

import numpy as np

from myoloop.control.setpoints import Mode
from myoloop.jit import Floats, Ints, Records, inner_kernel
from myoloop.reflexes.reflex import Situation
from myoloop.settings import AnyCase, Settings, setting
from myoloop.sparse import span

_AUTO = 0  # the other modes are numbered as their situations are
_STILL_TRAVEL = 0.005  # rad, which a joint at rest stays within


class SwitchingSettings(Settings):
    mode: Annotated[Literal["auto", "precise", "fast", "resting"], AnyCase] = setting(
        "auto", "", "Which reflexes act: `auto`, `precise`, `fast` or `resting`"
    )
    precise_below: float = setting(0.05, "", "Share of the top speed under which a move is precise", 0, 1)
    fast_above: float = setting(0.5, "", "Share of the top speed over which a move is fast", 0, 1)
    rest_after: float = setting(1.0, "s", "A limb that has been still this long is resting", 0.1, 3600)
    precise_hold: float = setting(5.0, "s", "The same after a precise move", 0.1, 3600)


@inner_kernel
def classify(
    tuning: Records,
    row_start: Ints,
    columns: Ints,
    paces: Floats,
    position: Floats,
    setpoints: Records,
    dt: float,
    joints: Records,
    situations: Ints,
) -> None:
    """Fill the muscles' situations. `joints` keeps each one's `situation`, and how long it is `still` `at` where."""
    settings = tuning[0]
    for index, joint in enumerate(joints):
        pace = paces[index]
        if pace > 0.0:
            joint.still, joint.situation = 0.0, Situation.ORDINARY.value
            if pace < settings.precise_below:
                joint.situation = Situation.PRECISE.value
            elif pace > settings.fast_above:
                joint.situation = Situation.FAST.value
        elif joint.situation != Situation.RESTING:
            joint.still += dt
            if abs(position[index] - joint.at) > _STILL_TRAVEL:
                joint.at, joint.still = position[index], 0.0
            if joint.still > (settings.precise_hold if joint.situation == Situation.PRECISE else settings.rest_after):
                joint.situation = Situation.RESTING.value

    for index in range(len(situations)):
        if settings.mode != _AUTO:
            situations[index] = settings.mode
        elif setpoints[index].mode != Mode.POSTURE:
            situations[index] = Situation.DIRECT.value
        else:
            found = 0
            for entry in span(row_start, index):
                found |= 1 << joints[np.uint64(columns[entry])].situation
            situations[index] = _most_demanding(found)


@inner_kernel
def _most_demanding(found: int) -> int:
    """Of a set of situations, given as bits, the one that rules a muscle which crosses all their joints."""
    for situation in (Situation.FAST.value, Situation.ORDINARY.value, Situation.PRECISE.value):
        if found >> situation & 1:
            return situation
    return Situation.RESTING.value
