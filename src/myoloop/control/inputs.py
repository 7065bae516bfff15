"""Everything that can be asked of the controller. Each input is plain data, and enters at a numbered tick."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

DEFAULT_SOURCE = "default"


@dataclass(frozen=True, eq=False)
class JointTrajectory:
    """Move the named joints through K waypoints. The other joints carry on.

    Attributes:
        times: (K,) rising, in s from `start`.
        positions, velocities, accelerations: (K, joints). The last two are optional.
        start: on the backend's clock; None means now.
    """

    names: Sequence[str]
    times: ArrayLike
    positions: ArrayLike
    velocities: ArrayLike | None = None
    accelerations: ArrayLike | None = None
    start: float | None = None
    source: str = DEFAULT_SOURCE

    @classmethod
    def to(cls, goal: Mapping[str, float], duration: float = 0.0, source: str = DEFAULT_SOURCE) -> "JointTrajectory":
        """One smooth move. With no duration, it is made at a gentle pace."""
        return cls(list(goal), [duration], [list(goal.values())], source=source)


@dataclass(frozen=True, eq=False)
class TargetPoint:
    """Move the end effector to a position in the robot's `base_frame`, in m. With no duration, gently."""

    position: ArrayLike
    duration: float = 0.0
    source: str = DEFAULT_SOURCE


@dataclass(frozen=True, eq=False)
class JointStiffness:
    """Make the named joints springs of so many N·m/rad, about the posture or trajectory that they are given.

    It is a torque on the joint over that joint's deflection, with the other joints free to give. It takes the place
    of any stiffness commanded for the same limbs, and lasts until another command, or a stop, `Enable` or `Reset`.
    """

    values: Mapping[str, float]
    source: str = DEFAULT_SOURCE


@dataclass(frozen=True, eq=False)
class TipStiffness:
    """The same for the end effector, in N/m: a force over the deflection along it.

    Give values for some axes of the robot's `base_frame`, as in `{"z": 300}`, or one value `along` a direction (3,).
    """

    values: Mapping[str, float] | float
    along: ArrayLike | None = None
    source: str = DEFAULT_SOURCE


@dataclass(frozen=True, eq=False)
class OrdinaryStiffness:
    """Return the limbs of the named joints to ordinary control. With no names, every limb."""

    names: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class MuscleCommand:
    """One value for each named muscle, or one for them all. It is streamed: unless repeated, it expires into a hold."""

    names: Sequence[str]
    values: ArrayLike
    source: str = DEFAULT_SOURCE


@dataclass(frozen=True, eq=False)
class Lengths(MuscleCommand):
    """Motor-side lengths in m, for f = bias + max(0, stiffness·(l − value)).

    `stiffness` (N/m) defaults to the controller's setting, and `bias` (N) to each muscle's least tension. The
    `velocities` (m/s) at which the values are changing are fed forward; without them, a wire pays out slowly.
    """

    stiffness: ArrayLike | None = None
    bias: ArrayLike | None = None
    velocities: ArrayLike = 0.0


@dataclass(frozen=True, eq=False)
class LengthRamp(MuscleCommand):
    """Change the setpoints of `Lengths` evenly from what they are, to arrive `duration` s after `start`.

    A slow controller sends one of these each period. It expires `commands.timeout` after it has arrived. `start` is
    on the backend's clock, and None means now.
    """

    stiffness: ArrayLike | None = None
    bias: ArrayLike | None = None
    duration: float = 0.1
    start: float | None = None


class Tensions(MuscleCommand):
    """Tensions in N."""


class Currents(MuscleCommand):
    """Winch currents in A."""


class Activations(MuscleCommand):
    """Activations from 0 to 1. For a winch, that spans its least to its greatest tension."""


class Contractions(MuscleCommand):
    """Levels from 0 to 1 that set a posture: a Hill muscle's activation, or how far a winch shortens a soft spring."""


@dataclass(frozen=True, eq=False)
class Twitch:
    """Set off the named muscles' stretch reflex on purpose, at strengths from 0 to 1."""

    names: Sequence[str]
    strengths: ArrayLike = 1.0
    source: str = DEFAULT_SOURCE


@dataclass(frozen=True, eq=False)
class Marker:
    """The end effector was seen at a position in the robot's `base_frame`, in m.

    `time` is when, on the backend's clock; None means now.
    """

    position: ArrayLike
    time: float | None = None


@dataclass(frozen=True, eq=False)
class Home:
    """Declare that the robot stands at its home posture with taut wires, but for the joints that `posture` names."""

    posture: Mapping[str, float] | None = None


@dataclass(frozen=True, eq=False)
class Offsets:
    """Add these (M,) values in m to the lengths that the backend reads, as an earlier homing found them.

    Attributes:
        posture: (N,) roughly where the robot is now, if that is known.
        sigma: (N,) the error in rad that they may leave in each joint.
        is_final: if false, they improve the estimate, but the robot does not count as homed.
    """

    values: ArrayLike
    posture: ArrayLike | None = None
    sigma: ArrayLike = 0.0
    is_final: bool = True


@dataclass(frozen=True, eq=False)
class Adopt:
    """Ease over to a learned body: the (P,) `deviations` of a `BodySchema`. Zeros bring back the robot file's."""

    deviations: ArrayLike


@dataclass(frozen=True, eq=False)
class EffortWeights:
    """Give the named muscles these entries in allocation's W₁, and all others the robot file's. They outlast a stop."""

    values: Mapping[str, float]


@dataclass(frozen=True)
class Enable:
    """Power the motors, and hold the present posture. Tension ramps up from zero, unless they `hold_already`."""

    hold_already: bool = False  # as those of a simulator do when it starts


@dataclass(frozen=True)
class Stop:
    """Brake, hold the spools where they are, and refuse commands until `Reset`."""

    reason: str = "stop requested"


@dataclass(frozen=True)
class Reset:
    """Release a stop and the latched motors, forget every goal, and hold the present posture."""


@dataclass(frozen=True)
class Release:
    """Lower the limb slowly until it rests, then switch the motors off."""


@dataclass(frozen=True, eq=False)
class Tune:
    """Change some settings of a stage."""

    stage: str
    changes: Mapping[str, Any]


StiffnessCommand = JointStiffness | TipStiffness | OrdinaryStiffness
Command = JointTrajectory | TargetPoint | StiffnessCommand | MuscleCommand | Twitch
Input = Command | Marker | Home | Offsets | Adopt | EffortWeights | Enable | Stop | Reset | Release | Tune
