"""Broken wires on worn arms: how soon each is named, whether whole ones ever are, and how well the arm goes on."""

import copy
import itertools
from typing import NamedTuple

import numpy as np
from _schema_trials import with_encoders

import myoloop
from myoloop.control.lost_postures import postures_without
from myoloop.schema.body_schema import BodySchema
from myoloop.schema.learner import ROUND_TIME, Learner
from myoloop.schema.recording import Recorder

BODIES = 5
SITUATIONS = ("moving", "holding", "resting")
PATIENCE = 2.0  # s, after which a break counts as missed
CALM_TIME = 1800.0  # s in all, with no break
FIRST_LEARNING, RECOVERY = 60.0, 30.0  # s
MOVE_TIME, PAUSE, SCORED_MOVES = 2.0, 0.5, 5  # s, s
TARGETS = {
    "rupture_detect_ms": "≤ 100",
    "rupture_named_pct": "100",
    "rupture_false_alarms": "0",
    "rupture_error_ratio": "≤ 1.5",
}


class Break(NamedTuple):
    situation: str
    tension: float  # N, just before
    delay: float  # ms
    is_named: bool
    goes_on: bool


class Recovery(NamedTuple):
    muscle: str
    before: float  # rad
    after: float  # NaN if the arm stopped, or refused one of the moves


class Trials(NamedTuple):
    results: dict[str, float]
    breaks: list[Break]
    recoveries: list[Recovery]


def new_loop(robot, body, rate=1000, schema=None):
    loop = myoloop.Loop(myoloop.MujocoSimulator(robot, rate, worn=body))
    if schema:
        loop.send(schema.adoption())
    return loop


def move(loop, goal, seconds):
    loop.send(myoloop.JointTrajectory(loop.robot.joint_names, [seconds], [goal]))


def any_posture(robot, random):
    return random.uniform(*robot.joint_limits.T)


def disturb(simulator, random):
    """End the last disturbance at a stroke, and begin a push, a blow, a payload, a caught payload or nothing."""
    simulator.remove_loads()
    direction = random.normal(size=3)
    direction /= np.linalg.norm(direction)
    match random.integers(5):
        case 0:
            simulator.push(direction * random.uniform(5, 20), random.uniform(0.2, 1))
        case 1:
            simulator.push(direction * random.uniform(30, 80), random.uniform(0.01, 0.04))
        case 2:
            simulator.attach_payload(random.uniform(0.2, 1.5))
        case 3:
            simulator.attach_payload(random.uniform(0.2, 1), velocity=[0, 0, -random.uniform(1, 2.5)])


def break_once(loop, muscle, situation, random):
    """Go to a random posture, and break the wire on the way, soon after, at rest, or just after a disturbance."""
    simulator, faults, duration = loop.backend, loop.controller.faults, random.uniform(1, 2)
    move(loop, any_posture(loop.robot, random), duration)
    after_arrival = {"holding": (0, 1), "resting": (2, 6)}.get(situation, (-duration, 0))
    loop.run(duration + random.uniform(*after_arrival))
    if situation == "disturbed":
        disturb(simulator, random)
        loop.run(random.uniform(0, 0.5))
    tension, broken_at = simulator.actuators["tension"][muscle], simulator.time
    simulator.break_wire(loop.robot.muscle_names[muscle])
    while not faults.latched and simulator.time < broken_at + PATIENCE:
        loop.step()
    delay = 1000 * (simulator.time - broken_at)
    loop.run(0.3)  # for any other muscle to be blamed as well
    is_named = list(faults.latched) == [muscle] and "wire is broken" in faults.latched[muscle]
    return Break(situation, tension, delay, is_named, not loop.controller.stop_reason)


def breaks(robot, bodies, random, situations=SITUATIONS, rate=1000, schemas=None):
    cases = itertools.product(bodies, range(len(robot.muscles)), situations)
    return [
        break_once(new_loop(robot, body, rate, schemas and schemas[body]), muscle, situation, random)
        for body, muscle, situation in cases
    ]


def false_alarms(robot, body, random, seconds, rate=1000, schema=None):
    """Count the latches and stops over moves, holds and rests, each with a disturbance at a random moment."""
    loop, alarms = new_loop(robot, body, rate, schema), 0
    while seconds > 0:
        duration = random.uniform(0.8, 2.5)
        span = duration + random.choice([0.3, 1.5, 6.0], p=[0.5, 0.4, 0.1])
        move(loop, any_posture(robot, random), duration)
        loop.run(before := random.uniform(0, span))
        disturb(loop.backend, random)
        loop.run(span - before)
        seconds -= span
        if found := loop.controller.stop_reason or loop.controller.faults.latched:
            print(f"False alarm on body {body}: {found}")
            loop, alarms = new_loop(robot, body, rate, schema), alarms + 1
    return alarms


