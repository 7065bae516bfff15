"""Finding the zeros of the load cells and the encoders, on a limb that is held in a known posture."""

from collections.abc import Callable

import numpy as np

from myoloop.backends.boards.bench import SPEED, Bench
from myoloop.backends.boards.calibration import Calibration, MuscleZeros, fingerprints
from myoloop.errors import BackendError
from myoloop.jit import Bools, Floats

_SLACK = 0.05  # of `Bench.gentle`: a wire whose tension falls by less in one step is slack
_OVERSHOOT = 0.025  # of it, that the rotor's momentum may add on the slow approach
_AGREEMENT = 2.0  # the factor within which a load cell and its motor must agree
_STEADY = 0.002  # m by which two approaches may differ
_RAIL = 0.002  # of an input's range: a reading this near its end may be clipped
_ADVICE = "`myoloop hardware identify` checks the wiring"


def calibrate(bench: Bench, posture: Floats, announce: Callable[[str], None] = lambda _: None) -> Calibration:
    """Measure the zeros, stamp the boards, and keep the result. `announce` is called while the motors are off."""
    announce("Slackening the wires, and zeroing the load cells")
    unloaded = _zero_load_cells(bench)
    announce("Taking up the slack")
    paths = _measure_paths(bench, unloaded)
    announce("Stamping the boards")
    hardware, robot, before = bench.hardware, bench.robot, bench.rest().length

    # A stamp would make the old zeros pass for good ones. So they are withdrawn first, and no signal ends this halfway.
    bench.interrupts = ()
    hardware.keep(hardware.calibration.model_copy(update={"is_withdrawn": True}))
    hardware.stamp()
    bench.restart()
    lengths = robot.muscle_lengths(posture) - paths - (bench.rest().length - before)
    cells = np.nan_to_num(unloaded / bench.full_scales)
    rows = zip(robot.muscle_names, fingerprints(hardware.wiring), lengths, cells, strict=True)
    calibration = Calibration(
        muscles={name: MuscleZeros(wiring=wiring, length=length, load_cell=cell) for name, wiring, length, cell in rows}
    )
    hardware.keep(calibration)
    return calibration


def _zero_load_cells(bench: Bench) -> Floats:
    """Pay each wire out in steps until its tension stops falling. Return (M,) what the load cells then read, in N."""
    step, least = bench.stretch(bench.gentle / 4), _SLACK * bench.gentle
    last = bench.rest()
    furthest, is_taut = last.length + bench.stretch(bench.robot.max_tension) + 2 * step, bench.has_cell
    while is_taut.any():
        _refuse(bench, is_taut & (last.length > furthest), "its wire does not go slack. Is the limb held?")
        stalled = bench.move(np.where(is_taut, last.length + step, np.nan))
        now = bench.rest()
        fall, last = last.tension - now.tension, now
        _refuse(bench, stalled | is_taut & (fall < -2 * least), f"paying out tightens its wire; {_ADVICE}")
        is_taut = is_taut & (fall > least)
    share = last.tension / bench.full_scales
    _refuse(bench, np.abs(share - 0.5) > 0.5 - _RAIL, "its load cell rests at the end of the input's range; offset it")
    return last.tension


def _measure_paths(bench: Bench, unloaded: Floats) -> Floats:
    """Reel each wire in until it stalls, back off, and do so again slowly. Return (M,) l + n(f), as now counted."""
    muscles = bench.robot.muscles
    goals = bench.lengths - np.ptp(bench.robot.length_limits, axis=1)
    creep = np.minimum(_OVERSHOOT * bench.gentle / np.sqrt(muscles["mass"] * bench.stiffness(bench.gentle)), SPEED)
    back = bench.stretch(bench.gentle) - bench.stretch(bench.gentle / 2)

    def approach(speeds: Floats | float) -> Floats:
        _refuse(bench, ~bench.move(goals, speeds), f"its wire stays slack. Is it broken? {_ADVICE}")
        now = bench.sample()
        pulled = (now.force - muscles["gear_friction"]) / (1 + muscles["gear_load_friction"])
        tension = np.where(bench.has_cell, now.tension - unloaded, pulled)
        disagrees = ~((pulled / _AGREEMENT < tension) & (tension < pulled * _AGREEMENT))
        reading = f"its load cell reads {tension[disagrees.argmax()]:.1f} N under {pulled[disagrees.argmax()]:.0f} N"
        _refuse(bench, disagrees, f"{reading}. Check `full_scale` and the winch's constants; {_ADVICE}")
        return now.length + bench.stretch(tension)

    rough = approach(SPEED)
    bench.move(bench.lengths + back)
    paths = approach(creep)
    bench.move(bench.lengths + back)  # or the wires would snap back as the motors go off
    bench.rest()
    _refuse(bench, np.abs(paths - rough) > _STEADY, "the limb moved meanwhile; hold it still, or clamp it")
    return paths


def _refuse(bench: Bench, muscles: Bools, cause: str) -> None:
    if muscles.any():
        raise BackendError(f"muscle {bench.robot.muscle_names[muscles.argmax()]}: {cause}")
