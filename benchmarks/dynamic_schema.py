"""The dynamic body schema on a hand, a car and a cloth. Each figure is a mean over 5 worn bodies.

See `_grasp`, `_pedal`, `_steering`, `_cloth` and `_planning_speed` for the methods.
"""

import importlib
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from _harness import parser, print_table, report
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

BODIES, TASKS = 5, ["cloth", "grasp", "pedal", "steering"]
TARGETS = {
    "prediction_ratio": "≤ 0.5",
    "recognition_pct": "≥ 95",
    "grasp_force_ratio": "≤ 0.5",
    "pedal_error_ratio": "≤ 0.5",
    "steering_error_deg": "≤ 3",
    "cloth_spread_pct": "≥ 80",
    "plan_speedup": "≥ 5",
    "plan_cost_ratio": "about 1",
    "plans_in_time_pct": "100",
}


def trial(task, seed, folder):
    saved = [folder / f"{seed}.npz"] if task == "grasp" else []
    with threadpool_limits(1):
        return importlib.import_module(f"_{task}").trial(seed, *saved)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS, help="run only these")
    options = arguments.parse_args()
    seeds, results = range(BODIES * options.seed, BODIES * (options.seed + 1)), {}
    plot = Figure(figsize=(12, 3.5 * len(options.tasks)), layout="constrained")
    with tempfile.TemporaryDirectory() as folder:
        with ProcessPoolExecutor() as pool:
            jobs = {task: [pool.submit(trial, task, seed, Path(folder)) for seed in seeds] for task in options.tasks}
            for (task, bodies), axes in zip(jobs.items(), plot.subplots(len(jobs), squeeze=False).flat, strict=True):
                found = [body.result() for body in bodies]
                importlib.import_module(f"_{task}").plot(axes, found[0]["record"])
                figures = {key: [float(body[key]) for body in found] for key in found[0] if key != "record"}
                print_table(task, ["body", *map(str, seeds)], [[key, *values] for key, values in figures.items()])
                results |= {key: np.mean(values) for key, values in figures.items()}
        if "grasp" in options.tasks:  # on idle cores
            from _planning_speed import against_torch, beside_the_robot

            schemas = [(Path(folder) / f"{seed}.npz", seed) for seed in seeds]
            with threadpool_limits(1):
                speeds = [against_torch(*schema) for schema in schemas]
            results |= {key: np.mean([body[key] for body in speeds]) for key in speeds[0]}
            results |= beside_the_robot(*schemas[0])
    targets = {key: target for key, target in TARGETS.items() if key in results}
    report("dynamic-schema", results, targets | {key: "" for key in results if key not in targets}, plot, options.json)


if __name__ == "__main__":
    main()
