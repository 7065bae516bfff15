"""The body schema: its derivatives against finite differences, and what it learns against the true body."""

import copy
import dataclasses
import functools
import json
from pathlib import Path

import numpy as np
import pytest
from rig import Rig, robot

import myoloop
from myoloop.body.deviations import Kind, deviations
from myoloop.body.pliant import PliantBody
from myoloop.body.wear import worn
from myoloop.learning.babbling import Babbler
from myoloop.learning.collecting import babble
from myoloop.learning.training import train
from myoloop.schema import BodySchema, Learner, Samples, load_schema
from myoloop.schema.memory import capacity, thinned
from myoloop.schema.path_fit import PathFit
from myoloop.schema.path_step import PathStep
from myoloop.schema.sightings import with_credible_tips
from myoloop.schema.weight_fit import balance
from myoloop.schema.wires import wires

SEED = 7
ROBOTS = ["arm", "leg", "assorted.xml", "platform.xml"]


@functools.cache
def encoded(name="arm"):
    joints = robot(name).joints.copy()
    joints["encoder"] = True
    return robot(name).variant(joints=joints)


def postures(model, count, seed=0):
    return np.random.default_rng(seed).uniform(*model.joint_limits.T, (count, len(model.joints)))


@functools.cache
def rounds(seconds=60, payload=0.0, table=False, has_encoders=True):
    loop = Rig(encoded() if has_encoders else "arm", worn=SEED, rate=250)
    if payload:
        loop.backend.attach_payload(payload)
    if table:
        loop.move(shoulder_pitch=0.5, elbow=1.2)
        loop.backend.add_table()
    return list(babble(loop, seconds, Babbler(loop.robot, seed=seconds), marker=not has_encoders))[: seconds // 10]


def learner_after(*runs, model=None, learner=None):
    first, learner = int(bool(learner)), copy.copy(learner) or Learner(BodySchema(model or encoded()))
    for index, run in enumerate(runs, first):
        for recording in run:
            late = {"times": recording.times + 1000 * index, "marker_times": recording.marker_times + 1000 * index}
            learner.learn(dataclasses.replace(recording, **late))
    return learner


@functools.cache
def experienced():
    return learner_after(rounds())


def learned():
    return experienced().schema


def path_error(model, truth=None):
    """The mean scatter in m of its paths about the true ones. Their zeros are the encoders' affair."""
    truth = truth or worn(robot("arm"), SEED)
    return np.std([truth.muscle_lengths(q) - model.muscle_lengths(q) for q in postures(model, 50)], axis=0).mean()


def weight_error(model):
    truth = worn(robot("arm"), SEED)
    return np.abs([truth.gravity_torque(q) - model.gravity_torque(q) for q in postures(model, 50)]).mean()


def bent(name):
    body = PliantBody(robot(name))
    body.reshape(0.3 * body.deviations.terms["sigma"] * np.random.default_rng(1).normal(size=len(body.values)))
    return body


def still(model, posture):
    tensions, rest = 3.0 * model.min_tension[None], np.zeros((1, len(posture)))
    no_tip = np.full((1, 3), np.nan)
    return Samples(
        np.zeros(1), 0 * tensions, tensions, 0 * tensions + 0.5, posture[None], rest == 0, rest, rest, no_tip
    )


@pytest.mark.parametrize("name", ROBOTS)
def test_a_learned_bodys_moment_arms_are_the_slopes_of_its_lengths(name):
    model = bent(name).robot
    for q in postures(model, 3):
        steps = 1e-6 * np.eye(len(q))
        slopes = [(model.muscle_lengths(q + step) - model.muscle_lengths(q - step)) / 2e-6 for step in steps]
        assert np.allclose(model.muscle_jacobian(q), np.transpose(slopes), atol=1e-6)


@pytest.mark.parametrize("name", ROBOTS)
def test_each_terms_effect_is_its_finite_difference(name):
    body, [q] = bent(name), postures(robot(name), 1)
    model, values, sample = body.robot, body.values.copy(), still(body.robot, q)
    slopes, torque_slopes = PathFit(body, sample).weigh().sensitivities[0], balance(body, sample, q[None]).slopes[0]

    def predicted(index, change):
        body.reshape(values + change * (np.arange(len(values)) == index))
        stretches = wires(model, sample.tensions, sample.drags).stretches[0]
        return np.append(model.muscle_lengths(q) - stretches, model.gravity_torque(q))

    for index, term in enumerate(body.deviations.terms):
        expected = np.zeros(len(model.muscles) + len(q))
        if term["kind"] < Kind.MASS:
            expected[term["owner"]] = slopes[index]
        else:
            expected[len(model.muscles) :] = torque_slopes[:, index - len(slopes)]
        assert np.allclose((predicted(index, 1e-6) - predicted(index, -1e-6)) / 2e-6, expected, atol=1e-5), term


def test_reshaping_leaves_the_original_robot_alone():
    before = robot("arm").muscle_lengths(robot("arm").home), robot("arm").muscles.copy()
    bent("arm")
    assert np.array_equal(robot("arm").muscle_lengths(robot("arm").home), before[0])
    assert np.array_equal(robot("arm").muscles, before[1])


@pytest.mark.parametrize("name", ROBOTS)
def test_a_new_schema_is_the_geometry(name):
    model, [q] = robot(name), postures(robot(name), 1)
    assert np.allclose(BodySchema(model).lengths(q, 0.0), model.muscle_lengths(q), atol=1e-12)
    assert np.allclose(BodySchema(model).body.gravity_torque(q), model.gravity_torque(q), atol=1e-9)


def test_it_learns_the_true_body_from_encoders():
    body, truth = learned().body, worn(robot("arm"), SEED)
    assert path_error(body) < 0.1 * path_error(robot("arm"))
    assert weight_error(body) < 0.5 * weight_error(robot("arm"))
    assert np.abs(body.muscles["guide_friction"] - truth.muscles["guide_friction"]).mean() < 0.02


def test_it_learns_where_the_hand_is_from_a_marker():
    model, truth = robot("arm"), worn(robot("arm"), SEED)
    schema, zeros = (
        learner_after(rounds(has_encoders=False), model=model).schema,
        Rig(worn=SEED).backend.actuators["zero"],
    )

    def miss(schema):
        guesses = {
            tuple(q): schema.posture(BodySchema(truth).lengths(q, 40.0) + zeros, 40.0) for q in postures(model, 10)
        }
        return np.mean([np.linalg.norm(model.tip_position(q) - model.tip_position(guesses[q])) for q in guesses])

    assert miss(schema) < 0.2 * miss(BodySchema(model))


def test_it_learns_pulleys_and_hill_muscles():
    model = encoded("leg")
    truth = worn(model, SEED)
    truth.model.wrap_prm[:] *= 1.08 * (1 + 0.05 * np.sin(np.arange(truth.model.nwrap)))
    loop = Rig(model, worn=truth, noise=SEED, rate=500)
    schema = learner_after(babble(loop, 30), model=model).schema
    assert path_error(schema.body, truth) < 0.1 * path_error(model, truth)


def test_any_two_of_angle_tension_and_length_give_the_third():
    schema, random = learned(), np.random.default_rng(2)
    for q in postures(schema.robot, 5):
        tensions, drags = random.uniform(10, 200, 14), random.uniform(-1, 1, 14)
        lengths = schema.lengths(q, tensions, drags)
        assert np.allclose(schema.tensions(q, lengths, drags), tensions)
        lengths[2], tensions[2] = np.nan, 0.0  # a broken muscle
        assert np.allclose(schema.posture(lengths, tensions, drags), q, atol=1e-5)


@pytest.mark.parametrize("without", [(), ("brachialis",)])
def test_a_command_takes_the_true_arm_where_the_schema_simulates(without):
    schema, rig, goal = learned(), Rig(encoded(), worn=SEED), np.array([0.6, 0.4, 0.2, 1.2, -0.3])
    rig.move(2.0, **dict(zip(rig.robot.joint_names, goal, strict=True)))
    for name in without:
        rig.backend.break_wire(name)
        rig.run(1.0)
    command = schema.command(goal, without=without)
    run, rest = rig.record(3.0, command), schema.simulate(command)
    assert np.allclose(rest.posture, goal, atol=1e-3)
    assert np.degrees(np.abs(run.joints[-1] - goal)).max() < 0.6
    assert np.allclose(run.tension[-500:].mean(axis=0), rest.tensions, atol=4.0)
    plain = rig.record(3.0, BodySchema(rig.robot).command(goal, without=without))
    assert np.degrees(np.abs(plain.joints[-1] - goal)).max() > 1.2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([0, 0, 0, 3.0, 0],), "elbow"),
        (([0, 0, 0],), "posture"),
        (([0, 0.1, 0, 1.5, 0], 0.0, ["bicep"]), "did you mean 'biceps'"),
        (([0, 0.1, 0, 1.5, 0], 0.0, ["biceps", "brachialis"]), "cannot hold"),
        (([0, 0.1, 0, 1.5, 0], 0.0, (), 0.0), "stiffness"),
    ],
)
def test_an_impossible_command_is_refused(arguments, cause):
    with pytest.raises(myoloop.Refused, match=cause):
        learned().command(*arguments)


