"""The dynamic schema, on a plant whose equations are known, and its gradients against torch's."""

import json
import subprocess
import sys
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import torch
from rig import robot
from scipy.optimize import lsq_linear

import myoloop
from myoloop.errors import InputError
from myoloop.learning.dynamic.babbling import random_commands
from myoloop.learning.dynamic.port import LoopPort, RobotStopped
from myoloop.schema.dynamic import (
    Channels,
    DynamicLearner,
    Follower,
    Goal,
    Planner,
    Trace,
    load_channels,
    load_dynamic,
    retrained,
    train_dynamic,
)
from myoloop.schema.dynamic.planner import PlanFailed, Problem
from myoloop.schema.dynamic.recurrence import Unrolled, Weights, new_layers
from myoloop.schema.dynamic.windows import forecast_errors, misfit

sys.path.append(str(Path(__file__).parents[1] / "benchmarks"))

from _eager_planning import unroll

ARM, SCHEMAS = robot("arm"), Path(__file__).parent / "schemas"
CHANNELS = Channels(
    sensors={"speed": "car.data", "force": "pads.data"},
    muscles={"supinator": (-0.01, 0.01), "pronator": (-0.01, 0.01)},
    network={"units": 16, "memory": 10, "horizon": 10, "steps": 400, "bias_size": 2},
)
ENTRIES, REST = ["speed/0", "force/0", "force/1"], np.array([0.2, 0.3])
GAINS, LAG, NOISE = {"light": 1.4, "heavy": 0.6}, 0.7, 0.005


def respond(speed, command, gain):
    """A speed lags behind the difference of two commands. Two forces follow the speed, and one of them has a kink."""
    first, second = (command - REST) / 0.01
    speed = LAG * speed + (1 - LAG) * gain * (first - second)
    return np.array([speed, max(first + second, 0), 2 * speed + 3])


def run(label, seed, periods=300, gain=None):
    commands, rows = np.array(list(islice(random_commands(CHANNELS, REST, seed), periods))), [np.zeros(3)]
    for command in commands:
        rows.append(respond(rows[-1][0], command, gain or GAINS[label]))
    readings = np.random.default_rng(seed).normal(rows[1:], NOISE)
    return Trace(CHANNELS, ENTRIES, 0.1 * np.arange(periods), commands, readings, label)


@cache
def trained():
    return train_dynamic(ARM, [run(label, seed + 10 * len(label), 500) for seed, label in enumerate([*GAINS] * 2)])


def following(trace, bias="light"):
    follower = Follower(trained(), bias)
    follower.follow(trace)
    return follower


def rms(errors):
    return np.sqrt(np.nanmean(np.square(errors)))


@pytest.mark.parametrize("seed", range(4))
def test_the_network_and_its_gradients_are_torchs(seed):
    random = np.random.default_rng(seed)
    steps, batch, entries, width, units = random.integers(1, 9, 5)

    def drawn(*shape):
        return random.normal(size=shape).astype(np.float32)

    layers = [0.3 * drawn(*layer.shape) for layer in new_layers(entries, width, units, random)]
    weights = Weights(*layers, *np.float32([random.uniform(0.3, 1, entries), [-1] * entries, [1.5] * entries]))
    readings = np.where(drawn(steps, batch, entries) > 0, drawn(steps, batch, entries), np.float32("nan"))
    inputs, slopes, ours = drawn(steps, batch, width), drawn(steps, batch, entries), Unrolled(weights, steps, batch)
    ours.predictions[0], ours.states[0] = drawn(batch, entries), drawn(batch, units)

    given, *parts = (torch.tensor(part, dtype=torch.float64, requires_grad=True) for part in (inputs, *weights))
    starts = (torch.tensor(part).double() for part in (ours.predictions[0], ours.states[0], readings))
    theirs = unroll(parts, *starts, given)
    theirs.backward(torch.tensor(slopes).double())

    found = [ours.forward(readings, inputs), ours.backward(slopes), *ours.layer_gradients()]
    for mine, oracle in zip(found, [theirs.detach(), given.grad, *(part.grad for part in parts[:3])], strict=True):
        assert mine == pytest.approx(oracle.numpy(), abs=1e-4 * float(oracle.abs().max()))


