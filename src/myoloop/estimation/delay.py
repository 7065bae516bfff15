"""How old the readings are when they arrive."""

import numpy as np

from myoloop.jit import Floats, Records, bind, inner_kernel
from myoloop.stage import Stage

_RISE_TIME, _FALL_TIME = 0.02, 1.0  # s: one late reading counts for little, and a busy bus is remembered
_STEP = 1.1  # the period changes by no less than this factor


class Delay(Stage):
    """A loop whose readings are T old is no quicker than one that ticks every T, so its gains are bounded alike.

    Attributes:
        period: (1,) the tick or, if that is longer, the age of the oldest fresh readings of late, in s.
    """

    name = "delay"
    saved = ("period", "_age")

    def __init__(self, sensed: Records, dt: float) -> None:
        super().__init__()
        self.period, self._age = np.full((2, 1), dt)
        self.update = bind(_follow, sensed, dt, self._age, self.period)


@inner_kernel
def _follow(sensed: Records, dt: float, age: Floats, period: Floats) -> bool:
    """Return whether the period has changed."""
    oldest = dt
    for seen in sensed:
        if seen.fresh:
            oldest = max(oldest, seen.age)
    age[0] += (oldest - age[0]) * dt / (dt + (_RISE_TIME if oldest > age[0] else _FALL_TIME))
    wanted = age[0] if age[0] > _STEP * dt else dt
    if period[0] / _STEP < wanted < period[0] * _STEP and (wanted > dt or period[0] == dt):
        return False
    period[0] = wanted
    return True