def test_an_anomaly_stands_out_in_its_muscle():
    sample = Samples.of(rounds(20)[1])
    readings = sample.postures[40], sample.tensions[40], sample.lengths[40].copy(), sample.drags[40]
    assert np.abs(learned().anomaly(*readings)).max() < 4
    readings[2][5] -= 0.003
    assert list(np.flatnonzero(np.abs(learned().anomaly(*readings)) > 4)) == [5]


def test_a_wire_that_has_gone_slack_where_it_should_pull_is_an_anomaly():
    q, tensions = robot("arm").home, np.full(14, 30.0)
    lengths = learned().lengths(q, tensions)
    tensions[3], lengths[4], tensions[4] = 0.0, lengths[4] + 0.03, 0.0  # the second is merely paid out
    assert list(np.flatnonzero(np.abs(learned().anomaly(q, tensions, lengths)) > 4)) == [3]


@pytest.mark.parametrize("load", [{"payload": 0.15}, {"payload": 1.0}, {"table": True}])
def test_a_load_is_no_change_of_body(load):
    body = learner_after(rounds(40, **load), learner=experienced()).schema.body
    assert weight_error(body) < 1.5 * weight_error(learned().body)
    assert path_error(body) < 1.2 * path_error(learned().body)


def test_a_small_load_that_was_there_from_the_start_is_unlearned():
    body = learner_after(rounds(40, payload=0.15), rounds()).schema.body
    assert weight_error(body) < 2 * weight_error(learned().body)