@pytest.mark.parametrize("label", GAINS)
def test_it_simulates_from_a_past_and_from_commands_alone(label):
    schema, trace = trained(), run(label, 1)
    assert rms(schema.simulate(trace.commands[50:], label, trace[:50]) - trace.readings[50:]) < 0.06
    assert rms((schema.simulate(trace.commands, label) - trace.readings)[15:]) < 0.08
    other = next(name for name in GAINS if name != label)
    assert rms(schema.simulate(trace.commands, other) - trace.readings) > 0.3


def test_every_way_to_predict_agrees():
    schema, trace = trained(), run("light", 2, 40)
    simulated = schema.simulate(trace.commands[30:], "light", trace[:30])
    assert following(trace[:30]).predict(trace.commands[30:]) == pytest.approx(simulated, abs=1e-5)
    assert forecast_errors(schema, trace, 10)[:, 20] == pytest.approx(simulated - trace.readings[30:], abs=1e-5)


def test_a_forecast_never_sees_what_it_foretells():
    trace = run("light", 2, 20)
    changed = replace(trace, readings=trace.readings + (np.arange(20) >= 10)[:, None])
    before, after = (forecast_errors(trained(), one, 10)[:, 0] for one in (trace, changed))
    assert after == pytest.approx(before - 1)


def test_a_lost_sensor_is_estimated():
    trace, follower, estimates = run("heavy", 3, 80), Follower(trained(), "heavy"), []
    for command, reading in zip(trace.commands, trace.readings, strict=True):
        follower.update(command, [np.nan, *reading[1:]])
        estimates.append(follower.estimate[0])
        assert follower.anomaly[0] == 0
    assert rms((estimates - trace.readings[:, 0])[10:]) < 0.05


def test_a_sensor_that_jumps_is_anomalous():
    trace, follower, worst = run("light", 4, 100), Follower(trained(), "light"), []
    for command, reading in zip(trace.commands[:-1], trace.readings, strict=False):
        follower.update(command, reading)
        worst.append(follower.anomaly.max())
    follower.update(trace.commands[-1], trace.readings[-1] + [0, 0.5, 0])
    assert max(worst[5:]) < 6
    assert (follower.anomaly > 10).tolist() == [False, True, False]


@pytest.mark.parametrize("label", GAINS)
def test_the_bias_names_the_situation(label):
    assert [following(run(label, seed, 40), None).recognise() for seed in range(5, 9)] == [label] * 4


def test_the_bias_alone_adapts_to_a_new_situation():
    trace = run("", 9, 200, gain=1.15)
    follower = following(trace[:60], "heavy")
    for _ in range(3):
        follower.adapt()
    known = [misfit(trained(), trace[60:], bias) for bias in trained().biases.values()]
    assert misfit(trained(), trace[60:], follower.bias) < 0.5 * min(known)


def test_the_learner_follows_a_plant_that_has_changed_and_keeps_a_label_that_it_does_not_meet():
    learner, later = DynamicLearner(trained()), run("light", 30, gain=2.0)
    verdicts = [learner.learn(run("", seed, 200, gain=2.0)) for seed in range(20, 23)]
    assert verdicts[0] is None and verdicts[1].is_better
    assert misfit(learner.schema, later) < 0.4 * misfit(trained(), later)
    assert misfit(learner.schema, unmet := run("heavy", 30)) < 2 * misfit(trained(), unmet)
    assert learner.learn(replace(later, commands=np.tile(REST, (300, 1)))) is None


def test_retraining_adds_a_label_and_leaves_the_first_schema_as_it_was():
    schema, trace = trained(), run("middling", 31, gain=1.15)
    before = misfit(schema, trace)
    again = retrained(schema, [trace, run("heavy", 32)], 100)
    assert set(again.biases) == {*GAINS, "middling"}
    assert misfit(again, run("middling", 33, gain=1.15)) < 0.6 * before
    assert misfit(schema, trace) == before


def test_a_plans_gradient_is_its_finite_difference():
    goal = Goal(trained(), {"speed": [0, 1], "force/0": [0.5, 0.5], "length_command/pronator": [0.3, 0.3]}, [0, 1])
    problem, random = Problem(following(run("light", 1, 30)), 0.0, goal, 6, 0.1), np.random.default_rng(0)
    for point, way in random.normal(size=(5, 2, 12)):
        difference = (problem(point + 0.005 * way)[0] - problem(point - 0.005 * way)[0]) / 0.01
        assert problem(point)[1] @ way == pytest.approx(difference, rel=0.02)


