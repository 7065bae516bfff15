import re
from pathlib import Path

import numpy as np
import pytest
from rig import Rig, pendulum_with, robot
from scipy.optimize import minimize

import myoloop
from myoloop import JointStiffness, OrdinaryStiffness, Refused, Situation, TipStiffness
from myoloop.body.deviations import Kind, deviations
from myoloop.control.co_contraction import co_contract

BENT = {"shoulder_pitch": 0.3, "shoulder_roll": 0.3, "elbow": 1.2}
SENSED = """end_effector: {link: rod, at: [0, 0, -0.4]}
joints: {swing: {range: [-1.2, 1.2], encoder: true}}
muscles: {raise: {pulleys: {swing: -0.04}}, lower: {pulleys: {swing: 0.04}}}
"""


def bent(**options):
    rig = Rig(**options)
    rig.move(**BENT)
    return rig


def without_friction(rig):
    rig.backend.body.muscles[["guide_friction", "gear_friction", "gear_load_friction"]] = 0.0
    return rig


def felt_at_the_tip(rig, direction, force):
    """Push the true body both ways, and return the force over the deflection along it."""
    places = []
    for sign in (1, -1):
        rig.backend.push(sign * force * direction, 2.0)
        joints = rig.record(2.0).joints[-700:].mean(axis=0)
        places.append(rig.backend.body.tip_position(joints) @ direction)
    return 2 * force / (places[0] - places[1])


def texts(rig):
    return " | ".join(event.text for event in rig.controller.events)


@pytest.mark.parametrize("seed", range(6))
def test_the_tensions_are_the_least_that_a_general_solver_finds(seed):
    arm, random = robot("arm"), np.random.default_rng(seed)
    posture, loads = random.uniform(*arm.joint_limits.T), random.normal(size=(1 + seed % 3, 5))
    arms, torque = arm.muscle_jacobian(posture), arm.gravity_torque(posture)

    def stiffness(tension):
        matrix = arms.T / (1 / 2e4 + 1 / (150 * (tension + 10))) @ arms
        return 1 / np.diag(loads @ np.linalg.inv(matrix) @ loads.T)

    def least(*constraints, floor=0.04):
        equalities = [{"type": "eq", "fun": f} for f in (lambda x: 300 * x @ arms + torque, *constraints)]
        bounds = [(floor, 1)] * 14
        return 300 * minimize(lambda x: x @ x, np.full(14, 0.3), bounds=bounds, constraints=equalities, tol=1e-9).x

    wanted = stiffness(least(floor=0.2))
    bounds = np.repeat([[12.0], [300.0]], 14, axis=1)
    tension = co_contract(arm.muscles, np.full(14, 2e4), bounds, arms, torque, loads, wanted)
    assert stiffness(tension) == pytest.approx(wanted, rel=0.005)
    assert -tension @ arms == pytest.approx(torque, abs=0.01)
    assert tension == pytest.approx(least(lambda x: stiffness(300 * x) / wanted - 1), abs=2.0)


@pytest.mark.parametrize("rate", [200, 1000])
def test_a_joint_is_as_stiff_as_commanded_with_no_jump(rate, tmp_path):
    pendulum = pendulum_with(tmp_path, SENSED)
    rig = without_friction(Rig(pendulum, rate=rate, worn=1))
    lowest, highest = rig.controller.variable_stiffness.range("swing", pendulum.home)
    assert highest > 3 * lowest
    for wanted in (highest, lowest):
        rig.send(JointStiffness({"swing": wanted}))
        assert np.abs(np.diff(rig.record(3.2).tension, axis=0)).max() * rate < 2000  # N/s
        felt = 0.4**2 * felt_at_the_tip(rig, np.array([1.0, 0, 0]), 0.015 * wanted / 0.4)
        assert felt == pytest.approx(wanted, rel=0.15)


def test_the_end_effector_is_as_stiff_as_commanded():
    rig, direction = without_friction(bent(worn=2)), np.array([0.6, 0.0, 0.8])
    stage = rig.controller.variable_stiffness
    wanted = np.mean(stage.range(direction))
    rig.send(TipStiffness(wanted, along=5 * direction))
    rig.run(3.2)
    assert stage.present(direction) == pytest.approx(wanted, rel=0.05)
    assert felt_at_the_tip(rig, direction, 0.005 * wanted) == pytest.approx(wanted, rel=0.15)


