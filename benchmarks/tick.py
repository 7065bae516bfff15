"""Our whole tick against a textbook one, on the same noisy readings of a moving robot.

Ours is timed inside the closed loop, from readings to motor currents, with the supervisor. The textbook tick has
MuJoCo's geometry, the EKF as printed (Eqs. 7–15) in NumPy, warm OSQP (Eq. 18) and the stiffness law (Eq. 19). It gets
our geometry code and reference for free, computes the geometry once a tick as we do, and solves where the paper
inverts. The two take turns in short blocks.
"""

import tempfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from _harness import parser, print_table, report
from allocation import Move, Osqp, timed
from matplotlib.figure import Figure
from ruamel.yaml import YAML

import myoloop
from myoloop.body.deviations import deviations

ROBOTS = ["arm", "leg", "myoarm", "myolegs", "humanoid", "myofullbody"]
MOVES, MOVE_TIME, BLOCK = 2, 1.0, 100


class TextbookTick:
    def __init__(self, robot: myoloop.Robot) -> None:
        self.geometry = robot.new_geometry()
        self.estimate, self.lengths = robot.home, None
        self.jacobian, self.torque = robot.muscle_jacobian(robot.home), robot.gravity_torque(robot.home)
        self.identity, self.bias = np.eye(len(robot.joints)), robot.min_tension
        self.covariance, self.process_noise = 1e-4 * self.identity, 1e-6 * self.identity
        self.sensor_noise = 1e-6 * np.eye(len(robot.muscles))
        nonzero = np.zeros(self.jacobian.shape, bool)
        nonzero[robot.layout.rows, robot.layout.columns] = True
        self.osqp = Osqp(robot, Move("", nonzero, self.jacobian[nonzero][None], self.torque[None]), tolerance=1e-5)

    def __call__(self, lengths: np.ndarray, reference: np.ndarray) -> np.ndarray:
        change = 0 * lengths if self.lengths is None else lengths - self.lengths
        predicted = self.estimate + np.linalg.lstsq(self.jacobian, change)[0]
        covariance = self.covariance + self.process_noise
        self.geometry.update(predicted)
        self.lengths, self.jacobian = lengths, self.geometry.dense_jacobian()
        spread = self.jacobian @ covariance
        gain = np.linalg.solve(spread @ self.jacobian.T + self.sensor_noise, spread).T
        self.estimate = predicted + gain @ (lengths - self.geometry.lengths)
        self.covariance = (self.identity - gain @ self.jacobian) @ covariance

        self.geometry.inverse_dynamics(reference[1], reference[2], self.torque)
        tension = self.osqp.solve(self.osqp.updates(self.jacobian, self.torque)).x[: len(lengths)]
        wanted = self.geometry.lengths + self.jacobian @ (reference[0] - predicted) - (tension - self.bias) / 20_000
        return self.bias + np.maximum(0, 20_000 * (lengths - wanted))


