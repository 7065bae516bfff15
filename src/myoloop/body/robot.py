"""A loaded robot: its skeleton, muscles and limits, and the questions that can be asked of it."""

from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import Any

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from myoloop.body.geometry import Geometry, Layout
from myoloop.body.hill import hill_forces
from myoloop.body.ripple import Ripple
from myoloop.body.robot_file import Sensors
from myoloop.body.winch import elastic_stiffness, elastic_stretch
from myoloop.body.yaml_file import Source
from myoloop.errors import InputError
from myoloop.jit import Bools, Floats, Record, Records, inner_kernel


class Actuator(IntEnum):
    WINCH = 0
    HILL = 1


class JointDrive(IntEnum):
    MUSCLES = 0
    PASSIVE = 1
    SERVO = 2


@dataclass(frozen=True, eq=False)
class Robot:
    """M muscles on N independent joints, in SI units. Muscles make the torque τ = −Gᵀf, with G = ∂l/∂θ."""

    name: str
    muscle_names: list[str]
    muscles: Records = field(repr=False)  # (M,) `actuator`, and the settings of `Winch` or `Hill`
    joints: Records = field(repr=False)  # (N,) `drive`, `lower`, `upper`, `home`, `max_speed`, `encoder`, ...
    sensors: Sensors = field(repr=False)
    model: mujoco.MjModel = field(repr=False)
    layout: Layout = field(repr=False)
    end_effector: int | None = field(repr=False)  # a site of the model
    urdf: str | None = field(repr=False)  # the skeleton's expanded text, unless it is MJCF
    import_notes: list[str] = field(repr=False)  # what could not be carried over from the skeleton's file
    control: dict[str, dict[str, Any]] = field(repr=False)  # the file's controller settings, not yet checked
    source: Source = field(repr=False)
    ripple: Ripple | None = field(default=None, repr=False)  # only a learned body has one
    blueprint: mujoco.MjSpec | None = field(default=None, repr=False)  # of `model`, to which a scene adds objects

    @property
    def joint_names(self) -> list[str]:
        """The independent joints. Coupled ones follow them."""
        return self.layout.coordinates.names

    @property
    def contact_names(self) -> list[str]:
        """The contact sensors, in the order of the reading `contacts`."""
        is_touch = self.model.sensor_type == mujoco.mjtSensor.mjSENS_TOUCH
        return [self.model.sensor(index).name for index in np.flatnonzero(is_touch)]

    @property
    def joint_limits(self) -> Floats:
        """(N, 2) the range that commands may ask for."""
        return np.column_stack([self.joints["lower"], self.joints["upper"]])

    @property
    def home(self) -> Floats:
        """(N,) the posture in which the robot starts and its encoders are zeroed."""
        return self.joints["home"].copy()

    @property
    def min_tension(self) -> Floats:
        return self.muscles["min_tension"].copy()

    @property
    def max_tension(self) -> Floats:
        return self.muscles["max_tension"].copy()

    @property
    def has_encoded_path(self) -> Bools:
        """(M,) whether every joint that a muscle crosses has an encoder."""
        return np.bincount(self.layout.rows, ~self.joints["encoder"][self.layout.columns], len(self.muscles)) == 0

    @property
    def typical_strength(self) -> float:
        """The median of the muscles' greatest tensions, in N."""
        return float(np.median(self.max_tension))

    @property
    def base_frame(self) -> str:
        """The frame of end-effector positions: a URDF's root link, or MJCF's `world`."""
        return self.model.body(1).name if self.urdf and '<link name="world"' not in self.urdf else "world"

    def muscle_lengths(self, q: ArrayLike) -> Floats:
        """(M,) path lengths l(θ) in m."""
        return self.posed(q).lengths.copy()

    def muscle_jacobian(self, q: ArrayLike) -> Floats:
        """(M, N) G = ∂l/∂θ in m/rad."""
        return self.posed(q).dense_jacobian()

    def gravity_torque(self, q: ArrayLike) -> Floats:
        """(N,) the torque in N·m that holds θ still, against gravity and the joints' springs."""
        still, torque = np.zeros(len(self.joints)), np.zeros(len(self.joints))
        self.posed(q).inverse_dynamics(still, still, torque)
        return torque

    def tension_bounds(self, q: ArrayLike) -> tuple[Floats, Floats]:
        """(M,) the least and the most that each muscle can pull at rest in θ, in N."""
        bounds = [tension_range(muscle, x, 0.0) for muscle, x in zip(self.muscles, self.muscle_lengths(q), strict=True)]
        lower, upper = np.array(bounds).T.copy()
        return lower, upper

    def tip_position(self, q: ArrayLike) -> Floats:
        """(3,) the end effector in `base_frame`, in m."""
        if self.end_effector is None:
            raise InputError(f"robot {self.name} has no `end_effector`")
        return self.posed(q).data.site_xpos[self.end_effector].copy()

    def spread_postures(self, count: int) -> Floats:
        """(count, N) random postures over the joints' ranges, which are the same each time."""
        return np.random.default_rng(0).uniform(self.joints["lower"], self.joints["upper"], (count, len(self.joints)))

    def variant(self, **changes: Any) -> "Robot":
        """Return a copy with small changes to some fields, which keeps this one's scales and limits."""
        twin = replace(self, **changes)
        vars(twin).update({name: getattr(self, name) for name in ("leverage", "felt_mass", "length_limits")})
        return twin

    def new_geometry(self) -> Geometry:
        """Return a workspace of one's own, for use in a loop or a thread."""
        return Geometry(self.model, self.layout, self.ripple)

    def posed(self, q: ArrayLike) -> Geometry:
        """Return the robot's shared workspace at θ. The next question asked of the robot overwrites it."""
        posture = np.array(q, float)
        if posture.shape != self.joints.shape or not np.isfinite(posture).all():
            raise InputError(f"a posture of {self.name} is {len(self.joints)} finite numbers, not {q!r:.200}")
        self._workspace.update(posture)
        return self._workspace

    @cached_property
    def leverage(self) -> Floats:
        """(M,) each muscle's greatest moment arm in mid-range, in m. It turns an angle into a length of that muscle.

        A sliding joint counts as a pulley of 40 mm.
        """
        arms = np.abs(self.muscle_jacobian(self.joint_limits.mean(axis=1)))
        return (arms * np.where(self.layout.coordinates.is_angle, 1.0, 0.04)).max(axis=1, initial=1e-6)

    @cached_property
    def felt_mass(self) -> Floats:
        """(M,) the mass of skeleton in kg that each muscle may count on moving, at home, while all act at once.

        It is 1/Σⱼ|G·M⁻¹·Gᵀ|ᵢⱼ, so by Gershgorin's theorem springs of mᵢ·ω² make no mode faster than ω.
        """
        geometry = self.posed(self.home)
        jacobian = geometry.dense_jacobian()
        return 1 / (np.abs(jacobian @ np.linalg.solve(geometry.inertia(), jacobian.T)).sum(axis=1) + 1e-3)

    @cached_property
    def length_limits(self) -> Floats:
        """(M, 2) motor-side lengths in m that enclose every posture between the hard stops, at any allowed tension."""
        stops = np.array(self.layout.coordinates.hard_limits)
        lower, upper = np.minimum(stops[:, 0], self.joints["lower"]), np.maximum(stops[:, 1], self.joints["upper"])
        # Mostly near the ends of the ranges, where paths are at their strangest.
        postures = lower + (upper - lower) * np.random.default_rng(0).beta(0.3, 0.3, (100, len(lower)))
        samples = [(geometry.lengths.copy(), np.abs(geometry.jacobian)) for geometry in map(self.posed, postures)]
        lengths, arms = zip(*samples, strict=True)
        travel = np.max(arms, axis=0) * (upper - lower)[self.layout.columns] / 2
        reach = np.bincount(self.layout.rows, travel, len(self.muscles))
        middle = self.muscle_lengths((lower + upper) / 2)
        seen = np.array([middle - reach, middle + reach, *lengths])  # a wire that slips off its wrap jumps
        stretch = np.array([series_stretch(muscle, muscle["max_tension"]) for muscle in self.muscles])
        return np.column_stack([seen.min(axis=0) - stretch, seen.max(axis=0)])

    @cached_property
    def _workspace(self) -> Geometry:
        return self.new_geometry()


@inner_kernel
def series_stretch(muscle: Record, tension: float) -> float:
    """Path length less motor-side length at a steady tension, in m. A Hill muscle's tendon is rigid."""
    return elastic_stretch(muscle, tension) if muscle.actuator == Actuator.WINCH else 0.0


@inner_kernel
def in_series(muscle: Record, stiffness: float, tension: float) -> float:
    """The stiffness at the bone, in N/m, of a muscle that is controlled to that stiffness and pulls that tension."""
    if muscle.actuator != Actuator.WINCH:
        return stiffness
    elastic = elastic_stiffness(muscle, tension)
    return stiffness * elastic / (stiffness + elastic)


@inner_kernel
def tension_range(muscle: Record, length: float, velocity: float) -> tuple[float, float]:
    """The least and the most tension in N that can be asked of a muscle. A Hill muscle's move with its length."""
    if muscle.actuator == Actuator.WINCH:
        return muscle.min_tension, muscle.working_tension
    passive, active = hill_forces(muscle, length, velocity)
    lower = max(passive, muscle.min_tension)
    return lower, max(lower, min(passive + active, muscle.max_tension))
