"""Antagonist inhibition (Eqs. 21–23): muscles stop fighting each other."""

import math
from typing import Annotated, Literal

import numpy as np

from myoloop.body.robot import in_series
from myoloop.control.setpoints import Mode
from myoloop.jit import Bools, Floats, Ints, Record, Records, bind, inner_kernel
from myoloop.reflexes.reflex import Reflex, ReflexSettings, Situation, View
from myoloop.settings import AnyCase, setting
from myoloop.sparse import span

_LEAST_TENSION = 0  # its place among the rules
_PULLING_SHARE = 0.5  # of the muscles, that δ would tighten; the others cannot push
_LEAD_TIME = 0.1  # s
_HYSTERESIS = 0.002  # m/rad, either side of the threshold
_AT_TARGET = 0.002  # rad: nearer than this, the error has no direction


class InhibitionSettings(ReflexSettings):
    rule: Annotated[Literal["least_tension", "printed"], AnyCase] = setting(
        "least_tension", "", "`least_tension`, or `printed` for Eqs. 21–23"
    )
    thrift: float = setting(1.5, "", "0 seeks the least squares of tension, and 1 or more nearly the least sum", 0, 10)
    max_lead: float = setting(0.0015, "m", "The most that a lengthening muscle is paid out ahead of its path", 0, 0.01)
    threshold: float = setting(0.0, "m/rad", "C, for the printed rule: the least moment arm that opposes", 0, 1)
    response_time: float = setting(0.2, "s", "Of the lag with which a muscle follows the rule", 0.02, 5)


class Inhibition(Reflex):
    """By default, steers the tensions towards the least sum that makes the same torque:

        release = e − G·δ + lead        pull = −k·G·δ

    Muscles fight over the part of their lengths that fits no posture. That is the estimator's residual e, so releasing
    it leaves the torque alone. The joint feedback δ would tighten every muscle that can help, however little, so its
    torque goes to allocation instead, which thrift turns from the least squares to the least sum.

    The printed rule takes the stiffness from each muscle for which G·(θ_ref − θ)/‖θ_ref − θ‖ ≥ C.
    """

    name = "inhibition"
    declaration = InhibitionSettings
    saved = ("_opposes",)
    acts_in = frozenset({Situation.ORDINARY, Situation.FAST, Situation.RESTING})

    def __init__(self, view: View, asks: Records, gates: Floats) -> None:
        super().__init__(view, asks, gates)
        robot, estimator = view.robot, view.estimator
        self._opposes = np.zeros(len(robot.muscles), bool)
        self._inhibit = bind(
            _inhibit, self.tuning, robot.muscles, float(np.median(robot.max_tension)), robot.layout.row_start,
            robot.layout.columns, estimator.geometry.jacobian, estimator.residuals, estimator.position,
            view.reference.motion[0], view.correction, view.setpoints, view.motions, view.dt, self._opposes, asks,
        )  # fmt: skip

    def update(self) -> None:
        self._inhibit()

    def restart(self) -> None:
        self._opposes[:] = False


@inner_kernel
def _inhibit(
    tuning: Records,
    muscles: Records,
    typical_strength: float,
    row_start: Ints,
    columns: Ints,
    jacobian: Floats,
    residuals: Floats,
    position: Floats,
    wanted: Floats,
    correction: Floats,
    setpoints: Records,
    motions: Records,
    dt: float,
    opposes: Bools,
    asks: Records,
) -> None:
    settings = tuning[0]
    follow = -math.expm1(-dt / settings.response_time)
    for index, ask in enumerate(asks):
        setpoint, row = setpoints[index], span(row_start, index)
        release = pull = thrift = softening = 0.0
        if setpoint.mode != Mode.POSTURE:
            pass  # nothing says what its joints should do
        elif settings.rule == _LEAST_TENSION:
            for entry in row:
                release -= jacobian[entry] * correction[np.uint64(columns[entry])]
            pull = (
                _PULLING_SHARE * release * in_series(muscles[index], setpoint.stiffness, motions[index].steady_tension)
            )
            release += residuals[index] + min(max(_LEAD_TIME * setpoint.velocity, 0.0), settings.max_lead)
            thrift = settings.thrift * typical_strength
        else:
            opposes[index] = _opposes(settings, row, columns, jacobian, position, wanted, opposes[index])
            softening = 1.0 * opposes[index]
        ask.release += follow * (release - ask.release)
        ask.pull += follow * (pull - ask.pull)
        ask.thrift += follow * (thrift - ask.thrift)
        ask.softening += follow * (softening - ask.softening)


@inner_kernel
def _opposes(
    settings: Record, row: range, columns: Ints, jacobian: Floats, position: Floats, wanted: Floats, did: bool
) -> bool:
    """Eqs. 21–23, over the joints that the muscle crosses."""
    lengthening = distance = 0.0
    for entry in row:
        error = wanted[np.uint64(columns[entry])] - position[np.uint64(columns[entry])]
        lengthening, distance = lengthening + jacobian[entry] * error, distance + error**2
    threshold = settings.threshold + (-_HYSTERESIS if did else _HYSTERESIS)
    return distance > _AT_TARGET**2 and lengthening >= threshold * math.sqrt(distance)
