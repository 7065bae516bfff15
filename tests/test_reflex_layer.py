import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from rig import Rig, pendulum_with, robot

import myoloop
from myoloop import Controller, InputError, JointTrajectory, Lengths, Phase, Refused, Situation, Stop, Tune, Twitch
from myoloop.body.limbs import joint_limbs


def acting(rig):
    return {reflex.name for reflex in rig.controller.reflexes.members if reflex.gates.any()}


def situations(rig):
    return {Situation(found) for found in rig.controller.reflexes.limbs.muscles["situation"]}


def asking(**fields):
    class Asking(myoloop.Reflex):
        name = "asking"

        def update(self):
            for field, value in fields.items():
                self.asks[field] = value() if callable(value) else value

    return Asking


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("precise", {"thermal"}),
        (" Fast", {"thermal", "inhibition", "speed"}),
        ("resting", {"thermal", "inhibition", "stretch", "relaxation"}),
    ],
)
def test_a_mode_picks_its_reflexes(mode, expected):
    rig = Rig(rate=200)
    rig.send(Tune("reflexes", {"mode": mode}))
    rig.run(3.1)
    assert acting(rig) == expected


@pytest.mark.parametrize(
    ("goal", "seconds", "during", "after"),
    [
        (0.5, 3.0, Situation.SLOW, Situation.SLOW),
        (1.5, 1.5, Situation.ORDINARY, Situation.RESTING),
        (2.0, 0.1, Situation.FAST, Situation.RESTING),
    ],
)
@pytest.mark.parametrize("rate", [200, 1000])
def test_auto_tells_the_situation_from_the_command(goal, seconds, during, after, rate):
    rig = Rig(rate=rate, noise=0)
    rig.send(JointTrajectory.to({"elbow": goal}, seconds))
    rig.run(0.3)
    assert situations(rig) == {during}
    rig.run(seconds + 4)
    assert situations(rig) == {after}


def test_a_slow_hold_rests_once_it_leans_on_something():
    rig = Rig(rate=200)
    rig.move(1.5, elbow=1.2)
    rig.backend.add_table()
    rig.move(2.0, elbow=1.1)
    assert situations(rig) == {Situation.SLOW}
    rig.run(8)
    assert situations(rig) == {Situation.RESTING}


def test_auto_leaves_a_commanded_co_contraction_alone():
    rig = Rig("pendulum.yaml", rate=200)
    history = rig.record(6, streaming=Lengths(["raise", "lower"], rig.controller.senses.muscles["length"] - 0.01))
    assert acting(rig) == {"thermal"}
    assert history.tension[-1] == pytest.approx(history.tension[300], abs=0.5)
    assert history.tension[-1].min() > 30


def test_one_limb_rests_while_another_moves():
    rig = Rig("humanoid", rate=500)
    limb = dict(zip(rig.robot.joint_names, joint_limbs(rig.robot), strict=True))
    assert limb["left_elbow"] == limb["left_shoulder_pitch"] != limb["right_elbow"]
    rig.run(2.5)
    rig.send(JointTrajectory.to({"left_elbow": 1.5}, 1.5))
    rig.run(0.7)
    found = rig.controller.reflexes.limbs.rows["situation"]
    assert (found[limb["left_elbow"]], found[limb["right_elbow"]]) == (Situation.ORDINARY, Situation.RESTING)


def test_switching_makes_no_jump_in_tension():
    rig, random = Rig(worn=0), np.random.default_rng(0)
    rig.move(1.5, shoulder_pitch=1.0, elbow=1.4)
    rig.run(8)
    changes = []
    for mode in ["precise", *random.choice(["auto", "precise", "fast", "resting"], 8)]:
        before = rig.backend.actuators["tension"].copy()
        rig.send(Tune("reflexes", {"mode": str(mode)}))
        changes.append(np.diff(np.vstack([before, rig.record(random.uniform(0.1, 1.5)).tension])[::10], axis=0))
    assert 0.1 < np.abs(np.vstack(changes)).max() < 3  # N in 10 ms


