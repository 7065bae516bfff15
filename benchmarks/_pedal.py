"""A worn `ankle` practises for eight minutes, and then follows a new speed profile, as do two PIDs.

The plain PID sees the speed that is wanted now. The other sees it coming, as the planner does, and feeds it forward.
"""

import numpy as np
from _pedal_pid import PLAIN, measured_ankle, ready_pid, tuned
from _truth import Truth

import myoloop
from myoloop.backends.scenes.pedal import town_speeds
from myoloop.learning.dynamic.port import LoopPort
from myoloop.learning.pedalling import CHANNELS, Pedalling, learn_pedal

DRIVING_TIME, READYING_TIME = 180.0, 0.6  # s


def trial(seed):
    ankle, speeds = myoloop.load_robot("ankle"), town_speeds([seed, 3], DRIVING_TIME)

    def seated(noise):
        return myoloop.Loop(myoloop.open_backend("mujoco", ankle, worn=seed, noise=noise, scene="pedal"))

    def run(loop, drive):
        truth = Truth(loop, lambda: {"speed": loop.backend.scene.speed})
        drive(speeds, DRIVING_TIME)
        columns = truth.columns()
        return columns["speed"] - speeds(columns["time"])

    schema, new_noise = learn_pedal(LoopPort(seated(seed), CHANNELS), ankle, seed), seed + 1_000_000
    loop = seated(new_noise)
    errors = {"planner": run(loop, Pedalling(LoopPort(loop, CHANNELS), schema).drive)}
    response = measured_ankle(seated(seed), np.random.default_rng(seed))
    for name, narrowed in ("PID", PLAIN), ("PID with preview", {}):
        loop = seated(new_noise)
        errors[name] = run(loop, ready_pid(loop, tuned(response, seed, **narrowed), READYING_TIME))
    ours, plain, preview = (np.sqrt(np.mean(values**2)) for values in errors.values())
    return {
        "pedal_error_ratio": ours / plain,
        "pedal_preview_ratio": ours / preview,
        "pedal_error_mps": ours,
        "pedal_pid_error_mps": plain,
        "pedal_preview_pid_error_mps": preview,
        "record": errors,
    }


def plot(axes, record):
    for name, errors in reversed(record.items()):
        axes.plot(np.linspace(0, DRIVING_TIME, len(errors)), errors, linewidth=1, label=name)
    axes.set(title="Pedal", xlabel="time (s)", ylabel="speed less the wanted (m/s)")
    axes.legend()
