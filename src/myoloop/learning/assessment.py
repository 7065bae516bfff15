"""What a training achieved, in figures and in words."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from myoloop.body.deviations import Kind, deviations
from myoloop.body.robot import Actuator, JointDrive, Robot
from myoloop.jit import Bools, Floats
from myoloop.learning.training import Training
from myoloop.schema.body_schema import BodySchema
from myoloop.schema.samples import Samples
from myoloop.schema.schema import Schema
from myoloop.schema.wires import wires

BINS = 20  # over a joint's range
_MOST_SCORED = 500  # samples
_LEAST_COVERED = 0.5  # of the bins
_MOST_DOUBT = 0.5  # of a term's first σ
_ODD = 3.0  # times the median muscle's residual
_NEGLIGIBLE = 5e-4  # m


class Errors(NamedTuple):
    """A schema's RMS errors on some samples. Each is NaN where nothing measured it."""

    lengths: Floats  # (M,) in m, from the angles and tensions; angles without an encoder are the schema's own
    joints: Floats  # (N,) from the lengths and tensions alone, against the encoders
    hand: Floats  # (3,) in m, likewise, against the marker


class Mechanics(NamedTuple):
    """Each is (M,), and NaN for a muscle that is no winch."""

    friction: Floats  # in the guides, as a share of tension
    stretch: Floats  # of the elastic element in m, at the greatest tension seen
    friction_doubt: Floats  # σ
    stretch_doubt: Floats