def test_a_plan_is_the_least_squares_plan_of_the_true_plant():
    trace, schema, horizon, effort = run("heavy", 1, 30), trained(), 8, 0.3
    planner = Planner(following(trace, "heavy"), horizon=horizon, effort=effort, iterations=100)
    planner.plan(0.0, Goal(schema, {"speed": 0.2}))

    def residuals(strides):
        commands = trace.commands[-1] + schema.command_scales.stride * np.cumsum(strides.reshape(-1, 2), axis=0)
        speeds = [trace.readings[-1, 0]]
        for command in commands:
            speeds.append(respond(speeds[-1], command, GAINS["heavy"])[0])
        return np.hstack([(np.array(speeds[1:]) - 0.2) / schema.reading_scales.spread[0], effort**0.5 * strides])

    offset = residuals(np.zeros(2 * horizon))
    best = lsq_linear(np.transpose([residuals(unit) - offset for unit in np.eye(2 * horizon)]), -offset)
    ours = np.diff(planner.forecast.values[:, -2:], axis=0, prepend=trace.commands[-1:]) / schema.command_scales.stride
    assert np.sum(residuals(ours.ravel()) ** 2) <= 1.05 * 2 * best.cost < 0.7 * offset @ offset


def steer(cost, periods=30):
    trace = run("light", 1, 20)
    follower, rows = following(trace), [np.hstack([trace.readings[-1], trace.commands[-1]])]
    planner = Planner(follower)
    for period in range(periods):
        command = planner.plan(0.1 * period, cost)
        follower.update(command, reading := respond(rows[-1][0], command, GAINS["light"]))
        rows.append(np.hstack([reading, command]))
    return np.array(rows)


def test_the_planner_follows_a_moving_goal():
    speeds = steer(Goal(trained(), {"speed": [0, 0, 1]}, [0, 1, 3]))[:, 0]
    assert speeds[12:28] == pytest.approx(np.arange(2, 18) / 20, abs=0.04)


def test_a_goal_out_of_reach_keeps_commands_to_what_was_trained():
    commands, scales = steer(Goal(trained(), {"speed": 1000}))[:, 3:], trained().command_scales
    assert commands[-1] == pytest.approx([scales.highest[0], scales.lowest[1]], abs=2e-4)
    assert ((scales.lowest <= commands) & (commands <= scales.highest)).all()
    assert (np.abs(np.diff(commands, axis=0)) <= scales.fastest + 1e-12).all()


def test_a_dictated_command_is_kept_and_the_other_makes_up_for_it():
    name = "length_command/pronator"
    last = steer(Goal(trained(), {"speed": 0.0, name: 0.304}, weights={name: np.inf}))[-1]
    assert last[4] == pytest.approx(0.304, abs=1e-12)
    assert last[3] == pytest.approx(0.204, abs=4e-4)


def test_a_cost_of_ones_own():
    def cost(forecast):
        slopes, errors = np.zeros_like(forecast.values), forecast.values[:, 2] - forecast.values[:, 0] - 3.5
        slopes[:, 2], slopes[:, 0] = 2 * errors, -2 * errors
        return errors @ errors, slopes

    assert steer(cost)[-1, 0] == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("cost", [lambda f: (np.nan, f.values), lambda f: (0, f.values + np.inf), lambda f: (0, 0)])
@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_broken_cost_gives_no_command(cost):
    with pytest.raises(PlanFailed):
        steer(cost, 1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (({},), "needs a target"),
        (({"sped": 1},), "speed"),
        (({"force": [1, 2, 3]},), "fit 2 entries"),
        (({"speed": np.inf},), "finite"),
        (({"speed": [0, 1]}, [1, 1]), "rise"),
        (({"speed": 1}, None, {"speed": -1}), "a weight is"),
        (({"speed": 1}, None, {"speed": np.inf}), "a weight is"),
        (({"speed": 1}, None, {"force": 1}), "no target"),
    ],
)
def test_a_bad_goal_is_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        Goal(trained(), *arguments)


