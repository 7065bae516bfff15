"""The page that `myoloop learn --channels` saves: how far ahead the schema sees, and what it recognises."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from myoloop.cli._html_page import Page
from myoloop.cli._panels import STYLE
from myoloop.jit import Floats
from myoloop.learning.dynamic.assessment import overall, recognitions
from myoloop.schema.dynamic import DynamicSchema, Trace
from myoloop.schema.dynamic.trace import columns

STILL, BEFORE, AFTER = "Nothing changes", "Before", "After"
_LINES = {STILL: ("0.6", "--"), BEFORE: ("0.6", "-"), AFTER: ("#0b6bcb", "-")}
_WIDTH, _ROW, _ACROSS = 9.0, 2.3, 3  # inches, and panels
_MOST_CURVES = 4  # of a channel's entries


def error_table(schema: DynamicSchema, curves: Mapping[str, Floats]) -> list[list[str]]:
    """With its titles."""
    channels, errors = schema.channels, np.transpose([overall(each) for each in curves.values()])
    rows = [[name, *(f"{error:.3g}" for error in row)] for name, row in zip(channels.sensors, errors, strict=True)]
    return [[f"RMS error, up to {channels.network.horizon * channels.period:g} s ahead", *curves], *rows]


def save_report(
    path: Path,
    schema: DynamicSchema,
    held_out: Sequence[Trace],
    curves: Mapping[str, Floats],
    outcome: str,
    sources: Sequence[str],
) -> None:
    page, (titles, *rows) = Page(f"What {schema.robot.name} learned to predict"), error_table(schema, curves)
    page.paragraph(outcome)
    page.table(titles, rows)
    page.paragraph(f"Errors are in each channel's own unit, on {sum(x.duration for x in held_out):.0f} s held out of:")
    page.bullets(sources)
    with matplotlib.rc_context(STYLE):
        page.heading("Error against horizon")
        page.paragraph("From the readings so far, and the commands to come.")
        page.plot(_horizons(schema, curves))
        page.heading("A forecast")
        page.paragraph("From the middle of the longest part held out. Dots were read, and lines are predicted.")
        page.plot(_forecast(schema, max(held_out, key=len)))
    if len(labels := list(schema.biases)) > 1:
        page.heading("Labels")
        page.paragraph("Each one's parametric bias. Situations that behave alike lie close together.")
        rows = [[_shown(label), *(f"{value:.2f}" for value in bias)] for label, bias in schema.biases.items()]
        page.table(["Label", *(f"p{index}" for index in range(1, len(rows[0])))], rows)
        found = recognitions(schema, held_out)
        right, total = sum(names[label] for label, names in found.items()), sum(x.total() for x in found.values())
        page.paragraph(f"{right} of {total} held-out pieces, each of up to 5 s, are recognised rightly.")
        rows = [[_shown(label), *(str(names[other]) for other in labels)] for label, names in found.items()]
        page.table(["Pieces of", *(f"taken for {_shown(label)}" for label in labels)], rows)
    page.save(path)


def _shown(label: str) -> str:
    return label or "(no label)"


def _horizons(schema: DynamicSchema, curves: Mapping[str, Floats]) -> Figure:
    figure, panels = _panels(schema)
    for index, axes in enumerate(panels):
        for name, errors in curves.items():
            ahead, (colour, style) = schema.channels.period * np.arange(1, len(errors) + 1), _LINES[name]
            axes.plot(ahead, errors[:, index], style, color=colour, label=name.lower())
        axes.set(xlim=0, ylim=0)
    panels[0].legend(frameon=False, fontsize="small")
    return figure


def _forecast(schema: DynamicSchema, trace: Trace) -> Figure:
    (figure, panels), network = _panels(schema), schema.channels.network
    cut = max((len(trace) - network.horizon + network.memory) // 2, network.memory)
    past, future = trace[cut - network.memory : cut], trace[cut : cut + network.horizon]
    predicted, now = schema.simulate(future.commands, trace.label, past), past.times[-1]
    for name, axes in zip(schema.channels.sensors, panels, strict=True):
        entries = columns(name, schema.entries)
        for entry in entries[np.argsort(-np.ptp(predicted[:, entries], axis=0))[:_MOST_CURVES]]:
            (line,) = axes.plot(future.times - now, predicted[:, entry], label=schema.entries[entry].partition("/")[2])
            for part in past, future:
                axes.plot(part.times - now, part.readings[:, entry], ".", color=line.get_color(), markersize=3)
        axes.axvline(0, color="0.85", zorder=0)
        axes.legend(handles=axes.get_lines()[:-1:3], frameon=False, fontsize="x-small")
    return figure


def _panels(schema: DynamicSchema) -> tuple[Figure, list[Axes]]:
    """One for each channel."""
    names = list(schema.channels.sensors)
    rows = -(-len(names) // _ACROSS)
    figure = Figure(figsize=(_WIDTH, _ROW * rows), layout="constrained")
    grid = rows, min(len(names), _ACROSS)
    return figure, [figure.add_subplot(*grid, at, title=name, xlabel="s ahead") for at, name in enumerate(names, 1)]
