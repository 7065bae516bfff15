import math

import numpy as np
import pytest
from rig import Rig

import myoloop
from myoloop import Activations, Currents, Enable, JointTrajectory, Lengths, Phase, Refused, Tensions, Tune
from myoloop.body.hill import hill_tension

BOTH = ["raise", "lower"]


def test_lengths_obey_the_stiffness_law():
    rig = Rig("pendulum.yaml")
    history = rig.record(2, streaming=Lengths(BOTH, [0.27, 0.31], stiffness=5000, bias=20))
    expected = 20 + np.maximum(0, 5000 * (history.length[-1] - [0.27, 0.31]))
    assert history.tension[-1] == pytest.approx(expected, abs=4)  # the gearbox's friction, over the loop's gain
    assert history.joints[-1, 0] > 0.3


def test_tensions_balance_gravity():
    history = Rig("pendulum.yaml", noise=0).record(6, streaming=Tensions(BOTH, [60, 35]))
    assert history.tension[-500:].mean(axis=0) == pytest.approx([60, 35], abs=3)
    assert history.joints[-500:].mean() == pytest.approx(math.asin(25 * 0.04 / (9.81 * 0.2)), abs=0.1)


def test_currents_reach_the_motors():
    history = Rig("pendulum.yaml").record(1, streaming=Currents(BOTH, [1.0, 0.9]))
    assert history.current[-1] == pytest.approx([1.0, 0.9], abs=1e-3)


def test_activations_reach_hill_muscles():
    rig = Rig("leg")
    levels = [0.3, 0.1, 0.2, 0.25, 0.1, 0.05]
    history = rig.record(3, streaming=Activations(rig.robot.muscle_names, levels))
    assert history.current[-1] == pytest.approx(levels, abs=1e-3)
    isometric = [
        hill_tension(*row, 0.0, a) for *row, a in zip(rig.robot.muscles, history.length[-1], levels, strict=True)
    ]
    assert history.tension[-1] == pytest.approx(isometric, rel=0.05)


def test_activations_span_a_winchs_tensions():
    history = Rig("pendulum.yaml").record(1.5, streaming=Activations(BOTH, 0.25))
    assert history.tension[-1] == pytest.approx(10 + 0.25 * 330, abs=6)


def test_a_dead_controller_leaves_the_limb_holding_and_relaxed():
    rig = Rig("pendulum.yaml", noise=0)
    rig.record(1.5, streaming=Tensions(BOTH, [200, 180]))
    rig.run(0.25)
    at_expiry = rig.joint("swing")
    history = rig.record(2)
    assert history.tension[-1].max() < 50
    assert history.joints[-1, 0] == pytest.approx(at_expiry, abs=0.1)
    assert "stopped coming" in rig.controller.events[-1].text


def test_one_source_owns_a_muscle_at_a_time():
    rig = Rig()
    rig.send(Tensions(["biceps"], 20, source="learner"))
    for rival in (Tensions(["biceps"], 30, source="planner"), JointTrajectory.to({"elbow": 1}, source="planner")):
        with pytest.raises(Refused, match="biceps belongs to source 'learner'"):
            rig.send(rival)
    rig.send(Tensions(["pronator"], 12, source="planner"))
    rig.run(0.3)
    rig.send(JointTrajectory.to({"elbow": 1}, 1.0, source="planner"))
    rig.run(0.9)
    with pytest.raises(Refused, match="belongs to source 'planner'"):
        rig.send(Tensions(["biceps"], 20, source="learner"))
    rig.run(0.2)
    rig.send(Tensions(["biceps"], 20, source="learner"))


def test_a_stamped_trajectory_that_runs_late_keeps_its_claim():
    rig = Rig()
    rig.send(JointTrajectory(["elbow"], [0.1], [[2.0]], start=rig.backend.time + 0.01))
    rig.run(0.3)
    assert "late" in rig.controller.events[-1].text
    with pytest.raises(Refused, match="belongs to source"):
        rig.send(JointTrajectory.to({"elbow": 0.5}, 1, source="other"))


def test_a_replaced_trajectory_gives_up_its_claim():
    rig = Rig()
    rig.send(JointTrajectory.to({"elbow": 1, "shoulder_pitch": 1}, 60))
    rig.move(0.5, elbow=0.5)
    rig.send(Tensions(["brachialis"], 20, source="learner"))
    with pytest.raises(Refused, match="biceps belongs"):  # it also crosses the shoulder, which is still moving
        rig.send(Tensions(["biceps"], 20, source="learner"))


