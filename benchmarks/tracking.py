"""How closely the arm follows 20 random moves of 2 s across its range, in Gazebo and in MuJoCo.

The exact body runs with the worn body's sensor noise and delay. Each move starts as the last one ends, and every tick
of every joint counts. Errors are measured from a minimum-jerk path computed here, not from the controller's own.
"""

from typing import NamedTuple

import numpy as np
from _harness import parser, print_table, report

import myoloop
from myoloop.cli.pictures import tracking_figure

MOVES, SECONDS, RATE, WORN_BODIES = 20, 2.0, 1000, 5
TICKS = round(SECONDS * RATE)  # of one move
TARGETS = {"tracking_rms_deg": "≤ 1", "estimate_rms_deg": "≤ 0.5", "sim_disagreement_deg": "≤ 0.5"}


class Run(NamedTuple):
    """One row per tick."""

    true: np.ndarray
    estimated: np.ndarray
    tensions: np.ndarray


def minimum_jerk(start, goals):
    """(ticks, N) θ = θ₀ + (θ₁ − θ₀)·(10s³ − 15s⁴ + 6s⁵), from each goal to the next."""
    s = np.arange(TICKS)[:, None] / TICKS
    share = 10 * s**3 - 15 * s**4 + 6 * s**5
    return np.vstack([first + (last - first) * share for first, last in zip([start, *goals], goals, strict=False)])


def follow(robot, goals, backend, **body):
    rows = []
    with myoloop.open_backend(backend, robot, rate=RATE, **body) as simulator:
        loop = myoloop.Loop(simulator)
        for goal in goals:
            for tick in range(TICKS):
                true, tensions = simulator.true_joints(), simulator.actuators["tension"].copy()
                if tick == 0:
                    loop.send(myoloop.JointTrajectory(robot.joint_names, [SECONDS], [goal]))
                else:
                    loop.step()
                rows.append((true, loop.controller.estimator.position.copy(), tensions))
    return Run(*map(np.array, zip(*rows, strict=True)))


def rms_deg(error):
    return float(np.degrees(np.sqrt(np.mean(np.square(error)))))


def score(commanded, gazebo, mujoco):
    return {
        "tracking_rms_deg": rms_deg(gazebo.true - commanded),
        "tracking_max_deg": float(np.degrees(np.abs(gazebo.true - commanded).max())),
        "estimate_rms_deg": rms_deg(gazebo.estimated - gazebo.true),
        "mujoco_tracking_rms_deg": rms_deg(mujoco.true - commanded),
        "sim_disagreement_deg": rms_deg(gazebo.true - mujoco.true),
    }


def main():
    options = parser(__doc__).parse_args()
    robot, random = myoloop.load_robot("arm"), np.random.default_rng(options.seed)
    goals = random.uniform(*robot.joint_limits.T, (MOVES, len(robot.joint_names)))
    commanded = minimum_jerk(robot.home, goals)

    def on_both(**body):
        return [follow(robot, goals, backend, **body) for backend in ("gazebo", "mujoco")]

    gazebo, mujoco = on_both(noise=options.seed)
    exact = score(commanded, gazebo, mujoco)
    seeds = random.integers(1_000_000, size=WORN_BODIES).tolist()
    worn = [score(commanded, *on_both(worn=seed)) for seed in seeds]

    rows = [(f"worn {seed}", *scores.values()) for seed, scores in zip(seeds, worn, strict=True)]
    print_table("Joint errors of the arm", ["body", *exact], [("exact", *exact.values()), *rows])
    results = dict(exact)
    for key in TARGETS:
        results[f"worn_mean_{key}"] = np.mean([scores[key] for scores in worn])
        results[f"worn_worst_{key}"] = max(scores[key] for scores in worn)
    times = np.arange(len(commanded)) / RATE
    plot = tracking_figure(robot, times, commanded, gazebo.estimated, gazebo.true, gazebo.tensions)
    report("tracking", results, TARGETS, plot, options.json)


if __name__ == "__main__":
    main()
