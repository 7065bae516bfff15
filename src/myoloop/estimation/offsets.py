"""Absolute angles from relative lengths (Kawaharazuka et al., section II-D).

Where moment arms vary, only the true posture explains how the lengths of redundant muscles change together.
"""

from collections.abc import Generator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from myoloop.body.robot import Robot
from myoloop.jit import Bools, Floats

Result = TypeVar("Result")
Pieces = Generator[None, None, Result]  # long work, which yields whenever it has done a tick's share

_MOST_STEPS = 10
_LONGEST_STEP = 0.4  # rad
_SETTLED = 1e-3  # rad
_STOP_GIVE = 0.02  # rad
_IDEAL_NOISE = 3e-6  # m, in the mean of a pause


def do_piece(pieces: Pieces[Result]) -> Result | None:
    """Do the next piece. Return the result if that was the last."""
    try:
        next(pieces)
    except StopIteration as done:
        return done.value
    return None


class Pause(NamedTuple):
    """The readings, averaged while the robot stood still."""

    paths: Floats  # (M,) l + n(f), without offsets
    weights: Floats  # (M,) one over their variance; zero for a slack wire
    encoders: Floats  # (N,) where there are any


class Fit(NamedTuple):
    offsets: Floats  # (M,) b
    postures: Floats  # (K, N) θ in each pause
    sigma: Floats  # (N,) of the last posture
    misfit: float  # χ²
    inflation: float = 1.0  # of the noise's variance, to cover the model's error


class OffsetFitter:
    """Minimises Σₖ ‖lₖ + n(fₖ) + b − g(θₖ)‖² by Gauss and Newton's method, eliminating each θₖ in turn.

    A weak prior holds each joint to the middle of its range, and a strong one within its hard stops.
    """

    def __init__(self, robot: Robot) -> None:
        self._robot, self._geometry = robot, robot.new_geometry()
        self._middle, self._spread = robot.joint_limits.mean(axis=1), np.ptp(robot.joint_limits, axis=1) / np.sqrt(12)
        self._spread = np.maximum(self._spread, 1e-6)
        self._stops = np.transpose(robot.layout.coordinates.hard_limits)
        self._encoder_weights = robot.joints["encoder"] / robot.sensors.encoder_noise**2

    def hidden_joints(self) -> Bools:
        """(N,) the joints that would stay vague even after ideal pauses all over the range."""
        robot, postures = self._robot, self._robot.spread_postures(20)
        weights = np.full(len(robot.muscles), _IDEAL_NOISE**-2)
        pauses = [Pause(robot.muscle_lengths(posture), weights, posture) for posture in postures]
        pieces = self._step(pauses, Fit(np.zeros(len(robot.muscles)), postures, self._spread, 0.0))
        while (fit := do_piece(pieces)) is None:
            pass
        return fit.sigma > self._spread / 4

    def best(self, pauses: Sequence[Pause], guesses: Sequence[Floats]) -> Pieces[Fit]:
        """Fit from each guess at the last posture. The best fit's σ also covers the others that fit almost as well."""
        fits = []
        for guess in guesses:
            self._geometry.update(guess)
            offsets, postures = self._geometry.lengths - pauses[-1].paths, np.tile(guess, (len(pauses), 1))
            # While all the postures are alike they say nothing of the offsets, so at first only they move.
            fit = yield from self._step(pauses, Fit(offsets, postures, self._spread, np.inf), moves_offsets=False)
            fits.append((yield from self._settle(pauses, fit, 1.0)))
        best = min(fits, key=lambda fit: fit.misfit)
        inflation = self._inflation(pauses, best.misfit)
        odds = np.exp([(best.misfit - fit.misfit) / (2 * inflation) for fit in fits])
        best = yield from self._settle(pauses, best, inflation)
        apart = np.array([fit.postures[-1] - best.postures[-1] for fit in fits])
        return best._replace(sigma=np.maximum(best.sigma, np.sqrt(odds @ apart**2 / odds.sum())))

    def _step(
        self, pauses: Sequence[Pause], fit: Fit, inflation: float = 1.0, moves_offsets: bool = True
    ) -> Pieces[Fit]:
        """One step from a fit, with the noise's variance taken to be `inflation` times as great."""
        geometry, size = self._geometry, len(fit.offsets)
        information, pull, shifts, gains, misfit = np.eye(size), np.zeros(size), [], [], 0.0
        centring = self._spread**-2 / len(pauses)
        for pause, posture in zip(pauses, fit.postures, strict=True):
            geometry.update(posture)
            jacobian, errors = geometry.dense_jacobian(), pause.paths + fit.offsets - geometry.lengths
            weights, inside = pause.weights / inflation, np.minimum(np.maximum(posture, self._stops[0]), self._stops[1])
            weighted, stopping = jacobian.T * weights, (inside != posture) / _STOP_GIVE**2
            inverse = np.linalg.inv(weighted @ jacobian + np.diag(centring + stopping + self._encoder_weights))
            wanted = centring * (self._middle - posture) + stopping * (inside - posture)
            wanted += self._encoder_weights * (pause.encoders - posture)
            shifts.append(inverse @ (weighted @ errors + wanted))
            gains.append(inverse @ weighted)
            left = errors - jacobian @ shifts[-1]
            information += np.diag(weights) - weighted.T @ gains[-1]
            pull -= weights * left
            misfit += pause.weights @ left**2 + stopping @ (inside - posture) ** 2
            yield
        solved = np.linalg.solve(information, np.column_stack([pull * moves_offsets, gains[-1].T]))
        yield
        change, variance = solved[:, 0], np.abs(np.sum(gains[-1].T * solved[:, 1:], axis=0))
        moves = np.array([shift + gain @ change for shift, gain in zip(shifts, gains, strict=True)])
        share = min(1.0, _LONGEST_STEP / max(np.abs(moves).max(), 1e-12)) if moves_offsets else 1.0
        return Fit(fit.offsets + share * change, fit.postures + share * moves, np.sqrt(variance), misfit, inflation)

    def _settle(self, pauses: Sequence[Pause], fit: Fit, inflation: float) -> Pieces[Fit]:
        for _ in range(_MOST_STEPS):
            before, fit = fit, (yield from self._step(pauses, fit, inflation))
            is_still = (np.abs(fit.postures - before.postures) < _SETTLED + 0.3 * fit.sigma).all()
            if is_still and abs(before.misfit - fit.misfit) < 0.02 * fit.misfit:
                break
        return fit

    def _inflation(self, pauses: Sequence[Pause], misfit: float) -> float:
        """A wrong model errs alike in every pause, so the misfit beyond the noise's has few degrees of freedom."""
        muscles, joints = len(pauses[0].paths), len(self._middle)
        freedom = max(muscles - joints, 1) * len(pauses)
        return 1 + max(misfit - freedom - 2 * np.sqrt(2 * freedom), 0.0) / max(muscles - joints, 1)
