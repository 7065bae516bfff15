"""Tension allocation against OSQP and DAQP, along moving postures and torques at 1 kHz.

Ours is timed through `TensionSolver.solve`: the scan of a dense G, the solve, the feasibility test and the result.
The baselines are timed on their own calls alone. Their inputs are put into the form they want beforehand.
`speedup` is over OSQP as it comes, at a tolerance of 1e-5. `speedup_hasty` is over OSQP set to stop sooner.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from time import perf_counter
from types import SimpleNamespace

import daqp
import numpy as np
import osqp
from _harness import parser, print_table, report
from matplotlib.figure import Figure
from scipy import sparse

import myoloop

ROBOTS = ["myoarm", "myolegs", "humanoid", "myofullbody"]
LOADS = ["within reach", "gravity and pushes", "far beyond reach"]
TORQUE_WEIGHT = 1e6
MOVES_PER_LOAD, TICKS_PER_MOVE, TICK = 3, 400, 1e-3
SAMPLE_EVERY = 40  # ticks between the slow measurements: cold starts, DAQP and the converged reference


@dataclass
class Move:
    """A stretch of ticks. G is stored as its values wherever it is ever nonzero."""

    load: str
    nonzero: np.ndarray
    values: np.ndarray
    torques: np.ndarray

    def ticks(self, every: int = 1) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for values, torque in zip(self.values[::every], self.torques[::every], strict=True):
            jacobian = np.zeros(self.nonzero.shape)
            jacobian[self.nonzero] = values
            yield jacobian, torque


def draw_move(robot: myoloop.Robot, load: str, rng: np.random.Generator) -> Move:
    """Swing every joint over 80% of its range, while every load swings too, each at its own 0.2 to 1 Hz."""
    time = TICK * np.arange(TICKS_PER_MOVE)[:, None]

    def waves(count: int) -> np.ndarray:
        return np.sin(2 * np.pi * (rng.uniform(0.2, 1, count) * time + rng.random(count)))

    limits, lower, span = robot.joint_limits, robot.min_tension, robot.max_tension - robot.min_tension
    postures = limits.mean(axis=1) + 0.4 * np.ptp(limits, axis=1) * waves(len(limits))
    jacobians = np.array([robot.muscle_jacobian(posture) for posture in postures])
    if load == "within reach":
        torques = -np.einsum("tmn,tm->tn", jacobians, lower + span * 0.25 * (1 + waves(len(lower))))
    else:
        joint_strength = span @ np.abs(jacobians) / 2
        pushes = (0.1 if load == "gravity and pushes" else 1.5) * joint_strength * waves(len(limits))
        torques = np.array([robot.gravity_torque(posture) for posture in postures]) + pushes
    nonzero = jacobians.any(axis=0)
    return Move(load, nonzero, jacobians[:, nonzero], torques)


class Osqp:
    """The sparse slack form: min fᵀf + w rᵀr with Gᵀf − r = −τ. It is set up once, then updated and warm-started."""

    def __init__(self, robot: myoloop.Robot, move: Move, tolerance: float, **settings: float) -> None:
        self.n_muscles, n_joints = move.nonzero.shape
        self.nonzero, self.bounds = move.nonzero, (robot.min_tension, robot.max_tension)
        cost = sparse.diags(np.r_[np.ones(self.n_muscles), np.full(n_joints, TORQUE_WEIGHT)], format="csc")
        blocks = [
            [sparse.csc_matrix(move.nonzero.T, dtype=float), -sparse.eye(n_joints)],
            [sparse.eye(self.n_muscles), None],
        ]
        constraints = sparse.bmat(blocks, format="csc")
        constraints.sort_indices()
        self.entries = constraints.data.copy()
        self.is_moment_arm = (constraints.indices < n_joints) & (self.entries > 0)
        first = self.updates(*next(move.ticks()))
        constraints.data[:] = first["Ax"]
        settings |= {"eps_abs": tolerance, "eps_rel": tolerance, "verbose": False}
        self.solver = osqp.OSQP()
        self.solver.setup(cost, np.zeros(cost.shape[0]), constraints, first["l"], first["u"], **settings)

    def updates(self, jacobian: np.ndarray, torque: np.ndarray) -> dict[str, np.ndarray]:
        self.entries[self.is_moment_arm] = jacobian[self.nonzero]
        return {"Ax": self.entries, "l": np.r_[-torque, self.bounds[0]], "u": np.r_[-torque, self.bounds[1]]}

    def solve(self, updates: dict[str, np.ndarray]) -> SimpleNamespace:
        self.solver.update(**updates)
        return self.solver.solve(raise_error=False)

    def follow(self, ticks: Iterator[tuple[np.ndarray, np.ndarray]]) -> tuple[list[float], list[np.ndarray]]:
        """Return each tick's duration in µs, and its tensions."""
        solves = [timed(self.solve, self.updates(*tick)) for tick in ticks]
        return [duration for duration, _ in solves], [result.x[: self.n_muscles] for _, result in solves]