class Assessment:
    """Pairs are of the schema before and after.

    Attributes:
        errors: on the samples that were held out.
        mechanics: None unless the kind of schema has them.
        coverage: (N, `BINS`) how many of the samples trained on lie in each part of a joint's range.
    """

    def __init__(self, training: Training) -> None:
        self.training, self.robot = training, training.before.robot
        before, after, trained_on, held_out, _ = training
        scored = held_out[:: -(-len(held_out) // _MOST_SCORED)]
        self.errors = _errors(before, scored), _errors(after, scored)
        self.mechanics = None
        if isinstance(before, BodySchema) and isinstance(after, BodySchema):
            self.mechanics = _mechanics(before, trained_on), _mechanics(after, trained_on)
        angles = zip(trained_on.postures.T, self.robot.joint_limits, strict=True)
        self.coverage = np.array([np.histogram(np.clip(seen, *ends), BINS, tuple(ends))[0] for seen, ends in angles])

    def figures(self) -> Iterator[tuple[str, float, float]]:
        """Each overall error that could be measured: its name and unit, and its size before and after."""
        is_angle = self.robot.layout.coordinates.is_angle
        rows = {
            "Muscle lengths (mm)": [1000 * _rms(errors.lengths) for errors in self.errors],
            "Joint angles (°)": [np.degrees(_rms(errors.joints[is_angle])) for errors in self.errors],
            "Hand position (mm)": [1000 * np.linalg.norm(errors.hand) for errors in self.errors],
        }
        return ((name, float(before), float(after)) for name, (before, after) in rows.items() if np.isfinite(before))

    def shortcomings(self) -> Iterator[str]:
        """What could not be learned, and what would help."""
        robot, samples, (before, after) = self.robot, self.training.trained_on, self.errors
        joints, muscles = robot.joint_names, robot.muscle_names
        is_seen, is_used = np.isfinite(samples.tips).all(axis=1).any(), _is_taut(robot, samples).any(axis=0)
        is_blind = ~((_moves_hand(robot) & is_seen) | samples.is_encoded.any(axis=0))
        is_narrow = ((self.coverage > 0).mean(axis=1) < _LEAST_COVERED) & (robot.joints["drive"] != JointDrive.PASSIVE)
        shares = after.lengths / robot.leverage
        typical = np.nanmedian(shares) if np.isfinite(shares).any() else np.nan
        is_odd = (after.lengths > _NEGLIGIBLE) & ((shares > _ODD * typical) | (after.lengths > before.lengths))
        yield from _naming("No encoder or marker sees {}: those angles are unchecked", joints, is_blind)
        yield from _naming("Less than half of the range of {} was visited", joints, is_narrow)
        yield from _naming("There was no taut reading of {}", muscles, ~is_used)
        yield from _naming("The lengths of {} fit badly: check wire, sensors and robot file", muscles, is_odd)
        if self.mechanics:
            first, learned = _mechanics(BodySchema(robot), samples), self.mechanics[1]
            is_vague = is_used & (
                (learned.friction_doubt > _MOST_DOUBT * first.friction_doubt)
                | (learned.friction < -learned.friction_doubt)
            )
            yield from _naming(
                "The friction of {} is uncertain: it shows in moves both ways, under load", muscles, is_vague
            )
            is_vague = is_used & (learned.stretch_doubt > _MOST_DOUBT * first.stretch_doubt)
            yield from _naming("The elasticity of {} is uncertain: it shows when tension varies", muscles, is_vague)


def _errors(schema: Schema, samples: Samples) -> Errors:
    robot, tensions = schema.robot, np.nan_to_num(samples.tensions)
    guessed = np.array([schema.posture(*row) for row in zip(samples.lengths, tensions, samples.drags, strict=True)])
    postures = np.where(samples.is_encoded, samples.postures, guessed)
    lengths = np.array([schema.lengths(*row) for row in zip(postures, tensions, samples.drags, strict=True)])
    tips = np.nan if robot.end_effector is None else np.array([robot.tip_position(posture) for posture in guessed])
    is_revealed = samples.is_encoded & np.isin(np.arange(len(robot.joints)), robot.layout.columns)
    return Errors(
        _rms(np.where(_is_taut(robot, samples), samples.lengths - lengths, np.nan)),
        _rms(np.where(is_revealed, samples.postures - guessed, np.nan)),
        _rms(samples.tips - tips),
    )


def _mechanics(schema: BodySchema, samples: Samples) -> Mechanics:
    body, table = schema.body, deviations(schema.robot)
    greatest = np.nan_to_num(samples.tensions).max(axis=0, keepdims=True)
    tension, stretch, compliance, _ = (column[0] for column in wires(body, greatest, 0 * greatest))
    doubts = np.zeros((2, len(stretch)))
    for muscle, covariance in enumerate(schema.covariances[:-1]):
        kinds = table.terms["kind"][table.of_muscle(muscle)]
        give = tension[muscle] * compliance[muscle] * (kinds == Kind.ELASTIC_SCALE)
        slopes = np.array([kinds == Kind.FRICTION, give + stretch[muscle] * (kinds == Kind.ELASTIC_RATE)])
        doubts[:, muscle] = np.sqrt(np.diag(slopes @ covariance @ slopes.T))
    is_winch = body.muscles["actuator"] == Actuator.WINCH
    return Mechanics(*np.where(is_winch, [body.muscles["guide_friction"], stretch, *doubts], np.nan))


def _is_taut(robot: Robot, samples: Samples) -> Bools:
    is_slack = ~(samples.tensions > robot.min_tension / 2) & (robot.muscles["actuator"] == Actuator.WINCH)
    return np.isfinite(samples.lengths) & ~is_slack


def _moves_hand(robot: Robot) -> Bools:
    if robot.end_effector is None:
        return np.zeros(len(robot.joints), bool)
    jacobian = robot.posed(robot.joint_limits.mean(axis=1)).site_jacobian(robot.end_effector)
    return np.abs(jacobian).max(axis=0) > 1e-3


def _rms(table: Floats) -> Floats:
    """Down the first axis, over what is not NaN."""
    with np.errstate(invalid="ignore"):
        return np.sqrt(np.nansum(table**2, axis=0) / np.isfinite(table).sum(axis=0))


def _naming(sentence: str, names: Sequence[str], chosen: Bools | np.bool, most: int = 6) -> Iterator[str]:
    if found := np.compress(chosen, names).tolist():
        yield sentence.format(", ".join(found[:most]) + f" and {len(found) - most} more" * (len(found) > most)) + "."
