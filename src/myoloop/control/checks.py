"""The checks that every command's names and numbers pass before it is queued."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from myoloop.errors import Refused, unknown
from myoloop.jit import Floats, Ints


def indices(kind: str, names: Sequence[str], index_of: Mapping[str, int]) -> Ints:
    """Look up names, which must be known and distinct."""
    if isinstance(names, str) or not len(names):
        raise Refused(f"give a list of one or more {kind} names")
    try:
        found = [index_of[name] for name in names]
    except KeyError as missing:
        raise Refused(unknown(kind, missing.args[0], index_of)) from None
    if len(set(found)) < len(found):
        raise Refused(f"{kind} {next(name for name in names if list(names).count(name) > 1)} is named twice")
    return np.array(found)


def numbers(what: str, given: ArrayLike, shape: tuple[int, ...]) -> Floats:
    """Copy finite numbers of that shape. A single number stands for them all."""
    try:
        values = np.array(given, float)
    except (TypeError, ValueError):
        raise Refused(f"{what} must be numbers of shape {shape}") from None
    if not values.ndim:
        values = np.full(shape, values)
    if values.shape != shape:
        raise Refused(f"{what} must have shape {shape}, not {values.shape}")
    if not np.isfinite(values).all():
        raise Refused(f"{what} must be finite, with no NaN")
    return values


def within(what: str, names: Sequence[str], values: Floats, lowest: Floats | float, highest: Floats | float) -> None:
    """Refuse the first value out of range. The last axis of `values` goes with `names`."""
    outside = (values < lowest - 1e-9) | (values > highest + 1e-9)
    if outside.any():
        first = tuple(np.argwhere(outside)[0])
        low, high = (np.broadcast_to(bound, values.shape)[first] for bound in (lowest, highest))
        raise Refused(f"{what} {values[first]:.4g} for {names[first[-1]]} is outside [{low:.4g}, {high:.4g}]")
