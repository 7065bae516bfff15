"""What the reflexes' trials share: a worn body with some reflexes on, and scores from its true state."""

from types import SimpleNamespace

import numpy as np
from scipy.optimize import linprog

import myoloop

SAMPLE_TIME = 0.05  # s


def start(robot, seed, rate=1000, only=None, **changes):
    """A loop on a worn body. With `only`, every other reflex that can be is off. `changes` are settings, by stage."""
    loop = myoloop.Loop(myoloop.MujocoSimulator(robot, rate=rate, worn=seed))
    for reflex in loop.controller.reflexes.members:
        if only is not None and reflex.name not in only and "when" in reflex.settings:
            loop.send(myoloop.Tune(reflex.name, {"when": "never"}))
    for stage, settings in changes.items():
        loop.send(myoloop.Tune(stage, settings))
    loop.run(1.0 - loop.backend.time)
    return loop


def move(loop, goal, seconds):
    loop.send(myoloop.JointTrajectory(loop.robot.joint_names, [seconds], [goal]))


def record(loop, seconds, every=SAMPLE_TIME):
    """Run, and sample the true `joints`, `tensions` and `tips`, with the joints that were `wanted`."""
    simulator, rows = loop.backend, []
    for _ in range(round(seconds / every)):
        loop.run(every)
        tip, wanted = simulator.data.site_xpos[loop.robot.end_effector], loop.controller.reference.motion[0]
        rows.append((simulator.true_joints(), simulator.actuators["tension"].copy(), tip.copy(), wanted.copy()))
    if loop.controller.stop_reason:
        raise SystemExit(f"the robot stopped: {loop.controller.stop_reason}")
    return SimpleNamespace(
        **dict(zip(("joints", "tensions", "tips", "wanted"), map(np.array, zip(*rows, strict=True)), strict=True))
    )


def excess_tension(body, posture, tensions):
    """The summed tension above the least that makes the same torque. Slack wires earn nothing: it is never negative."""
    arms = body.muscle_jacobian(posture).T
    least = linprog(
        np.ones(len(tensions)), A_eq=arms, b_eq=arms @ tensions, bounds=[(f, None) for f in body.min_tension]
    )
    return max(tensions.sum() - least.fun, 0.0)


def rms_deg(error):
    return float(np.degrees(np.sqrt(np.mean(np.square(error)))))


def cut_pct(ours, baseline):
    return 100 * (1 - np.mean(ours) / np.mean(baseline))
