"""What a robot's YAML file may say."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from myoloop.settings import AnyCase, Settings, setting, versioned

FORMAT = 1
MAX_MUSCLES = 2000
EFFORT_WEIGHTS = 1e-6, 1e6


def _metres(value: float) -> float:
    if abs(value) > 10:
        raise ValueError("must be in metres and at most 10: this looks like millimetres")
    return value


Metres = Annotated[float, AfterValidator(_metres)]
Point = tuple[Metres, Metres, Metres]


class Anchor(Settings):
    """A point fixed to a link."""

    link: str = setting(..., "", "A link of the skeleton")
    at: Point = setting((0.0, 0.0, 0.0), "m", "Position in that link's frame")


class Wrap(Anchor):
    """A surface that wires slide over."""

    shape: Annotated[Literal["cylinder", "sphere"], AnyCase] = setting(..., "", "`cylinder` or `sphere`")
    radius: float = setting(..., "m", "Of the surface", 1e-4, 1)
    axis: Point = setting((0.0, 0.0, 1.0), "", "A cylinder's axis, in the link's frame")


class Contact(Anchor):
    """A sensor of the summed normal force with which things press on one link, within a sphere."""

    radius: float = setting(..., "m", "Of the sphere about `at` in which contacts count", 1e-4, 1)


class PathStep(Settings):
    """One step of a muscle's path: a via point (`link`, `at`) or a wrap (`wrap`, `side`)."""

    link: str | None = setting(None, "", "The via point's link")
    at: Point = setting((0.0, 0.0, 0.0), "m", "The via point, in that link's frame")
    wrap: str | None = setting(None, "", "An entry of `wraps`")
    side: Point | None = setting(None, "m", "A point outside the wrap, in its link's frame, on the wire's side")

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.link is None) == (self.wrap is None) or self.model_fields_set & {"at" if self.wrap else "side"}:
            raise ValueError("give either `link` and `at`, or `wrap` and `side`")
        return self


class Muscle(Settings):
    """A muscle's route and its actuator."""

    path: list[PathStep] = setting([], "", "Via points and wraps, from the actuator to the insertion")
    pulleys: dict[str, Metres] = setting({}, "m", "Instead of a path: ∂l/∂θ per joint. Negative pulls the angle up")
    length: float = setting(0.3, "m", "With pulleys: the length at the home posture", 1e-3, 10)
    winch: dict[str, Any] | None = setting(None, "", "Makes it a winch; changes to the file's `winch`")
    hill: dict[str, Any] | None = setting(None, "", "Makes it a Hill muscle; changes to the file's `hill`")
    effort_weight: float = setting(1.0, "", "Its entry in W₁: allocation spares a muscle with more", *EFFORT_WEIGHTS)

    @model_validator(mode="wrap")
    @classmethod
    def _bare_actuator(cls, given: Any, validate: Callable[[Any], Self]) -> Self:
        """`hill:` with nothing under it still chooses the actuator."""
        if isinstance(given, dict):
            given = given | {key: {} for key in ("winch", "hill") if given.get(key, {}) is None}
        return validate(given)

    @model_validator(mode="after")
    def _one_of_each(self) -> Self:
        if "length" in self.model_fields_set and not self.pulleys:
            raise ValueError("`length` goes with `pulleys`; a path has its own")
        if self.path and self.pulleys:
            raise ValueError("give `path` or `pulleys`, not both")
        if self.winch is not None and self.hill is not None:
            raise ValueError("give `winch` or `hill`, not both")
        return self


class Joint(Settings):
    """What the controller should know of a joint, beyond the skeleton. Prismatic joints use m for rad."""

    drive: Annotated[Literal["muscles", "passive", "servo"], AnyCase] | None = setting(
        None, "", "`muscles`, `passive` or `servo`; default: `muscles` if one crosses it, else `passive`"
    )
    range: tuple[float, float] | None = setting(None, "rad", "What commands may ask for; default: the hard stops")
    home: float | None = setting(None, "rad", "Where the robot starts, and its encoders are zeroed; default: 0")
    max_speed: float | None = setting(None, "rad/s", "Default: the URDF's velocity limit, or 3", 1e-3, 100)
    encoder: bool = setting(False, "", "Whether its angle is measured. A servo's always is")
    torque_weight: float = setting(1e6, "", "Its entry in W₂: allocation gives up on a joint with less first", 0, 1e9)
    spring_stiffness: float | None = setting(None, "N·m/rad", "Of a spring in the joint", 0, 1e6)
    spring_rest: float | None = setting(None, "rad", "Where that spring is relaxed")
    servo_stiffness: float = setting(20.0, "N·m/rad", "A servo's position gain", 1e-6, 1e6)
    servo_damping: float = setting(0.5, "N·m·s/rad", "A servo's velocity gain", 0, 1e5)
    servo_torque: float = setting(10.0, "N·m", "A servo's strongest torque", 1e-6, 1e6)


class Sensors(Settings):
    """Standard deviations of the sensors' noise. The estimator weighs by them, and worn bodies add them."""

    length_noise: float = setting(5e-5, "m", "Of a muscle's motor-side length", 1e-7, 0.01)
    tension_noise: float = setting(1.0, "N", "Of a tension sensor", 1e-4, 1e3)
    encoder_noise: float = setting(5e-4, "rad", "Of a joint encoder", 1e-7, 0.1)
    tip_noise: float = setting(5e-4, "m", "Of the measured position of the end effector", 0, 0.1)
    contact_noise: float = setting(0.05, "N", "Of a contact sensor", 0, 1e3)


class RobotFile(Settings):
    """The top level of a robot file."""

    format: int = setting(FORMAT, "", "The version of this format", 1)
    name: str | None = setting(None, "", "Default: the file's name")
    skeleton: str = setting(..., "", "A URDF, xacro or MJCF file, relative to this one, or a `myo-sim` model")
    xacro_args: dict[str, str | float | bool] = setting({}, "", "Values for the skeleton's `xacro:arg`s")
    floating_base: bool = setting(False, "", "Let a free-floating base move, instead of fixing it in place")
    end_effector: Anchor | None = setting(None, "", "The point that `target_point` moves")
    joints: dict[str, Joint] = setting({}, "", "By name")
    wraps: dict[str, Wrap] = setting({}, "", "By name")
    muscles: dict[str, Muscle] = Field(default={}, description="By name", max_length=MAX_MUSCLES)
    contacts: dict[str, Contact] = setting({}, "", "Contact sensors, by name")
    mirror: dict[str, str] = setting({}, "", "`{left_: right_}` copies each `left_` entry across the x-z plane")
    winch: dict[str, Any] = setting({}, "", "Settings shared by all winches")
    hill: dict[str, Any] = setting({}, "", "Settings shared by all Hill muscles")
    sensors: Sensors = setting(Sensors(), "", "Their noise")
    control: dict[str, dict[str, Any]] = setting({}, "", "Controller settings, by stage")

    @model_validator(mode="before")
    @classmethod
    def _not_from_the_future(cls, given: Any) -> Any:
        return versioned(given, FORMAT, "`skeleton:` and `muscles:`")
