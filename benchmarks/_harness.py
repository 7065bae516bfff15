"""What every benchmark shares: its options, its table, its plot and its JSON line."""

import argparse
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure
from rich.console import Console
from rich.table import Table

RESULTS = Path("results")


def parser(description: str) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    options.add_argument("--seed", type=int, default=0, help="draws the worn bodies, targets and noise")
    options.add_argument("--json", action="store_true", help="end with the results as one line of JSON")
    return options


def print_table(title: str, columns: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    table = Table(*columns, title=title)
    for row in rows:
        table.add_row(*(f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row))
    Console(width=140, markup=False).print(table)


def report(name: str, results: Mapping[str, float], targets: Mapping[str, str], plot: Figure, as_json: bool) -> None:
    """Print each target beside its measured figure, and save the plot."""
    print_table(name, ["key", "measured", "target"], [(key, results[key], target) for key, target in targets.items()])
    RESULTS.mkdir(exist_ok=True)
    plot.savefig(RESULTS / f"{name}.png", dpi=130)
    print(f"Saved {RESULTS / name}.png")
    if as_json:
        print(json.dumps({key: float(value) for key, value in results.items()}))