@pytest.mark.parametrize("changes", [{"mode": "quick"}, {"mode": 1}, {"max_drift": -1}])
def test_a_wrong_setting_is_refused(changes):
    with pytest.raises(Refused, match=f"reflexes.{next(iter(changes))}"):
        Rig("pendulum.yaml").send(Tune("reflexes", changes))


def test_a_robot_file_sets_the_mode(tmp_path):
    text = "muscles: {a: {pulleys: {swing: 0.04}}}\ncontrol: {reflexes: {mode: Precise}, stretch: {when: ALWAYS}}"
    stages = Controller(pendulum_with(tmp_path, text), 1e-3).stages
    assert (stages["reflexes"].settings["mode"], stages["stretch"].settings["when"]) == ("precise", "always")


def test_heat_and_the_supervisor_outrank_a_reflex():
    rig = Rig("pendulum.yaml", [asking(release=-0.2, trim=1000.0)], rate=200)
    history = rig.record(40)
    assert 320 < history.tension.max() < 400
    assert 90 < history.core.max() < 110


@pytest.mark.parametrize("fields", [{"release": np.nan}, {"coasting": 2.0}, {"ceiling": -1}, {"rate": lambda: 1 / 0}])
def test_a_failing_reflex_stops_the_robot_where_it_is(fields):
    rig = Rig("pendulum.yaml", [asking(**fields)])
    assert np.abs(rig.record(0.5).joints).max() < 0.01
    assert rig.controller.phase is Phase.STOPPED
    assert "reflex asking failed" in rig.controller.stop_reason


@pytest.mark.parametrize("name", ["stretch", "My Reflex"])
def test_a_reflex_needs_a_name_of_its_own(name):
    with pytest.raises(InputError, match="name"):
        Controller(robot("arm"), 1e-3, [type("Mine", (asking(),), {"name": name})])


def test_what_is_published_adds_up_to_what_is_done():
    rig = Rig(worn=2, rate=200)
    rig.run(4)
    rig.send(Tune("reflexes", {"mode": "precise"}))
    rig.run(0.2)
    reflexes = rig.controller.reflexes.members
    total = sum(reflex.effect()["release"] for reflex in reflexes)
    assert np.abs(total).max() > 1e-4
    assert total == pytest.approx(
        rig.controller.stiffness.muscles["length"] - rig.controller.arbiter.setpoints["length"], abs=5e-5
    )
    rig.send(Stop())
    assert not any(reflex.effect()["release"].any() for reflex in reflexes)


@pytest.mark.parametrize("begin", [500, 830])
def test_every_reflex_replays_exactly(begin):
    rig = Rig(worn=1, rate=200)
    script = {
        700: Twitch(["biceps"]),
        900: Tune("inhibition", {"rule": "printed"}),
        950: JointTrajectory.to({"elbow": 1}),
    }

    def disturb(tick):
        if tick == 820:
            rig.backend.push([100, 0, 0], 0.03)
        if tick in script:
            rig.controller.submit(script[tick])

    rig.assert_replays_exactly(1100, begin, disturb)
    assert rig.controller.reflexes.stretch.limbs["firings"].any()


def test_the_example_reflex_limits_the_pull(capsys):
    runpy.run_path(str(Path(__file__).parents[1] / "examples/tendon_reflex.py"), run_name="__main__")
    without, with_it = map(int, re.findall(r"(\d+) N", capsys.readouterr().out))
    assert with_it < 90 < without


def test_the_joints_range_outranks_a_reflex():
    depth = [0.0]
    rig = Rig("pendulum.yaml", [asking(release=lambda: [depth[0], 0.0])], rate=500)
    rig.move(1.5, swing=1.0)
    depth[0] = -0.03
    assert 1.1 < rig.record(3).joints.max() < 1.3


def test_a_slow_stream_is_not_fast():
    rig, found = Rig(rate=500), set()
    for step in range(100):
        rig.send(JointTrajectory.to({"elbow": 0.3 + 0.008 * step}, 0.02))
        rig.run(0.018)
        found |= situations(rig)
    assert Situation.FAST not in found