def test_a_slipped_wire_moves_only_its_zero():
    slip = 0.003 * np.eye(14)[3]
    slipped = [dataclasses.replace(part, lengths=part.lengths + slip) for part in rounds(40, payload=1.0)]
    schema, q = learner_after(slipped, learner=experienced()).schema, robot("arm").home
    unslipped = learner_after(rounds(40, payload=1.0), learner=experienced()).schema
    assert np.allclose(schema.lengths(q, 30.0) - unslipped.lengths(q, 30.0), slip, atol=2.5e-4)


def test_recordings_with_different_zeros_are_learned_at_the_newest():
    slip, q = 0.003 * np.eye(14)[3], robot("arm").home
    newest = dataclasses.replace(rounds()[-1], lengths=rounds()[-1].lengths + slip)
    plain, slipped = (train(BodySchema(encoded()), [*rounds()[:-1], last]).after for last in (rounds()[-1], newest))
    assert np.allclose(slipped.lengths(q, 30.0) - plain.lengths(q, 30.0), slip, atol=5e-4)


def test_a_schema_trained_on_wrong_data_is_dropped():
    learner = Learner(learned())
    for part in rounds(40, payload=1.0):
        learner.learn(dataclasses.replace(part, encoders=1.2 * part.encoders))
        learner.schema = learned()
    verdict = learner.learn(rounds(20)[0])
    assert not verdict.is_better and verdict.candidate_misfit > verdict.incumbent_misfit
    assert learner.schema is learned()


def test_a_stuck_marker_teaches_nothing_and_a_sound_one_is_all_used():
    model, parts, noise = robot("arm"), rounds(has_encoders=False)[:3], np.random.default_rng(0).normal
    stuck = [dataclasses.replace(part, markers=noise(parts[0].markers[0], 0.002, part.markers.shape)) for part in parts]
    assert np.isnan(learner_after(stuck, model=model).memory.tips).all()
    for samples in map(Samples.of, parts):
        assert np.array_equal(with_credible_tips(model, samples).tips, samples.tips, equal_nan=True)


def test_a_fit_that_fails_leaves_the_schema_and_learning_goes_on(monkeypatch):
    learner = learner_after(rounds()[:2])
    kept = learner.schema
    with monkeypatch.context() as patch, pytest.warns(RuntimeWarning, match="a fit failed"):
        patch.setattr(PathStep, "change", lambda _, values: np.nan * values)
        assert learner.learn(rounds()[2]) is None
    assert learner.schema is kept
    assert [learner.learn(part) is None for part in rounds()[3:5]] == [True, False]


def test_readings_that_are_infinite_count_as_not_made():
    part = rounds(has_encoders=False)[0]
    markers = np.where(np.arange(len(part.markers))[:, None] % 20, part.markers, np.inf)
    assert np.isfinite(BodySchema(robot("arm")).misfit(Samples.of(dataclasses.replace(part, markers=markers))))