def test_several_stiffnesses_last_through_a_move():
    rig, wanted = bent(), {"elbow": 35.0, "forearm": 9.0}
    rig.send(JointStiffness(wanted))
    rig.move(2.0, elbow=0.7, shoulder_pitch=0.1)
    rig.run(0.7)
    assert rig.joint("elbow") == pytest.approx(0.7, abs=0.02)
    assert {name: rig.controller.variable_stiffness.present(name) for name in wanted} == pytest.approx(wanted, rel=0.07)
    assert "gives way" not in texts(rig)


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (JointStiffness({"elbow": 500}), r"500 N·m/rad is out of reach for elbow, which can have [\d.]+ to [\d.]+ N"),
        (JointStiffness({"elbow": 1}), "out of reach"),
        (JointStiffness({"elbow": 15, "shoulder_pitch": 75}), "beside the other"),
        (TipStiffness({"x": 1e5}), r"along \(1, 0, 0\), which can have .* N/m"),
        (JointStiffness({"elbo": 30}), "elbow"),
        (JointStiffness({}), "one or more"),
        (JointStiffness({"elbow": np.nan}), "finite"),
        (JointStiffness({"elbow": 0}), "above 0"),
        (JointStiffness(30), "malformed"),
        (TipStiffness(300), "name the axes"),
        (TipStiffness({"w": 300}), "axis"),
        (TipStiffness(300, along=[0, 0, 0]), "not all 0"),
        (OrdinaryStiffness(["knee"]), "knee"),
    ],
)
def test_a_refusal_says_why_and_changes_nothing(command, reason):
    rig = Rig()
    rig.send(JointStiffness({"elbow": 30}))
    before = rig.controller.variable_stiffness.probes["wanted"].copy()
    with pytest.raises(Refused, match=reason):
        rig.send(command)
    assert np.array_equal(rig.controller.variable_stiffness.probes["wanted"], before)


def test_a_stiffness_is_judged_where_the_trajectory_ends():
    rig = Rig()
    stage, goal = rig.controller.variable_stiffness, np.array([0.3, 0.3, 0.0, 1.2, 0.0])
    command = JointStiffness({"elbow": stage.range("elbow", goal)[1]})
    with pytest.raises(Refused, match="out of reach"):
        rig.send(command)
    rig.send(myoloop.JointTrajectory.to(BENT, 1.0))
    rig.send(command)
    rig.run(2.0)
    assert not stage.shortfalls()
    rig.move(1.5, elbow=0.2)
    assert "gives way" in texts(rig)
    assert "elbow" in stage.shortfalls()[0]
    rig.move(1.5, elbow=1.2)
    rig.run(0.5)
    assert not stage.shortfalls()


def test_both_ends_of_a_range_are_accepted():
    rig, random = Rig(), np.random.default_rng(0)
    stage = rig.controller.variable_stiffness
    for posture in random.uniform(*rig.robot.joint_limits.T, (100, 5)):
        name = random.choice(rig.robot.joint_names)
        for end in stage.range(name, posture):
            stage.obey(stage.check(JointStiffness({name: end})), posture)
            assert stage.probes["wanted"].max() == end


def test_the_lowest_stiffness_strains_no_muscle():
    rig, posture = Rig(rate=200), [1.1, 0.7, 0.4, 1.8, 0.3]
    ordinary = rig.move(2.0, **dict(zip(rig.robot.joint_names, posture, strict=True))).tension[-1].max()
    rig.send(JointStiffness({"elbow": rig.controller.variable_stiffness.range("elbow", posture)[0]}))
    assert rig.record(3.0).tension.max() < 1.7 * ordinary


def test_hill_muscles_are_refused(tmp_path):
    muscles = SENSED.replace("04}", "04}, hill: {peak_force: 300}")
    with pytest.raises(Refused, match="Hill muscle"):
        Rig(pendulum_with(tmp_path, muscles)).send(JointStiffness({"swing": 10}))


def test_heat_wins_and_is_reported(tmp_path):
    rig = Rig(pendulum_with(tmp_path, SENSED + "winch: {housing_capacity: 3}"), rate=200)
    stage = rig.controller.variable_stiffness
    rig.send(JointStiffness({"swing": stage.range("swing")[1]}))
    history = rig.record(30.0)
    assert history.core.max() < 110
    assert np.abs(history.joints).max() < 0.02
    assert texts(rig).count("gives way") == 1
    assert stage.shortfalls()


