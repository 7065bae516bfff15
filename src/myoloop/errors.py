"""The errors that myoloop raises on purpose. Each message names what was wrong, and why."""

import difflib
import functools
from collections.abc import Iterable


class MyoloopError(Exception):
    """Base of every error that is meant for the user's eyes."""


class InputError(MyoloopError, ValueError):
    """A file, setting or argument cannot be used."""


class Refused(InputError):
    """A command was not accepted. The robot carries on as if it had not been sent."""


class BackendError(MyoloopError):
    """A simulator or board is missing, cannot run this robot, or has failed."""


def require_seed(seed: int) -> None:
    if seed < 0:
        raise InputError(f"the seed must not be negative, not {seed}")


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """Say that `name` is no known `kind`, and what might have been meant."""
    return f"unknown {kind} {name!r:.100}; {_hint(str(name)[:100], tuple(known))}"


@functools.lru_cache(maxsize=64)  # a stream repeats its mistake, and the search takes longer than a tick
def _hint(name: str, known: tuple[str, ...]) -> str:
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    if close := difflib.get_close_matches(name.lower(), by_lower_case, n=1):
        return f"did you mean {by_lower_case[close[0]]!r}?"
    return "known: " + (", ".join(known[:12]) or "none") + (", ..." if len(known) > 12 else "")
