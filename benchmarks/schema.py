"""What a worn arm gains by learning its body online, with our schema and with the paper's autoencoder.

The arm babbles, and each better schema is adopted as it comes. The autoencoder learns from the same recordings, in the
same rounds. Both are scored by where their length commands truly leave the arm, with no feedback of angles, at random
postures over the whole range. Errors are means over the bodies.
"""

import time

import _stiffness
import numpy as np
from _harness import parser, print_table, report
from _schema_trials import body_seeds, command_errors, learn_online, misbuilt, with_encoders
from matplotlib.figure import Figure

import myoloop
from myoloop.learning.babbling import Babbler
from myoloop.schema import BodySchema, Learner
from myoloop.schema.autoencoder import Autoencoder

POSTURES, CORNER = 10, 0.15  # the corner's share of each joint's range
CHECKPOINTS = (2, 3, 5, 9)  # rounds, for the learning curve
TARGETS = {
    "error_left_pct": "≤ 20",
    "marker_error_left_pct": "≤ 30",
    "forgetting_ratio": "≤ 1.2",
    "command_speedup": "≥ 10",
    "stiffness_range": "≥ 3",
    "stiffness_error_pct": "≤ 15",
}


def follow(schema, rounds):
    """Let another kind of schema learn from the same recordings."""
    learner = Learner(schema)
    for recording, _ in rounds:
        learner.learn(recording)
    return learner


def corner_babbler(robot, random):
    lower, upper = robot.joint_limits.T
    low = lower + random.integers(2, size=len(lower)) * (1 - CORNER) * (upper - lower)
    ranges = zip(low, np.minimum(low + CORNER * (upper - lower), upper), strict=True)
    return Babbler(robot, ranges=dict(zip(robot.joint_names, ranges, strict=True)))


def command_seconds(schemas, goals):
    """The median time of each schema's commands, taking turns."""
    seconds = np.zeros((len(goals), len(schemas)))
    for row, goal in zip(seconds, goals, strict=True):
        for index, schema in enumerate(schemas):
            began = time.perf_counter()
            try:
                schema.command(goal)
            except myoloop.Refused:
                row[index] = np.nan
            row[index] += time.perf_counter() - began
    return np.nanmedian(seconds, axis=0)


def with_encoders_trial(robot, network, seed, goals):
    """Return the scores, and our schema after 150 s."""

    def error(schema):
        return command_errors(schema, goals, worn=seed).joints

    loop, ours = myoloop.Loop(myoloop.MujocoSimulator(robot, worn=seed)), Learner(BodySchema(robot))
    scores = {"before": error(ours.schema), "autoencoder_before": error(network)}
    rounds = learn_online(loop, ours, 150)
    theirs = follow(network, rounds)
    scores |= {f"round_{count}": error(rounds[count - 1][1]) for count in CHECKPOINTS}
    scores |= {"after": error(ours.schema), "autoencoder_after": error(theirs.schema)}
    scores["seconds"], scores["autoencoder_seconds"] = command_seconds([ours.schema, theirs.schema], goals)
    for recording, _ in learn_online(loop, ours, 300, corner_babbler(robot, np.random.default_rng(seed))):
        theirs.learn(recording)
    return scores | {"cornered": error(ours.schema), "autoencoder_cornered": error(theirs.schema)}, rounds[-1][1]


def marker_trial(robot, network, seed, goals):
    ours = Learner(first := BodySchema(robot))
    rounds = learn_online(myoloop.Loop(myoloop.MujocoSimulator(robot, worn=seed)), ours, 300, marker=True)
    schemas = {"before": first, "after": ours.schema, "autoencoder_after": follow(network, rounds).schema}
    return {f"hand_{name}": command_errors(schema, goals, worn=seed).hand for name, schema in schemas.items()}


def misbuilt_trial(robot, seed, goals):
    body, ours = {"worn": misbuilt(robot, seed), "noise": seed}, Learner(first := BodySchema(robot))
    learn_online(myoloop.Loop(myoloop.MujocoSimulator(robot, **body)), ours, 150)
    schemas = {"misbuilt_before": first, "misbuilt_after": ours.schema}
    return {name: command_errors(schema, goals, **body).joints for name, schema in schemas.items()}


def main():
    options = parser(__doc__).parse_args()
    plain, seeds, rows, schemas = myoloop.load_robot("arm"), body_seeds(options.seed), [], []
    robot = with_encoders(plain)
    network, plain_network = Autoencoder(robot).pretrained(), Autoencoder(plain).pretrained()
    for seed in seeds:
        goals = np.random.default_rng([seed, 3]).uniform(*robot.joint_limits.T, (POSTURES, len(robot.joints)))
        scores, learned = with_encoders_trial(robot, network, seed, goals)
        rows.append(scores | marker_trial(plain, plain_network, seed, goals) | misbuilt_trial(robot, seed, goals))
        schemas.append(learned)
    mean = {key: np.mean([row[key] for row in rows]) for key in rows[0]}
    table = [(key, *(float(row[key]) for row in rows), float(mean[key])) for key in mean]
    print_table("Errors of joints (°) and hand (mm), and seconds a command", ["body", *map(str, seeds), "mean"], table)

    results = {"misbuilt_error_left_pct": 100 * mean["misbuilt_after"] / mean["misbuilt_before"]}
    for kind in ("", "autoencoder_"):  # both as a share of the geometric model's error
        results[f"{kind}error_left_pct"] = 100 * mean[f"{kind}after"] / mean["before"]
        results[f"{kind}marker_error_left_pct"] = 100 * mean[f"hand_{kind}after"] / mean["hand_before"]
        results[f"{kind}forgetting_ratio"] = mean[f"{kind}cornered"] / mean[f"{kind}after"]
    results["command_speedup"] = mean["autoencoder_seconds"] / mean["seconds"]
    results |= _stiffness.trials(options.seed, schemas)
    sweeps = results.pop("stiffness_sweeps")

    plot = Figure(figsize=(10, 4), layout="constrained")
    curve, springs = plot.subplots(1, 2)
    errors = [mean["before"], *(mean[f"round_{count}"] for count in CHECKPOINTS), mean["after"], mean["cornered"]]
    curve.semilogy(10 * np.array([0, *CHECKPOINTS, 15, 45]), errors, "o-", label="ours")
    theirs = [mean[f"autoencoder_{when}"] for when in ("before", "after", "cornered")]
    curve.semilogy([0, 150, 450], theirs, "s--", label="the paper's autoencoder")
    curve.axvspan(150, 450, color="0.92", label="in one corner")
    curve.set(xlabel="time (s)", ylabel="joint error (°)", title="Length commands, over the whole range")
    curve.legend()
    for (case, sweep), style in zip(sweeps.items(), "ox", strict=True):
        springs.plot(*sweep.reshape(-1, 2).T, style, label=case)
    springs.axline((0, 0), slope=1, color="0.6", linewidth=1)
    springs.set(xlabel="commanded (N·m/rad)", ylabel="measured (N·m/rad)", title="The elbow's stiffness")
    springs.legend()
    targets = {key: TARGETS.get(key, "") for key in [*TARGETS, *results] if key in results}
    report("schema", results | mean, targets, plot, options.json)


if __name__ == "__main__":
    main()
