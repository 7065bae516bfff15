"""The pedal's baseline: a PID from the speed's error to the ankle's muscle lengths, at the speedometer's 50 Hz.

It is tuned on a stand-in that costs almost nothing: the true car, and the worn ankle's measured response.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import differential_evolution, least_squares

import myoloop
from myoloop.backends.scenes.pedal import SPEEDOMETER_NOISE, drive, new_car, town_speeds
from myoloop.backends.scenes.pedal import SPEEDOMETER_PERIOD as PERIOD
from myoloop.jit import kernel

RELEASED, FLOORED = np.array([0.0, -0.005]), np.array([-0.048, 0.02])  # m added to the first lengths
STIFFNESS = 100_000.0  # N/m
LEVELS = np.linspace(0, 1, 13)
TUNING_TIME, GENERATIONS = 400.0, 160  # s


class Gains(NamedTuple):
    proportional: float
    integral: float
    derivative: float
    derivative_lag: float  # s
    error_lag: float  # s
    least_integral: float
    most_integral: float
    least_output: float
    derivative_weight: float  # of the wanted speed, which above 1 feeds its slope forward
    look_ahead: float  # s


BOUNDS = Gains((0, 2), (0, 1), (0, 1), (0.02, 1), (0.02, 0.5), (0, 0.7), (0.3, 1), (0, 0.5), (0, 4), (0, 1.5))
PLAIN = {"derivative_weight": (0, 1), "look_ahead": (0, 0)}


@kernel
def pid(gains, memory, wanted, speed):
    """The output from 0 to 1. The integral is bounded, and rests while it would push the output further past an end."""
    proportional, integral, derivative, derivative_lag, error_lag, least, most, lowest, weight, _ = gains
    slope = (weight * wanted - speed - memory[0]) / derivative_lag
    memory[0] += slope * PERIOD
    memory[1] += (wanted - speed - memory[1]) * PERIOD / error_lag
    output = proportional * memory[1] + memory[2] + derivative * slope
    if (output < 1 or memory[1] < 0) and (output > lowest or memory[1] > 0):
        memory[2] += integral * memory[1] * PERIOD
    memory[2] = min(max(memory[2], least), most)
    return min(max(output, lowest), 1.0)


@kernel
def foot(ankle, memory, output):
    """The stand-in's pedal: the output is limited in speed, lags, passes a backlash, and then a curve."""
    memory[0] += min(max(output - memory[0], -ankle[0] * PERIOD), ankle[1] * PERIOD)
    memory[1] += (memory[0] - memory[1]) * PERIOD / ankle[2]
    memory[2] = min(max(memory[2], memory[1] - ankle[3]), memory[1] + ankle[3])
    place = min(max(memory[2], 0.0), 1 - 1e-9) * (len(ankle) - 5)
    below = 4 + int(place)
    return ankle[below] + place % 1 * (ankle[below + 1] - ankle[below])


@kernel
def presses(ankle, outputs):
    memory = np.zeros(3)
    return np.array([foot(ankle, memory, output) for output in outputs])


@kernel
def stand_in_error(gains, ankle, car, times, wanted, noise):
    seen, controller, leg, total = np.interp(times + gains[-1], times, wanted), np.zeros(3), np.zeros(3), 0.0
    for index in range(len(times)):
        total += (car[0] - wanted[index]) ** 2
        drive(car, foot(ankle, leg, pid(gains, controller, seen[index], car[0] + noise[index])), PERIOD)
    return np.sqrt(total / len(times))


class Foot:
    """The true ankle, under outputs from 0 to 1."""

    def __init__(self, loop):
        self._loop, self._first = loop, loop.controller.arbiter.setpoints["length"].copy()

    def press(self, output):
        loop, lengths = self._loop, self._first + RELEASED + output * (FLOORED - RELEASED)
        loop.send(myoloop.LengthRamp(loop.robot.muscle_names, lengths, stiffness=STIFFNESS, duration=PERIOD))
        loop.run(PERIOD - loop.backend.dt)
        return loop.backend.scene.state()


def measured_ankle(loop, random):
    """The stand-in's constants, fitted to the pedal's true travel under jittery commands."""
    times, true = np.arange(0, 40, PERIOD), Foot(loop)
    outputs = np.interp(times, np.arange(0, 41), random.random(41)) + random.normal(0, 0.02, len(times))
    outputs = np.clip(outputs * np.minimum(times, 1), 0, 1)
    pressed = np.array([true.press(output)[0] for output in outputs])
    least = [0.5, 0.5, PERIOD, 0, *-np.ones(len(LEVELS))]
    return least_squares(lambda a: presses(a, outputs) - pressed, [3, 3, 0.05, 0.01, *LEVELS], bounds=(least, 50)).x


def tuned(ankle, seed, **narrowed):
    """The best `Gains` on the stand-in, over a profile of its own, within `BOUNDS` or those given."""
    times, random = np.arange(0, TUNING_TIME, PERIOD), np.random.default_rng([seed, 6])
    wanted, noise = town_speeds([seed, 7], TUNING_TIME)(times), random.normal(0, SPEEDOMETER_NOISE, len(times))
    found = differential_evolution(
        lambda gains: stand_in_error(gains, ankle, new_car(PERIOD), times, wanted, noise),
        BOUNDS._replace(**narrowed), maxiter=GENERATIONS, popsize=6, rng=random, polish=False,
    )  # fmt: skip
    return Gains(*found.x)


def ready_pid(loop, gains, readying_time):
    """Let it hold the car at rest for a moment. Return a function that follows some speeds for so many seconds."""
    true, memory, terms = Foot(loop), np.zeros(3), np.array(gains)

    def drive(speeds, seconds):
        for wanted in speeds(np.arange(round(seconds / PERIOD)) * PERIOD + gains.look_ahead):
            true.press(pid(terms, memory, wanted, loop.readings.channels["car"][0]))

    drive(np.zeros_like, readying_time)
    return drive
