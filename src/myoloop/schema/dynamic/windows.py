"""Traces cut into the short runs that the network is trained and judged on."""

from collections.abc import Sequence

import numpy as np

from myoloop.jit import Bools, Floats, Ints
from myoloop.schema.dynamic.schema import DynamicSchema
from myoloop.schema.dynamic.trace import Trace


class Windows:
    """All the rows of some stretches, one after the other.

    Attributes:
        owners: (R,) each row's stretch.
    """

    def __init__(self, stretches: Sequence[Trace]) -> None:
        self.commands = np.vstack([part.commands for part in stretches])
        self.readings = np.vstack([part.readings for part in stretches])
        sizes = np.array([len(part) for part in stretches])
        self.owners = np.repeat(np.arange(len(sizes)), sizes)
        self.lasts = (np.cumsum(sizes) - 1)[self.owners]
        self.firsts = self.lasts - sizes[self.owners] + 1

    def rows(self, starts: Ints, steps: int) -> tuple[Ints, Bools]:
        """(steps + 1, B) the rows from each start on, and whether each is there. Past its end, a stretch repeats."""
        rows = starts + np.arange(steps + 1)[:, None]
        return np.minimum(rows, self.lasts[starts]), rows <= self.lasts[starts]


def forecast_errors(schema: DynamicSchema, trace: Trace, horizon: int, bias: Floats | None = None) -> Floats:
    """(horizon, S, D) predicted less read, from each of S moments with a full memory behind it. NaN past an end.

    The bias defaults to that of the trace's label, or else the neutral one.
    """
    schema.require_fit(trace)
    memory, bias = schema.channels.network.memory, schema.biases.get(trace.label) if bias is None else bias
    if not (stretches := [part for part in trace.stretches() if len(part) > memory]):
        return np.zeros((horizon, 0, len(schema.entries)))
    windows, errors = Windows(stretches), []
    starts = np.flatnonzero(np.arange(len(windows.lasts)) + memory <= windows.lasts)
    for some in np.array_split(starts, 1 + len(starts) // 128):
        rows, is_there = windows.rows(some, memory + horizon - 1)
        readings = np.where(is_there[..., None], windows.readings[rows], np.nan)
        shown = readings[:-1].copy()
        shown[memory:] = np.nan
        errors.append((schema.run(windows.commands[rows], shown, schema.bias(bias)) - readings[1:])[memory - 1 :])
    return np.concatenate(errors, axis=1)


def misfit(schema: DynamicSchema, trace: Trace, bias: Floats | None = None) -> float:
    """The RMS error over the schema's horizon, in spreads, with each channel counting the same. NaN if it is short."""
    squares = (
        forecast_errors(schema, trace, schema.channels.network.horizon, bias) / schema.reading_scales.spread
    ) ** 2
    sums, counts = (np.nansum(part, axis=(0, 1)) @ schema.membership for part in (squares, np.isfinite(squares)))
    return float(np.sqrt(np.mean(sums[counts > 0] / counts[counts > 0]))) if counts.any() else np.nan
