"""The questions that a schema answers, worked out on a body at rest."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import least_squares

from myoloop.body.robot import Actuator, JointDrive, Robot, series_stretch, tension_range
from myoloop.body.winch import elastic_tension
from myoloop.control.allocation import SparseAllocator
from myoloop.control.arbiter import Arbiter
from myoloop.control.checks import indices, numbers, within
from myoloop.control.inputs import Lengths
from myoloop.errors import Refused
from myoloop.jit import Floats, Records, kernel
from myoloop.schema.samples import Samples
from myoloop.schema.schema import COMMAND_STIFFNESS, Rest
from myoloop.schema.wires import wires

_SLIDING = 0.002  # m/s, at which a wire meets half of its friction
_TRIES = 5  # the allocator takes no more steps at a time than a tick has room for
_SPARE = 0.3  # of the least tension: above it, a muscle is a spring both ways


class Statics:
    """l = g(θ) − n(f) ties the three together, and −Gᵀf = τ(θ) says which of them can last."""

    def __init__(self, body: Robot) -> None:
        self._body, self._geometry = body, body.new_geometry()
        self._index_of = {name: index for index, name in enumerate(body.muscle_names)}
        self._is_winch = body.muscles["actuator"] == Actuator.WINCH
        self._is_pulled = body.joints["drive"] == JointDrive.MUSCLES
        self._still, self._torque = np.zeros((2, len(body.joints)))
        self._allocator = SparseAllocator.of(body)

    def lengths(self, posture: ArrayLike, tensions: ArrayLike, drags: ArrayLike) -> Floats:
        return self._body.muscle_lengths(posture) - self._stretches(tensions, drags)

    def tensions(self, posture: ArrayLike, lengths: ArrayLike, drags: ArrayLike) -> Floats:
        """A Hill muscle's is NaN: its length says nothing of it."""
        muscles, stretches = self._body.muscles, self._body.muscle_lengths(posture) - self._masked(lengths)
        at_bone = [elastic_tension(*pair, 0.0) for pair in zip(muscles, np.nan_to_num(stretches), strict=True)]
        sensed = at_bone * (1 + muscles["guide_friction"] * self._drags(drags))
        return np.where(self._is_winch & np.isfinite(stretches), sensed, np.nan)

    def posture(self, lengths: ArrayLike, tensions: ArrayLike, drags: ArrayLike) -> Floats:
        paths, geometry = self._masked(lengths) + self._stretches(tensions, drags), self._geometry
        is_used = np.isfinite(paths) & ((np.asarray(tensions) > self._body.min_tension / 2) | ~self._is_winch)
        posture, (lower, upper) = self._body.joint_limits.mean(axis=1), self._stops()
        for _ in range(50):
            geometry.update(posture)
            rows = geometry.dense_jacobian()[is_used]
            step = np.linalg.solve(
                rows.T @ rows + 1e-8 * np.eye(len(posture)), rows.T @ (paths - geometry.lengths)[is_used]
            )
            posture, last = np.clip(posture + np.clip(step, -0.5, 0.5), lower, upper), posture
            if np.abs(posture - last).max() < 1e-7:
                break
        return posture

    def command(self, posture: ArrayLike, velocity: ArrayLike, without: Sequence[str], stiffness: float) -> Lengths:
        """l_ref = g(θ) − n(f) − (f_sensed − bias)/k, allowing for the friction of each wire that slides."""
        body, geometry, is_left = self._body, self._geometry, np.ones(len(self._is_winch), bool)
        goal = numbers("the posture", posture, self._still.shape)
        within("the angle of", body.joint_names, goal, *body.joint_limits.T)
        if not 0 < stiffness <= 1e7:
            raise Refused(f"stiffness must be above 0 and at most 1e7 N/m, not {stiffness}")
        if len(without):
            is_left[indices("muscle", without, self._index_of)] = False
        geometry.update(goal)
        rates = numbers("the velocity", velocity, goal.shape)
        geometry.inverse_dynamics(rates, self._still, self._torque)
        speeds = geometry.dense_jacobian() @ rates
        drags = -speeds / (np.abs(speeds) + _SLIDING)
        allocation = self._allocator
        allocation.lower[:], allocation.upper[:] = _bounds(body.muscles, geometry.lengths, drags) * is_left
        is_held = any(allocation.solve(geometry.jacobian, self._torque) for _ in range(_TRIES))
        if not is_held and (lack := np.abs(allocation.residual) * self._is_pulled).max() > 1e-3:
            raise Refused(f"the muscles cannot hold {body.joint_names[lack.argmax()]} in that posture")
        values = _references(body.muscles, geometry.lengths, allocation.tension, drags, float(stiffness))
        names = [name for name, left in zip(body.muscle_names, is_left, strict=True) if left]
        return Lengths(names, values[is_left], stiffness=stiffness, velocities=speeds[is_left])

    def simulate(self, command: Lengths) -> Rest:
        """With no friction: a real limb stops within its friction of this. Servos stay where the lengths put them."""
        body, geometry = self._body, self._geometry
        muscles, setpoints, _ = Arbiter(body).check(command, COMMAND_STIFFNESS)
        constants, references = body.muscles[muscles], np.full(len(self._is_winch), np.nan)
        references[muscles] = setpoints["length"]
        posture, tensions = self.posture(references, 2 * body.min_tension, 0.0), np.zeros(len(references))
        is_free = body.joints["drive"] != JointDrive.SERVO

        def imbalance(angles: Floats) -> Floats:
            posture[is_free] = angles
            geometry.update(posture)
            geometry.inverse_dynamics(self._still, self._still, self._torque)
            tensions[muscles] = _settled_tensions(constants, setpoints, geometry.lengths[muscles])
            return (self._torque + tensions @ geometry.dense_jacobian())[is_free]

        imbalance(least_squares(imbalance, posture[is_free], bounds=self._stops()[:, is_free]).x)
        return Rest(posture, tensions)

    def sample(self, posture: ArrayLike, tensions: ArrayLike, lengths: ArrayLike, drags: ArrayLike) -> Samples:
        """One set of readings, checked."""
        angles, sensed = numbers("the posture", posture, self._still.shape), self._tensions(tensions)
        rows = (
            0.0,
            self._masked(lengths),
            sensed,
            self._drags(drags),
            angles,
            angles == angles,
            self._still,
            self._still,
        )
        return Samples(*(np.array([row]) for row in (*rows, np.full(3, np.nan))))

    def _stretches(self, tensions: ArrayLike, drags: ArrayLike) -> Floats:
        return wires(self._body, self._tensions(tensions)[None], self._drags(drags)[None]).stretches[0]

    def _tensions(self, given: ArrayLike) -> Floats:
        return numbers("the tensions", given, self._is_winch.shape)

    def _drags(self, given: ArrayLike) -> Floats:
        return np.clip(numbers("the drags", given, self._is_winch.shape), -1, 1)

    def _masked(self, lengths: ArrayLike) -> Floats:
        is_masked = np.isnan(np.asarray(lengths, float))
        return np.where(
            is_masked, np.nan, numbers("the lengths", np.where(is_masked, 0, lengths), self._is_winch.shape)
        )

    def _stops(self) -> Floats:
        return np.transpose(self._body.layout.coordinates.hard_limits)


