"""Joint angles from muscle lengths: the extended Kalman filter of Kawaharazuka et al., Eqs. 7–15, made sparse."""

import math
from typing import Any

import numpy as np

from myoloop.body.robot import Actuator, Robot
from myoloop.body.winch import dry_friction, elastic_stiffness
from myoloop.jit import Bools, Floats, Ints, Record, Records, bind, inner_kernel
from myoloop.settings import Settings, as_record, setting
from myoloop.sparse import (
    Pattern,
    add_gram,
    analyse,
    factorise,
    inverse_diagonal,
    multiply_transposed,
    new_matrix,
    solve,
    span,
)
from myoloop.stage import Stage, State

_PRIOR_SIGMA = 10.0  # rad: what is known of a joint that no sensor sees
_COAST_TIME = 0.5  # s, over which a velocity that nothing confirms dies away
_RESIDUAL_TIME = 0.05  # s, longer than the filter takes to find a posture
_RELOCATION_STEPS = 6  # of Gauss and Newton's method
_ARM_ERROR, _NEAR = 0.1, 0.07  # a residual may be larger by this share of its path's travel from home, past this many m
_ENCODED_ARM_ERROR = 0.2  # and by this share of its travel at each joint, if they all have encoders
_PAST_STOPS = 0.2  # rad beyond its hard stops that a joint's estimate may go


class EstimatorSettings(Settings):
    bandwidth: float = setting(
        80.0, "rad/s", "How fast old readings are forgotten; more is quicker and noisier", 5, 1000
    )
    path_error: float = setting(5e-4, "m", "σ of the error in a muscle's modelled length", 0, 0.05)
    max_residual: float = setting(0.02, "m", "A winch this far from its modelled length stops the robot", 0.001, 1)
    unknown_above: float = setting(
        0.5, "rad", "A joint that one set of readings leaves less certain is unknown", 0.001, 5
    )


class JointEstimator(Stage):
    """The filter in information form, Y = P⁻¹:

        θ⁻ = θ + θ̇·dt
        e  = l + n(f) − g(θ⁻) − d      n is the elastic stretch at the measured tension
        Y  = λ·Y + GᵀR⁻¹G              Eqs. 9 and 15, with Q = (1/λ − 1)·P
        θ  = θ⁻ + Y⁻¹GᵀR⁻¹e            Eqs. 12–14

    That choice of Q keeps Y as sparse as GᵀG. The velocity follows the corrections, critically damped. A joint
    encoder is one more row of G, and a slack wire has no weight.

    Attributes:
        position, velocity: (N,) the estimate.
        residuals: (M,) e, low-passed, in m. The controller clears them while they mean nothing; `misfits` it does not.
        geometry: the muscles at the predicted posture θ⁻.
        weights: (M,) the diagonal of R⁻¹.
        length_errors: (M,) d, by how much each path is known to be longer than its model. Markers teach it.
        offset_sigma: (N,) the error in rad that the lengths' offsets may leave in each joint.
        is_homed: whether those offsets are good enough to move on.
    """

    name = "estimator"
    declaration = EstimatorSettings
    saved = (
        *("position", "velocity", "_predicted", "_information", "_factor", "residuals", "misfits", "weights"),
        *("length_errors", "offset_sigma"),
    )

    def __init__(self, robot: Robot, sensed: Records, encoders: Records, dt: float) -> None:
        """`sensed` and `encoders` are the screened readings."""
        super().__init__()
        self._robot, self._dt, noise, layout = robot, dt, as_record(robot.sensors), robot.layout
        self.geometry = geometry = robot.new_geometry()
        self.pattern = analyse(layout.row_start, layout.columns, len(robot.joints))
        self.position, self._predicted = robot.home, robot.home
        self.velocity, self.offset_sigma, correction = np.zeros((3, len(robot.joints)))
        self._information, self._factor = new_matrix(self.pattern), new_matrix(self.pattern)
        self.weights, errors, self.residuals, self.misfits, self.length_errors = np.zeros((5, len(robot.muscles)))
        self.is_homed = True
        beyond = np.where(layout.coordinates.is_limited, _PAST_STOPS, np.inf)
        bounds = np.transpose(layout.coordinates.hard_limits) + np.array([-beyond, beyond])
        self._pose = geometry.bound_update(self._predicted)
        self._compare = bind(
            _compare, self.tuning, noise, robot.muscles, sensed, layout.row_start, layout.columns, geometry.lengths,
            robot.muscle_lengths(robot.home), robot.home, robot.has_encoded_path, self.position, self.length_errors,
            geometry.jacobian, self.velocity, dt, self.weights, errors, self.residuals, self.misfits,
        )  # fmt: skip
        self._correct = bind(
            _correct, self.tuning, noise, tuple(self.pattern), geometry.jacobian, self.weights, errors, encoders,
            bounds, dt, self._information, self._factor, correction, self.position, self.velocity, self._predicted,
        )  # fmt: skip

    def update(self) -> str | None:
        """Take in one tick of readings. Name a muscle whose length fits no posture, if there is one."""
        self._pose()
        suspect = self._compare()
        self._correct()
        if suspect < 0:
            return None
        name, residual = self._robot.muscle_names[suspect], 1000 * abs(self.residuals[suspect])
        return (
            f"muscle {name}: its length is {residual:.0f} mm from what the others imply. An encoder near it is stuck, "
            "or the model is further off than estimator.max_residual allows"
        )

    def relocate(self, posture: Floats) -> None:
        """The lengths have new offsets: forget the past, and find the posture that fits them, from a first guess."""
        self.position[:], self.length_errors[:] = posture, 0.0
        for _ in range(_RELOCATION_STEPS):
            self._predicted[:], self.velocity[:], self._information[:] = self.position, 0.0, 0.0
            self.update()
        self._predicted[:], self.velocity[:], self.residuals[:], self.misfits[:] = self.position, 0.0, 0.0, 0.0
        self._information /= 1 - self.pole**2  # as if it had long been here

    @property
    def pole(self) -> float:
        """√λ."""
        return math.exp(-self.tuning["bandwidth"][0] * self._dt)

    def resolution(self) -> Floats:
        """(N,) the σ in rad to which one set of readings would fix each joint, if R were right."""
        variance = np.empty_like(self.position)
        inverse_diagonal(self.pattern, self._factor, variance)
        return np.sqrt(variance / (1 - self.pole**2))

    def known(self) -> Bools:
        """(N,) which joints the sensors reveal. The others' `position` is only a posture that fits the lengths."""
        sigma = self.resolution()
        return (sigma > 0) & (sigma < self.tuning["unknown_above"][0]) & (self.is_homed | self._robot.joints["encoder"])

    def save(self) -> State:
        return super().save() | {"is_homed": np.array(self.is_homed)}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.is_homed = bool(state["is_homed"])


