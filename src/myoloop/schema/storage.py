"""Schema files: NumPy archives of plain arrays, which know the robot that they were learned on."""

import hashlib
import zipfile
import zlib
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from myoloop.body.robot import Robot
from myoloop.errors import InputError
from myoloop.files import replacing
from myoloop.jit import Floats

FORMAT = 1
MAX_BYTES = 2**30  # unpacked
_PROBES = 4  # postures, at which the model is compared
_LEARNED = "learned/"
_SPRING_FIELDS = ("actuator", "elastic_scale", "elastic_rate")


class Stored(NamedTuple):
    kind: str
    muscles: list[str]
    arrays: dict[str, NDArray[Any]]


def write_schema(path: str | PathLike[str], robot: Robot, kind: str, arrays: Mapping[str, NDArray[Any]]) -> None:
    postures = robot.spread_postures(_PROBES)
    header = {"format": FORMAT, "kind": kind, "robot": robot.name, "postures": postures}
    names = {"joints": robot.joint_names, "muscles": robot.muscle_names}
    entries: dict[str, Any] = header | names | _marks(robot, postures)
    with replacing(Path(path)) as draft, draft.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **entries, **{_LEARNED + key: arrays[key] for key in arrays})


def read_schema(path: str | PathLike[str], robot: Robot) -> Stored:
    """Read a file, and refuse it unless it is of this robot, to which muscles may since have been added."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise InputError(f"it unpacks to more than {MAX_BYTES // 2**20} MB")
        with np.load(path, allow_pickle=False) as archive:
            entries = dict(archive)
        if (version := int(entries["format"])) > FORMAT:
            raise InputError(f"format {version} needs a newer myoloop; this one reads format {FORMAT}")
        if difference := _difference(robot, entries):
            raise InputError(f"it was learned on another robot, {entries['robot']}: {difference}")
        learned = {key.removeprefix(_LEARNED): array for key, array in entries.items() if key.startswith(_LEARNED)}
        return Stored(str(entries["kind"]), entries["muscles"].tolist(), learned)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, IndexError) as error:
        raise InputError(f"{path}: not a body schema, or a damaged one ({type(error).__name__}: {error})") from None


def fingerprint(robot: Robot) -> str:
    """A short text, which two robots share only if they are built alike and list their parts in one order."""
    digest = hashlib.sha256(repr((robot.joint_names, robot.muscle_names)).encode())
    for mark in _marks(robot, np.linspace(robot.joint_limits[:, 0], robot.joint_limits[:, 1], _PROBES)).values():
        digest.update((mark.round(6) + 0.0).tobytes())  # which also makes −0 into 0
    return digest.hexdigest()[:16]


def _marks(robot: Robot, postures: Floats) -> dict[str, Floats]:
    """All that learned values are relative to. Limits, sensors and settings may change freely."""
    return {
        "paths": np.transpose([robot.muscle_lengths(posture) for posture in postures]),
        "springs": np.transpose([robot.muscles[field] for field in _SPRING_FIELDS]).astype(float),
        "weights": np.transpose([robot.gravity_torque(posture) for posture in postures]),
        "stops": np.array(robot.layout.coordinates.hard_limits, float),
        "homes": robot.home[:, None],
    }


def _difference(robot: Robot, entries: Mapping[str, NDArray[Any]]) -> str | None:
    joints, muscles = entries["joints"].tolist(), entries["muscles"].tolist()
    if joints != robot.joint_names:
        odd = sorted(set(joints) ^ set(robot.joint_names))
        return f"only one of the two has joint {odd[0]}" if odd else "their joints are in another order"
    if missing := [name for name in muscles if name not in robot.muscle_names]:
        return f"{robot.name} has no muscle {missing[0]}"
    marks, rows = _marks(robot, entries["postures"]), [robot.muscle_names.index(name) for name in muscles]
    for key, ours, names, what in (
        ("stops", marks["stops"], joints, "joint {} has other hard stops"),
        ("homes", marks["homes"], joints, "joint {} has another home"),
        ("paths", marks["paths"][rows], muscles, "muscle {} takes another path"),
        ("springs", marks["springs"][rows], muscles, "muscle {} has another elastic element"),
        ("weights", marks["weights"], joints, "joint {} bears another weight"),
    ):
        if not (is_same := np.isclose(ours, entries[key], rtol=1e-6, atol=1e-6).all(axis=1)).all():
            return what.format(names[is_same.argmin()])
    return None
