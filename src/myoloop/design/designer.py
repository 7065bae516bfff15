"""From a robot and a design file to a `Design`."""

import os
from collections.abc import Iterator
from operator import attrgetter
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from myoloop.body.loading import load_robot
from myoloop.body.robot import JointDrive, Robot
from myoloop.body.yaml_file import Source
from myoloop.design.clearance import CUSHION
from myoloop.design.design_file import DesignFile, read_design
from myoloop.design.freedom import Freedom
from myoloop.design.groups import Group, joint_groups
from myoloop.design.limits import SHARE, listed
from myoloop.design.mockup import Mockup
from myoloop.design.outcome import Comparison, Design, Margin
from myoloop.design.parts import Part, free_parts
from myoloop.design.problem import Problem
from myoloop.design.rewriting import RobotText
from myoloop.design.search import Progress, Search
from myoloop.design.task import Cases, Task
from myoloop.errors import InputError
from myoloop.jit import Floats

_POSTURES = 1000  # of the task, and as many of the whole range


def design_muscles(
    robot: Robot,
    design: str | os.PathLike[str] | dict[str, Any],
    *,
    rupture: bool | None = None,
    tries: int | None = None,
    seed: int = 0,
    progress: Progress = lambda work, share: None,
) -> Design:
    """Move via points and size pulleys for the widest torque margin. `robot` is left as it is.

    `design` is a design file, or a dictionary of its keys. `rupture` and `tries` override those keys.
    """
    if seed < 0:
        raise InputError(f"the seed must be at least 0, not {seed}")
    _require_own_file(robot)
    file, source = read_design(design, rupture=rupture, tries=tries)
    task, random = Task(robot, file, source), np.random.default_rng(seed)
    groups, parts = _groups(robot, file, source, task, free_parts(robot, file, source))
    freedom, text = Freedom(parts, file, source, len(robot.muscles)), RobotText(robot.source, parts)
    with threadpool_limits(1):  # the matrices are small
        mockup = Mockup(robot, freedom, file.clearance)
        problem = Problem(mockup, groups, file, task.draw(_POSTURES, random))
        tries = file.tries or int(np.clip(3000 // freedom.is_moved.sum() ** 2, 1, 50))  # more muscles make each slower
        positions = Search(problem, robot, random).best(tries, progress)

        fresh, margins = task.draw(_POSTURES, random), []
        judged = problem.cases.joined(fresh).of_the_task()
        for layout in (freedom.written, positions):
            mockup.move(layout)
            measures = mockup.measure(judged.postures)
            margins.append([Margin(robot, group, measures, judged, task.load_names, file.rupture) for group in groups])
        notes = [*problem.limits.notes, *_caveats(robot, problem, file.rupture), *_overruns(problem, positions, fresh)]
    names = [[robot.joint_names[joint] for joint in group.joints] for group in groups]
    comparisons, inputs = list(map(Comparison, names, *margins)), [robot.source.path.resolve(), source.path.resolve()]
    return Design(robot, file.rupture, comparisons, [*notes, *_losses(comparisons)], parts, positions, text, inputs)


def _require_own_file(robot: Robot) -> None:
    """The robot is judged and its file is rewritten, so they must be one and the same."""
    path = robot.source.path
    if path.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"{path}: only the muscles of a robot file can be moved, not an MJCF's tendons")
    facts = attrgetter(
        "muscle_names", "muscles", "joints", "model.site_pos", "model.site_bodyid", "model.wrap_prm", "model.geom_pos",
        "model.geom_size", "model.body_pos", "model.body_mass",
    )  # fmt: skip
    if not all(map(np.array_equal, facts(robot), facts(load_robot(path)))):
        raise InputError(f"{path}: the file or the robot has changed since it was loaded; load it again")


def _groups(
    robot: Robot, file: DesignFile, source: Source, task: Task, parts: list[Part]
) -> tuple[list[Group], list[Part]]:
    """Return the groups whose torque counts, and the parts that bear on them."""
    is_driven, scales = robot.joints["drive"] == JointDrive.MUSCLES, np.ones(len(robot.joints))
    for name, scale in file.torque_scales.items():
        scales[task.joint(name, ("torque_scales", name))] = scale
    chosen = [task.joint(name, ("joints", index)) for index, name in enumerate(file.joints)]
    for index, joint in enumerate(chosen):
        if not is_driven[joint]:
            raise source.error(("joints", index), f"{robot.joint_names[joint]} is not driven by muscles")
    moved = np.isin(range(len(robot.muscles)), [copy.muscle for part in parts for copy in part.copies])
    if not (groups := joint_groups(robot, np.unique(chosen) if chosen else np.flatnonzero(is_driven), moved, scales)):
        raise source.error(
            ("regions",), f"none of their muscles crosses {listed(file.joints) or 'a muscle-driven joint'}"
        )
    counted = {muscle for group in groups for muscle in group.muscles.tolist()}
    return groups, [part for part in parts if any(copy.muscle in counted for copy in part.copies)]


def _caveats(robot: Robot, problem: Problem, rupture: bool) -> Iterator[str]:
    if shared := sorted({joint for group in problem.groups for joint in group.neighbours}):
        names = listed([robot.joint_names[joint] for joint in shared])
        yield f"margins are upper bounds, since they leave out what a group's muscles do to joints outside it: {names}"
    for group, survives in zip(problem.groups, problem.ruptures, strict=True):
        if rupture and not survives:
            names = listed([robot.joint_names[joint] for joint in group.joints])
            count = f"takes {2 * len(group.joints) + 1} muscles, and there are {len(group.muscles)}"
            yield f"pulling {names} every way after a rupture {count}, so they are laid out for the intact robot"


def _losses(comparisons: list[Comparison]) -> Iterator[str]:
    """Surviving a rupture, or only coming nearer to it, may be paid for with the intact robot's strength."""
    for group in comparisons:
        before, after = group.before.intact, group.after.intact
        if after < before - 0.01 * abs(before):
            names = listed(group.joints)
            yield f"with no muscle broken, the margin of {names} falls from {before:.3g} to {after:.3g} N·m"


def _overruns(problem: Problem, positions: Floats, fresh: Cases) -> Iterator[str]:
    """Limits are kept at sampled postures, so see how they fare at others."""
    excess, mockup = [], problem.mockup
    for layout in (problem.freedom.written, positions):
        mockup.move(layout)
        excess.append(problem.limits.excess(mockup.measure(fresh.postures)).max(axis=0))
    if len(past := np.flatnonzero(excess[1] > excess[0].clip(0) + 0.1)):
        names, most = listed([mockup.robot.muscle_names[muscle] for muscle in past]), excess[1][past].max()
        size = f"{1000 * CUSHION * most:.1f} mm of clearance, or {SHARE * most:.1%} of speed or travel"
        yield f"between the postures searched, these pass a limit by up to {size}: {names}"
