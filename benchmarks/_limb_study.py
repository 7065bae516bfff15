"""The paper's study of seven animals, on simulated limbs: what each controller predicts, and what it really gets."""

import numpy as np
from _simulated_limbs import known, limb, muscle, squared_errors

from myoloop.errors import InputError
from myoloop.uncertainty import ForceController, Priors, Samples, fit_recruitment, sample_actively
from myoloop.uncertainty.controller import RULES
from myoloop.uncertainty.feasible import spread_forces

POINTS, TARGETS, SESSIONS = 5, 150, 6  # the last are independent sets of samples from one limb
ACCURACY, EFFORT = 1e10, 10.0  # the paper's Φ and R
PAPERS = Priors(pooled=False)  # which fits each muscle alone
SHARES = np.linspace(0.4, 1, 13)  # of the even sweep's samples, at which active sampling is scored


def commands(recruitment, rule, forces):
    controller = ForceController(recruitment, rule, ACCURACY, EFFORT)
    return [controller.command(force) for force in forces]


def until_accepted(fit):
    """A lab whose samples are refused takes them again. Return the result, and how often that was."""
    for refusals in range(10):
        try:
            return fit(), refusals
        except InputError:
            continue
    return fit(), 10


def study(seed):
    """One limb's figures, as means over its sessions. Realised errors are at targets from its true feasible space."""
    random = np.random.default_rng(seed)
    muscles, rows = limb(random), []
    truth = known(muscles)
    targets = spread_forces(truth, TARGETS, random)

    def realised(recruitment, rule="probabilistic"):
        return squared_errors(muscles, [one.levels for one in commands(recruitment, rule, targets)], targets).mean()

    def evenly():
        samples = {name: one.sweep(POINTS, random) for name, one in muscles.items()}
        return fit_recruitment(samples, PAPERS), fit_recruitment(samples)

    def past_zero():
        shares = np.linspace(0, 1, POINTS + 1)[1:]
        levels = {name: shares * one.highest for name, one in muscles.items()}
        return fit_recruitment(
            {name: Samples(own, [muscles[name].measure(x, random) for x in own]) for name, own in levels.items()}
        )

    def actively():
        steps, highest = [], {name: one.highest for name, one in muscles.items()}
        last = sample_actively(
            lambda name, level: muscles[name].measure(level, random), highest, count, watch=steps.append
        )
        return [*steps, last]

    count = POINTS * len(muscles)
    for _ in range(SESSIONS):
        ((papers, even), refusals), (steps, more) = until_accepted(evenly), until_accepted(actively)
        expected = spread_forces(papers, TARGETS, random)
        row = {
            f"predicted_{rule}": np.mean([np.trace(one.covariance) for one in commands(papers, rule, expected)])
            for rule in RULES
        }
        row |= {"deterministic": realised(even, "deterministic"), "probabilistic": realised(even)}
        row |= {"papers": realised(papers), "papers_deterministic": realised(papers, "deterministic")}
        row["past_zero"] = realised(until_accepted(past_zero)[0])
        row["active"] = [realised(steps[int(share * count + 1e-9) - count - 1]) for share in SHARES]
        rows.append(row | {"active_deterministic": realised(steps[-1], "deterministic"), "refused": refusals + more})
    return {key: np.mean([row[key] for row in rows], axis=0) for key in rows[0]} | {"known": realised(truth)}, even


def figures(limbs):
    mean = {key: np.mean([one[key] for one in limbs], axis=0) for key in limbs[0]}
    mean["deterministic"] = min(mean["deterministic"], mean["papers_deterministic"])
    errors = {
        "error_cut_pct": mean["active"][-1],
        "even_error_cut_pct": mean["probabilistic"],
        "past_zero_error_cut_pct": mean["past_zero"],
        "papers_error_cut_pct": mean["papers"],
        "active_deterministic_cut_pct": mean["active_deterministic"],
        "known_error_cut_pct": mean["known"],
    }

    def share_to_reach(error):
        """The least from which on active sampling is no worse."""
        return np.append(SHARES, np.inf)[np.flatnonzero(np.append(True, mean["active"] > error))[-1]]

    return {key: 100 * (1 - error / mean["deterministic"]) for key, error in errors.items()} | {
        "active_samples_ratio": share_to_reach(mean["probabilistic"]),
        "active_samples_ratio_past_zero": share_to_reach(mean["past_zero"]),
        "deterministic_error_n2": mean["deterministic"],
        "predicted_uncertainty_n2": mean["predicted_deterministic"],
        "predicted_cut_n2": mean["predicted_deterministic"] - mean["predicted_probabilistic"],
        "predicted_most_less_least_n2": mean["predicted_most"] - mean["predicted_least"],
        "sessions_repeated_pct": 50 * mean["refused"],
    }


def coverage(seed, is_sigmoid, limbs=30, count=11, forces=10):
    """The percent of new forces, at random levels, inside the 95% interval; and of limbs whose fit was refused."""
    random, inside = np.random.default_rng([seed, 2, is_sigmoid]), []
    for _ in range(limbs):
        muscles = [muscle(random, is_sigmoid) for _ in range(count)]
        try:
            fit = fit_recruitment({str(index): one.sweep(POINTS, random) for index, one in enumerate(muscles)})
        except InputError:
            continue
        for one, curve in zip(muscles, fit.curves.values(), strict=True):
            for level in random.uniform(0, one.highest, forces):
                low, high = curve.interval(level)
                inside.append(low <= one.measure(level, random) @ curve.direction <= high)
    return 100 * np.mean(inside), 100 * (1 - len(inside) / (limbs * count * forces))
