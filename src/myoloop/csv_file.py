"""Reading a CSV file as loggers and spreadsheets save it, so that every complaint can name its line and column."""

import csv
import io
import json
import math
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from myoloop.errors import InputError

MISSING = ("", "nan", "na", "n/a", "#n/a", "null")
_DELIMITERS = ",;\t|"
_LOWEST_HEADER = 100  # lines
_NUMBER = re.compile(r"[-−+.]*\d[\d.,eE+-]*")
_THOUSANDS = re.compile(r"[-−+]?\d{1,3}(?:([.,\s'])\d{3})+(?!\1)[.,]\d+")  # which the decimal mark shows to be so


class CsvFile:
    """The table under the first line whose titles satisfy `is_header`. Loggers write lines of their own above it."""

    def __init__(self, path: Path, is_header: Callable[[list[str]], bool], expected: str) -> None:
        content = path.read_bytes()
        self.path, self._text = path, content.decode(json.detect_encoding(content), "replace")  # by its byte-order mark
        top = list(islice(self._lines(), _LOWEST_HEADER))
        for above in range(len(top)):
            for delimiter in _DELIMITERS:
                reader = csv.reader(top[above:], delimiter=delimiter, skipinitialspace=True)  # a title may be wrapped
                try:
                    cells = next(reader, [])
                except csv.Error:
                    continue
                self.line, self.delimiter = above + reader.line_num, delimiter
                self.titles = [cell.replace("\n", " ") for cell in cells]
                if is_header(self.titles) and not any(map(self._holds_rows, cells)):
                    return
        raise InputError(f"{path}: expected {expected}")

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each line's number, and one cell for each title. Empty rows, comments and repeated headers are left out."""
        reader = csv.reader(islice(self._lines(), self.line, None), delimiter=self.delimiter, skipinitialspace=True)
        count, line = len(self.titles), self.line + 1
        try:
            for row in reader:
                if reader.line_num > line - self.line and any(map(self._holds_rows, row)):
                    raise self.error(line, None, "a quotation mark is left open, and would hide the rows below it")
                if "".join(row).strip() and row != self.titles and not (row[0].startswith("#") and len(row) < count):
                    if "".join(row[count:]).strip():
                        raise self.error(line, None, f"{len(row)} cells under {count} titles")
                    yield line, [cell.strip() for cell in row[:count]] + [""] * (count - len(row))
                line = self.line + reader.line_num + 1
        except csv.Error as error:
            raise self.error(line, None, f"not valid CSV: {error}") from None

    def number(self, line: int, column: int, cell: str) -> float:
        """With a decimal point or comma. A missing one is NaN."""
        digits = cell.replace(grouped[1], "") if (grouped := _THOUSANDS.fullmatch(cell)) else cell
        try:
            return math.nan if cell.lower() in MISSING else float(digits.replace(",", ".").replace("−", "-"))
        except ValueError:
            raise self.error(line, column, f"{cell!r:.60} is not a number") from None

    def error(self, line: int, column: int | None, cause: str) -> InputError:
        title = "" if column is None else f"{self.titles[column].strip() or f'column {column + 1}':.60}: "
        return InputError(f"{self.path}:{line}: {title}{cause}")

    def _holds_rows(self, cell: str) -> bool:
        """A note may run over several lines, but those do not hold two numbers as cells."""
        lines = (text.split(self.delimiter) for text in cell.split("\n")[1:])
        return any(sum(bool(_NUMBER.fullmatch(part.strip())) for part in parts) > 1 for parts in lines)

    def _lines(self) -> Iterator[str]:
        return io.StringIO(self._text, newline=None)


def split_title(title: str) -> tuple[str, str]:
    """Split a title such as `Biceps current (mA)` into its name and its unit."""
    name, unit = re.split(r"[(\[（]", title + "(")[:2]
    return name.strip(), unit.strip(" )]）")


def plain(text: str) -> str:
    return re.sub(r"[\W_]+", "_", text.lower()).strip("_")
