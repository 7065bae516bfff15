"""The page that `myoloop recruitment fit` saves."""

import warnings
from pathlib import Path

from myoloop.cli._force_plane import shown_axes
from myoloop.cli._html_page import Page
from myoloop.cli._recruitment_tables import LEGEND, curve_rows
from myoloop.cli.recruitment_plots import curves_figure, ellipses_figure, feasible_figure, maps_figure
from myoloop.settings import declared
from myoloop.uncertainty import Priors, Recruitment
from myoloop.uncertainty.labels import Labels

MOST_CURVES = 48
_FINE, _COARSE, _MANY = 24, 10, 100  # cells across a map, and the muscles from which its commands are slow


def save_report(path: Path, recruitment: Recruitment, priors: Priors, source: str) -> None:
    page, (titles, *rows) = Page(f"Recruitment curves of {source}"), curve_rows(recruitment)
    page.paragraph("This is research software. It is not for stimulating people.")
    page.table(titles, rows, fold=f"All {len(rows)} muscles")
    page.paragraph(LEGEND)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the names, in its own fonts
        _add_curves(page, recruitment)
        _add_controllers(page, recruitment)
    page.heading("Priors")
    page.paragraph("Forces are shares of each muscle's greatest, and levels of its highest.")
    stated = [(name, f"{value:g}", declared(Priors, name)[1]) for name, value in priors]
    page.table(("Prior", "Value", "Meaning"), stated, of_words=True)
    page.save(path)


def _add_curves(page: Page, recruitment: Recruitment) -> None:
    page.heading("Curves")
    page.paragraph("More samples narrow the dark band. The light one adds the noise of a single trial, which stays.")
    names, tables = recruitment.names, recruitment.tables
    if len(names) > MOST_CURVES:
        doubts = tables.model_variance.max(axis=1) / tables.mean[:, -1] ** 2
        names = [names[index] for index in sorted(doubts.argsort()[-MOST_CURVES:])]
        page.paragraph(f"These are the {MOST_CURVES} that are least certain, for their strength.")
    page.plot(curves_figure(recruitment, names))
    page.heading("Feasible force space")
    page.paragraph(
        "The shaded region holds every mean force that some levels make. Each muscle is drawn at its highest level."
    )
    page.plot(feasible_figure(recruitment))


def _add_controllers(page: Page, recruitment: Recruitment) -> None:
    page.heading("Uncertainty and effort")
    page.paragraph(
        "The deterministic controller makes each force with the least effort, and the probabilistic one with the least "
        "expected squared error. It may miss the mean to that end. These are the curves' predictions, not measurements."
    )
    axes, shown = Labels.of(recruitment).axes, shown_axes(recruitment, None)
    if len(shown) < len(axes):
        page.paragraph(f"Only {' and '.join(axes[axis] for axis in shown)} count here. The other axes are left free.")
    page.plot(maps_figure(recruitment, cells=_FINE if len(recruitment.curves) < _MANY else _COARSE))
    page.heading("Confidence")
    page.paragraph("Where 95% of each controller's forces would fall, if they were Gaussian.")
    page.plot(ellipses_figure(recruitment))
