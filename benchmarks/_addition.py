"""Adding an elbow flexor to a worn arm that has learned its body.

The arm learns for 150 s, makes some random moves and a heavy lift, and saves its schema. A flexor, as worn as the
rest, is then added to the same body and to its file. It loads that schema, learns for 60 s, and does the same.

The biceps bears the peak, since the load bends the shoulder too. So the flexor is a second head of the biceps. One that
crosses only the elbow is reported beside it.
"""

import copy
import tempfile
from pathlib import Path

import numpy as np
from _reflex_trials import move, record, rms_deg
from _schema_trials import body_seeds, learn_online, with_encoders

import myoloop
from myoloop.body.wear import worn
from myoloop.schema import BodySchema, Learner, load_schema

LOAD, LIFT_TIME = 3.0, 2.0  # kg in the hand, and s
FLEXORS = {
    "": """
  biceps_short:
    path:
      - {link: base_link, at: [0.055, 0.19, 1.045]}
      - {wrap: humeral_head}
      - {link: upper_arm, at: [0.03, -0.015, -0.13]}
      - {wrap: trochlea, side: [0.06, 0, 0.03]}
      - {link: ulna, at: [0.02, -0.02, -0.05]}
""",
    "elbow_only_": """
  brachioradialis:
    path:
      - {link: upper_arm, at: [0.02, 0.03, -0.18]}
      - {wrap: trochlea, side: [0.06, 0, 0.03]}
      - {link: ulna, at: [0.02, 0.02, -0.08]}
""",
}


def strengthened(robot, flexor, folder):
    """Load a copy of the robot's file with one more muscle."""
    file, path = robot.source.path, folder / "stronger_arm.yaml"
    path.write_text(file.read_text().replace("skeleton: ", f"skeleton: {file.parent.resolve()}/") + flexor)
    return myoloop.load_robot(path)


def without_the_last_muscle(body, robot):
    """The same worn body, as it was before that muscle was added."""
    model, count = copy.copy(robot.model), len(robot.muscles)
    model.body_mass[:], model.body_inertia[:] = body.model.body_mass, body.model.body_inertia
    for site in range(model.nsite):
        model.site_pos[site], model.site_sameframe[site] = body.model.site(model.site(site).name).pos, 0
    return robot.variant(model=model, muscles=body.muscles[:count].copy())


def work(schema, seconds, body, seed):
    """Learn, move and lift. Return the schema, the tracking error in degrees, and the lift's tensions."""
    robot = schema.robot
    loop, learner = myoloop.Loop(myoloop.MujocoSimulator(robot, worn=body, noise=seed)), Learner(schema)
    loop.send(schema.adoption())
    learn_online(loop, learner, seconds)
    loop.run(3.0)
    errors = []
    for goal in np.random.default_rng([seed, 4]).uniform(*robot.joint_limits.T, (15, len(robot.joints))):
        move(loop, goal, 2.0)
        errors.append((run := record(loop, 2.5)).joints - run.wanted)
    move(loop, robot.home, 2.0)
    loop.run(2.5)
    loop.backend.attach_payload(LOAD)
    loop.run(2.0)
    loop.send(myoloop.JointTrajectory.to({"elbow": 2.0}, LIFT_TIME))
    return learner.schema, rms_deg(errors), record(loop, LIFT_TIME + 1.0, every=0.01).tensions


def trial(flexor, seed):
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        file, plain = Path(folder) / "arm.npz", myoloop.load_robot("arm")
        arm, stronger = with_encoders(plain), with_encoders(strengthened(plain, flexor, Path(folder)))
        for body_seed in body_seeds(seed):
            body = worn(stronger, body_seed)
            schema, error, tensions = work(BodySchema(arm), 150, without_the_last_muscle(body, arm), body_seed)
            schema.save(file)
            _, new_error, new_tensions = work(load_schema(file, stronger), 60, body, body_seed)
            rows.append((tensions.max(), new_tensions.max(), error, new_error))
    peak, new_peak, error, new_error = np.mean(rows, axis=0)
    return {
        "addition_peak_cut_pct": 100 * (1 - new_peak / peak),
        "addition_error_ratio": new_error / error,
        "peak_before": peak,
        "peak_after": new_peak,
        "error_before_addition_deg": error,
    }


def trials(seed):
    return {kind + key: value for kind, flexor in FLEXORS.items() for key, value in trial(flexor, seed).items()}
