"""Groups of muscles, which are learned one at a time (Kawaharazuka et al., III-C), and the file that lists them."""

from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import model_validator
from ruamel.yaml import YAML

from myoloop.body.robot import Robot
from myoloop.body.yaml_file import Place, Source
from myoloop.control.checks import indices
from myoloop.errors import InputError
from myoloop.files import replacing
from myoloop.jit import Floats, Ints
from myoloop.schema.schema import Groups
from myoloop.settings import Settings, setting

FORMAT = 1
REST = "rest"  # the group of the muscles that are left over
_POSTURES = 30
_NEGLIGIBLE = 0.01  # of a muscle's greatest travel


class Group(Settings):
    """What one group is made of."""

    muscles: list[str] = setting([], "", "Its muscles")
    joints: list[str] = setting([], "", "Its target joints, which bring in the muscles that move them")

    @model_validator(mode="before")
    @classmethod
    def _check_form(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise ValueError("expected `muscles:` or `joints:`, each with a list of names")
        return given


class GroupsFile(Settings):
    """The top level of a groups file."""

    format: int = setting(FORMAT, "", "The version of this format", 1, FORMAT)
    groups: dict[str, Group] = setting(..., "", "By name")


def load_groups(path: str | PathLike[str], robot: Robot) -> Groups:
    """Read a groups file. See `manual_groups`."""
    source = Source(Path(path))
    given = source.read_yaml()
    if not isinstance(given, dict):
        raise source.error((), "expected the key `groups:`")
    return _settled(robot, source.validate(GroupsFile, given).groups, source.error)


def manual_groups(robot: Robot, groups: Mapping[str, Group]) -> Groups:
    """Put each muscle in the group that names it, else in the one whose target joints move it farthest, else in `REST`.

    Of two groups that move it equally far, the first takes it.
    """
    return _settled(robot, groups, lambda place, cause: InputError(f"{'.'.join(map(str, place))}: {cause}"))


def save_groups(path: str | PathLike[str], robot: Robot, groups: Groups) -> None:
    """Write a groups file that lists every muscle."""
    group_indices(robot, groups)
    content = {"format": FORMAT, "groups": {name: {"muscles": list(names)} for name, names in groups.items()}}
    with replacing(Path(path)) as draft:
        YAML().dump(content, draft)


def group_indices(robot: Robot, groups: Groups) -> dict[str, Ints]:
    """Look up each group's muscles. Every muscle must be in exactly one."""
    index_of = {name: index for index, name in enumerate(robot.muscle_names)}
    members = {group: indices("muscle", names, index_of) for group, names in groups.items()}
    counts = np.bincount(np.concatenate([np.zeros(0, int), *members.values()]), minlength=len(index_of))
    if (counts != 1).any():
        odd = int(np.argmax(counts != 1))
        raise InputError(f"muscle {robot.muscle_names[odd]} is in {counts[odd]} groups, and must be in one")
    return members


def group_joints(robot: Robot, groups: Groups) -> dict[str, list[str]]:
    """The joints that each group's muscles move. Neighbouring groups may share some."""
    moves, names = travels(robot) > 0, np.array(robot.joint_names)
    return {group: names[moves[rows].any(axis=0)].tolist() for group, rows in group_indices(robot, groups).items()}


def travels(robot: Robot) -> Floats:
    """(M, N) how far each joint's whole range moves each muscle, in m, or 0 where that is negligible."""
    arms = np.mean([np.abs(robot.muscle_jacobian(q)) for q in robot.spread_postures(_POSTURES)], axis=0)
    travel = arms * np.ptp(robot.joint_limits, axis=1)
    return np.where(travel > _NEGLIGIBLE * travel.max(axis=1, keepdims=True), travel, 0.0)


def _settled(robot: Robot, groups: Mapping[str, Group], error: Callable[[Place, str], InputError]) -> Groups:
    def looked_up(group: str, kind: str, names: list[str], known: list[str]) -> Ints:
        try:
            return indices(kind, names, {name: i for i, name in enumerate(known)}) if names else np.zeros(0, int)
        except InputError as problem:
            raise error(("groups", group, f"{kind}s"), str(problem)) from None

    if not groups:
        raise error(("groups",), "give one or more groups")
    travel, owners, claims = travels(robot), [REST] * len(robot.muscles), np.zeros(len(robot.muscles))
    for name, group in groups.items():
        claim = travel[:, looked_up(name, "joint", group.joints, robot.joint_names)].sum(axis=1)
        for muscle in looked_up(name, "muscle", group.muscles, robot.muscle_names):
            if np.isinf(claims[muscle]):
                raise error(("groups", name, "muscles"), f"{robot.muscle_names[muscle]} is also in {owners[muscle]}")
            claim[muscle] = np.inf
        for muscle in np.flatnonzero(claim > claims):
            owners[muscle], claims[muscle] = name, claim[muscle]
    members: dict[str, list[str]] = {name: [] for name in groups}
    for muscle_name, owner in zip(robot.muscle_names, owners, strict=True):
        members.setdefault(owner, []).append(muscle_name)
    for name, muscles in members.items():
        if not muscles:
            raise error(("groups", name), "is left with no muscle: list `muscles`, or `joints` that no other group has")
    return members
