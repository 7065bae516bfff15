"""Recruitment curves from five points a muscle, and force commands on seven simulated limbs.

See `_limb_study`, `_sampler_speed` and `_solver_speed` for the methods.
"""

from concurrent.futures import ProcessPoolExecutor

import _limb_study
import _sampler_speed
import _solver_speed
import numpy as np
from _harness import parser, report
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

LIMBS = 7
TARGETS = {
    "ess_speedup": "≥ 10",
    "coverage_pct": "92–98",
    "error_cut_pct": "≥ 50",
    "optimality_gap_pct": "≤ 1",
    "solve_speedup": "≥ 50",
    "active_samples_ratio": "≤ 0.7",
}


def draw(limbs):
    plot = Figure(figsize=(14, 4.5), layout="constrained")
    predicted, realised, active = plot.subplots(1, 3)
    rules = ["deterministic", "probabilistic", "most", "least"]
    predicted.plot(rules, [[one[f"predicted_{rule}"] for one in limbs] for rule in rules], "o-", alpha=0.6)
    predicted.set(ylabel="N²", title="Predicted uncertainty of each simulated limb")
    rows = [[one["deterministic"], one["probabilistic"], one["active"][-1], one["known"]] for one in limbs]
    realised.plot([*rules[:2], "sampled actively", "true curves"], np.transpose(rows), "o-", alpha=0.6)
    realised.set(ylabel="N²", title="Realised squared error")
    active.plot(_limb_study.SHARES, np.mean([one["active"] for one in limbs], axis=0), "o-", label="active")
    active.axhline(np.mean(rows, axis=0)[1], color="0.5", label="the whole even sweep")
    active.set(xlabel="share of the sweep's samples", ylabel="N²", title="Realised squared error", ylim=0)
    active.legend()
    return plot


def main():
    options = parser(__doc__).parse_args()
    seeds = [[options.seed, 0, index] for index in range(LIMBS)]
    with threadpool_limits(1):
        with ProcessPoolExecutor() as pool:
            covered = pool.map(_limb_study.coverage, [options.seed] * 2, [True, False])
            limbs, fits = zip(*pool.map(_limb_study.study, seeds), strict=True)
            (sigmoid, refused), (other, others_refused) = covered
        results = {
            "coverage_pct": sigmoid,
            "other_shape_coverage_pct": other,
            "fits_refused_pct": max(refused, others_refused),
        }
        results |= _limb_study.figures(limbs) | _sampler_speed.trials(options.seed)
        results |= _solver_speed.figures(np.vstack(list(map(_solver_speed.trial, fits, seeds))))
    report(
        "uncertainty", results, TARGETS | {key: "" for key in results if key not in TARGETS}, draw(limbs), options.json
    )


if __name__ == "__main__":
    main()
