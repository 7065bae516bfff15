"""Which columns of a sheet hold the muscle, the level and the forces, going by their titles."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from myoloop.csv_file import CsvFile, plain, split_title
from myoloop.errors import unknown
from myoloop.uncertainty.labels import Labels
from myoloop.uncertainty.samples import MAX_AXES

# Patterns of plain titles. Of each pair, the second counts only where no title fits the first.
_MUSCLE = r"muscles?(_?(name|id|label))?", r"name|channel|electrode|actuator|motor|tendon"
_LEVEL = (
    r"((stim[a-z]*|activation|muscle|command|input)_)?(levels?|activation)",
    r"\w+_(levels?|activation)|"
    r"(stim[a-z]*_?)?(amplitude|amp|intensity|current|voltage|pressure|pulse_?width)|stim[a-z]*|command|input|u|pwm|duty",
)
_COMPONENT = r"(?:(.*?)_)??(?:(?:f|force)_?([xyz])|([xyz])(?:_?force)?)"
_FORCE, _TORQUE = r"(.*_)?(f|forces?|tension|load)(_.*)?", r"(.*_)?(torques?|moment|tau|τ)(_.*|\d+|[xyz])?|[tm]_?[xyz]"
_STATISTIC = r"(.*_)?(sd|std|stdev|sem|var|err|error|peak|mean|total|norm|magnitude|raw|baseline|rest)(_.*)?"
_BOOKKEEPING = r"|t|no|id|index|row|unnamed_\d+|(time|timestamp|date|trial|rep|repeat|repetition|run|sample|step)(_.*)?"
_NO_MUSCLE = r"(.*_)?(levels?|amplitude|current|voltage|pressure|pulse_?width|length|angle|position|temp|temperature)"
_REMARKS = r"notes?|comments?|remarks?"
_FORCE_UNIT, _TORQUE_UNIT = r"[mk]?n|newtons?|lbf|k?gf", r"[mk]?n_?[cm]?m"
_UNIT_AT_END = re.compile(r"(.+?)(?:[ _]|\s*/\s*)([mk]?N(?:[·*. ]?m)?|[mµμu]A|mV|kPa|%)")
_LONG_FORM = "give one row for each sample, with the columns muscle, level and forces"


class Columns(NamedTuple):
    """Places among the titles.

    Attributes:
        muscle: None in the wide form.
        forces: each muscle's, in the order of the axes. In the long form, the one key is "".
    """

    muscle: int | None
    level: int
    forces: dict[str, list[int]]
    labels: Labels


def is_header(titles: list[str], level: str | None, is_long: bool) -> bool:
    """A title that a spreadsheet has padded with empty cells is no header, nor is a setting such as `Current, 5`."""
    keys = [key for key in map(_key, titles) if key]
    if len(keys) < 2 or any(key.replace("_", "").isdigit() for key in keys):
        return False
    has_level = _matching(keys, re.escape(_key(level)) if level else "|".join(_LEVEL))
    return bool(has_level and (not is_long or _matching(keys, "|".join(_MUSCLE))))


def muscle_and_level(file: CsvFile, level: str | None) -> tuple[int | None, int]:
    muscle = _only(file, _MUSCLE, "muscle", "Rename one of them")
    place = _named(file, level) if level else _only(file, _LEVEL, "level", "Choose one with --level")
    assert place is not None  # or this would be no header
    return muscle, place


def find_columns(file: CsvFile, level: str | None, axes: Sequence[str]) -> Columns:
    muscle, place = muscle_and_level(file, level)
    others = {index: _key(title) for index, title in enumerate(file.titles) if index not in (muscle, place)}
    if muscle is None:
        if axes:
            raise file.error(file.line, None, f"--axes needs a column `muscle`: {_LONG_FORM}")
        forces, names = _wide(file, others)
    else:
        chosen = [_named(file, axis) for axis in axes] or _long(file, others)
        if len({*chosen} & {*others}) < len(chosen) or len(chosen) > MAX_AXES:
            raise file.error(file.line, None, f"the axes must be at most {MAX_AXES} columns of their own, each once")
        forces, names = {"": chosen}, tuple(_parts(file.titles[index])[0] for index in chosen)
    used = [index for own in forces.values() for index in own]
    for index in (place, *used):
        require_legible(file, file.line, index, file.titles[index])
    units = {index: unit for index in used if (unit := _parts(file.titles[index])[1])}
    first, unit = next(iter(units.items()), (0, ""))
    for index, other in units.items():
        if plain(other).replace("_", "") != plain(unit).replace("_", ""):
            cause = f"it is in {other}, and `{file.titles[first]}` in {unit}. Give all the forces in one unit"
            raise file.error(file.line, index, cause)
    return Columns(muscle, place, forces, Labels(names, unit, _parts(file.titles[place])[1]))


def require_legible(file: CsvFile, line: int, column: int, text: str) -> None:
    if "\ufffd" in text:
        raise file.error(line, column, f"{text!r:.60} is not UTF-8. Save the file as `CSV UTF-8`")
    if not "".join(text.split()).isprintable():
        raise file.error(line, column, f"{text!r:.60} holds a character that cannot be shown")


def _long(file: CsvFile, keys: dict[int, str]) -> list[int]:
    """Force components come in the order x, y, z, and torques in the file's."""
    units = {index: plain(_parts(file.titles[index])[1]) for index in keys}
    torques = [i for i, key in keys.items() if re.fullmatch(_TORQUE, key) or re.fullmatch(_TORQUE_UNIT, units[i])]
    forces = [
        index
        for index, key in keys.items()
        if index not in torques and (re.fullmatch(_FORCE, key) or re.fullmatch(_FORCE_UNIT, units[index]))
    ]
    axes = {index: axis for index, key in keys.items() if index not in torques and (axis := _axis(key))}
    components = {i: axis for i, axis in axes.items() if i in forces or re.fullmatch(r"(.*_)?(f|force)_?.", keys[i])}
    if not (components or forces or torques):  # beside any of those, a bare x is a position
        components = {index: axis for index, axis in axes.items() if keys[index] == axis and not units[index]}
    found = sorted(components, key=components.__getitem__) or forces
    if not found + torques:
        raise file.error(file.line, None, "no column is called force, Fx, Fy, Fz or a torque. Name them with --axes")
    meanings = [components.get(index, "") for index in found] or [keys[index] for index in torques]
    is_mixed = len(torques) > 1 and any(re.fullmatch(_STATISTIC, keys[index]) for index in torques)
    if (found and torques) or is_mixed or len({*meanings}) < len(meanings):
        cause = f"{_listed(file, found + torques)} may not be the axes of one force. Choose those that are with --axes"
        raise file.error(file.line, None, cause)
    angles = [index for index, key in keys.items() if re.fullmatch(r"(force_)?(angle|direction|theta)", key)]
    if angles and found and not components:
        cause = f"if this is the force's direction, give Fx and Fy instead. If not, add --axes {keys[found[0]]}"
        raise file.error(file.line, angles[0], cause)
    return found or torques


