"""Ten minutes of overload: the arm is told to hold a posture under a payload that its motors cannot bear for long.

Tension is that of the muscle which the payload drags out furthest, at its winch. The baseline has the reflex off, which
leaves the supervisor's cut. A hot start finds every motor as it is after a long overload, with its core at the limit.
The naive controller trusts the stated constants, and takes that motor to be cold.
"""

import dataclasses
from typing import NamedTuple
from unittest import mock

import numpy as np

import myoloop
from myoloop.reflexes.thermal import Thermal

SECONDS, HOT_SECONDS, JUMP_SECONDS = 600, 30, 0.5
RATE, SAMPLE_RATE = 200, 10  # Hz
PAYLOAD = 6.0  # kg
POSTURES = {"shoulder_pitch": (0.7, 1.1), "elbow": (0.9, 1.4)}  # rad


class Run(NamedTuple):
    overshoot: float  # K, the most of any motor on any tick
    tracking: float  # °, RMS under the payload
    jump: float  # °, the most that a joint moves in the half second after the payload is gone
    held: np.ndarray  # N, per sample
    possible: np.ndarray  # N, per sample


def most_that_can_be_held(motor, seconds):
    """Tension in N per sample, of a cold motor that pulls its working tension until its core is at the limit, and then
    takes just the current that keeps it there. Its gearbox's friction helps it to hold.
    """
    steps = 10
    dt, tensions = 1 / (SAMPLE_RATE * steps), []
    r1, r2, c1, c2 = (motor[key] for key in ("core_to_housing", "housing_to_air", "core_capacity", "housing_capacity"))
    per_ampere = motor["torque_constant"] * motor["gear_ratio"] / motor["spool_radius"]
    friction, efficiency = motor["gear_friction"], 1 - motor["gear_load_friction"]
    full_current = (motor["working_tension"] * efficiency - friction) / per_ampere
    core = housing = air = motor["ambient_temperature"]
    for _ in range(seconds * SAMPLE_RATE * steps):
        ohms, flow = motor["resistance"] * (1 + 0.0039 * (core - 25)), (core - housing) / r1
        watts = min(ohms * full_current**2, flow + c1 * (motor["max_temperature"] - core) / dt)
        core, housing = core + dt * (watts - flow) / c1, housing + dt * (flow - (housing - air) / r2) / c2
        tensions.append((per_ampere * (watts / ohms) ** 0.5 + friction) / efficiency)
    return np.array(tensions[::steps])


def with_winches(robot, **changes):
    muscles = robot.muscles.copy()
    for key, value in changes.items():
        muscles[key] = value
    return dataclasses.replace(robot, muscles=muscles)


def overload(robot, seed, goal, is_hot=False):
    seconds = HOT_SECONDS if is_hot else SECONDS
    with myoloop.MujocoSimulator(robot, rate=RATE, worn=seed) as simulator:
        motors, true = simulator.body.muscles, simulator.actuators
        if is_hot:
            share = motors["core_to_housing"] / (motors["core_to_housing"] + motors["housing_to_air"])
            true["core"] = motors["max_temperature"]
            true["housing"] = true["core"] - share * (true["core"] - motors["ambient_temperature"])
        loop = myoloop.Loop(simulator)
        loop.send(myoloop.JointTrajectory(robot.joint_names, [1.5], [goal]))
        loop.run(0 if is_hot else 2)  # a hot motor is given no time to cool
        simulator.attach_payload(PAYLOAD)
        core, hottest, rows = true["core"], true["core"] - np.inf, []
        for _ in range(seconds * SAMPLE_RATE):
            for _ in range(RATE // SAMPLE_RATE):
                loop.step()
                np.maximum(hottest, core, out=hottest)
            rows.append((simulator.true_joints(), true["sensed_tension"].copy()))
        joints, tensions = map(np.array, zip(*rows, strict=True))
        simulator.remove_loads()
        jump = 0.0
        for _ in range(round(JUMP_SECONDS * RATE)):
            loop.step()
            jump = max(jump, np.abs(simulator.true_joints() - joints[-1]).max())
        if reason := loop.controller.stop_reason:
            raise RuntimeError(f"worn body {seed} stopped: {reason}")
        dragged = np.argmax(simulator.body.muscle_lengths(joints[-1]) - simulator.body.muscle_lengths(goal))
    return Run(
        float((hottest - motors["max_temperature"]).max()),
        float(np.degrees(np.sqrt(np.mean(np.square(joints - goal))))),
        float(np.degrees(jump)),
        tensions[:, dragged],
        most_that_can_be_held(motors[dragged], seconds),
    )


def measure(robot, seeds: list[int], random: np.random.Generator, axes) -> dict[str, float]:
    goals = np.tile(robot.home, (len(seeds), 1))
    for name, bounds in POSTURES.items():
        goals[:, robot.joint_names.index(name)] = random.uniform(*bounds, len(seeds))

    def on_all(model, is_hot=False):
        return [overload(model, seed, goal, is_hot) for seed, goal in zip(seeds, goals, strict=True)]

    blind = with_winches(robot, temperature_sensor=False)
    exact = {key: 0.0 for key in robot.muscles.dtype.names if key.endswith("_tolerance")}
    cold = {"": on_all(robot), "sensorless_": on_all(blind)}
    hot = {"hot_start_": on_all(robot, True), "sensorless_hot_start_": on_all(blind, True)}
    overshoot = max(run.overshoot for runs in (cold | hot).values() for run in runs)
    hot["naive_hot_start_"] = on_all(with_winches(robot, starts_cold=True, **exact), True)
    with mock.patch.object(Thermal, "update", lambda _: None):
        cold["baseline_"] = on_all(robot)

    results = {}
    for kind, runs in (cold | hot).items():
        results[f"thermal_{kind or 'sensor_'}overshoot_c"] = max(run.overshoot for run in runs)
        results[f"thermal_{kind}tracking_deg"] = np.mean([run.tracking for run in runs])
    for kind, runs in cold.items():
        results[f"thermal_{kind}usable_pct"] = np.mean([100 * run.held.sum() / run.possible.sum() for run in runs])
        results[f"thermal_{kind}jump_deg"] = np.mean([run.jump for run in runs])

    times = np.arange(SECONDS * SAMPLE_RATE) / SAMPLE_RATE
    for kind, label in (("baseline_", "reflex off"), ("", "with the sensor"), ("sensorless_", "without")):
        axes.plot(times, cold[kind][0].held, label=label, linewidth=0.8)
    axes.plot(times, cold[""][0].possible, "k--", label="the most that the motor can hold")
    axes.set(title="Thermal: one worn arm under overload", xlabel="time (s)", ylabel="tension (N)", ylim=(0, None))
    axes.legend()
    return {"thermal_overshoot_c": overshoot} | {key: float(value) for key, value in results.items()}
