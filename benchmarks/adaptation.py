"""A worn arm with encoders loses a muscle, and gains one. See `_rupture` and `_addition` for the methods."""

import _addition
import _rupture
from _harness import parser, report
from matplotlib.figure import Figure

TARGETS = _rupture.TARGETS | {"addition_peak_cut_pct": "≥ 25", "addition_error_ratio": "≤ 1.2"}


def main():
    options = parser(__doc__).parse_args()
    rupture = _rupture.trials(options.seed)
    results = rupture.results | _addition.trials(options.seed)

    plot = Figure(figsize=(14, 4.5), layout="constrained")
    delays, errors, peaks = plot.subplots(1, 3)
    _rupture.plot(rupture, delays, errors)
    bars = {"before": "peak_before", "a second biceps": "peak_after", "at the elbow only": "elbow_only_peak_after"}
    peaks.bar(list(bars), [results[key] for key in bars.values()], color=["0.6", "C0", "C0"])
    peaks.set(ylabel="peak tension (N)", title=f"Lifting {_addition.LOAD:g} kg with an added flexor")
    report("adaptation", results, TARGETS | {key: "" for key in results if key not in TARGETS}, plot, options.json)


if __name__ == "__main__":
    main()
