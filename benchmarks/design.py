"""Muscle design: the torque that a shoulder can add in every direction after its worst single rupture.

`design_muscles` redesigns examples/design/shoulder.yaml, against a symmetric layout that is tuned too. Each layout
is written to a robot file, loaded from there, and scored by convex hulls at postures that no search has seen.
"""

import itertools
import tempfile
import time
from pathlib import Path

import numpy as np
from _harness import parser, print_table, report
from matplotlib.figure import Figure
from ruamel.yaml import YAML
from scipy.optimize import differential_evolution
from scipy.spatial import ConvexHull

import myoloop
from myoloop.design import design_muscles

EXAMPLE = Path(__file__).parents[1] / "examples/design"
ROBOT, DESIGN = EXAMPLE / "shoulder.yaml", EXAMPLE / "any_rupture.yaml"
TERMS = YAML(typ="safe").load(DESIGN)
POSTURES, BUILDS, BUILD_ERROR = 2000, 10, 0.002
TRIES = 1000  # a minute and a half; the default takes 5 s, and its margin is about 5% less
BALL, BONE = 0.025, 0.015  # m, the radii in shoulder.urdf


def needs(robot, posture):
    """(2, 3) the torques that hold the arm, empty and with its load. The load's is the slope of its energy."""
    rises = [robot.tip_position(posture + step)[2] - robot.tip_position(posture - step)[2] for step in 1e-6 * np.eye(3)]
    return robot.gravity_torque(posture) + np.outer([0, TERMS["loads"]["bottle"]["mass"] * 9.81], rises) / 2e-6


def hull_margins(robot, postures):
    """(P,) the least distance from a needed torque to the hull of all that seven muscles can make."""
    is_taut, margins = np.array(list(itertools.product((False, True), repeat=7))), []
    for posture in postures:
        arms, (lower, upper), needed = (
            -robot.muscle_jacobian(posture),
            robot.tension_bounds(posture),
            needs(robot, posture),
        )
        hulls = [
            ConvexHull(np.where(is_taut, upper[left], lower[left]) @ arms[left]) for left in ~np.eye(8, dtype=bool)
        ]
        margins.append(min(-(hull.equations[:, :3] @ needed.T + hull.equations[:, 3:]).max() for hull in hulls))
    return np.array(margins)


class Wires:
    """The shoulder's straight wires in P postures, worked out by hand. Points are (8, 2, 3): on socket and arm."""

    def __init__(self, robot, postures):
        self._needs = np.array([needs(robot, posture) for posture in postures])
        frames, axes, socket = [], [], robot.posed(robot.home).data.body("socket").xmat.reshape(3, 3).copy()
        for posture in postures:
            data = robot.posed(posture).data
            frames.append(socket.T @ data.body("arm").xmat.reshape(3, 3))
            axes.append(data.xaxis @ socket)
        self._frames, self._axes = np.array(frames), np.array(axes)
        self._tensions = robot.tension_bounds(robot.home)
        self._longest_arm = robot.muscles["max_speed"].min() / robot.joints["max_speed"].max()

    def overrun(self, points):
        """The most in m by which a limit of clearance, speed or travel is passed."""
        ends, runs, arms = self._geometry(points)
        beads = ends + np.linspace(0, 1, 60)[:, None, None, None] * runs
        gaps = [np.linalg.norm(beads, axis=-1) - BALL]
        for local, side in ((beads, 1), (beads @ self._frames, -1)):
            gaps.append(np.where(side * local[..., 2] > 0, np.hypot(local[..., 0], local[..., 1]) - BONE, np.inf))
        travel = np.ptp(np.linalg.norm(runs, axis=2), axis=0).max()
        return max(
            TERMS["clearance"] - np.min(gaps), np.abs(arms).max() - self._longest_arm, travel - TERMS["max_travel"]
        )

    def margin(self, points):
        """The same as `hull_margins(...).min()`, but fast enough to search with."""
        arms, (first, second) = self._geometry(points)[2], np.triu_indices(8, 1)
        normals = np.cross(arms[:, first], arms[:, second]) + 1e-15
        normals = np.concatenate([normals, -normals], axis=1)
        normals /= np.linalg.norm(normals, axis=2, keepdims=True)
        pushes = np.maximum(*((normals @ arms.mT) * tension for tension in self._tensions))
        return (pushes.sum(axis=2) - pushes.max(axis=2) - (normals @ self._needs.mT).max(axis=2)).min()

    def _geometry(self, points):
        ends = points[:, 1] @ self._frames.mT
        runs = points[:, 0] - ends
        return ends, runs, np.cross(ends, runs / np.linalg.norm(runs, axis=2, keepdims=True)) @ self._axes.mT


