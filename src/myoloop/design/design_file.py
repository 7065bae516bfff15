"""What a design file may say: where points may go, and what the muscles must do."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from myoloop.body.robot_file import Metres, Point
from myoloop.body.yaml_file import Source
from myoloop.settings import AnyCase, Settings, setting, validated, versioned

FORMAT = 1


def _rising(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] > span[1]:
        raise ValueError(f"give the lower end first, not {span[0]:g} to {span[1]:g}")
    return span


def _not_negative(sizes: tuple[float, ...]) -> tuple[float, ...]:
    if min(sizes) < 0:
        raise ValueError("must not be negative")
    return sizes


def _under_a_metre(sizes: Point) -> Point:
    if max(sizes) >= 1:
        raise ValueError("must be in metres and under 1: this looks like millimetres")
    return sizes


def _not_empty(chosen: list[Any]) -> list[Any]:
    if not chosen:
        raise ValueError("name at least one, or leave the key out to mean all")
    return chosen


Span = Annotated[tuple[Metres, Metres], AfterValidator(_rising)]
Radii = Annotated[Span, AfterValidator(_not_negative)]
Range = Annotated[tuple[float, float], AfterValidator(_rising)]
Reach = Annotated[
    Point,
    BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given] * 3),
    AfterValidator(_not_negative),
    AfterValidator(_under_a_metre),
]
OneOrMore = BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given])
Some = AfterValidator(_not_empty)


class Box(Settings):
    """A block in a link's frame. A point keeps any coordinate that is left out."""

    x: Span | None = setting(None, "m", "Lowest and highest; default: as it is")
    y: Span | None = setting(None, "m", "Likewise")
    z: Span | None = setting(None, "m", "Likewise")


class Ring(Settings):
    """A tube about a line in a link's frame, such as a collar on a bone."""

    radius: Radii = setting(..., "m", "Least and greatest distance from the line")
    along: Span = setting(..., "m", "Lowest and highest position along it, from `centre`")
    axis: Annotated[Literal["x", "y", "z"], AnyCase] = setting("z", "", "The line's direction: `x`, `y` or `z`")
    centre: Point = setting((0.0, 0.0, 0.0), "m", "A point on the line")


class Region(Settings):
    """Some via points or pulleys, and where they may go."""

    muscles: Annotated[list[str], OneOrMore, Some] = setting(
        ["*"], "", "Names, or patterns such as `deltoid_*`; default: all"
    )
    link: str | None = setting(None, "", "Only their via points on this link. A `box` or `ring` needs it")
    steps: Annotated[list[int], OneOrMore, Some] | None = setting(
        None, "", "Only these steps of their paths; 0 is the first"
    )
    joint: str | None = setting(None, "", "Only their pulleys on this joint")
    within: Reach | None = setting(None, "m", "How far a point may move along each axis: one number, or x, y and z")
    box: Box | None = setting(None, "", "A block that the points stay in")
    ring: Ring | None = setting(None, "", "A tube that the points stay in")
    pulley: Radii | None = setting(None, "m", "Least and greatest radius of the pulleys. Each keeps its sign")

    @model_validator(mode="after")
    def _one_shape(self) -> Self:
        if sum(shape is not None for shape in (self.within, self.box, self.ring, self.pulley)) != 1:
            raise ValueError("give one of `within`, `box`, `ring` and `pulley`")
        if (self.box or self.ring) and self.link is None:
            raise ValueError("give the `link` in whose frame it lies")
        if self.pulley and (self.link or self.steps is not None):
            raise ValueError("pulleys are chosen by `joint`, not by `link` or `steps`")
        if self.joint and not self.pulley:
            raise ValueError("`joint` goes with `pulley`; via points are chosen by `link` or `steps`")
        return self


class Load(Settings):
    """What the world does to the robot, on top of its own weight. The parts add up."""

    mass: float = setting(0.0, "kg", "Carried at the point", 0, 1e4)
    force: tuple[float, float, float] = setting((0.0, 0.0, 0.0), "N", "On the point, in the base frame")
    torques: dict[str, float] = setting({}, "N·m", "On joints, by name")
    link: str | None = setting(None, "", "The point's link; default: the point is the end effector")
    at: Point = setting((0.0, 0.0, 0.0), "m", "The point, in that link's frame")

    @model_validator(mode="after")
    def _placed(self) -> Self:
        if "at" in self.model_fields_set and self.link is None:
            raise ValueError("`at` needs a `link`")
        return self


class DesignFile(Settings):
    """The top level of a design file."""

    format: int = setting(FORMAT, "", "The version of this format", 1)
    regions: dict[str, Region] = Field(description="By name. A point that is in several obeys the last", min_length=1)
    postures: dict[str, dict[str, float]] = Field(
        default={},
        description="By name, angles by joint, with the others at home. All postures between them count too",
        max_length=200,
    )
    ranges: dict[str, Range] = setting({}, "rad", "Instead of `postures`: by joint; default: its whole range")
    loads: dict[str, Load] = Field(default={}, description="By name. Each counts alone, as does none", max_length=50)
    rupture: bool = setting(False, "", "Whether any one muscle may be broken")
    joints: Annotated[list[str], OneOrMore] = setting([], "", "Whose torque counts; default: all that the moves affect")
    torque_scales: dict[str, Annotated[float, Field(ge=1e-3, le=1e3)]] = setting(
        {}, "", "By joint, the spare torque that it needs for each N·m of margin; default: 1"
    )
    clearance: float = setting(0.002, "m", "Between wires and the skeleton's shapes", 0, 0.1)
    joint_speed: float | None = setting(
        None, "rad/s", "At which the winches must turn each joint; default: its `max_speed`", 0, 100
    )
    max_travel: float | None = setting(None, "m", "The most wire that a spool holds; default: no limit", 1e-3, 10)
    tries: int | None = setting(
        None, "", "Layouts to start from; default: 3,000 / (muscles moved)², from 1 to 50", 1, 10_000
    )

    @model_validator(mode="before")
    @classmethod
    def _not_from_the_future(cls, given: Any) -> Any:
        return versioned(given, FORMAT, "`regions:` and `loads:`")

    @model_validator(mode="after")
    def _one_kind_of_posture(self) -> Self:
        if self.postures and self.ranges:
            raise ValueError("give `postures` or `ranges`, not both")
        return self


def read_design(design: Any, **overrides: Any) -> tuple[DesignFile, Source]:
    """Check a design file, or a dictionary of the same keys. Overrides of None are passed over."""
    source = Source(Path("design" if isinstance(design, dict) else design).expanduser())
    file = source.validate(DesignFile, design if isinstance(design, dict) else source.read_yaml())
    given = {key: value for key, value in overrides.items() if value is not None}
    return validated(DesignFile, {key: getattr(file, key) for key in file.model_fields_set} | given), source
