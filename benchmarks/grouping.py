"""Automatic groups of `humanoid`'s muscles: whether they are its limbs, what they save, and whether they control it.

Each worn body babbles twice: with only a marker on its hand, and with encoders. The last fifth of each is held out.
The groups come from the first run, with the muscles renamed and shuffled. `myofullbody` is grouped by its geometry.

Training is timed for our schema with the marker, and for the paper's autoencoder with encoders, pre-training included.
The whole body is trained first. The groups then get as much work as they need to come within 1% of its held-out RMS
error of length. `grouping_speedup` is the smaller of the two ratios.
"""

import functools
import time
from dataclasses import replace

import numpy as np
from _harness import parser, print_table, report
from _schema_trials import body_seeds, with_encoders
from matplotlib.figure import Figure
from sklearn.metrics import adjusted_rand_score

import myoloop
from myoloop.body.geometry import Layout
from myoloop.learning.babbling import Babbler
from myoloop.learning.collecting import babble
from myoloop.schema import BodySchema, Samples
from myoloop.schema.autoencoder import Autoencoder
from myoloop.schema.grouping import automatic_groups
from myoloop.schema.network_settings import NetworkSettings

TARGETS = {"grouping_ari": "≥ 0.9", "grouping_speedup": "≥ 4"}
BABBLING_TIME, MOVES = 90.0, 5  # s, and the moves on which tracking is scored
SAME = 1.01  # of an error
WHOLE_STEPS, GROUPED_STEPS = 250, (100, 150, 200, 250, 400, 600)  # of pre-training; a fit takes a fifth as many

# The truth follows the sections of humanoid.yaml, each given by its first muscle. The neck counts as trunk.
HUMANOID_PARTS = {
    "left_multifidus": "trunk",
    "left_trapezius": "left arm",
    "left_iliacus": "left leg",
    "right_multifidus": "trunk",
    "right_trapezius": "right arm",
    "right_iliacus": "right leg",
}
# Those of myofullbody are the models that it is put together from.
MYO_PARTS = {
    "Ps_L1_VB_r": "trunk",
    "DELT1": "right arm",
    "DELT1_l": "left arm",
    "addbrev_r": "right leg",
    "addbrev_l": "left leg",
}


def true_parts(robot, firsts):
    parts = []
    for name in robot.muscle_names:
        parts.append(firsts.get(name) or parts[-1])
    return parts


def blind_groups(robot, samples, random):
    """Group a copy whose muscles are shuffled and numbered, and return the groups under the true names."""
    order, layout = random.permutation(len(robot.muscles)), robot.layout
    shuffled = Layout(robot.model, layout.coordinates, layout.tendons[order])
    hidden = replace(
        robot, muscle_names=list(map(str, range(len(order)))), muscles=robot.muscles[order], layout=shuffled
    )
    if samples is not None:
        samples = replace(samples, **{key: getattr(samples, key)[:, order] for key in ("lengths", "tensions", "drags")})
    groups = automatic_groups(hidden, samples)
    return {name: [robot.muscle_names[i] for i in sorted(order[list(map(int, groups[name]))])] for name in groups}


def rand_index(robot, groups, firsts):
    group_of = {muscle: name for name, muscles in groups.items() for muscle in muscles}
    return adjusted_rand_score(true_parts(robot, firsts), [group_of[muscle] for muscle in robot.muscle_names])


