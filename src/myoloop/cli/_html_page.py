"""One self-contained HTML page of text, tables and plots. Whatever it is given stays text."""

import io
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from myoloop.cli._options import require_writable
from myoloop.errors import InputError
from myoloop.files import replacing

_OPENING = '<!DOCTYPE html>\n<meta charset="utf-8"><meta name="generator" content="myoloop">\n'
_STYLE = """\
body { font: 15px/1.5 system-ui, sans-serif; color: #222; max-width: 60em; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse } svg { max-width: 100%; height: auto }
th, td { padding: 0.2em 1em 0.2em 0; text-align: right; border-bottom: 1px solid #ddd }
tr :first-child, .words td, .words th { text-align: left; vertical-align: top }
td { overflow-wrap: anywhere } .words td:not(:last-child) { white-space: nowrap }
summary { cursor: pointer; color: #0b6bcb }"""
_DPI = 144  # of what a plot has rasterised
_LONGEST_OPEN = 30  # rows


class Page:
    def __init__(self, title: str) -> None:
        self._parts = [_OPENING, f"<style>{_STYLE}</style>", _tagged("title", title), _tagged("h1", title)]

    def heading(self, text: str) -> None:
        self._parts.append(_tagged("h2", text))

    def paragraph(self, text: str) -> None:
        self._parts.append(_tagged("p", text))

    def bullets(self, items: Iterable[str]) -> None:
        self._parts.append(f"<ul>{_tagged('li', *items)}</ul>")

    def table(
        self, titles: Sequence[str], rows: Iterable[Sequence[str]], of_words: bool = False, fold: str = ""
    ) -> None:
        """If it is long, it is folded away under the text `fold`, where that is given."""
        lines = [_tagged("th", *titles), *(_tagged("td", *row) for row in rows)]
        table = f"<table{' class=words' * of_words}>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"
        is_folded = fold and len(lines) > _LONGEST_OPEN
        self._parts.append(f"<details>{_tagged('summary', fold)}{table}</details>" if is_folded else table)

    def plot(self, figure: Figure) -> None:
        drawing = io.StringIO()
        with matplotlib.rc_context({"svg.fonttype": "none"}):  # so that names can be searched for
            metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
            figure.savefig(drawing, format="svg", dpi=_DPI, metadata=metadata)
        self._parts.append("<svg" + drawing.getvalue().partition("<svg")[2])

    def save(self, path: Path) -> None:
        with replacing(path) as draft:
            draft.write_text("\n".join(self._parts), "utf-8", "replace")


def checked_report(path: Path) -> Path:
    """Refuse now a report that could not be saved at the end, or would replace a file that myoloop did not write."""
    if path.suffix != ".html":
        raise InputError(f"{path}: the report's name must end in .html")
    require_writable(path, may_exist=True)
    if path.exists():
        with path.open("rb") as file:
            if file.read(len(_OPENING)) != _OPENING.encode():
                raise InputError(f"{path}: it exists already, and is no report; choose another name with --report")
    return path


def _tagged(tag: str, *texts: str) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)
