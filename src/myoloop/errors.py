"""The errors that myoloop raises on purpose. Each message names what was wrong, and why."""

import difflib
from collections.abc import Iterable


class MyoloopError(Exception):
    """Base of every error that is meant for the user's eyes."""


class InputError(MyoloopError, ValueError):
    """A file, setting or argument cannot be used."""


class Refused(InputError):
    """A command was not accepted. The robot carries on as if it had not been sent."""


class BackendError(MyoloopError):
    """A simulator or board is missing, cannot run this robot, or has failed."""


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """Say that `name` is no known `kind`, and what might have been meant."""
    known = list(known)
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    if close := difflib.get_close_matches(str(name).lower()[:100], by_lower_case, n=1):
        hint = f"did you mean {by_lower_case[close[0]]!r}?"
    else:
        hint = "known: " + (", ".join(known[:12]) or "none") + (", ..." if len(known) > 12 else "")
    return f"unknown {kind} {name!r}; {hint}"
