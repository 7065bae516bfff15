"""The two-muscle toy of the paper's Fig. 2, on simulated data. It saves two pictures in results/.

Muscle 1 is weak and steady. Muscle 2 is stronger and noisy, and was never sampled on its rise. The deterministic
controller prefers muscle 2. The probabilistic one keeps it off for as long as it can, and then turns it fully on.
"""

from pathlib import Path

import numpy as np
from scipy.special import expit

from myoloop.cli.recruitment_plots import curves_figure, levels_figure
from myoloop.uncertainty import ForceController, Samples, fit_recruitment

ACCURACY, EFFORT = 100.0, 1.0  # Φ and R


def toy(seed=0):
    random = np.random.default_rng(seed)

    def sampled(levels, plateau, steepness, middle, noise):
        levels = np.repeat(levels, 5)
        mean = plateau * expit(steepness * (levels - middle))
        return Samples(levels, random.normal(mean, 0.05 + noise * mean))

    first = sampled(np.linspace(0, 1, 11), plateau=10, steepness=10, middle=0.55, noise=0.01)
    second = sampled([0, 0.05, 0.1, 0.7, 0.85, 1], plateau=12, steepness=25, middle=0.4, noise=0.08)
    return fit_recruitment({"muscle 1": first, "muscle 2": second}, seed=seed)


if __name__ == "__main__":
    recruitment = toy()
    for rule in ("deterministic", "probabilistic"):
        controller = ForceController(recruitment, rule, ACCURACY, EFFORT)
        print(rule)
        for force in (3, 6, 9, 12, 15, 18):
            levels, mean, covariance, _ = controller.command(force)
            made = f"{mean[0]:5.2f} ± {covariance[0, 0] ** 0.5:.2f} N"
            print(f"  {force:2} N: levels {levels[0]:.2f} and {levels[1]:.2f} make {made}")
    Path("results").mkdir(exist_ok=True)
    curves_figure(recruitment).savefig("results/two_muscles_curves.png")
    levels_figure(recruitment, accuracy=ACCURACY, effort=EFFORT).savefig("results/two_muscles.png")
    print("The pictures are results/two_muscles_curves.png and results/two_muscles.png.")
