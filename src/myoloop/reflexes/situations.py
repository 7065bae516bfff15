"""Telling what each limb is being used for, from the commands and the body's state."""

from enum import IntEnum
from typing import Annotated, Literal

from myoloop.body.limbs import joint_limbs, muscle_limbs
from myoloop.body.robot import Robot
from myoloop.control.setpoints import Mode
from myoloop.jit import Floats, Record, Records, inner_kernel, records
from myoloop.settings import AnyCase, Settings, choices, setting

_STEADY_TIME = 0.05  # s, over which the noise is taken off the estimate
_STILL_TRAVEL = 0.01  # rad, within which a joint counts as still
_DISTURBED = 0.015  # rad: further than this from where it should be, a joint has met something
_WAIT_GROWTH, _MOST_GROWTHS = 3.0, 5
_STILL_LENGTH = 1e-5  # m, the same for a commanded length


class Situation(IntEnum):
    """What a muscle is being used for. The mode `auto` works that out; the other modes dictate it."""

    ORDINARY = 0
    SLOW = 1
    FAST = 2
    RESTING = 3
    DIRECT = 4  # commanded itself, and not through its joints
    PRECISE = 5  # only when that mode is chosen
    SPRING = 6  # its limb has a commanded stiffness, whatever the mode


class SwitchingSettings(Settings):
    mode: Annotated[Literal["auto", "precise", "fast", "resting"], AnyCase] = setting(
        "auto", "", "Which reflexes act: `auto`, `precise`, `fast` or `resting`"
    )
    slow_below: float = setting(0.05, "", "Share of the top speed under which a move is slow", 0, 1)
    fast_above: float = setting(0.4, "", "Share of the top speed over which a move is fast", 0, 1)
    rest_after: float = setting(1.0, "s", "A limb that has been still this long is at rest", 0.1, 3600)
    settling_time: float = setting(10.0, "s", "For which relaxation works on a limb; then it is kept as it is", 1, 60)
    max_drift: float = setting(0.06, "rad", "Δθ_max: a joint that shifts this far meanwhile ends the rest", 0.02, 1)
    warm_margin: float = setting(
        10.0, "K", "The hold after a slow move becomes a rest this near `max_temperature`", 0, 200
    )


_MODES = choices(SwitchingSettings, "mode")
_AUTO = _MODES.index("auto")
_DICTATED = tuple(Situation.__members__.get(mode.upper(), Situation.ORDINARY).value for mode in _MODES)


class Repose(IntEnum):
    """How far a limb has come towards rest."""

    COMMANDED = 0
    STIRRING = 1  # with no command, but not yet still for long enough
    STILL = 2
    RELAXING = 3  # its muscles yield, so it may shift by `max_drift`
    SETTLED = 4  # that is over, and it is kept as it is


