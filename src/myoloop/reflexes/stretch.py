"""The stretch reflex (Eq. 20): muscles that are suddenly stretched pull back."""

from typing import NamedTuple

import numpy as np

from myoloop.body.robot import Actuator
from myoloop.body.winch import elastic_stretch
from myoloop.control.checks import indices, numbers, within
from myoloop.control.inputs import Twitch
from myoloop.control.setpoints import Mode
from myoloop.errors import Refused
from myoloop.jit import Floats, Ints, Record, Records, bind, inner_kernel, records
from myoloop.reflexes.reflex import Reflex, ReflexSettings, Situation, View
from myoloop.reflexes.situations import Repose
from myoloop.settings import setting
from myoloop.sparse import span

_TRACKING_SLIP = 0.3  # of a muscle's planned speed, by which an undisturbed one may be off
_MOVING_TOLERANCE = 1.5  # times the threshold in and after a move, when a worn limb's errors shift
_CONTRACTING_LAG = 0.02  # s
_RELEASING_LAG = 0.35  # s: a muscle that let go as quickly would set the limb ringing
_IDLE_SHARE = 0.3  # of the gain, for a muscle that bears nothing: a load taken away stretches those
_EASING_TENSION = 0.45  # of the greatest: the response is gone by then, since the blow is still adding to it
_QUIET_TIME = 0.3  # s without a stretch before a limb can fire again, so that it cannot keep itself going


class StretchSettings(ReflexSettings):
    threshold: float = setting(0.002, "m", "C: the unplanned stretch within `window` that sets it off", 1e-4, 0.1)
    window: float = setting(0.03, "s", "Over which stretch is gathered", 0.02, 0.5)
    gain: float = setting(0.2, "s", "Contraction per speed of stretching", 0, 0.4)
    contraction: float = setting(0.35, "rad", "Δl: the most that a muscle contracts", 0, 1)
    twitch: float = setting(0.15, "rad", "The contraction of a full `Twitch`", 0, 0.5)
    return_time: float = setting(0.7, "s", "Δt: in which the response dies away", 0.05, 5)


class Stimulus(NamedTuple):
    """A checked `Twitch`."""

    muscles: Ints
    strengths: Floats


class Stretch(Reflex):
    """Fires a limb when one of its muscles lengthens by C more than was planned, within the window.

    For the next Δt, each of the limb's muscles contracts by min(gain·v, Δl), where v = G·(θ̇ − θ̇_ref) is its speed of
    stretching. It keeps the peak of that, and lets go slowly. A `Twitch` is the printed response: a fixed
    contraction at once, given back over Δt.

    Attributes:
        limbs: per limb, its `firings` so far, and the `level` of the last, which falls from 1 to 0.
    """

    name = "stretch"
    declaration = StretchSettings
    saved = ("limbs", "_muscles")
    acts_in = frozenset({Situation.ORDINARY, Situation.RESTING})
    moves_joints = False  # only a twitch does
    applies_gates = True  # they bar firing, but not a twitch that was asked for

    def __init__(self, view: View, asks: Records, gates: Floats) -> None:
        super().__init__(view, asks, gates)
        robot, estimator = view.robot, view.estimator
        self._index_of = {name: index for index, name in enumerate(robot.muscle_names)}
        self.limbs = records(len(view.limbs.rows), "level quiet", firings=int)
        self._muscles = records(len(robot.muscles), "stretch twitch leverage doubt", limb=int)
        self._muscles["leverage"] = robot.leverage
        self._muscles["doubt"] = _blind_stretch(robot.muscles)
        self._muscles["limb"] = view.limbs.muscles["limb"]
        self._react = bind(
            _react, self.tuning, robot.muscles, robot.layout.row_start, robot.layout.columns,
            estimator.geometry.jacobian, estimator.velocity, view.reference.motion[1], view.setpoints, view.motions,
            view.posture.paths, view.limbs.rows, gates, view.dt, self.limbs, self._muscles, asks,
        )  # fmt: skip

    def update(self) -> None:
        self._react()

    def restart(self) -> None:
        self.limbs[["level", "quiet"]] = self._muscles[["stretch", "twitch"]] = 0.0

    def check(self, twitch: Twitch) -> Stimulus:
        """Return the stimulus, or refuse it."""
        muscles = indices("muscle", twitch.names, self._index_of)
        strengths = numbers("strength", twitch.strengths, muscles.shape)
        within("strength", twitch.names, strengths, 0, 1)
        return Stimulus(muscles, strengths)

    def excite(self, stimulus: Stimulus) -> None:
        if self.settings["when"] == "never":
            raise Refused("the stretch reflex is switched off")
        if (has_no_length := self.view.setpoints["stiffness"][stimulus.muscles] == 0).any():
            name = self.view.robot.muscle_names[stimulus.muscles[has_no_length.argmax()]]
            raise Refused(f"muscle {name} is not under length control, so it cannot twitch")
        twitches = self._muscles["twitch"]
        twitches[stimulus.muscles] = np.maximum(twitches[stimulus.muscles], stimulus.strengths)