@pytest.mark.parametrize(
    "command",
    [
        Tensions(BOTH, 150),
        Currents(BOTH, 2),
        Tune("stiffness", {"tension_gain": 0}),
        JointTrajectory.to({"swing": 0}),
    ],
)
def test_a_handover_causes_no_jump(command):
    rig = Rig("pendulum.yaml")
    before = rig.record(1, streaming=Lengths(BOTH, [0.275, 0.295], stiffness=10_000))
    rig.send(command)
    after = rig.record(0.4)
    assert np.abs(np.diff([before.tension[-1], *after.tension], axis=0)).max() < 2  # N in a tick


@pytest.mark.parametrize(
    "commands",
    [
        [Enable()],
        [Tune("brake", {"stop_time": 0.2})],
        [Tensions(["triceps_lateral"], 12), JointTrajectory.to({"elbow": 1.2, "shoulder_pitch": 0.8})],
    ],
)
def test_handovers_in_quick_succession_leave_the_arm_still(commands):
    rig = Rig(worn=1)
    rig.move(elbow=1.2, shoulder_pitch=0.8)
    rig.run(1)
    before = rig.backend.true_joints()
    for command in commands * (600 // len(commands)):
        rig.send(command)
        assert rig.record(0.005).tension.max() < 120
    assert rig.backend.true_joints() == pytest.approx(before, abs=0.1)


@pytest.mark.parametrize("kind", [Tensions, Currents])
def test_a_limb_left_limp_does_not_unwind_and_is_then_held(kind):
    rig = Rig(worn=1)
    rig.move(elbow=1.2, shoulder_pitch=0.8)
    limp = rig.record(3, streaming=kind(rig.robot.muscle_names, 0))
    assert np.diff(limp.length, axis=0).clip(0)[limp.tension[1:] == 0].sum() < 0.03  # m, over all 14 wires
    history = rig.record(3)
    assert rig.controller.phase is Phase.ACTIVE
    assert np.abs(history.joints - history.joints[0]).max() < 0.25


@pytest.mark.parametrize(
    ("name", "command", "reason"),
    [
        ("pendulum.yaml", Tensions(BOTH, [10, 401]), "tension 401 for lower is outside"),
        ("pendulum.yaml", Tensions(BOTH, [10, math.nan]), "finite"),
        ("pendulum.yaml", Tensions(BOTH, [1, 2, 3]), "shape"),
        ("pendulum.yaml", Tensions("raise", 1), "list of one or more"),
        ("pendulum.yaml", Tensions(["rise"], 1), "did you mean 'raise'"),
        ("pendulum.yaml", Lengths(BOTH, 300), "length 300 for raise is outside"),
        ("pendulum.yaml", Lengths(BOTH, 0.3, stiffness=-1), "stiffness"),
        ("pendulum.yaml", Currents(BOTH, 11), "current 11"),
        ("pendulum.yaml", Tune("stiffness", {"tension_gain": 99}), "stiffness.tension_gain"),
        ("pendulum.yaml", Tune("stifness", {}), "did you mean 'stiffness'"),
        ("leg", Activations(["IL"], 1.1), "activation 1.1"),
        ("leg", Currents(["IL"], 1), "Hill muscle"),
    ],
)
def test_a_bad_command_is_refused_whole(name, command, reason):
    rig = Rig(name)
    with pytest.raises(Refused, match=reason):
        rig.send(command)
    assert np.abs(rig.record(0.2).joints - rig.robot.home).max() < 0.002


def test_a_ramp_is_a_straight_line_from_the_last_setpoint_and_expires_after_it_arrives():
    loop = myoloop.Loop(myoloop.open_backend("mujoco", myoloop.load_robot("arm")))
    loop.run(0.1)
    setpoint = loop.controller.arbiter.setpoints[-1]
    first, stiffness = setpoint["length"], setpoint["stiffness"]
    loop.send(myoloop.LengthRamp(["pronator"], first - 0.004, stiffness=5000.0, duration=0.4))
    loop.run(0.099)
    assert setpoint["length"] == pytest.approx(first - 0.001)
    assert (setpoint["velocity"], setpoint["stiffness"]) == pytest.approx((-0.01, 0.75 * stiffness + 1250))
    loop.run(0.5)
    assert (setpoint["length"], setpoint["velocity"], setpoint["stiffness"]) == pytest.approx((first - 0.004, 0, 5000))
    assert loop.controller.arbiter.direct()[-1]
    loop.run(0.1)
    assert not loop.controller.arbiter.direct()[-1]
    for timing in {"duration": 0.0}, {"duration": 11.0}, {"start": np.nan}, {"start": 100.0}:
        with pytest.raises(myoloop.Refused, match="ramp"):
            loop.send(myoloop.LengthRamp(["pronator"], first, **timing))
