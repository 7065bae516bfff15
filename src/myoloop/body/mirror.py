"""Completing a symmetric robot from one of its sides."""

from typing import Any

from myoloop.body.robot_file import RobotFile
from myoloop.body.yaml_file import Source

_SECTIONS = ("joints", "wraps", "muscles", "contacts")


def mirrored(file: RobotFile, source: Source) -> RobotFile:
    """Add the other side's joints, wraps, muscles and contact sensors. An entry that the file spells out is kept.

    The skeleton must be symmetric in y, with mirrored postures at equal joint angles.
    """
    whole = file.model_dump(exclude_unset=True)
    for prefixes in file.mirror.items():
        if not any(name.startswith(prefixes[0]) for section in _SECTIONS for name in whole.get(section, {})):
            raise source.error(("mirror", prefixes[0]), "no joint, wrap, muscle or contact has this prefix")
        for section in _SECTIONS:
            entries = whole.get(section, {})
            for name, entry in list(entries.items()):
                entries.setdefault(renamed(name, prefixes), _reflected(entry, prefixes))
    return RobotFile.model_validate(whole)


def renamed(name: str, prefixes: tuple[str, str]) -> str:
    written, other = prefixes
    return other + name.removeprefix(written) if name.startswith(written) else name


def _reflected(entry: dict[str, Any], prefixes: tuple[str, str]) -> dict[str, Any]:
    image = dict(entry)
    for key, value in entry.items():
        if key in ("link", "wrap"):
            image[key] = renamed(value, prefixes)
        elif key in ("at", "side", "axis"):
            image[key] = (value[0], -value[1], value[2])
        elif key == "path":
            image[key] = [_reflected(step, prefixes) for step in value]
        elif key == "pulleys":
            image[key] = {renamed(joint, prefixes): radius for joint, radius in value.items()}
    return image