def test_a_saved_belief_gives_way_to_a_rebuilt_body():
    recordings = babble(Rig(encoded(), worn=SEED + 1, rate=250), 40)
    schema, truth = learner_after(recordings, learner=Learner(learned())).schema, worn(robot("arm"), SEED + 1)
    assert path_error(schema.body, truth) < 0.15 * path_error(learned().body, truth)


def test_a_saved_belief_keeps_all_but_the_zero_of_a_retied_wire():
    slip, q = 0.008 * np.eye(14)[3], robot("arm").home
    retied = [dataclasses.replace(part, lengths=part.lengths + slip) for part in rounds(20)]
    schema = learner_after(retied, learner=Learner(learned())).schema
    assert np.allclose(schema.lengths(q, 30.0) - learned().lengths(q, 30.0), slip, atol=3e-4)
    assert path_error(schema.body) < 1.1 * path_error(learned().body)


def test_a_masked_muscle_is_left_as_it_was():
    masked = [
        dataclasses.replace(part, lengths=np.where(np.arange(14) == 8, np.nan, part.lengths)) for part in rounds()
    ]
    schema, terms = learner_after(masked).schema, deviations(encoded())
    assert not schema.deviations[terms.of_muscle(8)].any() and schema.deviations[terms.of_muscle(9)].all()


def test_memory_keeps_other_postures_through_a_long_stay_in_one():
    spread = Samples.joined([Samples.of(part) for part in rounds()])
    stay = spread[np.zeros(3 * capacity(encoded()), int)]
    jitter = np.random.default_rng(0).uniform(0, 0.1, stay.postures.shape)
    kept = thinned(
        encoded(), spread + dataclasses.replace(stay, times=stay.times + 1000, postures=stay.postures + jitter)
    )
    assert len(kept) <= capacity(encoded())
    assert np.sum(kept.times < 1000) > 0.7 * len(thinned(encoded(), spread))


def test_too_little_data_changes_nothing():
    learner, part = Learner(BodySchema(encoded())), rounds()[0]
    for rows in (0, 1, 30):
        fields = {name: table[:rows] for name, table in vars(part).items()}
        assert learner.learn(dataclasses.replace(part, **fields)) is None
    assert learner.learn(dataclasses.replace(part, encoders=0 * part.encoders)) is None  # it stands still
    assert learner.memory is None


def test_adoption_brings_no_jump_in_tension_and_mends_the_estimate():
    rig = Rig(worn=SEED)
    rig.send(myoloop.Tune("reflexes", {"mode": "precise"}))
    rig.move(2.0, shoulder_pitch=1.0, shoulder_roll=0.5, elbow=1.5)
    held = rig.record(2.0)
    before = np.abs(rig.controller.estimator.position - rig.backend.true_joints()).max()
    rig.send(learned().adoption())
    swap = rig.record(4.0)
    assert np.abs(np.diff(swap.tension[::20], axis=0)).max() < np.abs(np.diff(held.tension[::20], axis=0)).max() + 1.0
    assert np.abs(rig.controller.estimator.position - rig.backend.true_joints()).max() < 0.15 * before


def test_adoption_takes_over_from_the_marker_without_counting_twice():
    rig, misses = Rig(worn=SEED), []
    rig.move(2.0, shoulder_pitch=1.0, shoulder_roll=0.5, elbow=1.5)
    for frame in range(200):
        rig.send(learned().adoption() if frame == 100 else myoloop.Marker(rig.readings.channels["tip"]))
        rig.run(0.04)
        seen, true = map(rig.robot.tip_position, (rig.controller.estimator.position, rig.backend.true_joints()))
        misses.append(np.linalg.norm(seen - true))
    assert max(misses[100:]) < 0.25 * misses[0]


@pytest.mark.parametrize("begin", [5, 200])
def test_adoption_replays_exactly(begin):
    rig = Rig(worn=SEED)
    rig.send(myoloop.Tune("schema", {"easing_time": 0.5}))
    rig.send(myoloop.JointTrajectory.to({"elbow": 1.0}, 1.0))
    rig.assert_replays_exactly(700, begin, lambda tick: tick == 50 and rig.controller.submit(learned().adoption()))


