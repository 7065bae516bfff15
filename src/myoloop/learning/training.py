"""Training a schema on whole recordings, and judging it on a part that it never saw."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from myoloop.body.robot import Robot
from myoloop.errors import InputError
from myoloop.schema.body_schema import BodySchema
from myoloop.schema.learner import Verdict
from myoloop.schema.memory import thinned
from myoloop.schema.recording import Recording
from myoloop.schema.samples import SAMPLE_RATE, Samples
from myoloop.schema.schema import Groups, Progress, Schema
from myoloop.schema.sightings import with_credible_tips

_FOLDS = 5  # one block in so many is held out
_BLOCK = round(4 * SAMPLE_RATE)  # samples: a few moves, since a sample's neighbours would give it away
_FEWEST_SAMPLES = round(5 * SAMPLE_RATE)
_USUALLY_CREDIBLE = 0.9  # of the markers
_BETWEEN_CLOCKS = 10.0  # s


class Training(NamedTuple):
    before: Schema
    after: Schema
    trained_on: Samples
    held_out: Samples
    verdict: Verdict


def train(
    schema: Schema,
    recordings: Sequence[Recording],
    groups: Groups | None = None,
    progress: Progress | None = None,
    note: Callable[[str], object] = str,
) -> Training:
    """The recordings come oldest first, each on a clock of its own. `note` is told of markers that are left out."""
    parts = [_credible(schema.robot, part, note) for part in _on_one_clock(recordings)]
    samples = Samples.joined(_on_one_zero(schema, parts, groups))
    samples = samples[np.flatnonzero(np.isfinite(samples.lengths).any(axis=1))]
    if len(samples) < _FEWEST_SAMPLES:
        raise InputError(
            f"there is too little to learn from: {len(samples) / SAMPLE_RATE:g} s in which lengths and angles are "
            f"known, where {_FEWEST_SAMPLES / SAMPLE_RATE:g} s are the least"
        )
    blocks = np.arange(len(samples)) // min(_BLOCK, len(samples) // _FOLDS)
    is_held_out = blocks % _FOLDS == _FOLDS // 2
    trained_on, held_out = (thinned(schema.robot, samples[part]) for part in (~is_held_out, is_held_out))
    if len(trained_on) < _FEWEST_SAMPLES / 2:
        raise InputError("there is too little to learn from: the robot hardly moves")
    try:
        learned = schema.fitted(trained_on, None, groups, progress)
    except np.linalg.LinAlgError as error:
        raise InputError(f"no body fits these readings ({error}): check their units and their sensors") from None
    ours, theirs = learned.misfit(held_out), schema.misfit(held_out)
    return Training(schema, learned, trained_on, held_out, Verdict(bool(ours < theirs), ours, theirs))


def _credible(robot: Robot, samples: Samples, note: Callable[[str], object]) -> Samples:
    credible = with_credible_tips(robot, samples)
    seen, kept = (np.isfinite(part.tips[:, 0]).sum() for part in (samples, credible))
    if kept < _USUALLY_CREDIBLE * seen:
        note(f"{1 - kept / seen:.0%} of a recording's markers are left out: stuck, or beyond `marker.max_error`")
    return credible


def _on_one_clock(recordings: Sequence[Recording]) -> list[Samples]:
    """Loads are looked for second by second, so two recordings must not share one."""
    parts, start = [], 0.0
    for recording in recordings:
        samples = Samples.of(recording)
        parts.append(replace(samples, times=samples.times - samples.times[:1] + start))
        start += recording.duration + _BETWEEN_CLOCKS
    return parts


def _on_one_zero(schema: Schema, parts: list[Samples], groups: Groups | None) -> list[Samples]:
    """Where a wire has slipped between two recordings, bring the older to the newest's zero."""
    *older, newest = parts
    if not older or len(newest) < _FEWEST_SAMPLES or not isinstance(schema, BodySchema):
        return parts
    rough = schema.fitted(thinned(schema.robot, newest), None, groups)
    slips = [rough.slips(thinned(schema.robot, part)) if len(part) else 0.0 for part in older]
    return [*(replace(part, lengths=part.lengths - slip) for part, slip in zip(older, slips, strict=True)), newest]
