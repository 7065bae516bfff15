"""Babbling with lengths for a recording, on a port of either kind."""

from collections.abc import Callable, Iterator
from itertools import islice

from myoloop.learning.dynamic.babbling import random_commands
from myoloop.learning.dynamic.port import Port
from myoloop.schema.dynamic import Trace


def babbled(port: Port, seconds: float, seed: int, is_cancelled: Callable[[], object]) -> Iterator[Trace]:
    """As `babble_lengths`, but each period is yielded when it is over."""
    for command in islice(random_commands(port.channels, port.command, seed), round(seconds / port.channels.period)):
        if is_cancelled():
            return
        port.step(command)
        yield port.take()[1:]
