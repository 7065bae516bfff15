"""Random changes of the length commands, from which a dynamic schema learns."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from myoloop.errors import InputError, require_seed
from myoloop.jit import Floats
from myoloop.learning.dynamic.port import Port
from myoloop.schema.dynamic.channels import Channels

_QUICKEST, _SLOWEST = 4, 20  # periods that a move over the whole range takes
_RESTING = 0.2  # the share of moves that stay where they are


def random_commands(channels: Channels, first: ArrayLike, seed: int = 0) -> Iterator[Floats]:
    """Endless (U,) commands, one for each period. Each value moves from `first` to goals of its own, at many speeds."""
    require_seed(seed)
    random, command, count = np.random.default_rng(seed), np.array(first, float), len(channels.muscles)
    if np.isnan(command).any():
        raise InputError("babbling needs lengths to start from, but a muscle is latched off, or is given no length")
    bounds = command[:count, None] + list(channels.muscles.values())
    if isinstance(channels.stiffness, tuple):
        bounds = np.vstack([bounds, [channels.stiffness] * count])
        command[count:] = np.clip(command[count:], *channels.stiffness)
    (low, high), goals, left = bounds.T, command.copy(), np.zeros(len(command), int)
    while True:
        is_due, drawn = left == 0, random.uniform(low, high)
        drawn = np.where(random.random(len(command)) < _RESTING, command, drawn)
        periods = _QUICKEST * (_SLOWEST / _QUICKEST) ** random.random(len(command))
        periods *= np.maximum(np.abs(drawn - command) / (high - low), 0.5)
        goals, left = np.where(is_due, drawn, goals), np.where(is_due, np.ceil(periods).astype(int), left)
        command = command + (goals - command) / left
        left -= 1
        yield command


def babble_lengths(port: Port, seconds: float, seed: int = 0) -> None:
    """Babble about the command that stands, for that long. `port.take` then gives the trace."""
    port.catch_up()
    commands = random_commands(port.channels, port.command, seed)
    for _ in range(round(seconds / port.channels.period)):
        port.step(next(commands))