class Worker:
    """An arm that makes moves, and learns from them in rounds if it has a learner."""

    def __init__(self, robot, body, learner=None):
        self.loop, self.learner = new_loop(robot, body, schema=learner and learner.schema), learner
        self._recorder, self._round_ends = Recorder(self.loop.controller), ROUND_TIME

    def visit(self, goals):
        """Return the RMS distance in rad of the true joints from their reference."""
        errors = []
        for goal in goals:
            move(self.loop, goal, MOVE_TIME)
            errors += self.finish()
        return np.sqrt(np.mean(np.square(errors)))

    def finish(self):
        controller, errors = self.loop.controller, []
        while controller.reference.is_moving and not controller.stop_reason:
            errors.append(self._advance())
        return errors + [self._advance() for _ in range(round(PAUSE / 0.01))]

    def _advance(self):
        """Run for 10 ms, and return the joints' errors."""
        loop = self.loop
        for _ in range(10):
            loop.step()
            if self.learner:
                self._recorder.note()
        if self.learner and loop.backend.time >= self._round_ends:
            self._round_ends += ROUND_TIME
            if (verdict := self.learner.learn(self._recorder.take())) and verdict.is_better:
                loop.controller.submit(self.learner.schema.adoption())
        return loop.backend.true_joints() - loop.controller.reference.motion[0]


def learned(robot, body, random):
    worker = Worker(robot, body, Learner(BodySchema(robot)))
    worker.visit([any_posture(robot, random) for _ in range(round(FIRST_LEARNING / (MOVE_TIME + PAUSE)))])
    return worker.learner


def round_trip(survey, count, random):
    """Draw goals such that every posture on the way from each to the next, and back to the first, can be held."""
    while True:
        goals = random.choice(survey.postures[survey.is_held], count, replace=False)
        if all(map(survey.can_hold, np.vstack(np.linspace(goals, np.roll(goals, -1, axis=0), 20)))):
            return goals


def recover(robot, body, muscle, random, learner=None):
    """Score some moves, break the wire amid another, and score the same again at most `RECOVERY` s later."""
    survey = postures_without(learner.schema.body if learner else robot, [muscle])
    goals = round_trip(survey, round(RECOVERY / (MOVE_TIME + PAUSE)) + SCORED_MOVES - 1, random)
    (start, *scored), others = goals[: SCORED_MOVES + 1], goals[SCORED_MOVES + 1 :]
    worker = Worker(robot, body, copy.copy(learner))
    worker.visit([start])
    before = worker.visit(scored)
    move(worker.loop, others[0], MOVE_TIME)
    worker.loop.run(random.uniform(0, MOVE_TIME))
    worker.loop.backend.break_wire(muscle)
    try:
        worker.finish()
        worker.visit([*others[1:], start])
        after = worker.visit(scored)
    except myoloop.Refused as refusal:
        print(f"Body {body} did not go on without {muscle}: {refusal}")
        after = np.nan
    return Recovery(muscle, before, np.nan if worker.loop.controller.stop_reason else after)


def ratios(recoveries):
    return np.array([recovery.after / recovery.before for recovery in recoveries])


def trials(seed):
    """Each muscle breaks on each body in each situation. Recovery takes longer, so there the bodies take turns.

    A vital muscle leaves no posture that can be held, so the arm stops, and there is no recovery to score.
    """
    random, robot = np.random.default_rng(seed), with_encoders(myoloop.load_robot("arm"))
    bodies = random.integers(1_000_000, size=BODIES).tolist()
    found, disturbed = breaks(robot, bodies, random), breaks(robot, bodies, random, ["disturbed"])
    alarms = sum(false_alarms(robot, body, random, CALM_TIME / BODIES) for body in bodies)

    shares = {name: postures_without(robot, [name]).share for name in robot.muscle_names}
    spare = [name for name, share in shares.items() if share > 0]
    learners = {body: learned(robot, body, random) for body in bodies}
    turns = list(zip(spare * 2, itertools.cycle(bodies)))
    taught = [recover(robot, body, muscle, random, learners[body]) for muscle, body in turns]
    untaught = [recover(robot, body, muscle, random) for muscle, body in turns[: len(spare)]]
    results = {
        "rupture_detect_ms": max(each.delay for each in found),
        "rupture_detect_median_ms": np.median([each.delay for each in found]),
        "rupture_detect_disturbed_ms": max(each.delay for each in disturbed),
        "rupture_named_pct": 100 * np.mean([each.is_named for each in found + disturbed]),
        "rupture_went_on_pct": 100 * np.mean([each.goes_on for each in found]),
        "rupture_false_alarms": alarms,
        "rupture_error_ratio": np.nanmean(ratios(taught)),
        "rupture_error_ratio_worst": np.nanmax(ratios(taught)),
        "rupture_error_ratio_no_schema": np.nanmean(ratios(untaught)),
        "rupture_recoveries_failed": np.isnan(ratios(taught + untaught)).sum(),
        "rupture_postures_held_pct": 100 * np.mean(list(shares.values())),
        "rupture_postures_held_least_pct": 100 * min(shares[name] for name in spare),
        "rupture_vital_muscles": len(shares) - len(spare),
    }
    return Trials({key: float(value) for key, value in results.items()}, found + disturbed, taught)


def plot(outcome, delay_axes, error_axes):
    for situation in (*SITUATIONS, "disturbed"):
        points = [(each.tension, each.delay) for each in outcome.breaks if each.situation == situation]
        delay_axes.plot(*zip(*points, strict=True), ".", label=situation)
    delay_axes.set(xlabel="tension at the break (N)", ylabel="delay (ms)", title="Naming a broken wire", ylim=0)
    delay_axes.legend()
    names, before, after = zip(*outcome.recoveries, strict=True)
    error_axes.plot(np.degrees(before), names, "o", label="before")
    error_axes.plot(np.degrees(after), names, "x", label=f"{RECOVERY:.0f} s after")
    error_axes.set(xlabel="RMS joint error (°)", title="Going on without it", xlim=0)
    error_axes.legend()