def measure(
    robot: myoloop.Robot, seed: int, textbook: TextbookTick | None, schema: myoloop.Adopt | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the durations of our ticks and the textbook's, in µs, while every joint moves."""
    loop, random = myoloop.Loop(myoloop.MujocoSimulator(robot, noise=seed), schema=schema), np.random.default_rng(seed)
    controller, simulator, ours, theirs = loop.controller, loop.backend, [], []
    for _ in range(MOVES):
        goal = (robot.home + random.uniform(*robot.joint_limits.T)) / 2
        loop.send(myoloop.JointTrajectory(robot.joint_names, [MOVE_TIME], [goal]))
        for _ in range(round(MOVE_TIME / simulator.dt / BLOCK)):
            block = []
            for _ in range(BLOCK):
                readings = simulator.read()
                duration, drive = timed(controller.tick, readings)
                ours.append(duration)
                block.append((readings.muscles["length"].copy(), controller.reference.motion.copy()))
                simulator.write(drive)
            theirs += [timed(textbook, *tick)[0] for tick in block] if textbook else []
    if controller.phase is not myoloop.Phase.ACTIVE:
        raise SystemExit(f"{robot.name} stopped ({controller.stop_reason}), so its ticks were not whole ones")
    return np.array(ours), np.array(theirs)


def slight_schema(robot: myoloop.Robot, seed: int) -> myoloop.Adopt:
    """A body schema with every term in use. It costs the tick as much as a learned one, and still fits this body."""
    table = deviations(robot)
    return myoloop.Adopt(table.bounded(np.random.default_rng(seed).normal(0, 0.02 * table.terms["sigma"])))


def table_row(name: str, robot: myoloop.Robot, ours: np.ndarray, theirs: np.ndarray) -> list:
    our, their = np.median(ours), np.median(theirs)
    return [name, len(robot.muscles), len(robot.joints), our, np.percentile(ours, 99), their, their / our]


def many_arms(count: int) -> myoloop.Robot:
    """The built-in arm, `count` times on one base."""
    arm = myoloop.load_robot("arm")
    one, skeleton = YAML(typ="safe").load(arm.source.path), ElementTree.fromstring(arm.urdf)

    def renamed(entry: object, prefix: str) -> object:
        if isinstance(entry, list):
            return [renamed(step, prefix) for step in entry]
        if isinstance(entry, dict):
            is_name = {key: key in ("link", "wrap") and value != "base_link" for key, value in entry.items()}
            return {key: prefix + value if is_name[key] else renamed(value, prefix) for key, value in entry.items()}
        return entry

    whole = {"name": f"{count} arms", "skeleton": "arms.urdf", "joints": {}, "wraps": {}, "muscles": {}}
    parts = [part for part in skeleton if part.tag in ("link", "joint") and part.get("name") != "base_link"]
    for part in parts:
        skeleton.remove(part)
    for prefix in (f"arm{number}_" for number in range(count)):
        for section in ("joints", "wraps", "muscles"):
            whole[section] |= {prefix + name: renamed(entry, prefix) for name, entry in one[section].items()}
        for part in (ElementTree.fromstring(ElementTree.tostring(part)) for part in parts):
            part.set("name", prefix + part.get("name"))
            for end in part.iterfind("*[@link]"):
                end.attrib = renamed(end.attrib, prefix)
            skeleton.append(part)
    with tempfile.TemporaryDirectory() as folder:
        ElementTree.ElementTree(skeleton).write(Path(folder, "arms.urdf"))
        YAML(typ="safe").dump(whole, Path(folder, "arms.yaml"))
        return myoloop.load_robot(Path(folder, "arms.yaml"))


def main() -> None:
    arguments = parser(__doc__).parse_args()
    figure, rows, results = Figure(layout="constrained"), [], {}
    axes = figure.subplots()
    for robot in map(myoloop.load_robot, ROBOTS):
        ours, theirs = measure(robot, arguments.seed, TextbookTick(robot))
        size, medians = len(robot.muscles), (np.median(ours), np.median(theirs))
        results[f"speedup_{size}"], results[f"tick_us_{size}"] = medians[1] / medians[0], medians[0]
        rows.append(table_row(robot.name, robot, ours, theirs))
        axes.plot([size], [medians[0]], "oC0", [size], [medians[1]], "sC1")
        axes.annotate(robot.name, (size, medians[1]), xytext=(4, 4), textcoords="offset points")
    robot = myoloop.load_robot("humanoid")
    ours, theirs = measure(robot, arguments.seed, TextbookTick(robot), slight_schema(robot, arguments.seed))
    rows.append(table_row("humanoid with a schema", robot, ours, theirs))
    results["tick_us_124_with_schema"] = np.median(ours)
    print_table("One tick", ["robot", "muscles", "joints", "ours, µs", "ours p99", "textbook, µs", "speedup"], rows)

    few, many = (np.median(measure(many_arms(count), arguments.seed, None)[0]) for count in (4, 40))
    results["cost_of_10x_limbs"] = many / few
    axes.set(xscale="log", yscale="log", xlabel="muscles", ylabel="median tick (µs)")
    axes.legend(["myoloop", "textbook"])
    targets = {"speedup_124": "≥ 10", "speedup_416": "≥ 20", "cost_of_10x_limbs": "about 10 (40 arms over 4)"}
    report("tick", results, targets, figure, arguments.json)


if __name__ == "__main__":
    main()
