"""The arm's joint estimate: from an unknown posture, with a marker, and how well it knows its own error.

Start-up: the arm starts anywhere in its range with every length reading zero, and searches. The error is the RMS over
joints and starts at 20 s, whether or not the search says that it has succeeded.

Marker: worn bodies make 20 random moves of 2 s across the range, with a marker and without. It comes at 10 Hz, with
2 mm of noise on each axis, 50 ms late. It is hidden for 30% of the time, in stretches of 1 to 3 s, and 5% of the others
are 3 to 30 cm off. The error is the RMS distance from the estimated hand to the true one, from the very first move.

Uncertainty: the RMS error over the RMS σ that is published, and the share of errors within 2σ (95% if Gaussian).
The first, blind seconds dominate a start-up's RMS, so its last 10 s are also given alone.
"""

from typing import NamedTuple

import numpy as np
from _harness import parser, print_table, report
from matplotlib.figure import Figure

import myoloop

SEARCH_TIME, STARTS, WORN_BODIES = 20.0, 10, 5
MOVES, MOVE_TIME, SAMPLE_TIME = 20, 2.0, 0.05
MARKER_NOISE, HIDDEN, WRONG = 0.002, 0.3, 0.05
TARGETS = {"uncalibrated_error_deg": "≤ 1", "marker_error_ratio": "≤ 0.25"}


class Run(NamedTuple):
    """One row every `SAMPLE_TIME`."""

    true: np.ndarray
    estimated: np.ndarray
    sigma: np.ndarray
    hand_error: np.ndarray
    wanted: np.ndarray
    tension: np.ndarray
    is_homed: np.ndarray


def sample(loop):
    controller, body, true = loop.controller, loop.backend.body, loop.backend.true_joints()
    estimate = controller.estimator.position + controller.estimator.velocity * loop.backend.dt  # the body has moved on
    hand_error = np.linalg.norm(loop.robot.tip_position(estimate) - body.tip_position(true))
    wanted, tension = controller.reference.motion[0].copy(), loop.backend.actuators["tension"].max()
    return true, estimate, controller.uncertainty(), hand_error, wanted, tension, controller.estimator.is_homed


def as_run(rows):
    return Run(*map(np.array, zip(*rows, strict=True)))


def start_up(robot, start, **body):
    loop, rows = myoloop.Loop(myoloop.MujocoSimulator(robot, start=start, **body)), []
    while loop.backend.time < SEARCH_TIME - SAMPLE_TIME / 2:
        loop.run(SAMPLE_TIME)
        rows.append(sample(loop))
    return as_run(rows)


def hidden_stretches(random, samples):
    """(samples,) true for 30% of them, in stretches of 1 to 3 s that do not touch."""
    is_hidden, left = np.zeros(samples, bool), round(HIDDEN * samples)
    while left:
        length = min(left, round(random.uniform(1, 3) / SAMPLE_TIME))
        first = random.integers(samples - length)
        if not is_hidden[max(first - 4, 0) : first + length + 4].any():
            is_hidden[first : first + length], left = True, left - length
    return is_hidden


