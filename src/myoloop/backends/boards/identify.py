"""Finding out, one motor at a time, which way it reels in and which muscle it drives."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from myoloop.backends.boards.bench import Bench, Runaway, Sample
from myoloop.body.robot import Robot
from myoloop.jit import Bools, Floats, Ints

_FELT = 0.15  # of `Bench.gentle`: the least difference in force that counts
_NUDGE = 0.002  # m by which a pull may draw another wire out
_HEARD = 2e-4  # m by which the other wires must respond
_CLEAR = 0.3  # by which one reading of the responses must beat another, in summed cosines
_LIKE = 0.6  # the least cosine between a response and the model's that counts as a likeness


class Verdict(NamedTuple):
    is_right: bool | None  # whether the hardware file is, or None if that cannot be told
    text: str


def check_motor(bench: Bench, muscle: int, travel: float) -> tuple[Verdict, Verdict]:
    """Turn one spool up to `travel` m each way, and judge its direction and its load cell. Its wire is left taut.

    A wire resists only being reeled in, so the motor's effort tells the direction whatever the load cell says.
    """
    start, untested = bench.rest().length[muscle], Verdict(None, "not tested")
    try:
        for reach in (travel / 2, travel):  # only a slack wire needs the whole
            paid_out, reeled_in = _stroke(bench, muscle, start + reach), _stroke(bench, muscle, start - reach)
            imbalance, felt = reeled_in.force[muscle] + paid_out.force[muscle], _FELT * bench.gentle[muscle]
            if abs(imbalance) >= felt:
                break
        if imbalance < felt:
            _stroke(bench, muscle, start + reach * (imbalance < -felt))
    except Runaway as error:
        return Verdict(False, str(error)), untested
    bench.switch_off()
    if abs(imbalance) < felt:
        if reeled_in.force[muscle] > 0.9 * bench.strongest[muscle]:
            return Verdict(None, "cannot tell: it stalls both ways. Is it jammed?"), untested
        advice = "Is its wire off? If it is slack, wind it in or raise --travel"
        return Verdict(None, f"cannot tell: no load within {1000 * travel:g} mm. {advice}"), untested
    if imbalance > 0:
        return Verdict(True, "right"), _judge_cell(bench, muscle, reeled_in, paid_out, 1.0)
    other = "negative" if bench.hardware.wiring.signs[muscle] > 0 else "positive"
    return Verdict(False, f"backwards: set `direction: {other}`"), _judge_cell(bench, muscle, paid_out, reeled_in, -1.0)


def responses(bench: Bench, travel: float) -> Iterator[Floats]:
    """Tug at each wire by up to half of `travel`, and yield (M,) how much longer the others' paths became, in m.

    The other motors are off. Their gearboxes' friction keeps their wires taut, so a path's change shows in its
    load cell until its spool slips.
    """
    compliance = 1 / _resting_stiffness(bench)
    for muscle in range(len(compliance)):
        before, is_other = bench.rest(), np.arange(len(compliance)) != muscle

        def is_enough(start: Floats = before.length, others: Bools = is_other) -> bool:
            return bool(((bench.lengths - start) * others).max() > _NUDGE)

        bench.move(np.where(is_other, np.nan, before.length - travel / 2), until=is_enough)
        after = bench.sample()
        bench.switch_off()
        yield (after.length - before.length + np.nan_to_num(after.tension - before.tension) * compliance) * is_other


def match_muscles(bench: Bench, posture: Floats, measured: Floats) -> list[Verdict]:
    """Judge which muscle each motor drives, from (M, M) `responses`.

    A pull on muscle i lengthens the paths by −G·K⁻¹·Gᵢᵀ, where K is the joints' stiffness. Pairs of names are
    swapped for as long as that brings the responses clearly nearer to these.
    """
    names, modelled = bench.robot.muscle_names, _modelled_responses(bench, posture)
    sizes = np.linalg.norm(measured, axis=1, keepdims=True)
    directions = measured / np.maximum(sizes, _HEARD) * (sizes > _HEARD)
    floor = np.where(bench.has_cell, -np.inf, 0.0)  # without a load cell, a wire that goes slack shows nothing

    def likeness(order: Ints) -> Floats:
        expected = np.maximum(modelled[np.ix_(order, order)], floor)
        return (directions * expected).sum(axis=1) / (np.linalg.norm(expected, axis=1) + 1e-30)

    order = np.arange(len(names))
    while True:
        gains, present = np.full(modelled.shape, -np.inf), likeness(order)
        for pair in itertools.combinations(range(len(names)), 2):
            gains[pair] = gains[pair[::-1]] = likeness(_swapped(order, *pair)).sum() - present.sum()
        if gains.max() < _CLEAR:
            break
        order = _swapped(order, *divmod(int(gains.argmax()), len(names)))

    verdicts, is_recognised = [], present >= _LIKE
    for muscle, driven in enumerate(order):
        rivals = " or ".join(names[rival] for rival in order[gains[muscle] > -_CLEAR])
        is_mutual = driven != muscle and order[driven] == muscle and is_recognised[driven]
        if sizes[muscle, 0] <= _HEARD:
            verdicts.append(Verdict(None, "cannot tell: no other wire responds"))
        elif not is_recognised[muscle]:
            verdicts.append(Verdict(None, "cannot tell: the other wires respond unlike the model's"))
        elif not (is_mutual or bench.has_cell[modelled[driven] != 0].all()):
            # Spools alone tell too little to be trusted, unless two motors each pull like the other's muscle.
            verdicts.append(Verdict(None, f"cannot tell without load cells; most like {names[driven]}"))
        elif driven != muscle:
            verdicts.append(Verdict(False, f"pulls like {names[driven]}" + (rivals and f" or {rivals}")))
        else:
            verdicts.append(Verdict(None, f"cannot tell it from {rivals}") if rivals else Verdict(True, "right"))
    return verdicts


def main_action(robot: Robot, posture: Floats, muscle: int) -> str:
    """What an onlooker should see the muscle do."""
    arms = robot.muscle_jacobian(posture)[muscle]
    joint = int(np.abs(arms).argmax())
    return f"{robot.joint_names[joint]} {'+' if arms[joint] < 0 else '−'}"


def _stroke(bench: Bench, muscle: int, goal: float) -> Sample:
    bench.move(np.where(np.arange(len(bench.lengths)) == muscle, goal, np.nan))
    return bench.sample()


def _judge_cell(bench: Bench, muscle: int, taut: Sample, slack: Sample, sign: float) -> Verdict:
    if not bench.has_cell[muscle]:
        return Verdict(True, "none")
    rises, felt = np.nan_to_num(taut.tension - slack.tension), _FELT * bench.gentle[muscle]
    expected = sign * (taut.force - slack.force)[muscle] - 2 * bench.friction(bench.gentle / 2)[muscle]
    if abs(rises[muscle]) > max(felt / 2, expected / 3):
        if rises[muscle] > 0:
            return Verdict(True, "right")
        return Verdict(False, "falls under load: change the sign of `full_scale`")
    if expected < felt:
        return Verdict(None, "cannot tell: the wire met too little load")
    most = int(np.abs(rises).argmax())
    hint = f", and {bench.robot.muscle_names[most]}'s by {rises[most]:.0f} N" if abs(rises[most]) > expected / 2 else ""
    return Verdict(False, f"changed by {rises[muscle]:.1f} N under about {expected:.0f} N{hint}")


def _resting_stiffness(bench: Bench) -> Floats:
    return bench.stiffness(bench.robot.muscles["gear_friction"] / 2)


def _modelled_responses(bench: Bench, posture: Floats) -> Floats:
    robot, step = bench.robot, 1e-3
    jacobian, held = robot.muscle_jacobian(posture), robot.gravity_torque(posture)
    gravity = np.array([robot.gravity_torque(posture + nudge) - held for nudge in step * np.eye(len(posture))]) / step
    wires = jacobian.T * _resting_stiffness(bench) @ jacobian
    modelled = -jacobian @ np.linalg.pinv(wires + gravity) @ jacobian.T
    np.fill_diagonal(modelled, 0.0)
    return modelled


def _swapped(order: Ints, first: int, second: int) -> Ints:
    swapped = order.copy()
    swapped[[first, second]] = order[[second, first]]
    return swapped
