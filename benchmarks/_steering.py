"""A worn `arm` learns its static schema from a marker, and then steers for ten minutes. Nothing senses the wheel."""

from collections import deque

import numpy as np

import myoloop
from myoloop.backends.scenes.wheel import road_angles
from myoloop.learning.babbling import Babbler
from myoloop.learning.collecting import babble
from myoloop.learning.steering import PRACTICE, SETTINGS, WheelLoad, felt_load, steering_postures, turns
from myoloop.schema import BodySchema, Learner

LEARNING_TIME, DRIVING_TIME, UNLEARNED_TIME = 90.0, 600.0, 120.0  # s
SAMPLE_TIME, NOTICE = 0.01, 0.5  # s


def trial(seed):
    arm, road = myoloop.load_robot("arm"), road_angles([seed, 3], DRIVING_TIME)
    run = steer(seated(learned(arm, seed), seed), road, DRIVING_TIME)
    unlearned = steer(seated(BodySchema(arm), seed), road, UNLEARNED_TIME)
    errors = np.degrees(run["angle"] - road(run["time"]))
    shown = slice(0, len(unlearned["time"]), 10)
    return {
        "steering_error_deg": rms(errors),
        "steering_peak_error_deg": np.abs(errors).max(),
        "steering_unlearned_error_deg": rms(np.degrees(unlearned["angle"] - road(unlearned["time"]))),
        **limits(arm, run),
        "steering_thermal_pct": 100 * run["is_capped"].any(axis=1).mean(),
        "steering_relaxing_pct": 100 * (run["release"] > 1e-4).any(axis=1).mean(),
        "steering_relaxation_peak_mm": 1000 * run["release"].max(),
        "record": {
            "time": run["time"][shown],
            "wanted": road(run["time"][shown]),
            "learned": run["angle"][shown],
            "unlearned": unlearned["angle"][shown],
        },
    }


def plot(axes, record):
    for name, style in ("wanted", "k:"), ("learned", "C0"), ("unlearned", "C1"):
        axes.plot(record["time"], np.degrees(record[name]), style, linewidth=1, label=name)
    axes.set(title="Steering", xlabel="time (s)", ylabel="wheel (°)")
    axes.legend()


def learned(arm, seed):
    loop, learner = myoloop.Loop(myoloop.open_backend("mujoco", arm, worn=seed)), Learner(BodySchema(arm))
    for recording in babble(loop, LEARNING_TIME, Babbler(arm, seed), marker=True):
        learner.learn(recording)
    return learner.schema


def seated(schema, seed):
    """A loop whose hand has taken hold of the knob, and has felt the wheel's load."""
    arm = schema.robot
    loop = myoloop.Loop(myoloop.open_backend("mujoco", arm, worn=seed, scene="wheel"), [WheelLoad], schema.adoption())
    loop.send(myoloop.JointTrajectory(arm.joint_names, [3.0], [steering_postures(arm)(0.0)]))
    loop.run(4.0)
    loop.backend.scene.act("grip")
    for stage, changes in SETTINGS.items():
        loop.send(myoloop.Tune(stage, changes))
    felt = {key: column[::10] for key, column in steer(loop, PRACTICE, PRACTICE.x[-1]).items()}
    loop.send(myoloop.Tune("wheel_load", felt_load(schema.body, felt["time"], felt["estimate"], felt["sensed"])))
    loop.run(1.0)
    return loop


def steer(loop, road, seconds):
    """Send each turn as a trajectory, and nothing during a hold. Return columns of the truth and of the reflexes."""
    body, start, rows = loop.backend, loop.controller.time, []
    thermal, relaxation = loop.controller.stages["thermal"], loop.controller.stages["relaxation"]
    waiting = deque(turns(loop.robot, road, start))
    while (time := body.time - start) < seconds:
        if waiting and waiting[0].start < body.time + NOTICE:
            loop.send(waiting.popleft())
        rows.append(
            {
                "time": time,
                "estimate": loop.controller.estimator.position.copy(),
                "sensed": loop.readings.muscles["tension"].copy(),
                "angle": body.scene.angle,
                "joints": body.data.qpos.copy(),
                "joint_speeds": body.data.qvel.copy(),
                "muscles": body.actuators.copy(),
                "is_capped": thermal.asks["yields"].copy(),
                "release": relaxation.asks["release"] * relaxation.gates,
            }
        )
        loop.run(SAMPLE_TIME)
    if loop.controller.stop_reason:
        raise RuntimeError(f"the arm stopped: {loop.controller.stop_reason}")
    return {key: np.array([row[key] for row in rows]) for key in rows[0]}


def limits(arm, run):
    """The true body's peaks, and in how many samples any of them was past its limit."""
    muscles, (low, high) = run["muscles"], arm.joint_limits.T
    margins = np.minimum(run["joints"] - low, high - run["joints"])
    speeds = np.hstack([muscles["velocity"] / arm.muscles["max_speed"], run["joint_speeds"] / arm.joints["max_speed"]])
    past = muscles["tension"] > arm.max_tension, muscles["core"] > arm.muscles["max_temperature"], margins < 0, np.abs(speeds) > 1
    return {
        "steering_violations": float(np.hstack(past).any(axis=1).sum()),
        "steering_peak_tension_n": muscles["tension"].max(),
        "steering_peak_core_c": muscles["core"].max(),
        "steering_range_margin_deg": np.degrees(margins.min()),
        "steering_peak_speed_pct": 100 * np.abs(speeds).max(),
    }


def rms(errors):
    return float(np.sqrt(np.mean(np.square(errors))))