def _blind_stretch(muscles: Records) -> Floats:
    """(M,) the jump in m of a wire's apparent stretch when its gearbox's friction turns round with no load cell."""
    is_blind = (muscles["actuator"] == Actuator.WINCH) & (muscles["tension_sensor"] == 0)
    return np.array(
        [
            elastic_stretch(row, row["gear_friction"]) if blind else 0.0
            for row, blind in zip(muscles, is_blind, strict=True)
        ]
    )


@inner_kernel
def _react(
    tuning: Records,
    muscles: Records,
    row_start: Ints,
    columns: Ints,
    jacobian: Floats,
    velocity: Floats,
    planned_velocity: Floats,
    setpoints: Records,
    motions: Records,
    paths: Records,
    reposes: Records,
    gates: Floats,
    dt: float,
    limbs: Records,
    states: Records,
    asks: Records,
) -> None:
    settings = tuning[0]
    fading, kept = dt / settings.return_time, 1.0 - dt / settings.window
    for limb in limbs:
        limb.level, limb.quiet = max(limb.level - fading, 0.0), limb.quiet + dt
    for index, state in enumerate(states):
        limb, actual, planned = limbs[state.limb], 0.0, 0.0
        for entry in span(row_start, index):
            joint = np.uint64(columns[entry])
            actual += jacobian[entry] * velocity[joint]
            planned += jacobian[entry] * planned_velocity[joint]
        unplanned = actual - planned if setpoints[index].mode == Mode.POSTURE else 0.0
        state.stretch = kept * state.stretch + (unplanned - _TRACKING_SLIP * abs(planned)) * dt
        is_moving = reposes[state.limb].repose <= Repose.STIRRING
        if state.stretch > state.doubt + settings.threshold * (_MOVING_TOLERANCE if is_moving else 1.0):
            if limb.level == 0.0 and limb.quiet > _QUIET_TIME and gates[index] > 0.0:
                limb.level, limb.firings = 1.0, limb.firings + 1
            limb.quiet = 0.0
        if limb.level > 0.0 or state.twitch > 0.0 or asks[index].release != 0.0:
            headroom = 2.0 - 2.0 * motions[index].steady_tension / (_EASING_TENSION * muscles[index].max_tension)
            strength = gates[index] * min(2.0 * limb.level, 1.0) * min(max(headroom, 0.0), 1.0)
            gain = settings.gain * (1.0 if paths[index].tension > paths[index].least + 1e-6 else _IDLE_SHARE)
            angle = max(
                strength * min(gain * unplanned / state.leverage, settings.contraction), state.twitch * settings.twitch
            )
            _follow(muscles[index], angle * state.leverage, strength, state.twitch > 0.0, dt, asks[index])
            state.twitch = max(state.twitch - fading, 0.0)


@inner_kernel
def _follow(muscle: Record, contraction: float, urgency: float, is_twitch: bool, dt: float, ask: Record) -> None:
    gap = -contraction - ask.release
    rate = max(gap / (_CONTRACTING_LAG if gap < 0.0 else _RELEASING_LAG), -muscle.max_speed)
    ask.release, ask.rate = ask.release + rate * dt, urgency * min(rate, 0.0)
    ask.is_unplanned |= is_twitch
    if gap >= 0.0 and ask.release > -1e-5:
        ask.release, ask.is_unplanned = 0.0, False