@kernel
def _bounds(muscles: Records, paths: Floats, drags: Floats) -> Floats:
    bounds = np.zeros((2, len(muscles)))
    for index, muscle in enumerate(muscles):
        least, most = tension_range(muscle, paths[index], 0.0)
        taut = (1.0 + _SPARE) * muscle.min_tension / (1.0 + muscle.guide_friction * drags[index])
        bounds[0, index], bounds[1, index] = min(max(least, taut), most), most
    return bounds


@kernel
def _references(muscles: Records, paths: Floats, tensions: Floats, drags: Floats, stiffness: float) -> Floats:
    references = paths.copy()
    for index, muscle in enumerate(muscles):
        sensed = tensions[index] * (1.0 + muscle.guide_friction * drags[index])
        references[index] -= series_stretch(muscle, tensions[index]) + (sensed - muscle.min_tension) / stiffness
    return references


@kernel
def _settled_tensions(muscles: Records, setpoints: Records, paths: Floats) -> Floats:
    """Solve f = bias + max(0, k·(g − n(f) − l_ref)) by bisection."""
    tensions = np.zeros(len(muscles))
    for index, muscle in enumerate(muscles):
        setpoint, (least, most) = setpoints[index], tension_range(muscle, paths[index], 0.0)
        bias = max(setpoint.bias, muscle.min_tension)
        for _ in range(50):
            tension = tensions[index] = (least + most) / 2
            excess = paths[index] - series_stretch(muscle, tension) - setpoint.length
            if bias + max(0.0, setpoint.stiffness * excess) > tension:
                least = tension
            else:
                most = tension
    return tensions