def _wide(file: CsvFile, keys: dict[int, str]) -> tuple[dict[str, list[int]], tuple[str, ...]]:
    """Titles such as `biceps (N)`, or `biceps Fx` and `biceps Fy`."""
    muscles, spellings = defaultdict[str, dict[str, int]](dict), dict[str, str]()
    keys = {index: key for index, key in keys.items() if not re.fullmatch(f"{_BOOKKEEPING}|{_REMARKS}", key)}
    with_unit = [index for index in keys if _parts(file.titles[index])[1]]
    for index, key in keys.items():
        axis, name = _axis(key), _parts(file.titles[index])[0]
        name = re.sub(
            rf"(?i)(^|[\W_]+)(((f|force)[\W_]?)?{axis or '(?!)'}(.?force)?|force|tension)$|^force[\W_]+", "", name
        )
        if not name or re.fullmatch(f"{_TORQUE}|{_STATISTIC}", key):
            raise file.error(file.line, index, f"no column is called `muscle`, and this names none: {_LONG_FORM}")
        if with_unit and index not in with_unit:
            cause = f"is it a muscle's force? `{file.titles[with_unit[0]]}` has a unit. Give it one too, or remove it"
            raise file.error(file.line, index, cause)
        if re.fullmatch(_NO_MUSCLE, plain(name)):
            raise file.error(file.line, index, "it would be read as a muscle's force. Remove it, or rename it if it is")
        if muscles[spellings.setdefault(name.casefold(), name)].setdefault(axis, index) != index:
            raise file.error(file.line, index, "that column is given twice")
    if not muscles:
        raise file.error(file.line, None, f"no column holds forces: {_LONG_FORM}")
    first, axes = next((name, sorted(own)) for name, own in muscles.items())
    for name, own in muscles.items():
        if sorted(own) != axes or ("" in own and len(own) > 1):
            raise file.error(file.line, max(own.values()), f"{name} and {first} need the same axes, of x, y and z")
    names = tuple(f"F{axis}" if axis else "force" for axis in axes)
    return {name: [own[axis] for axis in axes] for name, own in muscles.items()}, names


def _only(file: CsvFile, patterns: Sequence[str], what: str, advice: str) -> int | None:
    for pattern in patterns:
        if found := _matching([_key(title) for title in file.titles], pattern):
            if len(found) > 1:
                raise file.error(file.line, None, f"{_listed(file, found)} could each be the {what}. {advice}")
            return found[0]
    return None


def _named(file: CsvFile, name: str) -> int:
    keys = [_key(title) for title in file.titles]
    found = [index for index, title in enumerate(file.titles) if title.strip() == name]
    if not (found := found or _matching(keys, re.escape(_key(name)))):
        raise file.error(file.line, None, unknown("column", name, (_parts(title)[0] for title in file.titles)))
    if len(found) > 1:
        raise file.error(file.line, found[1], "that column is given twice")
    return found[0]


def _parts(title: str) -> tuple[str, str]:
    """The name and the unit, also of `Fx / N` and `level_mA`."""
    name, unit = split_title(title.lstrip("# ")[:200])
    ending = None if unit else _UNIT_AT_END.fullmatch(name)
    return (ending[1].strip(" /"), ending[2]) if ending else (name, unit)


def _key(title: str) -> str:
    return plain(_parts(title)[0])


def _axis(key: str) -> str:
    found = re.fullmatch(_COMPONENT, key)
    return (found[2] or found[3]) if found else ""


def _matching(keys: Sequence[str], pattern: str) -> list[int]:
    return [index for index, key in enumerate(keys) if re.fullmatch(pattern, key)]


def _listed(file: CsvFile, places: Sequence[int]) -> str:
    return ", ".join(f"`{file.titles[index].strip():.60}`" for index in places[:12])