def test_a_lost_muscle_is_reported_and_the_limb_stays():
    rig = bent()
    stage = rig.controller.variable_stiffness
    rig.send(JointStiffness({"elbow": 0.8 * stage.range("elbow")[1]}))
    rig.run(1.5)
    rig.backend.break_wire("triceps_lateral")
    rig.run(2.5)
    assert rig.controller.stop_reason is None
    assert stage.shortfalls()
    assert rig.joint("elbow") == pytest.approx(1.2, abs=0.05)


@pytest.mark.parametrize(
    "ending", [[OrdinaryStiffness()], [myoloop.Enable()], [myoloop.Reset()], [myoloop.Stop(), myoloop.Reset()]]
)
def test_it_ends_smoothly(ending):
    rig = bent()
    rig.send(JointStiffness({"elbow": 60}))
    stiff = rig.record(1.5).tension[-1].sum()
    assert set(rig.controller.reflexes.limbs.muscles["situation"]) == {Situation.SPRING}
    for command in ending:
        rig.send(command)
    history = rig.record(2.5)
    assert np.abs(np.diff(history.tension, axis=0)).max() < 3.0
    assert np.ptp(history.joints, axis=0).max() < 0.05
    assert history.tension[-1].sum() < stiff / 3
    assert not rig.controller.variable_stiffness.is_in_use


def test_muscle_commands_and_other_sources():
    rig = Rig()
    rig.send(myoloop.JointTrajectory.to({"elbow": 0.5}, 0.5, source="planner"))
    with pytest.raises(Refused, match="planner"):
        rig.send(JointStiffness({"elbow": 30}))
    rig.run(1.0)
    rig.send(JointStiffness({"elbow": 30}))
    rig.send(myoloop.Tensions(["biceps"], 20.0))
    assert not rig.controller.variable_stiffness.probes["wanted"].any()
    with pytest.raises(Refused, match="biceps is commanded itself"):
        rig.send(JointStiffness({"elbow": 30}))


def test_other_limbs_keep_their_own():
    rig = Rig("humanoid")
    stage = rig.controller.variable_stiffness
    wanted = {name: np.mean(stage.range(name)) for name in ("left_elbow", "right_knee")}
    for name, value in wanted.items():
        rig.send(JointStiffness({name: value}))
    rig.run(1.5)
    assert {name: stage.present(name) for name in wanted} == pytest.approx(wanted, rel=0.07)
    assert stage.present("right_elbow") < wanted["left_elbow"] / 2
    rig.send(OrdinaryStiffness(["left_forearm"]))
    rig.run(1.5)
    assert stage.present("left_elbow") < wanted["left_elbow"] / 2
    assert stage.present("right_knee") == pytest.approx(wanted["right_knee"], rel=0.07)


@pytest.mark.parametrize("change", [-0.25, 0.25])
def test_the_tension_limit_follows_a_learned_elastic_law(change):
    rig = Rig(pendulum := robot("pendulum.yaml"), worn=1)
    rig.backend.body.muscles["elastic_rate"] = pendulum.muscles["elastic_rate"] * np.exp(change)
    rig.send(myoloop.Adopt(change * (deviations(pendulum).terms["kind"] == Kind.ELASTIC_RATE)))
    rig.run(2.1)
    history = rig.record(1.0, myoloop.Tensions(pendulum.muscle_names, 400.0))
    assert history.sensed_tension[-1] == pytest.approx(pendulum.muscles["working_tension"], rel=0.05)


def test_the_manuals_example_runs():
    page = (Path(__file__).parents[1] / "docs/stiffness.md").read_text()
    [code] = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec(code, names := {})
    assert names["loop"].controller.stop_reason is None


def test_replay_is_exact():
    rig = Rig(worn=1)
    script = {
        100: myoloop.JointTrajectory.to({"elbow": 0.6}, 0.5),
        400: JointStiffness({"elbow": 30}),
        500: OrdinaryStiffness(),
    }
    script[5] = TipStiffness(np.mean(rig.controller.variable_stiffness.range([1, 1, 0])), along=[1, 1, 0])
    rig.assert_replays_exactly(600, 222, lambda tick: tick in script and rig.controller.submit(script[tick]))
    assert "refused" not in texts(rig)