def timed(function: Callable, *arguments: object) -> tuple[float, object]:
    """Return the call's duration in µs, and its result."""
    start = perf_counter()
    result = function(*arguments)
    return 1e6 * (perf_counter() - start), result


def converged_tension(robot: myoloop.Robot, move: Move, jacobian: np.ndarray, torque: np.ndarray) -> np.ndarray:
    """Run OSQP to 1e-11 and polish. Its adaptive step can stall, so each failure is tried again from another step."""
    for rho in [0.1, 10.0, 1e3, 1e-3, 1e5]:
        reference = Osqp(robot, move, tolerance=1e-11, max_iter=200_000, polishing=True, rho=rho)
        result = reference.solve(reference.updates(jacobian, torque))
        if result.info.status == "solved":
            return result.x[: len(jacobian)]
    raise SystemExit(f"OSQP did not converge on {robot.name}, so there is no reference to compare with")


def time_daqp(robot: myoloop.Robot, jacobian: np.ndarray, torque: np.ndarray) -> float:
    """DAQP is dense, so it gets the form with f alone and simple bounds."""
    n_muscles = len(jacobian)
    hessian = np.eye(n_muscles) + TORQUE_WEIGHT * jacobian @ jacobian.T
    linear, no_rows = TORQUE_WEIGHT * jacobian @ torque, np.zeros((0, n_muscles))
    sense = np.zeros(n_muscles, np.int32)
    return timed(daqp.solve, hessian, linear, no_rows, robot.max_tension, robot.min_tension, sense)[0]


def measure(robot: myoloop.Robot, move: Move) -> dict[str, np.ndarray]:
    """Return durations in µs, errors in N and flags. Each warm series leaves out its first, cold, solve."""
    new_solver = partial(myoloop.TensionSolver, robot.min_tension, robot.max_tension, TORQUE_WEIGHT)
    solver = new_solver()
    our_times, ours = zip(*(timed(solver.solve, *tick) for tick in move.ticks()), strict=True)
    osqp_times, theirs = Osqp(robot, move, tolerance=1e-5).follow(move.ticks())
    # Testing for the end sooner and more loosely makes OSQP faster than its defaults, and less accurate.
    hasty = Osqp(robot, move, tolerance=1e-5, check_termination=10, check_dualgap=False)
    hasty_times, _ = hasty.follow(move.ticks())

    samples = list(move.ticks(SAMPLE_EVERY))
    exact = [converged_tension(robot, move, *tick) for tick in samples]

    def errors(tensions: list[np.ndarray]) -> np.ndarray:
        return np.abs(np.array(tensions[::SAMPLE_EVERY]) - exact).max(axis=1)

    def time_cold_start(jacobian: np.ndarray, torque: np.ndarray) -> float:
        solver.forget()
        return timed(solver.solve, jacobian, torque)[0]

    return {
        "ours": np.array(our_times[1:]),
        "osqp": np.array(osqp_times[1:]),
        "osqp_hasty": np.array(hasty_times[1:]),
        "ours_cold": np.array([time_cold_start(*tick) for tick in samples]),
        "ours_first": np.array([timed(new_solver().solve, *samples[0])[0]]),
        "osqp_cold": np.array(osqp_times[:1]),
        "daqp": np.array([time_daqp(robot, *tick) for tick in samples]),
        "error": errors([result.tension for result in ours]),
        "osqp_error": errors(theirs),
        "feasible": np.array([result.feasible for result in ours]),
    }


