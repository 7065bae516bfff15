"""Babbling with lengths for a recording, on a port of either kind."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from myoloop.jit import Floats
from myoloop.learning.dynamic.babbling import random_commands
from myoloop.learning.dynamic.port import Port
from myoloop.schema.dynamic import Trace

_WAY_BACK = 10  # periods


def babbled(port: Port, seconds: float, seed: int, is_cancelled: Callable[[], object]) -> Iterator[Trace]:
    """As `babble_lengths`, but each period is yielded when it is over, and at the end the lengths are the first."""
    channels, first = port.channels, port.command

    def commands() -> Iterator[Floats]:
        yield from islice(random_commands(channels, first, seed), round(seconds / channels.period))
        is_length = np.arange(len(first)) < len(channels.muscles)
        yield from np.linspace(port.command, np.where(is_length, first, port.command), _WAY_BACK + 1)[1:]

    for command in commands():
        if is_cancelled():
            return
        port.step(command)
        yield port.take()[1:]
