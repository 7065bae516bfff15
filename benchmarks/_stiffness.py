"""Variable stiffness on worn bodies: what a torque on the true elbow measures, against what was commanded."""

import numpy as np
from _schema_trials import body_seeds, learn_online, with_encoders

import myoloop
from myoloop.schema.body_schema import BodySchema
from myoloop.schema.learner import Learner

LEVELS, LEARNING_TIME = 5, 150.0
JOINT = "elbow"
POSTURE = (0.3, 0.3, 0.0, 1.2, 0.0)  # rad: the upper arm a little raised, and the forearm about level
DEFLECTION = 0.02  # rad each way, if the command is met
FRICTIONS = ("guide_friction", "gear_friction", "gear_load_friction")


class Pushed(myoloop.MujocoSimulator):
    """A simulator with an outside `torque` on the joint."""

    torque = 0.0

    def _integrate(self):
        self.data.joint(JOINT).qfrc_applied += self.torque
        super()._integrate()


def learned(robot, body):
    """Return the schema after babbling, on the body with all its friction."""
    learner = Learner(BodySchema(robot))
    learn_online(myoloop.Loop(myoloop.MujocoSimulator(robot, worn=body)), learner, LEARNING_TIME)
    return learner.schema


def standing(robot, body, schema, posture):
    loop = myoloop.Loop(Pushed(robot, worn=body))
    for friction in FRICTIONS:
        loop.backend.body.muscles[friction] = 0.0
    if schema:
        loop.send(schema.adoption())
    loop.send(myoloop.JointTrajectory(robot.joint_names, [2.0], [posture]))
    loop.run(3.0)
    return loop


def angle_under(loop, torque):
    """Ease the torque in, let the limb settle, and return the joint's mean true angle."""
    for step in np.linspace(loop.backend.torque, torque, 50):
        loop.backend.torque = step
        loop.run(0.01)
    loop.run(0.8)
    angles = []
    for _ in range(50):
        loop.run(0.01)
        angles.append(loop.backend.data.joint(JOINT).qpos[0])
    return np.mean(angles)


def sweep(robot, body, schema, posture):
    """Return (LEVELS, 2) commanded and measured stiffnesses in N·m/rad, over all that the controller offers."""
    loop, rows = standing(robot, body, schema, posture), []
    for wanted in np.geomspace(*loop.controller.variable_stiffness.range(JOINT, posture), LEVELS):
        loop.send(myoloop.JointStiffness({JOINT: wanted}))
        loop.run(3.5)
        torque = wanted * DEFLECTION
        rows.append((wanted, 2 * torque / (angle_under(loop, torque) - angle_under(loop, -torque))))
        angle_under(loop, 0.0)
    return np.array(rows)


def scored(sweeps):
    """The mean over (bodies, LEVELS, 2) of the measured range, and of the error in %."""
    commanded, measured = np.moveaxis(sweeps, -1, 0)
    return np.mean(measured.max(axis=1) / measured.min(axis=1)), 100 * np.mean(np.abs(measured / commanded - 1))


def trials(seed, schemas=None, posture=POSTURE):
    """Return the figures, and under `stiffness_sweeps` each case's (bodies, LEVELS, 2) commanded and measured.

    `schemas` are those that the bodies of `body_seeds(seed)` have learned already, if they have.
    """
    robot, bodies = with_encoders(myoloop.load_robot("arm")), body_seeds(seed)
    schemas = schemas or [learned(robot, body) for body in bodies]
    sweeps = {
        "learned": np.array([sweep(robot, *pair, posture) for pair in zip(bodies, schemas, strict=True)]),
        "unlearned": np.array([sweep(robot, body, None, posture) for body in bodies]),
    }
    results = {"stiffness_sweeps": sweeps}
    for prefix, case in (("", "learned"), ("unlearned_", "unlearned")):
        results[f"{prefix}stiffness_range"], results[f"{prefix}stiffness_error_pct"] = scored(sweeps[case])
    return results
