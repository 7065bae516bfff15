"""Joint angles from muscle lengths: the extended Kalman filter of Kawaharazuka et al., Eqs. 7–15, made sparse."""

import math
from typing import Any

import numpy as np

from myoloop.body.robot import Actuator, Robot
from myoloop.body.winch import elastic_stiffness
from myoloop.jit import Bools, Floats, Ints, Records, inner_kernel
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
from myoloop.stage import Stage

_PRIOR_SIGMA = 10.0  # rad: what is known of a joint that no sensor sees
_COAST_TIME = 0.5  # s, over which a velocity that nothing confirms dies away
_RESIDUAL_TIME = 0.05  # s, longer than the filter takes to find a posture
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
        e  = l + n(f) − g(θ⁻)          n is the elastic stretch at the measured tension
        Y  = λ·Y + GᵀR⁻¹G              Eqs. 9 and 15, with Q = (1/λ − 1)·P
        θ  = θ⁻ + Y⁻¹GᵀR⁻¹e            Eqs. 12–14

    That choice of Q keeps Y as sparse as GᵀG. The velocity follows the corrections, critically damped. A joint
    encoder is one more row of G, and a slack wire has no weight.

    Attributes:
        position, velocity: (N,) the estimate.
        residuals: (M,) e, low-passed, in m.
        geometry: the muscles at the predicted posture θ⁻.
    """

    name = "estimator"
    declaration = EstimatorSettings
    saved = ("position", "velocity", "_predicted", "_information", "_factor", "residuals")

    def __init__(self, robot: Robot, dt: float) -> None:
        super().__init__()
        self._robot, self._dt, self._noise = robot, dt, as_record(robot.sensors)
        self.geometry = robot.new_geometry()
        self.pattern = analyse(robot.layout.row_start, robot.layout.columns, len(robot.joints))
        self._pattern_arrays = tuple(self.pattern)  # numba takes a plain tuple faster than a named one
        self.position, self._predicted, self.velocity = robot.home, robot.home, np.zeros(len(robot.joints))
        self._information, self._factor = new_matrix(self.pattern), new_matrix(self.pattern)
        self._weights, self._errors, self.residuals = np.zeros((3, len(robot.muscles)))
        self._correction = np.zeros(len(robot.joints))
        coordinates = robot.layout.coordinates
        beyond = np.where(coordinates.is_limited, _PAST_STOPS, np.inf)
        self._bounds = np.transpose(coordinates.hard_limits) + np.array([-beyond, beyond])

    def update(self, muscles: Records, encoders: Records) -> str | None:
        """Take in one tick of screened readings. Name a muscle whose length fits no posture, if there is one."""
        geometry, layout = self.geometry, self._robot.layout
        geometry.update(self._predicted)
        suspect = _compare(
            self.tuning, self._noise, self._robot.muscles, muscles, layout.row_start, layout.columns,
            geometry.lengths, geometry.jacobian, self.velocity, self._dt, self._weights, self._errors, self.residuals,
        )  # fmt: skip
        _correct(
            self.tuning, self._noise, self._pattern_arrays, geometry.jacobian, self._weights, self._errors, encoders,
            self._bounds, self._dt, self._information, self._factor, self._correction,
            self.position, self.velocity, self._predicted,
        )  # fmt: skip
        if suspect < 0:
            return None
        name, residual = self._robot.muscle_names[suspect], 1000 * abs(self.residuals[suspect])
        return (
            f"muscle {name}: its length is {residual:.0f} mm from what the others imply. An encoder near it is stuck, "
            "or the model is further off than estimator.max_residual allows"
        )

    def uncertainty(self) -> Floats:
        """(N,) the σ in rad to which one set of readings fixes each joint."""
        variance = np.empty_like(self.position)
        inverse_diagonal(self.pattern, self._factor, variance)
        return np.sqrt(variance / -math.expm1(-2 * self.tuning["bandwidth"][0] * self._dt))

    def known(self) -> Bools:
        """(N,) which joints the sensors reveal. The others' `position` is only a posture that fits the lengths."""
        sigma = self.uncertainty()
        return (sigma > 0) & (sigma < self.tuning["unknown_above"][0])


@inner_kernel
def _compare(
    tuning: Records,
    noise: Records,
    muscles: Records,
    sensed: Records,
    row_start: Ints,
    columns: Ints,
    lengths: Floats,
    jacobian: Floats,
    velocity: Floats,
    dt: float,
    weights: Floats,
    errors: Floats,
    residuals: Floats,
) -> int:
    """Fill R⁻¹ and R⁻¹·e, and low-pass e. Return a muscle whose residual is too large, or −1.

    A reading is carried forward over its age, at its path's velocity.
    """
    suspect, smoothing = -1, dt / (dt + _RESIDUAL_TIME)
    length_variance, tension_noise = noise[0].length_noise ** 2 + tuning[0].path_error ** 2, noise[0].tension_noise
    for index, muscle in enumerate(muscles):
        seen, variance = sensed[index], length_variance
        if muscle.actuator == Actuator.WINCH:
            variance += (tension_noise / elastic_stiffness(muscle, seen.tension)) ** 2
        if seen.fresh and seen.taut > 0.0:
            error = seen.length + seen.stretch - lengths[index]
            for entry in span(row_start, index):
                error += seen.age * jacobian[entry] * velocity[np.uint64(columns[entry])]
            weights[index] = seen.taut / variance
            errors[index] = weights[index] * error
        else:
            weights[index] = errors[index] = error = 0.0
        residuals[index] += smoothing * (error - residuals[index])
        if muscle.actuator == Actuator.WINCH and abs(residuals[index]) > tuning[0].max_residual:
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
