"""Reading the muscles' currents and housing temperatures from a CSV file or a ROS 2 bag."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from myoloop.bags.topics import CURRENTS, TEMPERATURES
from myoloop.csv_file import CsvFile, plain, split_title
from myoloop.errors import InputError, unknown
from myoloop.estimation.thermal_fit import Samples
from myoloop.jit import Floats

Recording = dict[tuple[str, str], Samples]  # by muscle, and "current" or "temperature"

_TOPICS = {CURRENTS: ("current", "effort"), TEMPERATURES: ("temperature", "position")}
_UNITS = {"time": {"s": 1.0, "ms": 1e-3}, "current": {"a": 1.0, "ma": 1e-3}, "temperature": {"c": 1.0, "degc": 1.0}}
_LONGEST_GAP = 10.0  # s, over which the heat would be a guess


def is_bag(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in (".mcap", ".db3")


def read_recording(
    path: Path, muscles: Sequence[str], namespace: str | None, note: Callable[[str], object]
) -> Recording:
    recording = _of_bag(path, muscles, namespace, note) if is_bag(path) else _of_csv(path, muscles)
    if not recording:
        raise InputError(f"{path}: it holds no readings")
    for (muscle, quantity), (times, _) in recording.items():
        if (gaps := np.diff(times)).max(initial=0) > _LONGEST_GAP:
            gap, after = gaps.max(), times[gaps.argmax()] - times[0]
            raise InputError(
                f"{path}: {muscle}: no {quantity} for {gap:g} s, from {after:g} s on; "
                f"give times in seconds, and a reading at least every {_LONGEST_GAP:g} s"
            )
    return recording


def _of_bag(path: Path, muscles: Sequence[str], namespace: str | None, note: Callable[[str], object]) -> Recording:
    from myoloop.bags.cadence import RESTARTED, Cadence, flaws  # a CSV file needs no rosbags
    from myoloop.bags.messages import JOINT_STATE
    from myoloop.bags.reading import CUT_SHORT, reading_bag
    from myoloop.bags.tables import Table, arranged, rounds

    rows, cadences = defaultdict[str, list[Floats]](list), defaultdict[str, Cadence](Cadence)
    with reading_bag(path) as bag:
        if (prefix := bag.prefix_of(CURRENTS, namespace)) is None or prefix + TEMPERATURES not in bag.topics:
            raise InputError(f"it needs one robot's {CURRENTS} and {TEMPERATURES}")
        for found in rounds(bag, prefix, dict.fromkeys(_TOPICS, JOINT_STATE)):
            for table in (each for each in found if isinstance(each, Table)):
                if odd := sorted({*table.names}.difference(muscles)):
                    raise InputError(f"{prefix}{table.topic}: {unknown('muscle', odd[0], muscles)}")
                quantity, field = _TOPICS[table.topic]
                cadences[table.topic].add(table.times)
                if field in table.fields:
                    values = arranged(table.fields[field], table.names, (*muscles,))
                    rows[quantity].append(np.column_stack([table.times, values]))
        if any(cadence.restarts for cadence in cadences.values()):
            raise InputError(RESTARTED)
    for flaw in [CUT_SHORT] * bag.is_cut_short + [*flaws(cadences)]:
        note(f"{path}: {flaw}")
    recording = {}
    for quantity, parts in rows.items():
        whole = np.vstack(parts)
        times, *columns = whole[np.argsort(whole[:, 0], kind="stable")].T
        for muscle, values in zip(muscles, columns, strict=True):
            if (is_read := np.isfinite(values)).any():
                recording[muscle, quantity] = Samples(times[is_read], values[is_read])
    return recording


def _of_csv(path: Path, muscles: Sequence[str]) -> Recording:
    expected = "a bag, or UTF-8 text with the columns time, MUSCLE_current, MUSCLE_temperature"
    file = CsvFile(path, lambda titles: {_parse_title(title)[1] for title in titles} >= _UNITS.keys(), expected)
    columns, series = _columns(f"{path}:{file.line}", file.titles, muscles), defaultdict(list)
    clock, tick = columns.pop(("", "time"))
    for line, row in file.rows():
        if not math.isfinite(time := tick * _time(file, line, clock, row[clock])):
            raise file.error(line, None, "the time is missing")
        for key, (column, scale) in columns.items():
            if math.isfinite(value := scale * file.number(line, column, row[column])):
                series[key].append((time, value))
    return {key: Samples(*np.transpose(sorted(rows))) for key, rows in series.items()}


def _columns(place: str, titles: list[str], muscles: Sequence[str]) -> dict[tuple[str, str], tuple[int, float]]:
    """Return the index and the scale of each column that is needed, by muscle and quantity."""
    columns, names = {}, {plain(muscle): muscle for muscle in muscles}
    for index, (title, (name, quantity, unit)) in enumerate(zip(titles, map(_parse_title, titles), strict=True)):
        if not quantity or (name not in names and quantity == "temperature" and name in ("ambient", "air", "room")):
            continue
        if quantity != "time" and name not in names:
            raise InputError(f"{place}: {title}: {unknown('muscle', name, muscles)}")
        if unit and unit not in _UNITS[quantity]:
            raise InputError(f"{place}: {title}: give times in s or ms, currents in A or mA, and temperatures in °C")
        if (key := (names.get(name, ""), quantity)) in columns:
            raise InputError(f"{place}: {title}: that column is given twice")
        columns[key] = index, _UNITS[quantity].get(unit, 1.0)
    return columns


def _parse_title(title: str) -> tuple[str, str, str]:
    """Split a title such as `Biceps current (mA)` into muscle, quantity and unit. Other columns have no quantity."""
    words, unit = map(plain, split_title(title))
    if words in ("time", "timestamp", "t"):
        return "", "time", unit
    name, _, last = words.rpartition("_")
    return name, {"current": "current", "temperature": "temperature", "temp": "temperature"}.get(last, ""), unit


def _time(file: CsvFile, line: int, column: int, cell: str) -> float:
    if ":" in cell:
        with suppress(ValueError):
            moment = datetime.fromisoformat(cell)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return file.number(line, column, cell)