def babbled(robot, seed):
    """The samples to train on, and those held out."""
    loop, has_marker = myoloop.Loop(myoloop.MujocoSimulator(robot, worn=seed)), not robot.joints["encoder"].any()
    [recording] = babble(loop, BABBLING_TIME, Babbler(robot, seed), marker=has_marker, round_time=np.inf)
    samples = Samples.of(recording)
    return samples[: 4 * len(samples) // 5], samples[4 * len(samples) // 5 :]


def timed(work, *arguments):
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def body_schema_times(robot, groups, taught, held_out):
    """The grouped schema, and the seconds and error in mm of the whole body and of the groups."""

    def error(schema):
        return 1000 * np.sqrt(np.nanmean(schema.residuals(held_out) ** 2))

    first = BodySchema(robot)
    first.fitted(taught[:20], None, groups)  # compiling is no part of training
    whole, whole_time = timed(first.fitted, taught, None, {"all": robot.muscle_names})
    grouped, grouped_time = None, 0.0
    for _ in range(5):
        grouped, seconds = timed(first.fitted, taught, grouped, groups)
        grouped_time += seconds
        if error(grouped) <= SAME * error(whole):
            return grouped, (whole_time, error(whole), grouped_time, error(grouped))
    return grouped, (whole_time, error(whole), np.inf, error(grouped))


@functools.cache
def pretrained(robot, members, steps):
    """It sees the robot file only, so the bodies share it. Each is charged its time, equilibria included."""
    settings = NetworkSettings(pretraining_steps=steps, steps=steps // 5)
    return timed(Autoencoder(robot.variant(), {muscles[0]: muscles for muscles in members}, settings).pretrained)


def autoencoder_times(robot, groups, taught, held_out):
    def trial(members, steps):
        first, pretraining_time = pretrained(robot, tuple(sorted(map(tuple, members))), steps)
        schema, fitting_time = timed(first.fitted, taught)
        return pretraining_time + fitting_time, 1000 * schema.misfit(held_out)

    whole_time, whole_error = trial([robot.muscle_names], WHOLE_STEPS)
    for steps in GROUPED_STEPS:
        grouped_time, grouped_error = trial(groups.values(), steps)
        if grouped_error <= SAME * whole_error:
            return whole_time, whole_error, grouped_time, grouped_error
    return whole_time, whole_error, np.inf, grouped_error


def tracking_errors(schema, seed):
    """Where new goals truly leave the body once the controller has the schema: RMS in degrees, and the hand in mm."""
    robot, joints, hand = schema.robot, [], []
    loop = myoloop.Loop(myoloop.MujocoSimulator(robot, worn=seed))
    loop.send(schema.adoption())
    for goal in np.random.default_rng([seed, 1]).uniform(*robot.joint_limits.T, (MOVES, len(robot.joints))):
        loop.send(myoloop.JointTrajectory(robot.joint_names, [2.0], [goal]))
        loop.run(2.5)
        reached = loop.backend.true_joints()
        joints.append(reached - goal)
        hand.append(np.linalg.norm(robot.tip_position(reached) - robot.tip_position(goal)))
    return np.degrees(np.sqrt(np.mean(np.square(joints)))), 1000 * np.mean(hand)


def one_body(plain, encoded, seed):
    seen, measured = babbled(plain, seed), babbled(encoded, seed)
    groups = blind_groups(plain, seen[0] + seen[1], np.random.default_rng(seed))
    figures = {"grouping_ari": rand_index(plain, groups, HUMANOID_PARTS), "groups": len(groups)}
    by_marker, ours = body_schema_times(plain, groups, *seen)
    for kind, row in {"body": ours, "autoencoder": autoencoder_times(encoded, groups, *measured)}.items():
        keys = (f"{kind}_{key}" for key in ("whole_s", "whole_error_mm", "grouped_s", "grouped_error_mm"))
        figures |= dict(zip(keys, row, strict=True)) | {f"{kind}_speedup": row[0] / row[2]}
    by_encoders = BodySchema(encoded).fitted(measured[0], None, groups)
    for sensor, learned in {"marker": by_marker, "encoders": by_encoders}.items():
        for when, schema in {"before": BodySchema(learned.robot), "after": learned}.items():
            figures[f"{sensor}_{when}_deg"], figures[f"{sensor}_{when}_hand_mm"] = tracking_errors(schema, seed)
    return figures


def plot(results):
    figure = Figure(figsize=(10, 4), layout="constrained")
    panels = {
        "Training time (s)": [f"{kind}_{part}_s" for kind in ("body", "autoencoder") for part in ("whole", "grouped")],
        "True joint error (°)": [f"{by}_{when}_deg" for by in ("marker", "encoders") for when in ("before", "after")],
    }
    for axes, (title, keys) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        axes.bar(["\n".join(key.split("_")[:2]) for key in keys], [results[key] for key in keys], color=["0.6", "C0"])
        axes.set_title(title)
    return figure


def main():
    args = parser(__doc__).parse_args()
    plain, myo = myoloop.load_robot("humanoid"), myoloop.load_robot("myofullbody")
    encoded, random = with_encoders(plain), np.random.default_rng(args.seed)
    bodies = [one_body(plain, encoded, seed) for seed in body_seeds(args.seed)]
    results = {key: np.mean([body[key] for body in bodies]) for key in bodies[0]}
    rows = [(key, results[key], *(body[key] for body in bodies)) for key in results]
    print_table("humanoid", ["", "mean", *(f"body {index + 1}" for index in range(len(bodies)))], rows)
    results["grouping_speedup"] = min(results["body_speedup"], results["autoencoder_speedup"])
    results["geometry_ari"] = rand_index(plain, blind_groups(plain, None, random), HUMANOID_PARTS)
    results["myofullbody_ari"] = rand_index(myo, blind_groups(myo, None, random), MYO_PARTS)
    report("grouping", results, TARGETS | {"geometry_ari": "", "myofullbody_ari": ""}, plot(results), args.json)


if __name__ == "__main__":
    main()
