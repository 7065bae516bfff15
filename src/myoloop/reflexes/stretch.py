"""The stretch reflex (Eq. 20): a muscle that is suddenly stretched pulls back."""

from typing import NamedTuple

import numpy as np

from myoloop.control.checks import indices, numbers, within
from myoloop.control.inputs import Twitch
from myoloop.jit import Floats, Ints, Records, bind, inner_kernel, records
from myoloop.reflexes.reflex import Reflex, ReflexSettings, Situation, View
from myoloop.settings import setting
from myoloop.sparse import span


class StretchSettings(ReflexSettings):
    threshold: float = setting(0.03, "m", "C: the unplanned stretch within `window` that sets it off", 1e-4, 0.1)
    window: float = setting(0.03, "s", "Over which stretch is gathered", 0.01, 0.5)
    contraction: float = setting(0.01, "m", "Δl: by how much the muscle then shortens", 0, 0.05)
    return_time: float = setting(0.5, "s", "Δt: in which it lets go again", 0.05, 10)


class Stimulus(NamedTuple):
    """A checked `Twitch`."""

    muscles: Ints
    strengths: Floats


class Stretch(Reflex):
    """Contracts a muscle whose path lengthens faster than its command explains.

    Attributes:
        muscles: (M,) `firings` counts how often each was set off by a stretch.
    """

    name = "stretch"
    declaration = StretchSettings
    saved = ("muscles",)
    acts_in = frozenset({Situation.ORDINARY, Situation.RESTING})

    def __init__(self, view: View, asks: Records, gates: Floats) -> None:
        super().__init__(view, asks, gates)
        robot, estimator = view.robot, view.estimator
        self._index_of = {name: index for index, name in enumerate(robot.muscle_names)}
        self.muscles = records(len(robot.muscles), "stretch level", firings=int)
        self._react = bind(
            _react, self.tuning, robot.layout.row_start, robot.layout.columns, estimator.geometry.jacobian,
            estimator.velocity, view.setpoints, gates, view.dt, self.muscles, asks,
        )  # fmt: skip

    def update(self) -> None:
        self._react()

    def restart(self) -> None:
        self.muscles["stretch"] = self.muscles["level"] = 0.0

    def check(self, twitch: Twitch) -> Stimulus:
        muscles = indices("muscle", twitch.names, self._index_of)
        strengths = numbers("strength", twitch.strengths, muscles.shape)
        within("strength", twitch.names, strengths, 0, 1)
        return Stimulus(muscles, strengths)

    def excite(self, stimulus: Stimulus) -> None:
        levels = self.muscles["level"]
        levels[stimulus.muscles] = np.maximum(levels[stimulus.muscles], stimulus.strengths)


@inner_kernel
def _react(
    tuning: Records,
    row_start: Ints,
    columns: Ints,
    jacobian: Floats,
    velocity: Floats,
    setpoints: Records,
    gates: Floats,
    dt: float,
    states: Records,
    asks: Records,
) -> None:
    settings = tuning[0]
    for index, state in enumerate(states):
        unplanned = -setpoints[index].velocity
        for entry in span(row_start, index):
            unplanned += jacobian[entry] * velocity[np.uint64(columns[entry])]
        state.stretch += (unplanned - state.stretch / settings.window) * dt
        state.level = max(state.level - dt / settings.return_time, 0.0)
        if state.stretch > settings.threshold and state.level == 0.0 and gates[index] > 0.0:
            state.level = 1.0
            state.firings += 1
        asks[index].release = -settings.contraction * state.level
