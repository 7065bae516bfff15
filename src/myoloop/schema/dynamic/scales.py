"""Between the sensors' units and the network's."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from myoloop.errors import InputError
from myoloop.jit import Floats
from myoloop.schema.dynamic.trace import Trace, channel_of

_LEAST_SPREAD = 0.25  # of its channel's: a pixel or a contact that hardly changes must not be magnified
_LEAST_STRIDE = 0.02  # of the spread


class Scales(NamedTuple):
    """For each of some values: its `mean`, its `spread` (σ), its usual `stride` in a period, and all that was seen."""

    mean: Floats
    spread: Floats
    stride: Floats
    lowest: Floats
    highest: Floats
    fastest: Floats  # change in a period

    @classmethod
    def of(cls, names: Sequence[str], stretches: Sequence[Floats]) -> Self:
        values, changes = np.vstack(stretches), np.vstack([np.diff(part, axis=0) for part in stretches])
        if (is_absent := np.isnan(changes).all(axis=0)).any():
            raise InputError(f"{names[int(is_absent.argmax())]} is never read in two periods in a row")
        channels = np.unique([channel_of(name) for name in names], return_inverse=True)[1]

        def floored(variance: Floats) -> Floats:
            typical = np.bincount(channels, variance) / np.bincount(channels)
            return np.sqrt(np.maximum(variance, _LEAST_SPREAD**2 * typical[channels]))

        lowest, highest = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
        spread = np.where(
            np.bincount(channels, highest - lowest)[channels] > 0, floored(np.nanvar(values, axis=0)), 1.0
        )
        stride = np.maximum(floored(np.nanmean(changes**2, axis=0)), _LEAST_STRIDE * spread)
        fastest = np.nanquantile(np.abs(changes), 0.999, axis=0)
        return cls(np.nanmean(values, axis=0), spread, stride, lowest, highest, fastest)

    def scaled(self, values: Floats) -> Floats:
        return (values - self.mean) / self.spread

    def unscaled(self, values: Floats) -> Floats:
        return self.mean + self.spread * values

    def bounds(self) -> tuple[Floats, Floats]:
        """Scaled, for predictions. They lie well outside what was seen, but for a value that never goes below zero."""
        span = np.maximum(self.highest - self.lowest, self.spread)
        has_floor = np.abs(self.lowest) < 0.05 * span  # such as a contact force, with its noise
        return self.scaled(np.where(has_floor, 0.0, self.lowest - span)), self.scaled(self.highest + span)


def scales_of(stretches: Sequence[Trace]) -> tuple[Scales, Scales]:
    """Of the readings, and of the commands."""
    first = stretches[0]
    readings, commands = [part.readings for part in stretches], [part.commands for part in stretches]
    return Scales.of(first.entries, readings), Scales.of(first.channels.commands, commands)
