"""Reading muscles' samples from a CSV file: one row for each sample, or one column for each muscle."""

import math
import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from myoloop.csv_file import MISSING, CsvFile, plain
from myoloop.errors import InputError, unknown
from myoloop.uncertainty.columns import Columns, find_columns, is_header, muscle_and_level, require_legible
from myoloop.uncertainty.samples import MAX_MUSCLES, MAX_SAMPLES, Samples
from myoloop.uncertainty.taring import COMMON, tared

MAX_BYTES, MAX_NAME = 20_000_000, 100
_LARGEST = 1e30  # instruments write 9.9e37 for an overload
_EXPECTED = (
    "text with the columns muscle, level and force (or Fx, Fy, Fz, or torques), or with a level and one column for "
    "each muscle. Save a workbook as CSV, and name a column of levels that is called otherwise with --level"
)
_GROUPED = re.compile(r"[-−+]?[1-9]\d{0,2}[.,]\d{3}")

Note = Callable[[str], object]


def read_samples(
    path: str | PathLike[str],
    *,
    level: str | None = None,
    axes: Sequence[str] = (),
    skip: Collection[str] = (),
    tare: str = COMMON,
    note: Note = warnings.warn,
) -> tuple[dict[str, Samples], dict[str, np.ndarray]]:
    """Return each muscle's samples, and a `Recruitment`'s context that holds their `Labels`.

    `level` and `axes` name columns whose titles do not speak for themselves. `skip` names muscles, and `tare` is as for
    `tared`. `note` is told of whatever is left out or changed.
    """
    path = Path(path)
    if path.stat().st_size > MAX_BYTES:
        raise InputError(
            f"{path}: larger than the limit of {MAX_BYTES // 10**6} MB. Give one steady force for each trial"
        )
    try:  # the long form's header is the surer, so it is looked for first
        file = CsvFile(path, lambda titles: is_header(titles, level, is_long=True), _EXPECTED)
    except InputError:
        file = CsvFile(path, lambda titles: is_header(titles, level, is_long=False), _EXPECTED)
    units_line = _take_units(file, *muscle_and_level(file, level))
    columns = find_columns(file, level, axes)
    used = {columns.muscle, columns.level}.union(*columns.forces.values())
    if unused := [title.strip() for index, title in enumerate(file.titles) if index not in used and title.strip()]:
        note(f"{path}: these columns are not used: {', '.join(map(repr, unused)):.300}")
    _require_one_unit(file, units_line)
    samples = _samples(file, columns, units_line, skip, note)
    try:
        return tared(samples, tare, lambda text: note(f"{path}: {text}")), columns.labels.context()
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _take_units(file: CsvFile, muscle: int | None, level: int) -> int:
    """Move a row of units under the header into the titles, and return its line, or 0."""
    line, row = next(file.rows(), (0, []))
    if not row or row[level].lower() in MISSING or re.search(r"\d", "".join(row)):
        return 0
    if muscle is not None and row[muscle].strip("-[]()"):
        return 0
    units = [cell.strip("-[]()") for cell in row]
    file.titles = [f"{title} ({unit})" if unit else title for title, unit in zip(file.titles, units, strict=True)]
    return line


def _require_one_unit(file: CsvFile, units_line: int) -> None:
    """Where each row states its own."""
    for column, title in enumerate(file.titles):
        if re.fullmatch(r"(force_|torque_)?units?", plain(title)):
            cells = [(line, row[column]) for line, row in file.rows() if row[column] and line != units_line]
            for line, cell in cells:
                if plain(cell) != plain(cells[0][1]):
                    cause = f"{cell!r:.60} is not {cells[0][1]!r:.60}, as above. Give all the forces in one unit"
                    raise file.error(line, column, cause)


