"""The via points and pulleys of a robot file that a design's regions set free."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from myoloop.body.mirror import renamed
from myoloop.body.robot import Robot
from myoloop.body.robot_file import Point, RobotFile
from myoloop.body.via_points import swinging_points
from myoloop.body.yaml_file import Source
from myoloop.design.design_file import DesignFile, Region
from myoloop.errors import unknown


@dataclass(frozen=True)
class Copy:
    """A part as it stands in MuJoCo's model. Mirroring makes several of one entry in the file."""

    muscle: int
    index: int  # of the site, or of the pulley in `wrap_prm`
    y_sign: int


@dataclass(frozen=True)
class Part:
    """One via point or pulley."""

    muscle: str
    key: int | str  # the step of the path, or the pulley's joint
    link: str | None  # a pulley has none
    start: Point  # m; a pulley's is (∂l/∂θ, 0, 0)
    copies: tuple[Copy, ...]
    region: str = ""

    @property
    def place(self) -> tuple[str | int, ...]:
        """In the robot file."""
        return "muscles", self.muscle, "path" if self.link else "pulleys", self.key

    def __str__(self) -> str:
        return f"step {self.key} of {self.muscle}" if self.link else f"the pulley of {self.muscle} on {self.key}"


def free_parts(robot: Robot, design: DesignFile, source: Source) -> list[Part]:
    """Return each part that lies in a region, with that region's name."""
    file = robot.source.validate(RobotFile, robot.source.read_yaml())
    parts, chosen = list(_written_parts(robot, file)), {}
    for name, region in design.regions.items():
        for part in _chosen_by(name, region, parts, robot, source):
            chosen[part.place] = replace(part, region=name)
    return list(chosen.values())


def _written_parts(robot: Robot, file: RobotFile) -> Iterator[Part]:
    model = robot.model
    for name, images in _images(file).items():
        if not (file.muscles[name].path or file.muscles[name].pulleys):
            continue
        rows = [(robot.muscle_names.index(image), sign) for image, sign in images]
        swinging = {site for *_, site in swinging_points(model, robot.layout.tendons[rows[0][0]])}
        steps = [(step, entry.link, entry.at) for step, entry in enumerate(file.muscles[name].path)]
        pulleys = [(joint, None, (radius, 0.0, 0.0)) for joint, radius in file.muscles[name].pulleys.items()]
        for order, (key, link, start) in enumerate([*steps, *pulleys]):
            entries = [model.tendon_adr[robot.layout.tendons[row]] + order for row, _ in rows]
            indices = model.wrap_objid[entries] if steps else entries
            if pulleys or (link and indices[0] in swinging):
                copies = (Copy(row, int(index), sign) for (row, sign), index in zip(rows, indices, strict=True))
                yield Part(name, key, link, start, tuple(copies))  # type: ignore[arg-type]


def _images(file: RobotFile) -> dict[str, list[tuple[str, int]]]:
    """For each muscle that the file spells out: itself and its mirror images, with the sign of their y."""
    origins = {name: (name, 1) for name in file.muscles}
    for prefixes in file.mirror.items():
        for name, (origin, sign) in list(origins.items()):
            origins.setdefault(renamed(name, prefixes), (origin, -sign))
    images: dict[str, list[tuple[str, int]]] = {name: [] for name in file.muscles}
    for name, (origin, sign) in origins.items():
        images[origin].append((name, sign))
    return images


def _chosen_by(name: str, region: Region, parts: list[Part], robot: Robot, source: Source) -> list[Part]:
    def matches(muscle: str, pattern: str) -> bool:
        return muscle == pattern or fnmatchcase(muscle, pattern)

    for pattern in region.muscles:
        if not (found := [muscle for muscle in robot.muscle_names if matches(muscle, pattern)]):
            raise source.error(("regions", name, "muscles"), unknown("muscle", pattern, robot.muscle_names))
        if not any(matches(part.muscle, pattern) for part in parts):
            origins = [
                part.muscle for part in parts for copy in part.copies if robot.muscle_names[copy.muscle] in found
            ]
            cause = (
                f"is a mirror image: name {origins[0]}" if origins else "needs a `path` or `pulleys` in the robot file"
            )
            raise source.error(("regions", name, "muscles"), f"{found[0]} {cause}")

    kind = "pulley" if region.pulley else "via point next to a joint"
    parts = [part for part in parts if any(matches(part.muscle, pattern) for pattern in region.muscles)]
    if not (parts := [part for part in parts if (part.link is None) == bool(region.pulley)]):
        other = "`within`, `box` or `ring`" if region.pulley else "`pulley`"
        raise source.error(("regions", name), f"these muscles have no {kind}; they need a region with {other}")
    for field, given in (("link", region.link), ("joint", region.joint), ("steps", region.steps)):
        if given is None:
            continue
        wanted = given if isinstance(given, list) else [given]
        has = [part.link if field == "link" else part.key for part in parts]
        if missing := [value for value in wanted if value not in has]:
            cause = unknown(field.removesuffix("s"), missing[0], map(str, dict.fromkeys(has)))
            raise source.error(("regions", name, field), f"these muscles have no {kind} there: {cause}")
        parts = [part for part, value in zip(parts, has, strict=True) if value in wanted]
    return parts