def test_deviations_that_cannot_be_a_schema_are_refused():
    rig, count = Rig(), len(learned().deviations)
    offsets = deviations(rig.robot).terms["kind"] == Kind.OFFSET
    for values, cause in (
        (np.zeros(count - 1), "another robot"),
        (np.full(count, np.nan), "finite"),
        (np.ones(count), "too far"),
        (0.05 * offsets, "at home by 50 mm"),
    ):
        with pytest.raises(myoloop.Refused, match=cause):
            rig.send(myoloop.Adopt(values))
    assert not rig.controller.schema.is_in_use


def edited_arm(folder, old="muscles:\n", new="muscles:\n"):
    file, path = robot("arm").source.path, folder / "edited.yaml"
    text = file.read_text().replace("skeleton: ", f"skeleton: {file.parent.resolve()}/")
    assert old in text
    path.write_text(text.replace(old, new, 1))
    return myoloop.load_robot(path)


def test_a_saved_schema_opens_whole_whatever_the_limits_and_sensors(tmp_path):
    learned().save(tmp_path / "arm.npz")
    loaded = load_schema(tmp_path / "arm.npz", edited_arm(tmp_path, "[0.1, 2.1]", "[0.2, 1.0]"))
    assert np.array_equal(loaded.deviations, learned().deviations)
    assert all(map(np.array_equal, loaded.covariances, learned().covariances))


@pytest.mark.parametrize("name", ["arm", "leg"])
def test_a_released_file_of_format_1_keeps_its_meaning(name):
    """Labs hold such files. If this fails, they are misread or refused: do not write these anew."""
    folder = Path(__file__).parent / "schemas"
    schema, then = load_schema(folder / f"{name}.npz", robot(name)), json.loads((folder / f"{name}.json").read_text())
    assert np.allclose(schema.lengths(then["posture"], 80.0, 1.0), then["lengths"], rtol=0, atol=1e-7)
    assert np.allclose(schema.body.gravity_torque(then["posture"]), then["torques"], rtol=0, atol=1e-6)
    assert np.allclose([np.trace(block) for block in schema.covariances], then["variances"], rtol=1e-6, atol=0)


def test_an_added_muscle_keeps_what_was_learned(tmp_path):
    path = "[{link: upper_arm, at: [0.04, 0, -0.2]}, {link: ulna, at: [0.04, 0, -0.08]}]"
    stronger, [q] = edited_arm(tmp_path, new=f"muscles:\n  added: {{path: {path}}}\n"), postures(robot("arm"), 1)
    learned().save(tmp_path / "arm.npz")
    loaded = load_schema(tmp_path / "arm.npz", stronger)
    assert np.allclose(loaded.lengths(q, 30.0, 1.0)[1:], learned().lengths(q, 30.0, 1.0), atol=1e-12)
    assert np.allclose(loaded.lengths(q, 30.0)[0], BodySchema(stronger).lengths(q, 30.0)[0], atol=1e-12)
    assert np.allclose(loaded.body.gravity_torque(q), learned().body.gravity_torque(q))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[0.03, 0.235, 1.05]", "[0.031, 0.235, 1.05]", "muscle deltoid_front takes another path"),
        ("home: 0.3", "home: 0.5", "joint elbow has another home"),
        ("  pronator:", "  turner:", "has no muscle pronator"),
        ("min_tension: 10,", "min_tension: 10, elastic_rate: 100,", "another elastic element"),
    ],
)
def test_a_schema_of_another_robot_is_refused(tmp_path, old, new, cause):
    learned().save(tmp_path / "arm.npz")
    with pytest.raises(myoloop.InputError, match=f"arm.npz: it was learned on another robot, arm: .*{cause}"):
        load_schema(tmp_path / "arm.npz", edited_arm(tmp_path, old, new))


def test_damaged_and_newer_files_are_refused(tmp_path):
    learned().save(path := tmp_path / "arm.npz")
    whole, entries = path.read_bytes(), dict(np.load(path))
    with pytest.raises(myoloop.InputError, match="only one of the two has joint"):
        load_schema(path, robot("leg"))
    for changes, cause in (
        ({"format": 2}, "newer myoloop"),
        ({"learned/skeleton": -entries["learned/skeleton"]}, "damaged"),
    ):
        np.savez(path, **entries | changes)
        with pytest.raises(myoloop.InputError, match=cause):
            load_schema(path, robot("arm"))
    for content in (b"", b"muscles:", whole[: len(whole) // 2], whole[:5000] + bytes(100) + whole[5100:]):
        path.write_bytes(content)
        with pytest.raises(myoloop.InputError, match="not a body schema, or a damaged one"):
            load_schema(path, robot("arm"))
    with pytest.raises(myoloop.InputError, match="cannot be written"):
        learned().save(tmp_path / "missing" / "arm.npz")
