"""Muscle relaxation (III-A5): a limb at rest lets go of all the tension that its posture does not need."""

import math

import numpy as np

from myoloop.body.robot import Actuator
from myoloop.body.winch import elastic_stiffness
from myoloop.jit import Floats, Ints, Record, Records, bind, inner_kernel, records
from myoloop.reflexes.reflex import Reflex, ReflexSettings, Situation, View, approach
from myoloop.reflexes.situations import Repose
from myoloop.settings import setting
from myoloop.sparse import span

_THRIFT_TIME = 2.0  # s
_TRIM_RATE = 2.0  # 1/s
_DEEPEST_TRIM = 0.4  # of the least tension
_PATIENCE = 1.0  # s: a muscle that has been needed for longer stops probing
_ELASTIC_DOUBT = 0.25  # of a change in the wires' stretch, which the estimate may take for motion
_FRICTION_DOUBT = 0.12  # of a joint's torque, by which the guides can seem to change it


class RelaxationSettings(ReflexSettings):
    give: float = setting(0.006, "rad", "ε: a muscle whose path has lengthened by this much is needed", 1e-4, 0.05)
    gain: float = setting(1.8, "1/s", "γ: how quickly each muscle's path is brought to ε", 0.1, 3)
    probing: float = setting(0.025, "rad/s²", "How a muscle that is not needed gathers speed", 0, 0.3)
    max_speed: float = setting(0.1, "rad/s", "Δl₊: the speed that it may gather", 0, 0.5)
    max_release: float = setting(1.0, "rad", "Δl_max: the most that a muscle gives or takes", 0, 3)
    thrift: float = setting(1.0, "", "As `inhibition.thrift`", 0, 10)
    recovery_time: float = setting(
        0.3, "s", "Δl₋: of the lag with which it is undone, unless for precise work", 0.05, 5
    )


class Relaxation(Reflex):
    """Pays each muscle out until it is at its least tension, or its path has lengthened by ε since the rest began:

        d(release)/dt = γ·(ε − G·Δθ) + probe

    So it ends with G·Δθ ≤ ε, and with equality for every muscle that still pulls. Those are the optimality conditions
    of the least sum of tensions, with Δθ as the joints' prices. The body works the torque out itself, so a payload or
    a table needs no model. The probe speeds up a muscle for as long as nothing gives, and thrift does at once the part
    that the model can foresee.
    """

    name = "relaxation"
    declaration = RelaxationSettings
    saved = ("_muscles", "_joints")
    acts_in = frozenset({Situation.RESTING})
    closing_time, moves_joints = 3.0, False

    def __init__(self, view: View, asks: Records, gates: Floats) -> None:
        super().__init__(view, asks, gates)
        robot, limbs = view.robot, view.limbs
        self._muscles = records(len(asks), "probe needed first_tension leverage")
        self._muscles["leverage"] = robot.leverage
        self._joints = records(len(robot.joints), "first_torque torque stiffness drift")
        arms = robot.layout.row_start, robot.layout.columns, view.estimator.geometry.jacobian
        self._relax = bind(
            _relax, self.tuning, robot.muscles, robot.typical_strength, *arms, limbs.rows, limbs.joints, limbs.muscles,
            view.setpoints, view.adjustments, view.motions, view.limited, gates, view.dt, self._muscles, self._joints,
            asks,
        )  # fmt: skip

    def update(self) -> None:
        self._relax()

    def restart(self) -> None:
        self._muscles[["probe", "needed"]] = 0.0


