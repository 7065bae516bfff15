"""Muscle thermal control (Eqs. 24–26): a muscle pulls no harder than its motor's core can bear."""

import math

import numpy as np

from myoloop.body.robot import Actuator
from myoloop.control.setpoints import Mode
from myoloop.estimation.temperature import allowed_loss
from myoloop.jit import Floats, Record, Records, bind, inner_kernel, records
from myoloop.reflexes.reflex import Reflex, View
from myoloop.settings import Settings, setting

_SMOOTHING = 0.1  # s, since a housing sensor reads in steps
_BINDING = 0.95  # of the ceiling: allocation aims at it exactly, and the law's demand wanders about that
_LOADED = 0.7  # of the ceiling: a muscle that pulls less is on its way to its goal, not held back from it
_PRESS = 0.15  # of the greatest tension, asked above the ceiling: a steady current lets gearbox friction help to hold
_NEW_GOAL = 1e-3  # m: a setpoint that lengthens by more in a tick has been given anew


class ThermalSettings(Settings):
    margin: float = setting(0.5, "K", "How far under `max_temperature` it aims, clear of the supervisor's cut", 0, 50)
    horizon: float = setting(1.0, "s", "In which the core may close the gap to that; longer is gentler", 0.5, 60)
    return_speed: float = setting(0.05, "", "Share of its top speed at which a muscle takes back what it gave", 0.01, 1)


class Thermal(Reflex):
    """Caps each winch's tension, and lets its length go by as much as the load drags it out.

    The plan brings the worst core c₁ to its aim along an exponential, which needs no search:

        P       = P_steady + C·(c_max − margin − c₁) / horizon
        f_limit = k_f·√(P / R(c₁))

    The release Δl is Eq. 26's: just enough that the stiffness law asks for a little over f_limit. So no error is stored
    up behind the ceiling, and a limb whose load is taken away comes back at `return_speed`.

    Attributes:
        muscles: (M,) the planned `loss` P in W.
    """

    name = "thermal"
    declaration = ThermalSettings
    saved = ("muscles",)
    opening_time, moves_joints = 0.0, False

    def __init__(self, view: View, asks: Records, gates: Floats) -> None:
        super().__init__(view, asks, gates)
        constants = view.robot.muscles
        self.muscles = records(len(constants), "loss goal full_current")
        is_winch = constants["actuator"] == Actuator.WINCH
        self.muscles["full_current"][is_winch] = (winches := constants[is_winch])["max_tension"] / winches[
            "force_constant"
        ]
        self._govern = bind(
            _govern, self.tuning, constants, view.temperature.worst, view.setpoints, view.laws, view.motions, view.dt,
            self.muscles, asks,
        )  # fmt: skip
        self.restart()

    def update(self) -> None:
        self._govern()

    def restart(self) -> None:
        self.muscles["loss"] = np.nan


@inner_kernel
def _govern(
    tuning: Records,
    muscles: Records,
    worsts: Records,
    setpoints: Records,
    laws: Records,
    motions: Records,
    dt: float,
    states: Records,
    asks: Records,
) -> None:
    settings = tuning[0]
    rate, smoothing = 1 / settings.horizon, dt / (dt + _SMOOTHING)
    for index, state in enumerate(states):
        if state.full_current == 0.0:  # no motor
            continue
        worst, ask = worsts[index], asks[index]
        loss = allowed_loss(worst, settings.margin, rate)
        state.loss = loss if np.isnan(state.loss) else state.loss + smoothing * (loss - state.loss)
        is_cool = state.loss >= worst.resistance * state.full_current**2
        if is_cool and ask.release == 0.0:
            ask.ceiling, ask.force_limit, ask.yields = np.inf, np.inf, False
            continue
        muscle, setpoint, law, motion = muscles[index], setpoints[index], laws[index], motions[index]
        ask.ceiling = ask.force_limit = muscle.force_constant * math.sqrt(state.loss / worst.resistance)
        demand = law.bias + max(0.0, law.stiffness * (motion.length - law.length))
        binds = demand > _BINDING * ask.ceiling
        if setpoint.mode > Mode.LENGTH or law.stiffness == 0.0:
            ask.release = 0.0
        else:
            step = settings.return_speed * muscle.max_speed * dt
            ask.release = _release(muscle, ask, law, motion, binds, step, setpoint.length - state.goal)
        ask.yields, state.goal = binds or ask.release > 0.0, setpoint.length


@inner_kernel
def _release(
    muscle: Record, ask: Record, law: Record, motion: Record, binds: bool, step: float, goal_change: float
) -> float:
    """The next Δl in m. It grows at once, shrinks by at most `step`, and never leaves the law without a pull."""
    pull = motion.length - law.length
    surplus = pull - max(ask.ceiling + _PRESS * muscle.max_tension - law.bias, 0.0) / law.stiffness
    change = max(surplus, -step)
    if not (binds and motion.steady_tension > _LOADED * ask.ceiling):
        change = min(-step, pull)
    if goal_change > _NEW_GOAL:  # which takes the place of that much release
        change -= goal_change
    return max(ask.release + change, 0.0)