@inner_kernel
def reading_variance(noise: Record, muscle: Record, tension: float) -> float:
    """The variance in m² that the sensors' noise leaves in l + n(f)."""
    if muscle.actuator != Actuator.WINCH:
        return noise.length_noise**2
    coarseness = noise.tension_noise if muscle.tension_sensor else dry_friction(muscle, tension)
    return noise.length_noise**2 + (coarseness / elastic_stiffness(muscle, tension)) ** 2


@inner_kernel
def _compare(
    tuning: Records,
    noise: Records,
    muscles: Records,
    sensed: Records,
    row_start: Ints,
    columns: Ints,
    lengths: Floats,
    home_lengths: Floats,
    home: Floats,
    is_encoded: Bools,
    position: Floats,
    length_errors: Floats,
    jacobian: Floats,
    velocity: Floats,
    dt: float,
    weights: Floats,
    errors: Floats,
    residuals: Floats,
    misfits: Floats,
) -> int:
    """Fill R⁻¹ and R⁻¹·e, and low-pass e. Return a muscle whose residual is too large, or −1.

    A reading is carried forward over its age, at its path's velocity.
    """
    suspect, smoothing = -1, dt / (dt + _RESIDUAL_TIME)
    for index, muscle in enumerate(muscles):
        seen = sensed[index]
        variance = reading_variance(noise[0], muscle, seen.tension) + tuning[0].path_error ** 2
        if seen.fresh and seen.taut > 0.0:
            error = seen.length + seen.stretch - lengths[index] - length_errors[index]
            for entry in span(row_start, index):
                error += seen.age * jacobian[entry] * velocity[np.uint64(columns[entry])]
            weights[index] = seen.taut / variance
            errors[index] = weights[index] * error
        else:
            weights[index] = errors[index] = error = 0.0
        residuals[index] += smoothing * (error - residuals[index])
        misfits[index] += smoothing * (error - misfits[index])
        if muscle.actuator == Actuator.WINCH and abs(residuals[index]) > tuning[0].max_residual:
            further = _ARM_ERROR * max(abs(lengths[index] - home_lengths[index]) - _NEAR, 0.0)
            if is_encoded[index]:  # the estimate then absorbs none of the path's error, at any of its joints
                for entry in span(row_start, index):
                    turn = position[columns[entry]] - home[columns[entry]]
                    further += _ENCODED_ARM_ERROR * abs(jacobian[entry] * turn)
            if abs(residuals[index]) > tuning[0].max_residual + further:
                suspect = index
    return suspect


@inner_kernel
def _correct(
    tuning: Records,
    noise: Records,
    pattern_arrays: tuple[Any, ...],
    jacobian: Floats,
    weights: Floats,
    weighted_errors: Floats,
    encoders: Records,
    bounds: Floats,
    dt: float,
    information: Floats,
    factor: Floats,
    correction: Floats,
    position: Floats,
    velocity: Floats,
    predicted: Floats,
) -> None:
    pattern, pole = Pattern(*pattern_arrays), math.exp(-tuning[0].bandwidth * dt)
    for entry in range(len(information)):
        information[entry] *= pole**2
    add_gram(pattern, jacobian, weights, information)
    multiply_transposed(pattern, jacobian, weighted_errors, correction)
    encoder_weight = noise[0].encoder_noise ** -2
    for joint, encoder in enumerate(encoders):
        information[pattern.diagonal[joint]] += _PRIOR_SIGMA**-2 + encoder.fresh * encoder_weight
        if encoder.fresh:
            correction[joint] += encoder_weight * (encoder.position + encoder.age * velocity[joint] - predicted[joint])
    factorise(pattern, information, factor)
    solve(pattern, factor, correction)

    to_velocity = (1 - pole) / (1 + pole) / dt
    for joint in range(len(position)):
        wanted = predicted[joint] + correction[joint]
        position[joint] = min(max(wanted, bounds[0, joint]), bounds[1, joint])
        velocity[joint] += to_velocity * (position[joint] - predicted[joint]) - velocity[joint] * dt / _COAST_TIME
        predicted[joint] = position[joint] + velocity[joint] * dt