def _samples(file: CsvFile, columns: Columns, units_line: int, skip: Collection[str], note: Note) -> dict[str, Samples]:
    numbers, skipped = _Numbers(file), {_folded(name): name for name in skip}
    spellings, tables, empty = dict[str, str](), defaultdict[str, list[list[float]]](list), []
    for line, name, places, row in _entries(file, columns, units_line):
        if (key := _folded(name)) not in spellings:
            _check_name(file, line, places[0] if columns.muscle is None else columns.muscle, name, len(spellings))
        name = spellings.setdefault(key, name)
        if key in skipped:
            continue
        table, force = tables[name], [numbers.read(line, place, row[place]) for place in places]
        if all(map(math.isnan, force)):
            empty += [line] * (columns.muscle is not None)
            continue
        sample = [numbers.read(line, columns.level, row[columns.level]), *force]
        for place, value in zip((columns.level, *places), sample, strict=True):
            if math.isnan(value):
                raise file.error(line, place, "it is missing. Fill it in, or remove the row")
        if sample[0] < 0:
            raise file.error(
                line, columns.level, f"{sample[0]:g} is negative. Give its size: levels rise from 0 at rest"
            )
        if len(table) == MAX_SAMPLES:
            cause = f"{name} has more than the limit of {MAX_SAMPLES:,} samples. Give one steady force for each trial"
            raise file.error(line, None, cause)
        table.append(sample)
    numbers.require_unambiguous()
    if odd := [name for key, name in skipped.items() if key not in spellings]:
        raise InputError(f"{file.path}: cannot skip: {unknown('muscle', odd[0], spellings.values())}")
    if not tables:
        raise InputError(f"{file.path}: it holds no samples" + " of muscles that are not skipped" * bool(skip))
    if bare := [name for name, table in tables.items() if not table]:
        raise InputError(f"{file.path}: muscle {bare[0]}: too few points: it has no forces. Leave it out with --skip")
    if empty:
        note(f"{file.path}: rows that have no force are left out: {len(empty)}, from line {empty[0]} on")
    return {name: Samples((whole := np.array(table))[:, 0], whole[:, 1:]) for name, table in tables.items()}


def _entries(file: CsvFile, columns: Columns, units_line: int) -> Iterator[tuple[int, str, list[int], list[str]]]:
    """For each sample: its line, its muscle, the places of its forces, and its row."""
    for line, row in file.rows():
        for name, places in columns.forces.items() if line != units_line else ():
            if columns.muscle is None:
                yield line, name, places, row
            elif row[columns.muscle] or any(row[place] for place in places):
                yield line, " ".join(row[columns.muscle].split()), places, row


def _check_name(file: CsvFile, line: int, column: int, name: str, count: int) -> None:
    require_legible(file, line, column, name)
    if not 0 < len(name) <= MAX_NAME:
        raise file.error(line, column, f"every row needs its muscle's name, of at most {MAX_NAME} characters")
    if count == MAX_MUSCLES:
        raise file.error(line, column, f"more than the limit of {MAX_MUSCLES:,} muscles")


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


class _Numbers:
    """Reads cells, and sees that no point or comma in them could be a separator of thousands."""

    def __init__(self, file: CsvFile) -> None:
        self._file = file
        self._decimal: set[str] = set()  # the marks that some cell shows to be decimal, as 0,5 does
        self._doubtful: dict[tuple[int, str], tuple[int, str]] = {}  # by column and mark, the first such as 1,500
        self._hundreds: set[int] = set()  # the columns that have a cell such as 750

    def read(self, line: int, column: int, cell: str) -> float:
        value = self._file.number(line, column, cell)
        if abs(value) > _LARGEST:
            raise self._file.error(
                line, column, f"{cell!r:.60} is no reading. If the sensor overloaded, remove the row"
            )
        if not (mark := max(",", ".", key=cell.rfind) * ("," in cell or "." in cell)):
            if 100 <= abs(value) < 1000:
                self._hundreds.add(column)
        elif mark not in self._decimal:
            if _GROUPED.fullmatch(cell):
                self._doubtful.setdefault((column, mark), (line, cell))
            else:
                self._decimal.add(mark)
        return value

    def require_unambiguous(self) -> None:
        usual = "," if self._file.delimiter == ";" else "."
        marks = self._decimal | {mark for _, mark in self._doubtful}
        for (column, mark), (line, cell) in self._doubtful.items():
            if mark not in self._decimal and (len(marks) > 1 or mark != usual or column in self._hundreds):
                cause = f"{cell!r} could be {cell.replace(',', '.')} or {cell.replace(mark, '')}"
                raise self._file.error(
                    line, column, f"{cause}. Save it with no separator of thousands, or one more decimal"
                )
