"""A private copy of the robot, on which layouts are tried."""

import copy
from typing import NamedTuple

import numpy as np

from myoloop.body.pliant import PliantBody
from myoloop.body.robot import Actuator, Robot, tension_range
from myoloop.design.clearance import Clearance
from myoloop.design.freedom import Freedom
from myoloop.jit import Bools, Floats, Records, kernel

_STEP = 1e-6  # m, of the finite differences


class Measures(NamedTuple):
    """What a layout does in P postures, or a cost's slopes in those figures."""

    jacobian: Floats  # (P, E) the entries of G, in the order of the robot's `layout`
    lengths: Floats  # (P, M) m
    lower: Floats  # (P, M) tension bounds, N
    upper: Floats
    crowding: Floats  # (P, M) see `Clearance`
    slack: Floats


class Mockup:
    """`robot` answers questions of length, arm and tension as it would if loaded with the parts where they now are."""

    def __init__(self, original: Robot, freedom: Freedom, clearance: float) -> None:
        layout, self.freedom = copy.copy(original.layout), freedom
        layout.offsets = layout.offsets.copy()
        self.robot = robot = PliantBody(original).robot.variant(layout=layout, ripple=None)
        self._geometry, self._home_lengths = robot.new_geometry(), original.muscle_lengths(original.home)
        self.clearance = Clearance(self._geometry, freedom.is_moved, clearance)

        copies = [(row, *vars(copy).values()) for row, part in enumerate(freedom.parts) for copy in part.copies]
        rows, muscles, indices, signs = np.array(copies).T
        is_point = np.array([part.link is not None for part in freedom.parts])[rows]
        self._points = rows[is_point], indices[is_point], np.where([0, 1, 0], signs[is_point, None], 1)
        self._pulleys = rows[~is_point], indices[~is_point], np.unique(muscles[~is_point])
        # Lengths that a Hill muscle does not state are its path's at home, and so follow the design.
        slack, rest = robot.muscles["slack_length"], robot.muscles["rest_length"]
        follows = (robot.muscles["actuator"] == Actuator.HILL) & (np.abs(slack - self._home_lengths) < 1e-12)
        self._following = {"slack_length": follows, "rest_length": follows & (rest == slack)}

    def move(self, positions: Floats) -> None:
        """Put the parts at (K, 3) positions."""
        robot, (rows, sites, signs) = self.robot, self._points
        robot.model.site_pos[sites] = positions[rows] * signs
        rows, entries, muscles = self._pulleys
        robot.model.wrap_prm[entries] = positions[rows, 0]
        self._geometry.update(robot.home)
        robot.layout.offsets[muscles] += (self._home_lengths - self._geometry.lengths)[muscles]
        self._geometry.lengths[muscles] = self._home_lengths[muscles]
        for field, follows in self._following.items():
            robot.muscles[field][follows] = self._geometry.lengths[follows]

    def measure(self, postures: Floats, watched: Bools | None = None) -> Measures:
        """If (P, M) muscles are `watched`, only their known close calls with the skeleton are measured."""
        geometry, clearance = self._geometry, self.clearance
        jacobian = np.empty((len(postures), len(geometry.jacobian)))
        lengths, crowding, slack = np.empty((3, len(postures), len(geometry.lengths)))
        for row, posture in enumerate(postures):
            geometry.update(posture)
            clearance.watched[:] = True if watched is None else watched[row]
            clearance.measure(watched is not None)
            jacobian[row], lengths[row] = geometry.jacobian, geometry.lengths
            crowding[row], slack[row] = clearance.crowding, clearance.slack
        return Measures(jacobian, lengths, *_tension_bounds(self.robot.muscles, lengths), crowding, slack)

    def gradient(self, variables: Floats, postures: Floats, measures: Measures, slopes: Measures) -> Floats:
        """(V,) a cost's slopes in the variables, from those in what was measured at them. Parts are left astray."""
        rows = np.flatnonzero(np.any([slope.any(axis=1) for slope in slopes], axis=0))
        gradient, muscles = np.zeros(len(variables)), len(self.robot.muscles)
        for owned in self.freedom.owners.T:
            nudged, has_one = variables.copy(), owned >= 0
            nudged[owned[has_one]] += _STEP
            self.move(self.freedom.positions(nudged))
            after = self.measure(postures[rows], (measures.crowding[rows] > 0) & has_one)
            by_entry, *by_muscle = (
                (slope[rows] * (new - old[rows])).sum(axis=0)
                for slope, new, old in zip(slopes, after, measures, strict=True)
            )
            change = np.bincount(self.robot.layout.rows, by_entry, muscles) + np.sum(by_muscle, axis=0)
            gradient += np.bincount(owned[has_one], change[has_one], len(variables)) / _STEP
        return gradient


@kernel
def _tension_bounds(muscles: Records, lengths: Floats) -> tuple[Floats, Floats]:
    lower, upper = np.empty_like(lengths), np.empty_like(lengths)
    for row in range(len(lengths)):
        for index, muscle in enumerate(muscles):
            lower[row, index], upper[row, index] = tension_range(muscle, lengths[row, index], 0.0)
    return lower, upper