def wide_moves(robot, seed, with_marker, **body):
    simulator, random = myoloop.MujocoSimulator(robot, **body), np.random.default_rng(seed)
    loop, rows, per_move = myoloop.Loop(simulator), [], round(MOVE_TIME / SAMPLE_TIME)
    goals = random.uniform(*robot.joint_limits.T, (MOVES, len(robot.joints)))
    for index, is_hidden in enumerate(hidden_stretches(random, MOVES * per_move)):
        if index % per_move == 0:
            loop.controller.submit(myoloop.JointTrajectory(robot.joint_names, [MOVE_TIME], [goals[index // per_move]]))
        seen = simulator.body.tip_position(simulator.true_joints()) + random.normal(0, MARKER_NOISE, 3)
        if random.random() < WRONG:
            direction = random.normal(size=3)
            seen += random.uniform(0.03, 0.3) * direction / np.linalg.norm(direction)
        marker = myoloop.Marker(seen, simulator.time)
        loop.run(SAMPLE_TIME)
        if with_marker and index % 2 == 0 and not is_hidden:
            loop.controller.submit(marker)
        rows.append(sample(loop))
    if loop.controller.stop_reason:
        print(f"{body} stopped, and is scored as it stood: {loop.controller.stop_reason}")
    return as_run(rows)


def rms(values):
    return float(np.sqrt(np.mean(np.square(values))))


def calibration(runs):
    """The RMS error and σ in degrees, their ratio, and the % of errors within 2σ."""
    errors, sigma = np.vstack([run.estimated - run.true for run in runs]), np.vstack([run.sigma for run in runs])
    covered = 100 * float(np.mean(np.abs(errors) < 2 * sigma))
    return np.degrees(rms(errors)), np.degrees(rms(sigma)), rms(errors) / rms(sigma), covered


def score_starts(name, runs):
    errors = np.degrees([run.estimated[-1] - run.true[-1] for run in runs])
    return {
        f"{name}_error_deg": rms(errors),
        f"{name}_worst_joint_deg": np.abs(errors).max(),
        f"{name}_homed_pct": 100 * np.mean([run.is_homed[-1] for run in runs]),
        f"{name}_largest_move_deg": np.degrees(max(np.abs(run.true - run.true[0]).max() for run in runs)),
        f"{name}_peak_tension_n": max(run.tension.max() for run in runs),
    }


def figure(starts, without, marked):
    plot = Figure(figsize=(11, 4), layout="constrained")
    search, hand = plot.subplots(1, 2)
    for run in starts:
        times = SAMPLE_TIME * np.arange(len(run.true))
        search.semilogy(times, np.degrees([rms(row) for row in run.estimated - run.true]), "C0", alpha=0.5)
        search.semilogy(times, np.degrees([rms(row) for row in run.sigma]), "C1", alpha=0.5)
    search.set(title="From an unknown posture", xlabel="time (s)", ylabel="RMS over joints (°)")
    search.legend(["error", "published σ"])
    for run, label in ((without, "no marker"), (marked, "marker")):
        hand.plot(SAMPLE_TIME * np.arange(len(run.true)), 1000 * run.hand_error, label=label)
    hand.set(title="A worn body", xlabel="time (s)", ylabel="error of the estimated hand (mm)")
    hand.legend()
    return plot


def main():
    options = parser(__doc__).parse_args()
    robot, random = myoloop.load_robot("arm"), np.random.default_rng(options.seed)
    seeds = random.integers(1_000_000, size=STARTS).tolist()
    worn, starts = seeds[:WORN_BODIES], random.uniform(*robot.joint_limits.T, (STARTS, len(robot.joints)))
    runs = {
        "exact": [wide_moves(robot, seeds[0], False, noise=seeds[0])],
        "exact_marker": [wide_moves(robot, seeds[0], True, noise=seeds[0])],
        "worn": [wide_moves(robot, seed, False, worn=seed) for seed in worn],
        "worn_marker": [wide_moves(robot, seed, True, worn=seed) for seed in worn],
        "start_up": [start_up(robot, start, noise=seed) for start, seed in zip(starts, seeds, strict=True)],
        "worn_start_up": [start_up(robot, start, worn=seed) for start, seed in zip(starts, worn, strict=False)],
    }
    results = score_starts("uncalibrated", runs["start_up"]) | score_starts("worn_uncalibrated", runs["worn_start_up"])
    print_table("Start-up", ["key", "measured"], list(results.items()))

    hands = 1000 * np.array([[rms(run.hand_error) for run in runs[name]] for name in ("worn", "worn_marker")])
    tracking = np.degrees([[rms(run.true - run.wanted) for run in runs[name]] for name in ("worn", "worn_marker")])
    ratios = hands[1] / hands[0]
    columns = ["worn body", "hand, mm", "with marker", "ratio", "tracking, °", "with marker"]
    print_table("Marker", columns, list(zip(worn, *hands, ratios, *tracking, strict=True)))
    results |= {"marker_error_ratio": ratios.mean(), "marker_worst_ratio": ratios.max()}
    results |= dict(zip(("hand_error_mm", "marker_hand_error_mm"), hands.mean(axis=1), strict=True))
    results |= dict(zip(("tracking_deg", "marker_tracking_deg"), tracking.mean(axis=1), strict=True))

    runs["start_up_late"] = [Run(*(rows[len(rows) // 2 :] for rows in run)) for run in runs["start_up"]]
    scores = {name: calibration(group) for name, group in runs.items()}
    print_table(
        "Uncertainty", ["case", "error, °", "σ, °", "ratio", "within 2σ, %"], [(k, *v) for k, v in scores.items()]
    )
    for name, (_, _, ratio, covered) in scores.items():
        results |= {f"{name}_error_over_sigma": ratio, f"{name}_within_2_sigma_pct": covered}
    report(
        "estimation", results, TARGETS, figure(runs["start_up"], runs["worn"][0], runs["worn_marker"][0]), options.json
    )


if __name__ == "__main__":
    main()
