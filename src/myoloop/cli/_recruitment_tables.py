"""The tables of `myoloop recruitment`, for the terminal and for the report."""

from collections.abc import Sequence

import numpy as np
from rich.cells import cell_len

from myoloop.uncertainty import Recruitment
from myoloop.uncertainty.labels import Labels

LEGEND = (
    "The plateau is the force at the highest level, ± the model's σ. The noise is one trial's σ there. "
    "R̂ and the effective samples (ESS) are those of the worst parameter. The last columns give the direction."
)
_MOST_AXES = 6  # of a direction that is spelled out


def curve_rows(recruitment: Recruitment) -> list[list[str]]:
    """The first row holds the titles."""
    labels = Labels.of(recruitment)
    titles = ["Muscle", "Points", labels.level("Highest"), labels.force("Plateau"), labels.force("Noise"), "R̂", "ESS"]
    rows = [[*titles, *labels.axes[:_MOST_AXES]]]
    for name, curve in recruitment.curves.items():
        _, mean, model, noise = np.array(curve.table)[:, -1]
        force = f"{figure(mean)} ± {figure(np.sqrt(model), 2)}", figure(np.sqrt(noise), 2)
        fit = f"{curve.rhat:.3f}", f"{curve.ess:.0f}", *(f"{part:+.2f}" for part in curve.direction[:_MOST_AXES])
        rows.append([name, str(len(curve.samples)), f"{curve.highest:g}", *force, *fit])
    return rows


def figure(value: float, digits: int = 3) -> str:
    """So many digits, with no exponent for 1200."""
    return f"{float(f'{value:.{digits}g}'):g}"


def print_rows(rows: Sequence[Sequence[str]]) -> None:
    """Names to the left and figures to the right. However narrow the terminal, no digit is cut."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        print(row[0] + gaps[0], *(gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True)), sep="  ")
