"""Force commands on worn legs with noisy muscles, and allocation that is weighted by the noise that a sweep finds.

Each leg is swept. Two fresh copies, with the same new noise, then press towards the same forces, one by each rule.
"""

import numpy as np
from _harness import parser, print_table, report
from matplotlib.figure import Figure
from scipy.optimize import lsq_linear

import myoloop
from myoloop.learning.recruitment.collecting import HeldLoop
from myoloop.learning.recruitment.press import Press
from myoloop.learning.recruitment.sweep import Sweeper
from myoloop.learning.recruitment.weights import noise_weights

LEG, RULES = myoloop.load_robot("leg"), ("deterministic", "probabilistic")
MOTOR_NOISE, RATE, FORCES = 0.05, 500.0, 40
HIGHEST = 0.35  # the level within which the model makes each force, so that every worn leg can


def strapped(seed, noise=None, motor_noise=MOTOR_NOISE):
    options = {"worn": seed, "noise": noise, "motor_noise": motor_noise}
    return myoloop.Loop(myoloop.open_backend("mujoco", LEG, rate=RATE, scene="press", **options))


def targets(random):
    """Forces that are spread evenly over those in the leg's plane, and the joint torques that they take."""
    tip, (least, most) = LEG.posed(LEG.home).site_jacobian(LEG.end_effector), LEG.tension_bounds(LEG.home)
    pulls, forces = -LEG.muscle_jacobian(LEG.home).T * (most - least), []
    while len(forces) < FORCES:
        force = random.uniform([-100, 0, -300], [100, 0, 300])
        if lsq_linear(pulls, force @ tip, (0, HIGHEST)).cost < 1e-6:
            forces.append(force)
    return np.array(forces), forces @ tip


def pressing(loop, recruitment, rule, forces):
    """The mean squared error in N² over the last 0.3 s of each force: as it was, and as it was predicted."""
    limb, press, errors = HeldLoop(loop), Press(LEG, recruitment, rule=rule), []
    for force in forces:
        made = np.mean([row.force for row in press.apply(limb, force, 1.0)[-30:]], axis=0)
        predicted = np.trace(press.predicted.covariance) + np.sum((press.predicted.mean - force) ** 2)
        errors.append([np.sum((made - force) ** 2), predicted])
    return np.mean(errors, axis=0)


def torque_variance(weights, shares, torques):
    """Σ |Gᵢ|²·(shareᵢ·fᵢ)² in (N·m)², by the simulator's true shares."""
    arms, solver = LEG.muscle_jacobian(LEG.home), myoloop.TensionSolver(*LEG.tension_bounds(LEG.home), 1e6, weights)
    return np.mean([np.sum((arms.T * shares * solver.solve(arms, torque).tension) ** 2) for torque in torques])


def trial(seed, levels, is_active):
    loop, (forces, torques) = strapped(seed), targets(np.random.default_rng(seed))
    recruitment = Sweeper(LEG, is_active=is_active, seed=seed, levels=levels).run(HeldLoop(loop)).fit()
    shares, results = loop.backend.motor_noise.shares, {}
    for rule in RULES:
        fresh = strapped(seed, seed + 1_000_000, shares)
        results[f"{rule}_n2"], results[f"{rule}_predicted_n2"] = pressing(fresh, recruitment, rule, forces)
    ideal = shares**2 * np.sum(LEG.muscle_jacobian(LEG.home) ** 2, axis=1)
    for name, weights in {
        "even": 1.0,
        "measured": noise_weights(LEG, recruitment),
        "true": ideal / ideal.max(),
    }.items():
        results[f"torque_variance_{name}"] = torque_variance(weights, shares, torques)
    return results


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--bodies", type=int, default=8)
    options.add_argument("--levels", type=int, default=5, help="of the sweep")
    options.add_argument("--active", action="store_true", help="sweep actively")
    args = options.parse_args()
    seeds = range(args.seed * args.bodies, (args.seed + 1) * args.bodies)
    trials = [trial(seed, args.levels, args.active) for seed in seeds]
    print_table("By body", ["seed", *trials[0]], [[seed, *x.values()] for seed, x in zip(seeds, trials, strict=True)])
    results = {key: float(np.mean([x[key] for x in trials])) for key in trials[0]}
    results["error_cut_pct"] = 100 * (1 - results["probabilistic_n2"] / results["deterministic_n2"])
    results["torque_variance_cut_pct"] = 100 * (
        1 - results["torque_variance_measured"] / results["torque_variance_even"]
    )
    axes = (figure := Figure(layout="constrained")).subplots()
    axes.plot(*([x[f"{rule}_n2"] for x in trials] for rule in RULES), "o")
    axes.axline((0, 0), slope=1, color="grey")
    axes.set(
        xlabel="Deterministic rule (N²)", ylabel="Probabilistic rule (N²)", title="Mean squared force error, by body"
    )
    report("press", results, dict.fromkeys(results, ""), figure, args.json)
