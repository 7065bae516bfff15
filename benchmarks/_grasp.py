"""A worn `hand` practises for 10 minutes, and then meets each object anew: to predict, to name and to hold it."""

import sys
from pathlib import Path

import numpy as np
from _linear_dynamics import linear_errors

import myoloop
from myoloop.backends.scenes.grasp import THINGS, Grasp
from myoloop.learning.dynamic.port import LoopPort
from myoloop.schema.dynamic import Follower, Goal, Planner, train_dynamic
from myoloop.schema.dynamic.windows import forecast_errors

sys.path.append(str(Path(__file__).parents[1] / "examples"))
from hand_moves import CHANNELS, HAND, disturbances, grasp, holding, practice

PRACTICE, TEST = 600.0, 200.0  # s
AHEAD, NAMING = 2.0, 5.0  # s


class Watched(Grasp):
    """Keeps the true contact forces at 100 Hz, the wrist's true angles, and whether the object has fallen."""

    def start(self, simulator):
        super().start(simulator)
        self._truth = [self.data.sensor(name).data for name in HAND.contact_names] + [self.data.qpos[:2]]
        self.rows, self._ticks = None, 0

    def step(self, dt):
        super().step(dt)
        self._ticks += 1
        if self.rows is not None and self._ticks % 10 == 0:
            self.rows.append(np.concatenate([*self._truth, [self.held is None]]))


def trial(seed, saved=None):
    scene = Watched(seed)
    with myoloop.Loop(myoloop.open_backend("mujoco", HAND, worn=seed, scene=scene)) as loop:
        port = LoopPort(loop, CHANNELS)
        trained_on = list(practice(port, scene.act, PRACTICE, 2 * seed))
        schema = train_dynamic(HAND, trained_on)
        if saved:
            schema.save(saved)
        tested_on = list(practice(port, scene.act, TEST, 2 * seed + 1))
        holds = hold_each(port, scene, schema, seed)
    return prediction(schema, trained_on, tested_on) | recognition(schema, tested_on) | holds


def prediction(schema, trained_on, tested_on):
    """The RMS error 2 s ahead, in each entry's spread, with the four channels counting the same."""
    spread, steps = schema.reading_scales.spread, round(AHEAD / CHANNELS.period)
    ours = np.concatenate([forecast_errors(schema, trace, steps)[-1] for trace in tested_on])
    linear = linear_errors(trained_on, tested_on, spread, schema.membership, CHANNELS.network.memory, steps)
    shares = schema.membership / schema.membership.sum(axis=0)
    ours, linear = (np.nanmean((errors / spread) ** 2, axis=0) @ shares for errors in (ours, linear))
    by_channel = zip(CHANNELS.sensors, np.sqrt(ours / linear), strict=True)
    return {"prediction_ratio": np.sqrt(ours.sum() / linear.sum())} | {
        f"prediction_ratio_{k}": v for k, v in by_channel
    }


def recognition(schema, tested_on):
    """A trace begins as the object is handed over, before the fingers touch it."""
    named = []
    for trace in tested_on:
        follower = Follower(schema)
        follower.follow(trace[: round(NAMING / CHANNELS.period) + 1])
        named.append(follower.recognise() == trace.label)
    return {"recognition_pct": 100 * np.mean(named)}


def hold_each(port, scene, schema, seed):
    runs = [
        [hold(port, scene, schema, name, [seed, index], is_planned) for is_planned in (True, False)]
        for index, name in enumerate(THINGS)
    ]
    forces, angles, is_lost = np.split(np.array(runs), [len(HAND.contact_names), -1], axis=3)
    errors = forces - forces[:, :, :1]
    (ours, still), travel = np.sqrt(np.mean(errors**2, axis=(0, 2, 3))), angles.std(axis=2).mean(axis=(0, 2))
    tips = np.sqrt(np.mean(errors[..., np.array(HAND.contact_names) != "palm"] ** 2, axis=(0, 2, 3)))
    return {
        "grasp_force_ratio": ours / still,
        "grasp_fingertip_ratio": tips[0] / tips[1],
        "grasp_force_error_n": ours,
        "grasp_wrist_travel_ratio": travel[0] / travel[1],
        "grasp_drops": is_lost[:, 0, -1].sum(),
        "grasp_drops_held_still": is_lost[:, 1, -1].sum(),
        "record": errors,
    }


def hold(port, scene, schema, name, seed, is_planned):
    """(T, 9) the scene's rows. Planned or not, the wrist's muscles get the same commands, and the pushes."""
    planner, goal, pushes = begin_holding(port, scene, schema, name, seed)
    follower, first, scene.rows = planner.follower, port.command, []
    for push in pushes:
        if push and scene.held:
            scene.act(push)
        if is_planned:
            port.step(planner.plan(port.time, goal))
        else:
            asked = goal.at(np.array([port.time + CHANNELS.period]))[0, -len(first) :]
            port.step(np.where(goal.is_dictated, asked, first))
        follower.update(port.command, port.reading)
    rows, scene.rows = scene.rows, None
    return rows


def begin_holding(port, scene, schema, name, seed):
    """Grasp, and return the planner, its goal and each period's push. The schema is not told what it holds."""
    scene.random = np.random.default_rng(seed)
    grasp(port, scene.act, name)
    follower = Follower(schema)
    follower.follow(port.take())
    follower.recognise()
    times, angles, pushes = disturbances(seed)
    targets, weights = holding(port, angles)
    return Planner(follower), Goal(schema, targets, port.time + times, weights), pushes


def plot(axes, errors):
    sizes = np.sqrt(np.mean(errors**2, axis=3))
    for arm, (label, colour) in enumerate([("planned", "C0"), ("fingers' commands held still", "0.6")]):
        axes.plot(0.01 * np.arange(sizes[:, arm].size), sizes[:, arm].ravel(), color=colour, label=label, lw=0.8)
    axes.set(xlabel="s", ylabel="RMS change of the contact forces (N)", title=f"Holding a {', '.join(THINGS)}")
    axes.legend()
