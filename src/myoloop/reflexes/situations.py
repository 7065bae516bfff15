"""Telling what each limb is being used for, from the commands and the body's state."""

from enum import IntEnum
from typing import Annotated, Literal

from myoloop.body.limbs import joint_limbs, muscle_limbs
from myoloop.body.robot import Robot
from myoloop.control.setpoints import Mode
from myoloop.jit import Floats, Record, Records, inner_kernel, records
from myoloop.settings import AnyCase, Settings, setting

_AUTO = 0  # the other modes are numbered as their situations are
_STEADY_TIME = 0.05  # s, over which the noise is taken off the estimate
_STILL_TRAVEL = 0.01  # rad, within which a joint counts as still
_DISTURBED = 0.015  # rad: further than this from where it should be, a joint has met something
_OFF_GOAL_WAIT = 3.0  # times as long before such a limb rests, since it may still be creeping there
_STILL_LENGTH = 1e-5  # m, the same for a commanded length


class Situation(IntEnum):
    """What a muscle is being used for. The mode `auto` works that out; the other modes dictate it."""

    ORDINARY = 0
    PRECISE = 1
    FAST = 2
    RESTING = 3
    DIRECT = 4  # commanded itself, and not through its joints


class SwitchingSettings(Settings):
    mode: Annotated[Literal["auto", "precise", "fast", "resting"], AnyCase] = setting(
        "auto", "", "Which reflexes act: `auto`, `precise`, `fast` or `resting`"
    )
    precise_below: float = setting(0.05, "", "Share of the top speed under which a move is precise", 0, 1)
    fast_above: float = setting(0.5, "", "Share of the top speed over which a move is fast", 0, 1)
    rest_after: float = setting(1.0, "s", "A limb that has been still this long is at rest", 0.1, 3600)
    settling_time: float = setting(10.0, "s", "For which relaxation works on a limb; then it is kept as it is", 1, 60)
    max_drift: float = setting(0.06, "rad", "Δθ_max: a joint that shifts this far meanwhile ends the rest", 0.02, 1)
    warm_margin: float = setting(10.0, "K", "A precise hold gives way to rest with a core this near its limit", 0, 200)


class Limbs:
    """The state from which situations are told.

    Attributes:
        rows: per limb, its `situation` in `auto`; whether it `is_commanded` to move; for how long it has been
            `still`, whether it is `at_rest`, and whether that rest `is_settling`.
        joints: (N,) each one's `limb`, its `steady` estimate, and the `anchor` at which it has been still.
        muscles: (M,) each one's `limb` and `situation`, and its last commanded `length`.
    """

    def __init__(self, robot: Robot) -> None:
        limbs = joint_limbs(robot)
        self.rows = records(
            limbs.max() + 1,
            "pace still relaxed",
            situation=int,
            is_commanded=bool,
            at_rest=bool,
            is_settling=bool,
            is_anchoring=bool,
            yields=bool,
            stirred=bool,
            is_off_goal=bool,
            is_warm=bool,
        )
        self.joints = records(len(robot.joints), "steady anchor", limb=int)
        self.muscles = records(len(robot.muscles), "length", limb=int, situation=int)
        self.joints["limb"], self.muscles["limb"] = limbs, muscle_limbs(robot)


@inner_kernel
def classify(
    tuning: Records,
    constants: Records,
    paces: Floats,
    wanted: Floats,
    position: Floats,
    setpoints: Records,
    adjustments: Records,
    motors: Records,
    dt: float,
    limbs: Records,
    joints: Records,
    muscles: Records,
) -> None:
    """Refresh the tables of `Limbs`."""
    settings = tuning[0]
    for index, joint in enumerate(joints):
        limb = limbs[joint.limb]
        limb.pace = max(limb.pace, paces[index])
        joint.steady += (position[index] - joint.steady) * dt / (dt + _STEADY_TIME)
        if limb.is_anchoring:
            joint.anchor = joint.steady
        leeway = settings.max_drift if limb.is_settling else _DISTURBED if limb.at_rest else _STILL_TRAVEL
        limb.stirred |= abs(joint.steady - joint.anchor) > leeway
        limb.is_off_goal |= abs(joint.steady - wanted[index]) > _DISTURBED
    for limb in limbs:
        _advance(settings, dt, limb)
    for index, muscle in enumerate(muscles):
        limb, setpoint = limbs[muscle.limb], setpoints[index]
        muscle.situation = limb.situation
        if setpoint.mode != Mode.POSTURE:
            muscle.situation = Situation.DIRECT.value
            if setpoint.mode != Mode.LENGTH or abs(setpoint.length - muscle.length) > _STILL_LENGTH:
                muscle.length, limb.stirred = setpoint.length, True
            limb.stirred |= settings.mode == _AUTO
        if settings.mode != _AUTO:
            muscle.situation = settings.mode
        limb.yields |= adjustments[index].yields
        limb.is_warm |= motors[index].core > constants[index].max_temperature - settings.warm_margin


@inner_kernel
def _advance(settings: Record, dt: float, limb: Record) -> None:
    limb.is_commanded = limb.pace > 0.0
    counted = dt / _OFF_GOAL_WAIT if limb.is_off_goal and not limb.at_rest else dt
    limb.still = 0.0 if limb.stirred or limb.is_commanded else limb.still + counted
    limb.at_rest, was_settling = limb.still >= settings.rest_after, limb.is_settling
    limb.relaxed = limb.relaxed + dt if limb.at_rest and limb.yields else 0.0
    limb.is_settling = limb.at_rest and limb.relaxed < settings.settling_time
    limb.is_anchoring = limb.still == 0.0 or (limb.relaxed == 0.0 if limb.is_settling else was_settling)
    if limb.pace > settings.fast_above:
        limb.situation = Situation.FAST.value
    elif limb.pace > 0.0:
        limb.situation = (Situation.PRECISE if limb.pace < settings.precise_below else Situation.ORDINARY).value
    elif limb.at_rest and (limb.situation != Situation.PRECISE or limb.is_off_goal or limb.is_warm):
        limb.situation = Situation.RESTING.value
    elif limb.situation == Situation.RESTING:
        limb.situation = Situation.ORDINARY.value
    limb.pace = 0.0
    limb.stirred = limb.is_off_goal = limb.is_warm = limb.yields = False
