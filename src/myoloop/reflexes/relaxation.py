"""Muscle relaxation (III-A5): a limb at rest lets go of all the tension that its posture does not need."""

import numpy as np

from myoloop.jit import Floats, Ints, Records, bind, inner_kernel, records
from myoloop.reflexes.reflex import Reflex, ReflexSettings, Situation, View
from myoloop.settings import setting
from myoloop.sparse import span

_TRIM_RATE = 2.0  # 1/s
_DEEPEST_TRIM = 0.4  # of the least tension
_PATIENCE = 1.0  # s: a muscle that has been needed for longer stops probing


class RelaxationSettings(ReflexSettings):
    give: float = setting(0.0002, "m", "ε: a muscle whose path has lengthened by this much is needed", 1e-5, 0.005)
    gain: float = setting(1.5, "1/s", "γ: how quickly each muscle's path is brought to ε", 0.1, 3)
    probing: float = setting(0.001, "m/s²", "How a muscle that is not needed gathers speed", 0, 0.01)
    max_speed: float = setting(0.004, "m/s", "Δl₊: the speed that it may gather", 0, 0.02)
    max_release: float = setting(0.04, "m", "Δl_max: the most that a muscle gives or takes", 0, 0.1)
    duration: float = setting(10.0, "s", "After which what has been reached is kept as it is", 1, 60)
    recovery_time: float = setting(0.15, "s", "Δl₋: of the lag with which all is undone when the rest ends", 0.05, 5)


class Relaxation(Reflex):
    """Pays each muscle out until it is at its least tension, or its path has lengthened by ε since the rest began:

        d(release)/dt = γ·(ε − G·Δθ) + probe

    So it ends with G·Δθ ≤ ε, and with equality for every muscle that still pulls. Those are the optimality conditions
    of the least sum of tensions, with Δθ as the joints' prices. The body works the torque out itself, so a payload or
    a table needs no model. The probe speeds up a muscle for as long as nothing gives.
    """

    name = "relaxation"
    declaration = RelaxationSettings
    saved = ("_muscles",)
    acts_in = frozenset({Situation.RESTING})

    def __init__(self, view: View, asks: Records, gates: Floats) -> None:
        super().__init__(view, asks, gates)
        layout, limbs = view.robot.layout, view.limbs
        self._muscles = records(len(asks), "probe needed elapsed")
        self._relax = bind(
            _relax, self.tuning, layout.row_start, layout.columns, view.estimator.geometry.jacobian, limbs.rows,
            limbs.joints, limbs.muscles, view.setpoints, view.adjustments, view.motions, view.limited, gates, view.dt,
            self._muscles, asks,
        )  # fmt: skip

    def update(self) -> None:
        self._relax()

    def restart(self) -> None:
        self._muscles[:] = 0.0


@inner_kernel
def _relax(
    tuning: Records,
    row_start: Ints,
    columns: Ints,
    jacobian: Floats,
    limbs: Records,
    joints: Records,
    muscles: Records,
    setpoints: Records,
    totals: Records,
    motions: Records,
    limited: Ints,
    gates: Floats,
    dt: float,
    states: Records,
    asks: Records,
) -> None:
    settings = tuning[0]
    kept = 1.0 - dt / settings.recovery_time
    for index, ask in enumerate(asks):
        state, lengthened = states[index], 0.0
        ask.yields = gates[index] == 1.0 and limbs[muscles[index].limb].at_rest
        if ask.yields:
            for entry in span(row_start, index):
                joint = joints[np.uint64(columns[entry])]
                ask.yields &= limbs[joint.limb].at_rest
                lengthened += jacobian[entry] * (joint.steady - joint.anchor)
        if not ask.yields:
            left = kept * (abs(ask.release) + abs(ask.trim) > 1e-9)  # or they would end as slow, subnormal numbers
            ask.release, ask.trim, ask.rate = ask.release * left, ask.trim * left, 0.0
            state.probe = state.needed = state.elapsed = 0.0
            continue
        state.elapsed += dt
        if state.elapsed > settings.duration:  # or a muscle would wind up for ever against a table
            ask.rate = 0.0
            continue

        if lengthened > settings.give:
            state.probe, state.needed = 0.0, state.needed + dt
        elif state.needed < _PATIENCE:
            state.probe = min(state.probe + settings.probing * dt, settings.max_speed)
        rate = settings.gain * (settings.give - lengthened) + state.probe
        setpoint, motion = setpoints[index], motions[index]
        if rate > 0.0 and motion.length < setpoint.length + totals[index].release:
            # Eq. 19 is down to its bias. What is left is held in by the gearbox's friction.
            trim = ask.trim + _TRIM_RATE * dt * (setpoint.bias - motion.steady_tension)
            rate, ask.trim = 0.0, min(max(trim, -_DEEPEST_TRIM * setpoint.bias), 0.0)
        elif rate < 0.0 and (limited[index] != 0 or motion.steady_tension > 0.95 * totals[index].ceiling):
            rate = 0.0
        release = min(max(ask.release + rate * dt, -settings.max_release), settings.max_release)
        ask.release, ask.rate = release, (release - ask.release) / dt
