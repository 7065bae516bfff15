"""What `hardware_interface` reports of motor boards."""

from collections import Counter
from collections.abc import Iterator
from typing import Protocol, runtime_checkable

from myoloop.control.controller import Controller
from myoloop.ros.diagnostics import ERROR, OK, WARN, Finding

_RECENT = 5.0  # s for which a bus's error is a warning
_HARMLESS = {"wraps"}


@runtime_checkable
class Boards(Protocol):
    """What is needed of `Hardware`, which cannot be imported without the `boards` extra."""

    calibration_problem: str | None

    @property
    def counts(self) -> dict[str, Counter[str]]: ...
    def states(self) -> list[str]: ...


class BoardDiagnostics:
    def __init__(self, boards: Boards, controller: Controller) -> None:
        self._boards, self._controller = boards, controller
        self._errors = dict.fromkeys(boards.counts, 0)
        self._warn_until = dict.fromkeys(boards.counts, 0.0)

    def findings(self) -> Iterator[Finding]:
        states = dict(zip(self._controller.robot.muscle_names, self._boards.states(), strict=True))
        if troubles := [f"{name}: {state}" for name, state in states.items() if state not in ("on", "off")]:
            yield Finding(
                "boards", ERROR, troubles[0] + f", and {len(troubles) - 1} more" * (len(troubles) > 1), states
            )
        else:
            yield Finding("boards", OK, f"{list(states.values()).count('on')} of {len(states)} motors are on", states)
        problem = self._boards.calibration_problem
        yield Finding("calibration", WARN if problem else OK, problem or "it held at the start", {})
        for name, counts in self._boards.counts.items():
            yield self._bus(name, counts)

    def _bus(self, name: str, counts: Counter[str]) -> Finding:
        errors, now = sum(count for kind, count in counts.items() if kind not in _HARMLESS), self._controller.time
        if errors > self._errors[name]:
            self._errors[name], self._warn_until[name] = errors, now + _RECENT
        values = dict.fromkeys(("lost", "late", "corrupt", "repeated", "wraps", "reboots", "queue_full"), 0) | counts
        return Finding(f"bus {name}", WARN if now < self._warn_until[name] else OK, f"{errors} errors so far", values)
