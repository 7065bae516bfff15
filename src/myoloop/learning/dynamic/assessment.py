"""Judging a dynamic schema on a part of the traces that it never saw."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from myoloop.errors import InputError
from myoloop.jit import Floats
from myoloop.schema.dynamic import DynamicSchema, Follower, Trace
from myoloop.schema.dynamic.follower import EVIDENCE
from myoloop.schema.dynamic.windows import forecast_errors

_FOLDS = 5  # one block in so many is held out
_BLOCK = 5  # lengths of the network's memory and horizon together
_MOST_PIECES = 20  # of each label, that are recognised


def split(traces: Sequence[Trace]) -> tuple[list[Trace], list[Trace]]:
    """Return the stretches to train on, and those that are held out: a fifth of each trace."""
    network, kept, held_out = traces[0].channels.network, list[Trace](), list[Trace]()
    for trace in traces:
        rows = np.flatnonzero(np.isfinite(trace.commands).all(axis=1))
        rounds = -(-len(rows) // (_FOLDS * _BLOCK * (network.memory + network.horizon)))
        for index, block in enumerate(np.array_split(rows, rounds)):
            first, last = (block[len(block) * share // _FOLDS] for share in (_FOLDS // 2, _FOLDS // 2 + 1))
            kept += trace[block[0] - (index > 0) : first].stretches() + trace[last : block[-1] + 1].stretches()
            held_out += trace[first:last].stretches()
    if not any(len(part) > network.memory for part in held_out):
        least = _FOLDS * (network.memory + 2) * traces[0].channels.period
        raise InputError(f"there is too little to learn from: a bag needs {least:g} s without a gap, at the least")
    return kept, held_out


def error_curves(schema: DynamicSchema, held_out: Sequence[Trace], is_still: bool = False) -> Floats:
    """(horizon, C) each channel's RMS error, so many periods ahead. `is_still` gives that of "nothing changes"."""
    horizon, sums = schema.channels.network.horizon, np.zeros(1)
    for part in held_out:
        squares = (_changes(part) if is_still else forecast_errors(schema, part, horizon)) ** 2
        sums = sums + np.nansum([squares, np.isfinite(squares)], axis=2) @ schema.membership
    return np.sqrt(sums[0] / np.where(sums[1] > 0, sums[1], np.nan))


def overall(curves: Floats) -> Floats:
    """(C,) the RMS over the horizon."""
    return np.sqrt(np.ma.masked_invalid(curves**2).mean(axis=0).filled(np.nan))


def error_ratio(schema: DynamicSchema, ours: Floats, theirs: Floats) -> float:
    """Of two sets of curves. Each channel counts in its own spread."""
    spreads = schema.reading_scales.spread**2 @ schema.membership / schema.membership.sum(axis=0)
    mine, other = (np.nansum(overall(curves) ** 2 / spreads) for curves in (ours, theirs))
    return float(np.sqrt(mine / other)) if other else np.inf


def recognitions(schema: DynamicSchema, held_out: Sequence[Trace]) -> dict[str, Counter[str]]:
    """By true label, what pieces of `EVIDENCE` s are taken for."""
    size, found = max(round(EVIDENCE / schema.channels.period), 2), dict[str, Counter[str]]()
    for part in held_out:
        names = found.setdefault(part.label, Counter())
        for start in range(0, max(len(part) - size + 1, 1), size)[: _MOST_PIECES - names.total()]:
            (follower := Follower(schema)).follow(part[start : start + size])
            names[follower.recognise()] += 1
    return found


def _changes(part: Trace) -> Floats:
    """(horizon, S, D) from the moments from which `forecast_errors` looks ahead."""
    network = part.channels.network
    starts = np.arange(network.memory - 1, len(part) - 1)
    padded = np.vstack([part.readings, np.full((network.horizon, len(part.entries)), np.nan)])
    return padded[starts + np.arange(1, network.horizon + 1)[:, None]] - padded[starts]
