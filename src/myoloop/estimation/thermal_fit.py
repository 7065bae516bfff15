"""Fitting a motor's thermal constants to a recording of its current and its housing's temperature."""

from typing import NamedTuple

import numpy as np
from scipy.integrate import cumulative_trapezoid

from myoloop.body.heat import CORE_CONSTANTS, HOUSING_CONSTANTS, corners, heat_rates
from myoloop.jit import Floats, Record, Records, kernel

_SPANS, _STEPS = 24, 800  # a recording is cut into spans, far longer than a sensor's lag, and each of those into steps
_SIGMAS = 5.0
_MODEL_ERROR = 0.03  # share added to every tolerance: a motor is not quite two lumps, nor the air quite steady
_LEAST_SWING = 5.0  # K
_LEAST_DURATION = 20.0  # time constants of the core
_WIDEST = 0.5  # tolerance that still says something


class Samples(NamedTuple):
    """One sensor's readings, at rising times in s."""

    times: Floats
    values: Floats


class Band(NamedTuple):
    """A constant lies within value·(1 ± tolerance)."""

    value: float
    tolerance: float


class Unrevealing(Exception):
    """The recording says nothing of a motor's constants. The message says why."""


def fit_housing(motor: Records, current: Samples, housing: Samples) -> dict[str, Band]:
    """Return the bands of R₂ and C₂, or of the one that the recording reveals. `motor` is one row of a muscle table.

    The housing shows only how much heat arrives, not how hot the core is that sends it. So the core's constants are
    not fitted: the housing's are, for every extreme of the core's tolerances, and the band covers all the results.
    """
    start, end = max(current.times[0], housing.times[0]), min(current.times[-1], housing.times[-1])
    if end - start < (least := _LEAST_DURATION * motor["core_to_housing"][0] * motor["core_capacity"][0]):
        raise Unrevealing(f"its current and temperature are recorded for under {least:.0f} s")
    times, step = np.linspace(start, end, _SPANS * _STEPS + 1, retstep=True)
    temperatures = np.interp(times[1:], *housing)
    if np.ptp(temperatures) < _LEAST_SWING:
        raise Unrevealing(f"its housing's temperature changes by under {_LEAST_SWING:.0f} K")
    squares = np.interp(times, current.times, cumulative_trapezoid(current.values**2, current.times, initial=0))
    currents = np.sqrt(np.maximum(np.diff(squares), 0) / step)  # RMS over each step

    ends = np.array([_bounds(core, currents, temperatures, step) for core in corners(motor, CORE_CONSTANTS)[:, 0]])
    bands = {}
    for name, low, high in zip(HOUSING_CONSTANTS, ends.min(axis=(0, 2)), ends.max(axis=(0, 2)), strict=True):
        if low > 0 and (tolerance := (high - low) / (high + low) + _MODEL_ERROR) < _WIDEST:
            bands[name] = Band(float(low + high) / 2, float(tolerance))
    if not bands:
        raise Unrevealing("the model does not explain it closely; record for longer, both heating and cooling")
    return bands


def _bounds(motor: Record, currents: Floats, housing: Floats, step: float) -> Floats:
    """(2, 2) the ends of R₂ and of C₂, given the core's constants. Eq. 25 is linear in its unknowns:

        Δc₂ = (1/C₂)·∫q dt − 1/(R₂·C₂)·∫c₂ dt + a·Δt + b·Δexp(−t/(R₁·C₁)) + d·Δq

    q is the heat that leaves the core. a takes up the air's temperature, b the heat that the core began with, and d
    the sensor's lag, which looks just like the core's own.
    """
    times = step * np.arange(len(housing))
    fading = np.exp(-times / (motor["core_to_housing"] * motor["core_capacity"]))
    flow = _heat_flow(motor, currents, housing, step)
    gained, lost = step * np.cumsum([flow, housing.mean() - housing], axis=1)
    series = np.array([housing, gained, lost, times, fading, flow])
    rises, *causes = np.diff(series.reshape(len(series), _SPANS, _STEPS).mean(axis=2))
    scales = np.linalg.norm(causes, axis=1) + 1e-300
    design = np.transpose(causes) / scales
    inverse = np.linalg.inv(design.T @ design + 1e-12 * np.eye(len(scales)))  # what is not revealed gets a wide band
    solution = inverse @ design.T @ rises
    variance = np.sum((rises - design @ solution) ** 2) / (len(rises) - len(scales))
    gain, leak = (solution / scales)[:2]
    if min(gain, leak) <= 0:
        return np.zeros((2, 2))
    relative = variance * inverse[:2, :2] / np.outer(solution[:2], solution[:2])  # the covariance of their logarithms
    spreads = np.sqrt([abs(relative[0, 0] + relative[1, 1] - 2 * relative[0, 1]), relative[0, 0]])
    return np.array([[gain / leak], [1 / gain]]) * np.exp(np.outer(np.minimum(_SIGMAS * spreads, 3.0), [-1, 1]))


@kernel
def _heat_flow(motor: Record, currents: Floats, housing: Floats, step: float) -> Floats:
    """q in W from the core to the housing, by implicit steps of Eq. 24."""
    flow, core = np.empty(len(housing)), housing[0]
    damped_step = step / (1 + step / (motor.core_to_housing * motor.core_capacity))
    for index in range(len(housing)):
        core += damped_step * heat_rates(motor, currents[index], core, housing[index])[0]
        flow[index] = (core - housing[index]) / motor.core_to_housing
    return flow
