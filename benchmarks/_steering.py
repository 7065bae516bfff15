"""A worn `arm` learns its static schema from a marker, and then steers for ten minutes. Nothing senses the wheel.

For comparison it steers for a minute without that schema, and for one without the load that it has felt.
"""

import numpy as np
from _truth import Truth

import myoloop
from myoloop.backends.scenes.wheel import road_angles
from myoloop.learning.dynamic.port import LoopPort
from myoloop.learning.steering import CHANNELS, Steering, learn_arm
from myoloop.learning.wheel_load import WheelLoad
from myoloop.schema import BodySchema

DRIVING_TIME, COMPARING_TIME = 600.0, 60.0  # s


def trial(seed):
    arm, road = myoloop.load_robot("arm"), road_angles([seed, 3], DRIVING_TIME)
    schema = learn_arm(arm, seed)
    run = steer(schema, seed, road, DRIVING_TIME)
    unlearned = steer(BodySchema(arm), seed, road, COMPARING_TIME)
    unfelt = steer(schema, seed, road, COMPARING_TIME, is_felt=False)
    shown = slice(0, len(unlearned["time"]), 10)
    return {
        "steering_error_deg": rms(run["error"]),
        "steering_peak_error_deg": np.abs(run["error"]).max(),
        "steering_unlearned_error_deg": rms(unlearned["error"]),
        "steering_unfelt_error_deg": rms(unfelt["error"]),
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


def steer(schema, seed, road, seconds, is_felt=True):
    """Return columns of the truth and of the reflexes."""
    body = myoloop.open_backend("mujoco", schema.robot, worn=seed, scene="wheel")
    loop = myoloop.Loop(body, [WheelLoad], schema.adoption())
    thermal, relaxation = loop.controller.stages["thermal"], loop.controller.stages["relaxation"]
    steering = Steering(LoopPort(loop, CHANNELS), loop.send, schema)
    steering.take_wheel(body.scene.act)
    if is_felt:
        steering.feel_load()

    def sample():
        return {
            "angle": body.scene.angle,
            "joints": body.data.qpos.copy(),
            "joint_speeds": body.data.qvel.copy(),
            "muscles": body.actuators.copy(),
            "is_capped": thermal.asks["yields"].copy(),
            "release": relaxation.asks["release"] * relaxation.gates,
        }

    truth = Truth(loop, sample)
    steering.follow(road, seconds)
    run = truth.columns()
    return run | {"error": np.degrees(run["angle"] - road(run["time"]))}


def limits(arm, run):
    """The true body's peaks, and in how many samples any of them was past its limit."""
    muscles, (low, high) = run["muscles"], arm.joint_limits.T
    margins = np.minimum(run["joints"] - low, high - run["joints"])
    speeds = np.hstack([muscles["velocity"] / arm.muscles["max_speed"], run["joint_speeds"] / arm.joints["max_speed"]])
    is_hot = muscles["core"] > arm.muscles["max_temperature"]
    past = muscles["tension"] > arm.max_tension, is_hot, margins < 0, np.abs(speeds) > 1
    return {
        "steering_violations": float(np.hstack(past).any(axis=1).sum()),
        "steering_peak_tension_n": muscles["tension"].max(),
        "steering_peak_core_c": muscles["core"].max(),
        "steering_range_margin_deg": np.degrees(margins.min()),
        "steering_peak_speed_pct": 100 * np.abs(speeds).max(),
    }


def rms(errors):
    return float(np.sqrt(np.mean(np.square(errors))))