def test_traces_that_teach_nothing_are_refused():
    trace = run("light", 0, 100)
    for bad, cause in [
        (trace[:30], "too little"),
        (replace(trace, commands=np.tile(REST, (100, 1))), "never change"),
        (replace(trace, readings=trace.readings * [1, np.nan, 1]), "force/0 is never read"),
    ]:
        with pytest.raises(InputError, match=cause):
            train_dynamic(ARM, [bad])
    with pytest.raises(InputError, match="differ in"):
        train_dynamic(ARM, [trace, replace(trace, entries=["speed/1", *ENTRIES[1:]])])


def test_a_gap_splits_a_trace():
    trace = run("light", 0, 20)
    trace.times[12:] += 0.1
    trace.commands[4] = np.nan
    assert [len(part) for part in trace.stretches()] == [4, 7, 8]


def test_a_saved_schema_is_the_same_without_torch(tmp_path):
    trace = run("light", 1, 20)
    trained().save(tmp_path / "plant.npz")
    code = (
        "import sys, myoloop; from myoloop.schema.dynamic import load_dynamic;"
        f"schema = load_dynamic({str(tmp_path / 'plant.npz')!r}, myoloop.load_robot('arm'));"
        f"print(schema.simulate({trace.commands.tolist()}, 'light').tolist()); assert 'torch' not in sys.modules"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert json.loads(printed) == trained().simulate(trace.commands, "light").tolist()


def test_a_schema_of_format_1_still_knows_its_plant():
    schema, trace = load_dynamic(SCHEMAS / "dynamic_format1.npz", ARM), run("heavy", 1)
    assert rms(schema.simulate(trace.commands[50:], "heavy", trace[:50]) - trace.readings[50:]) < 0.06


def test_a_damaged_or_static_file_is_refused(tmp_path):
    replace(trained(), layers=[layer[:-1] for layer in trained().layers]).save(tmp_path / "short.npz")
    with pytest.raises(InputError, match=r"short\.npz: a damaged"):
        load_dynamic(tmp_path / "short.npz", ARM)
    with pytest.raises(InputError, match="static"):
        load_dynamic(SCHEMAS / "arm.npz", ARM)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sensors: {a: muscle_states}\nmuscles: {biceps: [0, 0.01]}", "TOPIC.FIELD"),
        ("sensors: {a: b.c}\nmuscles: {biceps: [-5, 5]}", "millimetres"),
        ("sensors: {a: b.c}\nmuscles: {biceps: [0.01, 0]}", "lower bound first"),
        ("sensors: {a: b.c}\nmuscles: {bicep: [0, 0.01]}", "biceps"),
        ("sensors: {a: b.c}\nmuscles: {biceps: [0, 0.01]}\nperiod: 0.025", "multiple of 0.01"),
        ("sensors: {a: b.c}\nmuscles: {biceps: [0, 0.01]}\nstiffness: [5000, 1000]", "must rise"),
        ("format: 2", "newer myoloop"),
    ],
)
def test_a_bad_channels_file_is_refused(tmp_path, text, cause):
    (tmp_path / "channels.yaml").write_text(text)
    with pytest.raises(InputError, match=rf"(?s)channels\.yaml.*{cause}"):
        load_channels(tmp_path / "channels.yaml", ARM)


def test_babbling_fills_its_range_and_keeps_to_it():
    commands = np.array(list(islice(random_commands(CHANNELS, REST, 3), 3000))) - REST
    assert 0.0095 < np.abs(commands).max() <= 0.01
    assert np.abs(np.diff(commands, axis=0)).max() <= 0.02 / 4 + 1e-12


def test_a_port_reaches_each_command_in_one_period_until_the_robot_stops():
    channels = Channels(sensors={"pull": "muscle_states.effort[pronator]"}, muscles={"pronator": (-0.005, 0.005)})
    with myoloop.Loop(myoloop.open_backend("mujoco", ARM)) as loop:
        port = LoopPort(loop, channels)
        wanted = port.command - 0.001 * np.arange(5)[:, None]
        for command in wanted[1:]:
            port.step(command)
        trace = port.take()
        assert trace.times == pytest.approx(0.1 * np.arange(1, 6))
        assert trace.commands == pytest.approx(wanted, abs=3e-5)
        pull = loop.readings.muscles["tension"][ARM.muscle_names.index("pronator")]
        assert trace.of("pull")[-1] == pytest.approx(pull, abs=0.1)
        loop.send(myoloop.Stop())
        with pytest.raises(RobotStopped):
            port.wait()
