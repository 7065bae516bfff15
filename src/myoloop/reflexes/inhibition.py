"""Antagonist inhibition (Eqs. 21–23): muscles stop fighting each other."""

import math
from typing import Annotated, Literal

import numpy as np

from myoloop.body.robot import in_series, series_stretch
from myoloop.control.setpoints import Mode
from myoloop.jit import Floats, Ints, Record, Records, bind, inner_kernel, records
from myoloop.reflexes.reflex import Reflex, ReflexSettings, Situation, View, approach
from myoloop.reflexes.situations import Repose
from myoloop.settings import AnyCase, choices, setting
from myoloop.sparse import span

_PULLING_SHARE = 0.5  # of the muscles, that δ would tighten; the others cannot push
_HANDING_TIME = 0.25  # s: any quicker, and the joint feedback would make a loaded limb swing
_HEAVY, _FADING = 0.25, 0.025  # of a muscle's greatest tension: where thrift begins to fade, and by how much to 1/e
_HYSTERESIS = 0.002  # m/rad, either side of the threshold
_AT_TARGET = 0.002  # rad: nearer than this, the error has no direction


class InhibitionSettings(ReflexSettings):
    rule: Annotated[Literal["least_tension", "printed"], AnyCase] = setting(
        "least_tension", "", "`least_tension`, or `printed` for Eqs. 21–23"
    )
    thrift: float = setting(1.5, "", "0 seeks the least squares of tension, and 1 or more nearly the least sum", 0, 10)
    play: float = setting(0.05, "rad", "The slack in the setpoint of a muscle that a move does not need", 0, 0.3)
    threshold: float = setting(0.0, "m/rad", "C, for the printed rule: the least moment arm that opposes", 0, 1)
    response_time: float = setting(0.08, "s", "Of the lag with which a muscle follows the rule", 0.02, 5)


_LEAST_TENSION = choices(InhibitionSettings, "rule").index("least_tension")


class Inhibition(Reflex):
    """By default, steers the tensions towards the least sum that makes the same torque:

        release = e − G·δ + play        pull = −k·G·δ

    Muscles fight over the part of their lengths that fits no posture. That is the estimator's residual e, so releasing
    it leaves the torque alone. The joint feedback δ would tighten every muscle that can help, however little, so its
    torque goes to allocation instead, which thrift turns from the least squares to the least sum. In all but slow
    moves, play keeps the muscles that allocation leaves idle from resisting every small error. A limb with a commanded
    stiffness has no play, and there the release keeps each tension at what that stiffness needs. The least sum
    would put a heavy load on one muscle, so thrift fades as any muscle of the limb comes to bear much.

    The printed rule takes the stiffness from each muscle for which G·(θ_ref − θ)/‖θ_ref − θ‖ ≥ C.
    """

    name = "inhibition"
    declaration = InhibitionSettings
    saved = ("_muscles",)
    acts_in = frozenset({Situation.SLOW, Situation.ORDINARY, Situation.FAST, Situation.RESTING, Situation.SPRING})
    closing_time, moves_joints = 3.0, False  # slowly enough for the joint feedback to keep up

    def __init__(self, view: View, asks: Records, gates: Floats) -> None:
        super().__init__(view, asks, gates)
        robot, estimator = view.robot, view.estimator
        self._muscles = records(len(robot.muscles), "eased handed leverage", opposes=bool)
        self._muscles["leverage"] = robot.leverage
        self._inhibit = bind(
            _inhibit, self.tuning, robot.muscles, robot.typical_strength, robot.layout.row_start,
            robot.layout.columns, estimator.geometry.jacobian, estimator.residuals, estimator.position,
            view.reference.motion[0], view.posture.correction, view.posture.paths, view.limbs.rows, view.limbs.muscles,
            view.setpoints, view.sensed, view.motions, view.dt, self._muscles, np.zeros(len(view.limbs.rows)),
            asks,
        )  # fmt: skip

    def update(self) -> None:
        self._inhibit()

    def restart(self) -> None:
        self._muscles[["eased", "handed", "opposes"]] = 0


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
    paths: Records,
    limbs: Records,
    members: Records,
    setpoints: Records,
    sensed: Records,
    motions: Records,
    dt: float,
    states: Records,
    thrifts: Floats,
    asks: Records,
) -> None:
    settings = tuning[0]
    follow, hand = -math.expm1(-dt / settings.response_time), -math.expm1(-dt / _HANDING_TIME)
    thrifts[:] = _HEAVY
    for index, member in enumerate(members):
        if motions[index].steady_tension > thrifts[member.limb] * muscles[index].max_tension:
            thrifts[member.limb] = motions[index].steady_tension / muscles[index].max_tension
    for limb, load in enumerate(thrifts):
        thrifts[limb] = settings.thrift * typical_strength * math.exp((_HEAVY - load) / _FADING)
    for index, ask in enumerate(asks):
        setpoint, state, member, row = setpoints[index], states[index], members[index], span(row_start, index)
        eased = handed = thrift = softening = 0.0
        if setpoint.mode != Mode.POSTURE:
            pass  # nothing says what its joints should do
        elif settings.rule == _LEAST_TENSION or member.situation == Situation.SPRING:
            for entry in row:
                handed -= jacobian[entry] * correction[np.uint64(columns[entry])]
            is_careful = member.situation == Situation.SLOW or member.situation == Situation.SPRING
            is_moving = limbs[member.limb].repose == Repose.COMMANDED and not is_careful
            is_idle = is_moving and paths[index].tension <= paths[index].least + 1e-6
            eased, thrift = residuals[index] + is_idle * settings.play * state.leverage, thrifts[member.limb]
            if member.situation == Situation.SPRING:  # a guess at the guides' friction would change with each push
                eased += series_stretch(muscles[index], sensed[index].tension) - sensed[index].stretch
        else:
            state.opposes = _opposes(settings, row, columns, jacobian, position, wanted, state.opposes)
            softening = 1.0 * state.opposes
        state.eased = approach(state.eased, eased, follow)
        state.handed = approach(state.handed, handed, hand)
        ask.release = state.eased + state.handed
        stiffness = in_series(muscles[index], setpoint.stiffness, motions[index].steady_tension)
        ask.pull = _PULLING_SHARE * stiffness * state.handed
        ask.thrift, ask.softening = approach(ask.thrift, thrift, follow), approach(ask.softening, softening, follow)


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
