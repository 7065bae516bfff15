"""What driver and emulator cost the arm in tracking, and the tick in time, for each family of boards at 500 Hz.

The arm makes 20 random moves of 2 s through the boards, and again on the simulator directly, with the same sensors and
the same noise. The drivers are timed with 12 motors switched on, on ptys and virtual CAN buses, beside the same round
of commands and readings in the vendor's library.
"""

import dataclasses
import importlib
import tempfile
import time
from pathlib import Path

import numpy as np
from _boards import FAMILIES, RATE, emulated, move
from _harness import parser, print_table, report
from matplotlib.figure import Figure
from ruamel.yaml import YAML

import myoloop
from myoloop.backends.boards.emulators.rehearsal import EmulatedHardware
from myoloop.signals import Drive

MOVES, SECONDS, MOTORS, TIMED_TICKS = 20, 2.0, 12, 2000
TARGETS = {"tracking_ratio_worst": "≤ 1.2", "driver_share_pct": "≤ 20"}


def tracking_deg(backend, simulator, goals):
    with backend:
        loop, errors = myoloop.Loop(backend), []
        loop.enable()
        move(loop, loop.robot.home, 1.0)  # an arm that was off has sagged
        loop.run(2.0)
        for goal in goals:
            move(loop, goal, SECONDS)
            for _ in range(round(SECONDS * 50)):
                loop.run(0.02)
                errors.append(simulator.true_joints() - loop.controller.reference.motion[0])
        if loop.controller.stop_reason or loop.controller.drive.latched.any():
            raise SystemExit(f"a fault spoiled the run: {list(loop.controller.events)}")
    return float(np.degrees(np.sqrt(np.mean(np.square(errors)))))


def twelve_motors(robot, family, folder):
    """The arm's boards and muscles, less the forearm's pair."""
    yaml, kept = YAML(typ="safe"), robot.muscle_names[:MOTORS]
    files = {"hardware": yaml.load(FAMILIES[family]), "robot": yaml.load(robot.source.path)}
    files["robot"]["skeleton"] = str(robot.source.path.parent / files["robot"]["skeleton"])
    for name, file in files.items():
        file["muscles"] = {muscle: file["muscles"][muscle] for muscle in kept}
        yaml.dump(file, Path(folder, f"{name}.yaml"))
    return EmulatedHardware(
        myoloop.load_robot(Path(folder, "robot.yaml")), RATE, hardware=Path(folder, "hardware.yaml")
    )


def driver_seconds(backend):
    """The median CPU time of a tick's read and write, with the backend's own work, and without the emulator's."""
    drive = dataclasses.replace(Drive.off(MOTORS, len(backend.robot.joints)), powered=True)
    drive.muscles[:], durations = 0.2, []
    with backend:
        for _ in range(TIMED_TICKS):
            began = time.thread_time()
            backend.read()
            super(EmulatedHardware, backend).write(drive)
            durations.append(time.thread_time() - began)
            backend.rehearsal.sleep(backend.dt)
        if not all(board.is_on for board in backend.boards):
            raise SystemExit("a motor was off, so its ticks were not whole ones")
    return float(np.median(durations))


def main():
    options = parser(__doc__).parse_args()
    robot, random, rows, results = myoloop.load_robot("arm"), np.random.default_rng(options.seed), [], {}
    goals = random.uniform(*robot.joint_limits.T, (MOVES, len(robot.joints)))
    for family in FAMILIES:
        errors = []
        for body in ({"noise": options.seed}, {"worn": int(random.integers(1_000_000))}):
            boards = emulated(robot, family, **body)
            direct = myoloop.MujocoSimulator(boards.robot, RATE, **body)
            errors += [tracking_deg(boards, boards.rehearsal.simulator, goals), tracking_deg(direct, direct, goals)]
        with tempfile.TemporaryDirectory() as folder:
            ours = driver_seconds(twelve_motors(robot, family, folder))
        vendor = importlib.import_module(f"_vendor_{family.partition('_')[0]}").vendor_seconds(MOTORS, TIMED_TICKS)
        results |= {
            f"tracking_ratio_{family}": errors[0] / errors[1],
            f"tracking_ratio_{family}_worn": errors[2] / errors[3],
            f"share_{family}_pct": 100 * ours * RATE,
            f"vendor_share_{family}_pct": 100 * vendor * RATE,
        }
        rows.append((family, *errors, 1e6 * ours, 1e6 * vendor))
    columns = ["family", "exact, °", "directly", "worn, °", "directly", "read and write, µs", "vendor's, µs"]
    print_table("Through the boards", columns, rows)
    results["tracking_ratio_worst"] = max(value for key, value in results.items() if key.startswith("tracking"))
    results["driver_share_pct"] = max(results[f"share_{family}_pct"] for family in FAMILIES)

    figure = Figure(layout="constrained")
    axes, places = figure.subplots(), np.arange(len(rows))
    for shift, column, label in ((-0.2, -2, "myoloop"), (0.2, -1, "vendor's library")):
        axes.bar(places + shift, [row[column] for row in rows], 0.4, label=label)
    axes.set(xticks=places, xticklabels=list(FAMILIES), ylabel=f"read and write of {MOTORS} motors (µs)")
    axes.legend()
    report("boards", results, TARGETS, figure, options.json)


if __name__ == "__main__":
    main()
