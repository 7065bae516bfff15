"""The uses of a network that follow from its l = h(θ, f) alone."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import least_squares

from myoloop.body.robot import Actuator, JointDrive
from myoloop.control.allocation import TensionSolver
from myoloop.control.arbiter import Arbiter
from myoloop.control.checks import within
from myoloop.control.inputs import Lengths
from myoloop.errors import Refused
from myoloop.jit import Bools, Floats
from myoloop.schema.network import Network
from myoloop.schema.network_data import table
from myoloop.schema.schema import COMMAND_STIFFNESS, Rest
from myoloop.schema.statics import Statics

_NUDGE = 1e-4  # rad, for finite differences
_SPARE = 1.3  # times the least tension: above it, a muscle is a spring both ways
_TRUSTED = 1.0  # rad: a command that differs from the robot file's by more than this much travel is refused
_SIGMA = 0.02  # rad of travel, taken as the σ of a length


class Hold(NamedTuple):
    """A posture to be held: −Gᵀf = τ, with f between bounds that are both 0 for a lost muscle."""

    posture: Floats
    jacobian: Floats
    torque: Floats
    lower: Floats
    upper: Floats
    tensions: Floats  # the least that do it


class NetworkSchema(Network):
    """The weight τ(θ) is always the robot file's."""

    def lengths(self, posture: ArrayLike, tensions: ArrayLike, drags: ArrayLike = 0.0) -> Floats:
        sample = self._statics.sample(posture, tensions, 0.0, drags)
        return self._lengths_of(np.hstack([sample.postures, sample.tensions, sample.lengths]))[0]

    def command(
        self,
        posture: ArrayLike,
        velocity: ArrayLike = 0.0,
        without: Sequence[str] = (),
        stiffness: float = COMMAND_STIFFNESS,
    ) -> Lengths:
        """l_ref = l − (f − bias)/k. The velocity is only fed forward: a network knows nothing of friction."""
        robot, plain = self.robot, self._statics.command(posture, velocity, without, stiffness)
        is_left, goal = np.isin(robot.muscle_names, plain.names), np.full(len(robot.joints), posture, float)
        lengths, tensions = self._held(self._hold(goal, is_left))
        values = (lengths - (tensions - robot.min_tension) / stiffness)[is_left]
        is_trusted = np.abs(values - np.asarray(plain.values)) <= _TRUSTED * robot.leverage[is_left]
        if not is_trusted.all():
            raise Refused(
                f"the network's length for {plain.names[int(is_trusted.argmin())]} is too far from its geometry"
            )
        within("the network's length", plain.names, values, *robot.length_limits[is_left].T)
        return Lengths(plain.names, values, stiffness=stiffness, velocities=plain.velocities)

    def simulate(self, command: Lengths) -> Rest:
        """Solve f = bias + max(0, k·(h(θ, f) − l_ref)) with the balance of torques, from the robot file's answer."""
        robot, (posture, tensions) = self.robot, self._statics.simulate(command)
        muscles, wanted, _ = Arbiter(robot).check(command, COMMAND_STIFFNESS)
        is_free, is_left = robot.joints["drive"] != JointDrive.SERVO, tensions > 0
        least, most = (bound[muscles] for bound in robot.tension_bounds(posture))

        def imbalance(unknowns: Floats) -> Floats:
            posture[is_free], tensions[muscles] = np.split(unknowns, [is_free.sum()])
            lengths, jacobian = self._linearised(posture, np.where(is_left, tensions, np.nan))
            pulls = np.maximum(0, wanted["stiffness"] * (lengths[muscles] - wanted["length"]))
            asked = np.clip(np.maximum(wanted["bias"], robot.min_tension[muscles]) + pulls, least, most)
            torques = robot.gravity_torque(posture) + tensions @ jacobian
            return np.append(torques[is_free], (asked - tensions[muscles]) * robot.leverage[muscles])

        stops = np.transpose(robot.layout.coordinates.hard_limits)[:, is_free]
        bounds = np.hstack([stops, np.outer([0, 2], robot.max_tension[muscles])])
        imbalance(solved(imbalance, np.append(posture[is_free], tensions[muscles]), bounds))
        return Rest(posture, tensions)

    def anomaly(self, posture: ArrayLike, tensions: ArrayLike, lengths: ArrayLike, drags: ArrayLike = 0.0) -> Floats:
        """The error of l as reconstructed from θ and f. A network knows no σ, so that is a fixed one."""
        sample = self._statics.sample(posture, tensions, lengths, drags)
        errors = sample.lengths[0] - self.lengths(posture, tensions)
        # A slack wire may be any longer than its path.
        is_slack = (sample.tensions[0] <= self.robot.min_tension / 2) & self._is_winch
        return np.nan_to_num(np.where(is_slack, np.minimum(errors, 0), errors)) / (_SIGMA * self.robot.leverage)

    def _held(self, hold: Hold) -> tuple[Floats, Floats]:
        """l and f, in a posture that is held at the least tension."""
        return self._linearised(hold.posture, np.where(hold.upper > 0, hold.tensions, np.nan))[0], hold.tensions

    def _hold(self, posture: Floats, is_left: Bools) -> Hold:
        """Allocate on the robot file's G, and then again on the network's own at those tensions."""
        robot, (lower, upper) = self.robot, self.robot.tension_bounds(posture)
        lower, upper = np.clip(_SPARE * robot.min_tension, lower, upper) * is_left, upper * is_left
        solver = TensionSolver(lower, upper, robot.joints["torque_weight"], robot.muscles["effort_weight"])
        jacobian, torque = robot.muscle_jacobian(posture), robot.gravity_torque(posture)
        tensions = solver.solve(jacobian, torque).tension
        if not self.is_relaxed:
            jacobian = self._linearised(posture, np.where(is_left, tensions, np.nan))[1]
            tensions = solver.solve(jacobian, torque).tension
        return Hold(posture, jacobian, torque, lower, upper, tensions)

    def _linearised(self, posture: Floats, tensions: Floats) -> tuple[Floats, Floats]:
        """h and G = ∂h/∂θ, which is 0 where a muscle does not cross a joint. A tension of NaN masks its muscle."""
        postures, layout = posture + _NUDGE * np.eye(len(posture) + 1, len(posture), -1), self.robot.layout
        lengths = self._lengths_of(np.hstack([postures, np.tile(tensions, (len(postures), 2))]))
        jacobian = np.zeros((len(tensions), len(posture)))
        jacobian[layout.rows, layout.columns] = (lengths[1:] - lengths[0])[layout.columns, layout.rows] / _NUDGE
        return lengths[0], jacobian

    def _row(self, posture: ArrayLike, tensions: ArrayLike, lengths: ArrayLike, drags: ArrayLike) -> Floats:
        """(1, N + 2M) checked readings."""
        sample = self._statics.sample(posture, tensions, lengths, drags)
        return table(self.robot, sample.postures, sample.tensions, sample.lengths)

    @property
    def _is_winch(self) -> Bools:
        return self.robot.muscles["actuator"] == Actuator.WINCH

    @cached_property
    def _statics(self) -> Statics:
        return Statics(self.robot)


def solved(errors: Callable[[Floats], Floats], guess: Floats, bounds: Floats) -> Floats:
    """The least-squares answer between (2, K) bounds."""
    return least_squares(errors, np.clip(guess, *bounds), bounds=bounds, x_scale="jac", max_nfev=50, gtol=1e-12).x