def pooled(series: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {key: np.concatenate([one[key] for one in series]) for key in series[0]}


def summarise(series: dict[str, np.ndarray]) -> dict[str, float]:
    medians = {f"{key}_us": np.median(series[key]) for key in ["ours", "osqp"]}
    return {
        **medians,
        "speedup": medians["osqp_us"] / medians["ours_us"],
        "speedup_hasty": np.median(series["osqp_hasty"]) / medians["ours_us"],
        "feasible_pct": 100 * series["feasible"].mean(),
        **{f"{key}_n": series[key].max() for key in ["error", "osqp_error"]},
        **{f"{key}_p99_us": np.percentile(series[key], 99) for key in ["ours", "osqp"]},
        **{f"{key}_worst_us": series[key].max() for key in ["ours", "osqp", "ours_cold"]},
        **{f"{key}_us": np.median(series[key]) for key in ["ours_cold", "ours_first", "osqp_cold", "daqp"]},
    }


def plot(by_robot: dict[str, dict[str, np.ndarray]]) -> Figure:
    figure = Figure(figsize=(3.2 * len(by_robot), 3.2), layout="constrained")
    for axes, (name, series) in zip(figure.subplots(1, len(by_robot), sharey=True), by_robot.items(), strict=True):
        for key, label in {
            "ours": "myoloop",
            "ours_cold": "myoloop, cold",
            "osqp": "OSQP",
            "daqp": "DAQP, cold",
        }.items():
            axes.ecdf(series[key], label=label)
        axes.set(title=name, xscale="log", xlabel="solve time (µs)")
    figure.axes[0].set_ylabel("share of solves")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--robots", nargs="+", default=ROBOTS, help="built-in names or robot files")
    arguments = options.parse_args()
    rng = np.random.default_rng(arguments.seed)

    by_robot, summaries = {}, {}
    for name in arguments.robots:
        robot = myoloop.load_robot(name)
        by_load = [
            pooled([measure(robot, draw_move(robot, load, rng)) for _ in range(MOVES_PER_LOAD)]) for load in LOADS
        ]
        by_robot[name] = pooled(by_load)
        for load, series in zip([*LOADS, "all"], [*by_load, by_robot[name]], strict=True):
            summaries[name, load] = summarise(series)

    keys = list(summaries[name, "all"])
    warm = [[*case, *(summary[key] for key in keys[:7])] for case, summary in summaries.items()]
    print_table("Warm solves: medians, and the largest errors", ["robot", "load", *keys[:7]], warm)
    tails = [[key, *(summaries[name, "all"][key] for name in by_robot)] for key in keys[7:]]
    print_table("Worst cases and cold starts; a first call also analyses G's sparsity", ["", *by_robot], tails)

    results = {f"{name}_{key}": value for name in by_robot for key, value in summaries[name, "all"].items()}
    results["speedup_min"] = min(results[f"{name}_speedup"] for name in by_robot)
    results["max_error_n"] = max(results[f"{name}_error_n"] for name in by_robot)
    report("allocation", results, {"speedup_min": "≥ 8", "max_error_n": "≤ 0.01"}, plot(by_robot), arguments.json)


if __name__ == "__main__":
    main()
