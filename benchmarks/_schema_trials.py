"""What the body schema's trials share: learning online, and scoring length commands on the true body."""

import copy
from types import SimpleNamespace

import mujoco
import numpy as np

import myoloop
from myoloop.body.wear import worn
from myoloop.learning.babbling import Babbler
from myoloop.learning.collecting import babble
from myoloop.schema.body_schema import BodySchema

BODIES = 5
MOVE_TIME, BLEND_TIME, HOLD_TIME, STREAM_TIME = 2.5, 0.5, 3.0, 0.02  # s


def with_encoders(robot):
    joints = robot.joints.copy()
    joints["encoder"] = True
    return robot.variant(joints=joints)


def body_seeds(seed):
    return np.random.default_rng(seed).integers(1_000_000, size=BODIES).tolist()


def misbuilt(robot, seed):
    """A worn body with errors that a schema has no physical term for: in its wraps, and where its joints are."""
    body, random = worn(robot, seed), np.random.default_rng([seed, 2])
    model = copy.copy(body.model)
    is_wrap = np.isin(model.wrap_type, [mujoco.mjtWrap.mjWRAP_SPHERE, mujoco.mjtWrap.mjWRAP_CYLINDER])
    wraps = np.unique(model.wrap_objid[is_wrap])
    model.geom_size[wraps, 0] *= random.uniform(0.9, 1.1, len(wraps))
    model.geom_pos[wraps] += random.normal(0, 0.002, (len(wraps), 3))
    model.body_pos[model.jnt_bodyid] += random.normal(0, 0.001, (model.njnt, 3))
    model.geom_sameframe[:] = 0
    return body.variant(model=model)


def learn_online(loop, learner, seconds, babbler=None, marker=False):
    """Babble, and adopt each better schema. Return each round's recording, and the schema in force after it."""
    rounds, end = [], loop.controller.time + seconds
    for recording in babble(loop, seconds, babbler or Babbler(loop.robot, loop.controller.ticks), marker=marker):
        if recording.times[0] < end - 1.0:  # the way home does not count
            if (verdict := learner.learn(recording)) and verdict.is_better:
                loop.controller.submit(learner.schema.adoption())
            rounds.append((recording, learner.schema))
    return rounds


def minimum_jerk(seconds):
    """The share of a move that is done, and its rate, at each step of a stream."""
    s = np.arange(1, round(seconds / STREAM_TIME) + 1) * STREAM_TIME / seconds
    return zip(s**3 * (10 - 15 * s + 6 * s**2), 30 * s**2 * (1 - s) ** 2 / seconds, strict=True)


def command_errors(schema, goals, **body):
    """Where a schema's length commands truly leave the arm: the mean RMS error of its `joints` in degrees, that of its
    `hand` in mm, and how many goals the schema `refused`.

    The controller has no schema, and nothing feeds angles back. Every kind of schema is brought to each goal by the
    geometric model's commands, and then blends over to its own. Where it refuses, the geometric command stays.
    """
    robot, joints, hand, refused = schema.robot, [], [], 0
    loop, geometric = myoloop.Loop(myoloop.MujocoSimulator(robot, **body)), BodySchema(robot)

    def stream(command):
        loop.send(command)
        loop.run(STREAM_TIME - loop.backend.dt)

    def blend(first, last):
        change = last.values - first.values
        for share, rate in minimum_jerk(BLEND_TIME):
            stream(myoloop.Lengths(last.names, first.values + share * change, velocities=rate * change))

    for start, goal in zip([robot.home, *goals], goals, strict=False):
        for share, rate in minimum_jerk(MOVE_TIME):
            stream(plain := geometric.command(start + share * (goal - start), rate * (goal - start)))
        try:
            command = schema.command(goal)
        except myoloop.Refused:
            command, refused = plain, refused + 1
        blend(plain, command)
        for _ in range(round(HOLD_TIME / STREAM_TIME)):
            stream(command)
        joints.append(np.degrees(np.sqrt(np.mean((loop.backend.true_joints() - goal) ** 2))))
        hand.append(1000 * np.linalg.norm(loop.backend.data.site_xpos[robot.end_effector] - robot.tip_position(goal)))
        blend(command, plain)
    return SimpleNamespace(joints=np.mean(joints), hand=np.mean(hand), refused=refused)
