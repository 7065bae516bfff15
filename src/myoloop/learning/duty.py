"""When the robot of a bag was fit to learn from: active and homed, and with which muscles latched off."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from myoloop.bags import messages, ticks
from myoloop.bags.topics import DIAGNOSTIC_ARRAY, DIAGNOSTICS
from myoloop.body.robot import Robot
from myoloop.control.controller import Phase
from myoloop.jit import Bools, Floats
from myoloop.learning.transcript import stamp_of
from myoloop.schema.recording import Recording

TOPICS = dict.fromkeys((ticks.STATUS, ticks.LATCHED), messages.JOINT_STATE) | {DIAGNOSTICS: DIAGNOSTIC_ARRAY}
_NOTICE = 0.2  # s before a change that are in doubt, since a fault is found some time after it happens


class _State(NamedTuple):
    time: float = 0.0
    is_active: bool = True
    is_homed: bool = True
    latched: frozenset[str] = frozenset()


class Duty:
    """Takes the messages of `TOPICS`. It goes by the graph's diagnostics, or else by what the recorder noted."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix.lstrip("/")
        self._is_homed: bool | None = None
        self._reported: list[_State] = []
        self._noted = [_State()]

    def add(self, topic: str, time: float, message: Any) -> None:
        """`time` is when it was recorded, in s."""
        if topic == DIAGNOSTICS:
            self._add_report(message)
        elif topic == ticks.LATCHED:
            self._change(time, latched=frozenset(compress(message.name, message.effort)))
        else:
            is_active, is_homed = message.position > 0
            self._change(time, is_active=is_active, is_homed=is_homed)

    def at(self, times: Floats, muscles: Sequence[str]) -> tuple[Bools, Bools]:
        """Return (T,) whether the states before and after are both fit, and (T, muscles) what either has latched."""
        states = sorted(self._reported or self._noted, key=lambda state: state.time)
        after = np.searchsorted([state.time for state in states], times)
        around = np.clip([after - 1, after], 0, len(states) - 1)
        is_fit = np.array([state.is_active and state.is_homed for state in states])
        is_latched = np.array([[name in state.latched for name in muscles] for state in states])
        return is_fit[around].all(axis=0), is_latched[around].any(axis=0)

    def screened(self, recording: Recording, robot: Robot) -> Recording:
        """Keep the rows that are fit, without the lengths of what is latched."""
        is_kept, is_latched = self.at(recording.times, robot.muscle_names)
        rows = {
            key: getattr(recording, key)[is_kept] for key in ("times", "lengths", "tensions", "estimates", "encoders")
        }
        rows["lengths"][is_latched[is_kept]] = np.nan
        return replace(recording, **rows)

    def _add_report(self, message: Any) -> None:
        for status in message.status:
            values = {pair.key: pair.value for pair in status.values}
            if status.name == f"{self._prefix}estimator: joints":
                is_first, self._is_homed = self._is_homed is None, values.get("homed") == "True"
                if is_first:
                    self._reported = [state._replace(is_homed=self._is_homed) for state in self._reported]
            elif status.name == f"{self._prefix}hardware_interface: state":
                is_active, latched = values.get("phase") == Phase.ACTIVE.value, values.get("latched", "").split(", ")
                is_homed = self._is_homed is not False
                self._reported.append(_State(stamp_of(message), is_active, is_homed, frozenset(latched)))

    def _change(self, time: float, **changes: Any) -> None:
        last = self._noted[-1]
        self._noted += [last._replace(time=max(time - _NOTICE, last.time)), last._replace(time=time, **changes)]
