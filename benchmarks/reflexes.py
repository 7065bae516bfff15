"""Each reflex on five worn arms, against stiffness control with the same gains and that reflex off.

Inhibition, relaxation and stretch are measured alone, and again with every reflex left to `auto`. Every figure is of
the true body, and the tracking error stands beside it.
"""

import _reflex_speed
import _reflex_thermal
import numpy as np
from _harness import parser, print_table, report
from _reflex_trials import cut_pct, excess_tension, move, record, rms_deg, start
from matplotlib.figure import Figure

import myoloop

WORN_BODIES = 5
WIDE_MOVES, POSTURES, DROPS, SLOW_MOVES = 10, 4, 3, 4  # on each body
CATCHING = [0, 0, -0.3, 1.0, -0.5], [0.5, 0.3, 0.3, 1.5, 0.5]  # the forearm is held out
IMPACT_SPEED = np.sqrt(2 * 9.81 * 0.3)
ORDINARY_TIME = 600.0  # s, on each body
TARGETS = {
    "inhibition_excess_cut_pct": "≥ 70",
    "inhibition_tracking_ratio": "≤ 1.5",
    "relaxation_excess_cut_pct": "≥ 80",
    "relaxation_drift_deg": "≤ 2",
    "thermal_overshoot_c": "≤ 1",
    "thermal_usable_pct": "≥ 90",
    "stretch_deflection_cut_pct": "≥ 30",
    "stretch_false_triggers": "0",
    "speed_gain_pct": "≥ 25",
    "auto_precision_ratio": "≤ 1.1",
}


def compare(title, trial, cases, variants):
    """Run `trial(*case, **variant)` on every case. Return each variant's scores, as arrays over the cases."""
    scores = {}
    for name, variant in variants.items():
        runs = [trial(*case, **variant) for case in cases]
        scores[name] = {key: np.array([run[key] for run in runs]) for key in runs[0]}
    rows = [(name, *(float(column.mean()) for column in columns.values())) for name, columns in scores.items()]
    print_table(title, ["means", *scores["off"]], rows)
    return scores


def means(prefix, scores):
    return {f"{prefix}_{name}_{key}": np.mean(values) for name in scores for key, values in scores[name].items()}


def draw(axes, title, scores, key):
    axes.boxplot([columns[key] for columns in scores.values()], tick_labels=list(scores))
    axes.set(title=title, ylabel=key, ylim=(0, None))


def inhibition(robot, seeds, random, axes):
    def trial(seed, goals, **variant):
        loop, rows = start(robot, seed, **variant), []
        for goal in goals:
            move(loop, goal, 2.0)
            run = record(loop, 2.0, 0.01)
            excess = [excess_tension(loop.backend.body, run.joints[k], run.tensions[k]) for k in range(0, 200, 10)]
            rows.append((np.mean(excess), run.tensions.max(), run.joints - run.wanted))
        excess, peaks, errors = zip(*rows, strict=True)
        return {"excess_n": np.mean(excess), "peak_n": max(peaks), "tracking_deg": rms_deg(errors)}

    cases = [(seed, random.uniform(*robot.joint_limits.T, (WIDE_MOVES, len(robot.joints)))) for seed in seeds]
    alone = {"only": ["inhibition"]}
    printed = alone | {"inhibition": {"rule": "printed"}}
    variants = {"off": {"only": []}, "printed": printed, "on": alone, "on_200hz": alone | {"rate": 200}, "auto": {}}
    scores = compare("Wide moves of 2 s", trial, cases, variants)
    draw(axes, "Inhibition: wide moves", scores, "excess_n")
    results = means("inhibition", scores)
    for name, infix in (("on", ""), ("printed", "_printed"), ("auto", "_auto")):
        results[f"inhibition{infix}_excess_cut_pct"] = cut_pct(scores[name]["excess_n"], scores["off"]["excess_n"])
        ratio = scores[name]["tracking_deg"].mean() / scores["off"]["tracking_deg"].mean()
        results[f"inhibition{infix}_tracking_ratio"] = ratio
    return results


def relaxation(robot, seeds, random, axes):
    def trial(seed, goal, **variant):
        loop = start(robot, seed, **variant)
        move(loop, goal, 2.0)
        loop.run(3.0)  # the hold begins a second after the move, which is before relaxation can
        run = record(loop, 10.0)
        return {
            "excess_n": excess_tension(loop.backend.body, run.joints[-1], run.tensions[-1]),
            "least_n": run.tensions[-1].min(),
            "drift_deg": np.degrees(np.abs(run.joints - run.joints[0]).max()),
            "tracking_deg": rms_deg(run.joints[-1] - goal),
        }

    def on_table(seed, goal, **variant):
        loop = start(robot, seed, **variant)
        move(loop, goal, 2.0)
        loop.run(3.0)
        loop.backend.add_table()
        loop.backend.add_table(link="ulna")
        move(loop, goal - [0.03, 0, 0, 0.03, 0], 1.0)  # a goal a little under its surface
        loop.run(2.0)
        run = record(loop, 15.0)
        return {
            "above_least_n": (run.tensions[-1] - robot.min_tension).sum(),
            "hand_drift_mm": 1e3 * np.linalg.norm(run.tips - run.tips[0], axis=1).max(),
        }

    cases = [(seed, random.uniform(*robot.joint_limits.T)) for seed in seeds for _ in range(POSTURES)]
    alone = {"only": ["relaxation"]}
    scores = compare(
        "Holding for 10 s",
        trial,
        cases,
        {"off": {"only": []}, "on": alone, "on_200hz": alone | {"rate": 200}, "auto": {}},
    )
    draw(axes, "Relaxation: after 10 s", scores, "excess_n")
    cases = [(seed, random.uniform([0.4, 0, -0.2, 0.8, -0.5], [0.8, 0.2, 0.2, 1.2, 0.5])) for seed in seeds]
    table = compare(
        "Hand and elbow on a table for 15 s", on_table, cases, {"off": {"only": []}, "on": alone, "auto": {}}
    )
    return (
        means("relaxation", scores)
        | means("table", table)
        | {
            "relaxation_excess_cut_pct": cut_pct(scores["on"]["excess_n"], scores["off"]["excess_n"]),
            "relaxation_auto_excess_cut_pct": cut_pct(scores["auto"]["excess_n"], scores["off"]["excess_n"]),
            "relaxation_drift_deg": scores["on"]["drift_deg"].mean(),
            "relaxation_worst_drift_deg": scores["on"]["drift_deg"].max(),
        }
    )