class Limbs:
    """The state from which situations are told.

    Attributes:
        rows: per limb, its `situation` in `auto`, its `repose` and the seconds `elapsed` in that, for how long
            it has `stirred` with no rest, and how many rests have been `broken` since its last command.
        signs: per limb, what its joints and muscles show on this tick: its `pace`, and whether it `is_moved`,
            `is_off_goal`, `is_warm` or `yields`.
        joints: (N,) each one's `limb`, its `steady` estimate, and its `anchor`: that estimate when the repose began.
        muscles: (M,) each one's `limb` and `situation`, and its last commanded `length`.
    """

    def __init__(self, robot: Robot) -> None:
        limbs = joint_limbs(robot)
        self.rows = records(limbs.max() + 1, "elapsed stirred", situation=int, repose=int, broken=int)
        self.signs = records(len(self.rows), "pace", is_moved=bool, is_off_goal=bool, is_warm=bool, yields=bool)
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
    paths: Records,
    adjustments: Records,
    motors: Records,
    dt: float,
    limbs: Records,
    signs: Records,
    joints: Records,
    muscles: Records,
) -> None:
    """Refresh the tables of `Limbs`."""
    settings = tuning[0]
    for index, joint in enumerate(joints):
        limb, sign = limbs[joint.limb], signs[joint.limb]
        joint.steady += (position[index] - joint.steady) * dt / (dt + _STEADY_TIME)
        if limb.elapsed == 0.0:
            joint.anchor = joint.steady
        leeway = _DISTURBED
        if limb.repose == Repose.STIRRING:  # muscles that fight can keep a limb hunting, and then it needs its rest
            leeway = min(_STILL_TRAVEL * max(limb.stirred / settings.rest_after, 1.0) ** 2, settings.max_drift)
        sign.is_moved |= abs(joint.steady - joint.anchor) > (
            settings.max_drift if limb.repose == Repose.RELAXING else leeway
        )
        sign.is_off_goal |= abs(joint.steady - wanted[index]) > _DISTURBED
        sign.pace = max(sign.pace, paces[index])
    for index, limb in enumerate(limbs):
        sign = signs[index]
        _advance_repose(settings, sign, dt, limb)
        limb.situation = _situation(settings, sign, limb)
        sign.pace, sign.is_moved, sign.is_off_goal, sign.is_warm, sign.yields = 0.0, False, False, False, False
    for index, muscle in enumerate(muscles):
        sign, setpoint = signs[muscle.limb], setpoints[index]
        muscle.situation = limbs[muscle.limb].situation
        if setpoint.mode != Mode.POSTURE:
            muscle.situation = Situation.DIRECT.value
            is_held = setpoint.mode == Mode.LENGTH and abs(setpoint.length - muscle.length) <= _STILL_LENGTH
            if not is_held or settings.mode == _AUTO:
                muscle.length, sign.is_moved = setpoint.length, True
        if settings.mode != _AUTO:
            muscle.situation = _DICTATED[settings.mode]
        if paths[index].grip > 0.0 and setpoint.mode == Mode.POSTURE:
            muscle.situation = Situation.SPRING.value
        sign.yields |= adjustments[index].yields
        sign.is_warm |= motors[index].core > constants[index].max_temperature - settings.warm_margin


@inner_kernel
def _advance_repose(settings: Record, sign: Record, dt: float, limb: Record) -> None:
    """A limb that is off its goal may still be creeping there, and one whose rests keep breaking is better left."""
    wait = settings.rest_after * _WAIT_GROWTH ** min(limb.broken + sign.is_off_goal, _MOST_GROWTHS)
    limb.stirred = (limb.stirred + dt) * (limb.repose == Repose.STIRRING)
    if sign.pace > 0.0:
        limb.repose, limb.elapsed, limb.broken = Repose.COMMANDED.value, 0.0, 0
    elif sign.is_moved or limb.repose == Repose.COMMANDED:
        limb.broken += limb.repose == Repose.RELAXING
        limb.repose, limb.elapsed = Repose.STIRRING.value, 0.0
    elif limb.repose >= Repose.RELAXING and not sign.yields:
        limb.repose, limb.elapsed = Repose.STILL.value, 0.0
    elif (
        (limb.repose == Repose.STIRRING and limb.elapsed >= wait)
        or (limb.repose == Repose.STILL and sign.yields)
        or (limb.repose == Repose.RELAXING and limb.elapsed >= settings.settling_time)
    ):
        limb.repose, limb.elapsed = limb.repose + 1, 0.0
    else:
        limb.elapsed += dt


@inner_kernel
def _situation(settings: Record, sign: Record, limb: Record) -> int:
    if limb.repose == Repose.COMMANDED:
        if sign.pace > settings.fast_above:
            return Situation.FAST.value
        return (Situation.SLOW if sign.pace < settings.slow_below else Situation.ORDINARY).value
    if limb.repose == Repose.STIRRING:
        return Situation.ORDINARY.value if limb.situation == Situation.RESTING else limb.situation
    keeps_holding = limb.situation == Situation.SLOW and not (sign.is_off_goal or sign.is_warm)
    return (Situation.SLOW if keeps_holding else Situation.RESTING).value