@inner_kernel
def _relax(
    tuning: Records,
    muscles: Records,
    typical_strength: float,
    row_start: Ints,
    columns: Ints,
    jacobian: Floats,
    limbs: Records,
    postures: Records,
    members: Records,
    setpoints: Records,
    totals: Records,
    motions: Records,
    limited: Ints,
    gates: Floats,
    dt: float,
    states: Records,
    joints: Records,
    asks: Records,
) -> None:
    settings, is_any_at_work = tuning[0], False
    undoing, thrift = dt / settings.recovery_time, settings.thrift * typical_strength
    for index, ask in enumerate(asks):
        state = states[index]
        ask.yields = gates[index] == 1.0 and limbs[members[index].limb].repose >= Repose.STILL
        if ask.yields:
            for entry in span(row_start, index):
                ask.yields &= limbs[postures[np.uint64(columns[entry])].limb].repose >= Repose.STILL
        ask.rate, ask.thrift = 0.0, approach(ask.thrift, ask.yields * thrift, dt / _THRIFT_TIME)
        if ask.yields:
            is_any_at_work |= limbs[members[index].limb].repose == Repose.RELAXING
        else:
            is_careful = members[index].situation == Situation.SLOW or members[index].situation == Situation.PRECISE
            share = 0.0 if is_careful and gates[index] > 0.0 else undoing  # the gate is slower
            ask.release, ask.trim = approach(ask.release, 0.0, share), approach(ask.trim, 0.0, share)
            state.probe = state.needed = 0.0
            state.first_tension = motions[index].steady_tension
    if not is_any_at_work:
        return

    _find_drift(muscles, row_start, columns, jacobian, postures, totals, motions, states, joints)
    for index, state in enumerate(states):
        if asks[index].yields and limbs[members[index].limb].repose == Repose.RELAXING:
            lengthened = 0.0
            for entry in span(row_start, index):
                lengthened += jacobian[entry] * joints[np.uint64(columns[entry])].drift
            is_limited = limited[index] != 0
            _pay_out(
                settings,
                setpoints[index],
                totals[index],
                motions[index],
                is_limited,
                lengthened,
                dt,
                state,
                asks[index],
            )


@inner_kernel
def _find_drift(
    muscles: Records,
    row_start: Ints,
    columns: Ints,
    jacobian: Floats,
    postures: Records,
    totals: Records,
    motions: Records,
    states: Records,
    joints: Records,
) -> None:
    """Fill Δθ. As a table takes over the load, errors in the elastic law move the estimate: that is left out."""
    for joint in joints:
        joint.first_torque = joint.torque = joint.stiffness = 0.0
    for index, muscle in enumerate(muscles):
        if totals[index].force_limit == 0.0:  # it is latched off, and its readings may be anything
            continue
        tension = motions[index].steady_tension
        stiffness = elastic_stiffness(muscle, tension) if muscle.actuator == Actuator.WINCH else 1e12
        for entry in span(row_start, index):
            joint, arm = joints[np.uint64(columns[entry])], jacobian[entry]
            joint.first_torque += arm * states[index].first_tension
            joint.torque += arm * tension
            joint.stiffness += arm**2 * stiffness
    for index, joint in enumerate(joints):
        handed_over = abs(joint.torque - joint.first_torque) - _FRICTION_DOUBT * abs(joint.first_torque)
        doubt = _ELASTIC_DOUBT * max(handed_over, 0.0) / (joint.stiffness + 1e-12)
        seen = postures[index].steady - postures[index].anchor
        joint.drift = math.copysign(max(abs(seen) - doubt, 0.0), seen)


@inner_kernel
def _pay_out(
    settings: Record,
    setpoint: Record,
    total: Record,
    motion: Record,
    is_limited: bool,
    lengthened: float,
    dt: float,
    state: Record,
    ask: Record,
) -> None:
    give, most = settings.give * state.leverage, settings.max_release * state.leverage
    if lengthened > give:
        state.probe, state.needed = 0.0, state.needed + dt
    elif state.needed < _PATIENCE:
        state.probe = min(state.probe + settings.probing * dt, settings.max_speed)
    rate = settings.gain * (give - lengthened) + state.probe * state.leverage
    if rate > 0.0 and motion.length < setpoint.length + total.release:
        # Eq. 19 is down to its bias. What is left is held in by the gearbox's friction.
        trim = ask.trim + _TRIM_RATE * dt * (setpoint.bias - motion.steady_tension)
        rate, ask.trim = 0.0, min(max(trim, -_DEEPEST_TRIM * setpoint.bias), 0.0)
    elif rate < 0.0 and (is_limited or motion.steady_tension > 0.95 * total.ceiling):
        rate = 0.0
    release = min(max(ask.release + rate * dt, -most), most)
    ask.release, ask.rate = release, (release - ask.release) / dt