def symmetric(shape):
    """Four mirrored pairs a quarter turn apart: a radius, height and angle at each end, and a turn of the whole."""
    (radii, heights, angles), turn = np.reshape(shape[:6], (2, 3)).T, shape[6]
    angles = turn + np.repeat(np.arange(4) * np.pi / 2, 2)[:, None] + np.outer(np.tile([1, -1], 4), angles)
    return np.stack(np.broadcast_arrays(radii * np.cos(angles), radii * np.sin(angles), heights), axis=-1)


def plain_symmetric(robot, seed):
    """Its wires are on the outer rims, evenly spaced on the socket. Its twist, heights and turn are tuned."""
    wires = Wires(robot, np.array(list(itertools.product(*np.linspace(*robot.joint_limits.T, 4).T))))
    socket, collar = (region["ring"] for region in TERMS["regions"].values())
    bounds = [[socket["radius"][1]] * 2, socket["along"], [np.pi / 8] * 2]
    bounds += [[collar["radius"][1]] * 2, collar["along"], (-np.pi, np.pi), (0, np.pi / 2)]

    def cost(shape):
        return 1e4 * max(wires.overrun(points := symmetric(shape)), 0) - wires.margin(points)

    return symmetric(differential_evolution(cost, bounds, popsize=12, maxiter=150, tol=1e-3, rng=seed, polish=False).x)


def built(points, folder):
    file = YAML(typ="safe").load(ROBOT) | {"skeleton": str(EXAMPLE.resolve() / "shoulder.urdf")}
    for muscle, ends in zip(file["muscles"].values(), points.tolist(), strict=True):
        muscle["path"] = [step | {"at": at} for step, at in zip(muscle["path"], ends, strict=True)]
    YAML().dump(file, folder / "built.yaml")
    return myoloop.load_robot(folder / "built.yaml")


def points_of(path):
    return np.array([[step["at"] for step in muscle["path"]] for muscle in YAML().load(path)["muscles"].values()])


def stray(points):
    """The most in m by which a point lies outside its region."""
    spans = np.array([[region["ring"]["radius"], region["ring"]["along"]] for region in TERMS["regions"].values()])
    places = np.stack([np.hypot(points[..., 0], points[..., 1]), points[..., 2]], axis=-1)
    return np.abs(places - places.clip(spans[..., 0], spans[..., 1])).max()


def main():
    args = parser(__doc__).parse_args()
    plain, random = myoloop.load_robot(ROBOT), np.random.default_rng([args.seed, 1])
    postures = random.uniform(*plain.joint_limits.T, (POSTURES, 3))
    corners = np.array(list(itertools.product(*plain.joint_limits)))
    with tempfile.TemporaryDirectory() as name:
        folder, started = Path(name), time.process_time()
        design_muscles(plain, DESIGN, tries=TRIES, seed=args.seed).save(folder / "designed.yaml")
        seconds = time.process_time() - started
        even = plain_symmetric(plain, args.seed)
        layouts = {
            "the example's": (plain, points_of(ROBOT)),
            "plain symmetric": (built(even, folder), even),
            "designed": (myoloop.load_robot(folder / "designed.yaml"), points_of(folder / "designed.yaml")),
        }

    wires, errors = Wires(plain, postures), random.normal(0, BUILD_ERROR, (BUILDS, 8, 2, 3))
    figure, rows = Figure(figsize=(7, 4.5), layout="constrained"), []
    axes = figure.subplots()
    for label, (robot, points) in layouts.items():
        margins = hull_margins(robot, postures)
        with_corners = min(margins.min(), hull_margins(robot, corners).min())
        as_built = np.mean([wires.margin(points + error) for error in errors])
        overrun = 1000 * max(wires.overrun(points), stray(points), 0.0)
        rows.append((label, margins.min(), margins.mean(), with_corners, as_built, overrun))
        axes.plot(np.linspace(0, 100, POSTURES), np.sort(margins), label=label)
    axes.set(xlabel="postures, from the weakest (%)", ylabel="margin after the worst rupture (N·m)", ylim=(0, None))
    axes.legend()
    columns = ["layout", "least", "mean", "least, with corners", "least, built 2 mm off", "past a limit (mm)"]
    print_table("Margin in N·m", columns, rows)

    drawn, base, ours = (np.array(row[1:5]) for row in rows)
    keys = "margin_gain", "mean_margin_gain", "margin_gain_with_corners", "margin_gain_as_built"
    results = dict(zip(keys, ours / base, strict=True)) | {
        "gain_over_example": ours[0] / drawn[0],
        "margin_nm": ours[0],
        "plain_margin_nm": base[0],
        "overrun_mm": rows[-1][-1],
        "design_cpu_s": seconds,
    }
    report("design", results, {"margin_gain": "≥ 2", "gain_over_example": "", "overrun_mm": "0"}, figure, args.json)


if __name__ == "__main__":
    main()
