"""What a layout may not do: crowd the skeleton, outrun a winch or overfill a spool."""

from collections.abc import Iterator

import numpy as np

from myoloop.body.robot import JointDrive
from myoloop.design.clearance import CUSHION
from myoloop.design.design_file import DesignFile
from myoloop.design.mockup import Measures, Mockup
from myoloop.jit import Floats

SHARE = 0.005  # of a speed or travel, which the search keeps in hand
_MOST_NAMED = 4


class Limits:
    """A wire that is already past a limit may stay there, give or take a cushion, and `notes` says so."""

    def __init__(self, mockup: Mockup, design: DesignFile, before: Measures) -> None:
        robot, moved, pairs = mockup.robot, mockup.freedom.is_moved, mockup.clearance.pairs
        self._robot, self._rows = robot, robot.layout.rows
        speeds = robot.joints["max_speed"] if design.joint_speed is None else design.joint_speed
        speeds = (speeds * (robot.joints["drive"] != JointDrive.PASSIVE))[robot.layout.columns]
        longest = robot.muscles["max_speed"][self._rows] / np.maximum(speeds, 1e-12)
        arms, travels = np.abs(before.jacobian).max(axis=0), np.ptp(before.lengths, axis=0)
        travel, eased = design.max_travel or np.inf, 1 + SHARE
        self._longest_arms = np.where(moved[self._rows], np.where(arms > longest, arms * eased, longest), np.inf)
        self._travels = np.where(moved, np.where(travels > travel, travels * eased, travel), np.inf)
        is_close = pairs["least"] < design.clearance
        least = pairs["least"][is_close]
        pairs["allowed"][is_close] = np.where(least > 0, np.maximum(least - CUSHION, least / 2), least - CUSHION)
        past = {
            f"come within {1000 * design.clearance:g} mm of a shape, or pass through one": pairs["muscle"][is_close],
            "move too fast at a joint's top speed": self._rows[(arms > longest) & moved[self._rows]],
            "travel too far": np.flatnonzero((travels > travel) & moved),
        }
        self.notes = list(self._notes(past))
        if not mockup.clearance.has_shapes and any(part.link for part in mockup.freedom.parts):
            self.notes.append("the skeleton has no shapes, so nothing keeps the wires out of its bones")

    def excess(self, measures: Measures) -> Floats:
        """(P, M) how far each muscle is past its limits, in cushions. Travel is blamed on both of its ends."""
        excess, lengths = -measures.slack / CUSHION, measures.lengths
        np.maximum.at(excess.T, self._rows, self._too_fast(measures).T)
        at_an_end = (lengths == lengths.min(axis=0)) | (lengths == lengths.max(axis=0))
        return np.maximum(excess, np.where(at_an_end, self._too_far(measures), -np.inf))

    def penalty(self, measures: Measures, slopes: Measures, weights: Floats) -> float:
        """Return Σ weight · (depth into each cushion)² with (M,) weights, and add its slopes."""
        fast, far = (np.maximum(excess + 1, 0) for excess in (self._too_fast(measures), self._too_far(measures)))
        slopes.crowding[:] += weights * (measures.crowding > 0)
        slopes.jacobian[:] += 2 * weights[self._rows] * fast * np.sign(measures.jacobian) / (SHARE * self._longest_arms)
        for sign, rows in ((1, measures.lengths.argmax(axis=0)), (-1, measures.lengths.argmin(axis=0))):
            slopes.lengths[rows, np.arange(len(rows))] += sign * 2 * weights * far / (SHARE * self._travels)
        return weights @ (measures.crowding.sum(axis=0) + far**2) + weights[self._rows] @ (fast**2).sum(axis=0)

    def _too_fast(self, measures: Measures) -> Floats:
        return (np.abs(measures.jacobian) / self._longest_arms - 1) / SHARE

    def _too_far(self, measures: Measures) -> Floats:
        return (np.ptp(measures.lengths, axis=0) / self._travels - 1) / SHARE

    def _notes(self, past: dict[str, Floats]) -> Iterator[str]:
        for fault, muscles in past.items():
            if names := [self._robot.muscle_names[muscle] for muscle in np.unique(muscles)]:
                yield f"these wires already {fault}, and are only kept from getting worse: {listed(names)}"


def listed(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + (
        f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    )
