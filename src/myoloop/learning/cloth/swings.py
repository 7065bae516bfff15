"""The swings that `arm` can make: a few numbers each, which the robot's model turns into muscle commands."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import RegularGridInterpolator, make_interp_spline

from myoloop.backends.plant import motor_side_lengths
from myoloop.body.robot import Robot
from myoloop.control.allocation import TensionSolver
from myoloop.jit import Floats

PERIOD, PERIODS = 0.1, 31  # s, and of a swing with its wait for the cloth to settle
JOINTS = ("shoulder_pitch", "elbow")  # the others stay at zero
STIFFNESS, BRACING = (2000.0, 20_000.0), 40.0  # N/m and N

# At each time in s, the least and the most of each joint. They keep the hanger off the table until it is laid down.
_WAYPOINTS = {
    0.5: [(0.2, 1.2), (1.2, 2.1)],
    0.9: [(0.4, 1.6), (1.0, 2.1)],
    1.2: [(0.3, 1.6), (0.8, 2.1)],
    1.5: [(0.6, 1.6), (0.4, 2.1)],
    1.8: [(0.6, 1.6), (0.4, 1.5)],
    2.1: [(0.6, 1.1), (0.4, 1.0)],
    2.5: [(0.28, 0.42), (0.68, 0.85)],
}
_LEAST, _MOST = np.array([[*angles, (0, 1), (0, 1)] for angles in _WAYPOINTS.values()]).transpose(2, 0, 1)
SHAPE = _LEAST.shape


class Swings:
    """A pose is the two `JOINTS`' angles, and then the arm's stiffness in two parts, each from 0 to 1.

    The gain runs over the logarithm of `STIFFNESS`. The bracing raises every muscle's least tension by up to `BRACING`,
    which stretches the elastic elements and so stiffens them. A swing is an array of `SHAPE` from 0 to 1, which places
    a pose within its bounds at each waypoint.
    """

    def __init__(self, robot: Robot) -> None:
        self._robot, joints = robot, [robot.joint_names.index(name) for name in JOINTS]
        axes = [np.linspace(low, high, 9) for low, high in robot.joint_limits[joints]] + [np.linspace(0, 1, 5)]
        grid = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
        to_posture = np.eye(len(robot.joints))[joints]
        table = np.apply_along_axis(lambda at: _braced(robot, at[:2] @ to_posture, BRACING * at[2]), -1, grid)
        self._held = RegularGridInterpolator(axes, table, bounds_error=False, fill_value=None)

    def commands(self, start: Floats, swings: Floats) -> Floats:
        """(PERIODS, ..., U) for (..., *SHAPE) swings, from the (U,) command that stands."""
        return self.through(start, list(_WAYPOINTS), np.moveaxis(_LEAST + (_MOST - _LEAST) * swings, -2, 0), PERIODS)

    def through(self, start: Floats, times: list[float], poses: ArrayLike, periods: int) -> Floats:
        """(periods, ..., U) commands that go evenly from `start` through poses at times in s, and stay at the last."""
        ends = PERIOD * np.arange(1, periods + 1)
        commands = self.holding(make_interp_spline(times, poses, k=1)(ends.clip(times[0], times[-1])))
        first_leg = round(times[0] / PERIOD)
        commands[:first_leg] = start + np.multiply.outer(ends[:first_leg] / times[0], commands[0] - start)
        return commands

    def holding(self, poses: Floats) -> Floats:
        """(..., U) the lengths and stiffnesses that bear the model's weight in (..., 4) poses."""
        lengths, tensions = np.moveaxis(self._held(poses[None, ..., [0, 1, 3]])[0], -2, 0)
        soft, firm = STIFFNESS
        stiffness = np.broadcast_to(soft * (firm / soft) ** poses[..., 2:3], lengths.shape)
        lengths = lengths - (tensions - self._robot.min_tension) / stiffness
        return np.concatenate([np.clip(lengths, *self._robot.length_limits.T), stiffness], axis=-1)


def at_one_stiffness(swings: Floats) -> Floats:
    """The same (..., W, 4) waypoints, all with the gain and the bracing of the first."""
    steady = swings.copy()
    steady[..., 2:] = swings[..., :1, 2:]
    return steady


def _braced(robot: Robot, posture: Floats, extra: float) -> Floats:
    """(2, M) the lengths on the motors' side and the tensions that hold a posture, each `extra` N over its least."""
    least, most = robot.tension_bounds(posture)
    solver = TensionSolver(least + extra, most)
    tensions = solver.solve(robot.muscle_jacobian(posture), robot.gravity_torque(posture)).tension
    return np.array([motor_side_lengths(robot, posture, tensions), tensions])