def stretch(robot, seeds, random, axes):
    def trial(seed, goal, **variant):
        loop = start(robot, seed, **variant)
        move(loop, goal, 2.0)
        loop.run(4.0)
        before = record(loop, 0.005, 0.005)
        loop.backend.attach_payload(1.0, velocity=(0, 0, -IMPACT_SPEED))
        run = record(loop, 4.0, 0.005)
        return {
            "deflection_mm": 1e3 * np.linalg.norm(run.tips - before.tips, axis=1).max(),
            "joint_deflection_deg": np.degrees(np.abs(run.joints - before.joints).max()),
            "peak_n": run.tensions.max(),
            "peak_rad_s": np.abs(np.diff(run.joints, axis=0)).max() / 0.005,
            "tracking_deg": rms_deg(run.joints - goal),
        }

    def ordinary(seed):
        loop, errors = start(robot, seed, stretch={"when": "always"}), []
        while loop.backend.time < ORDINARY_TIME:
            seconds = random.uniform(1, 3)
            move(loop, random.uniform(*robot.joint_limits.T), seconds)
            run = record(loop, seconds + random.uniform(0, 2), 0.1)
            errors.append(run.joints - run.wanted)
        return loop.controller.reflexes.stretch.limbs["firings"].sum(), rms_deg(np.vstack(errors))

    cases = [(seed, random.uniform(*CATCHING)) for seed in seeds for _ in range(DROPS)]
    alone = {"only": ["stretch"]}
    variants = {"off": {"only": []}, "on": alone, "on_200hz": alone | {"rate": 200}, "auto": {}}
    scores = compare("1 kg dropped 30 cm into the hand", trial, cases, variants)
    draw(axes, "Stretch: catching 1 kg", scores, "deflection_mm")
    firings, errors = zip(*map(ordinary, seeds), strict=True)
    return means("stretch", scores) | {
        "stretch_deflection_cut_pct": cut_pct(scores["on"]["deflection_mm"], scores["off"]["deflection_mm"]),
        "stretch_auto_deflection_cut_pct": cut_pct(scores["auto"]["deflection_mm"], scores["off"]["deflection_mm"]),
        "stretch_worst_peak_n": scores["auto"]["peak_n"].max(),
        "stretch_false_triggers": sum(firings),
        "stretch_ordinary_tracking_deg": np.mean(errors),
    }


def auto(robot, seeds, random, axes):
    def trial(seed, first, steps, **variant):
        loop, errors = start(robot, seed, **variant), []
        move(loop, first, 2.0)
        loop.run(8.0)  # so that `auto` has to come out of a rest
        for goal in first + steps:
            move(loop, goal, 3.0)
            run = record(loop, 5.0)
            errors.append(run.joints - run.wanted)
        return {"tracking_deg": rms_deg(errors), "first_move_range_deg": np.degrees(np.ptp(errors[0], axis=0).max())}

    lower, upper = robot.joint_limits.T
    cases = [
        (seed, random.uniform(lower + 0.15, upper - 0.15), random.uniform(-0.15, 0.15, (SLOW_MOVES, len(lower))))
        for seed in seeds
    ]
    variants = {"off": {"only": []}, "auto": {}}
    scores = compare("Slow, precise moves", trial, cases, variants)
    exact = compare("The same on an exact body", trial, [(None, *case[1:]) for case in cases], variants)
    draw(axes, "Auto: slow, precise moves", scores, "tracking_deg")
    return means("precision", scores) | {
        f"auto_{infix}precision_ratio": found["auto"]["tracking_deg"].mean() / found["off"]["tracking_deg"].mean()
        for infix, found in (("", scores), ("exact_", exact))
    }


TRIALS = {
    "inhibition": inhibition,
    "relaxation": relaxation,
    "stretch": stretch,
    "auto": auto,
    "speed": _reflex_speed.measure,
    "thermal": _reflex_thermal.measure,
}


def main():
    options = parser(__doc__)
    options.add_argument("--only", nargs="+", choices=TRIALS, default=TRIALS, help="run just these trials")
    arguments = options.parse_args()
    robot, figure, results = myoloop.load_robot("arm"), Figure((15, 8), layout="constrained"), {}
    seeds = np.random.default_rng(arguments.seed).integers(1_000_000, size=WORN_BODIES).tolist()
    for number, ((name, trial), axes) in enumerate(zip(TRIALS.items(), figure.subplots(2, 3).flat, strict=True)):
        if name in arguments.only:
            results |= trial(robot, seeds, np.random.default_rng([arguments.seed, number]), axes)
    report("reflexes", results, {key: TARGETS[key] for key in TARGETS if key in results}, figure, arguments.json)


if __name__ == "__main__":
    main()
