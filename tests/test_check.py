"""`myoloop check`, on a small robot whose torques can be worked out by hand."""

import argparse
import json

import numpy as np
import pytest
from matplotlib.image import imread

import myoloop
from myoloop.cli import check
from myoloop.control.holding import sample_postures, torque_shortfall
from myoloop.errors import InputError

# A turntable that carries a level boom. Holding the boom's 1 kg at 0.5 m takes 4.905·cos θ N·m.
SKELETON = """
<mujoco>
  <compiler angle="radian"/>
  <worldbody>
    <body name="table">
      <joint name="turn" axis="0 0 1" range="-1 1"/>
      <geom size="0.05"/>
      <body name="boom">
        <joint name="lift" axis="0 -1 0" range="-1 1"/>
        <geom size="0.02" pos="0.5 0 0" mass="1"/>
      </body>
    </body>
  </worldbody>
</mujoco>
"""
MUSCLES = {
    "left": {"pulleys": {"turn": -0.02}},
    "right": {"pulleys": {"turn": 0.02}},
    "up": {"pulleys": {"lift": -0.02}},
    "down": {"pulleys": {"lift": 0.02}},
}
WEAK = MUSCLES | {"up": MUSCLES["up"] | {"winch": {"max_tension": 200, "tension_margin": 0}}}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "120")


@pytest.fixture
def crane(tmp_path):
    def write(muscles=MUSCLES, skeleton=SKELETON, **entries):
        (tmp_path / "crane.xml").write_text(skeleton)
        (tmp_path / "crane.yaml").write_text(json.dumps({"skeleton": "crane.xml", "muscles": muscles, **entries}))
        return "crane.yaml"

    return write


@pytest.fixture
def run_check(capsys):
    def run(*arguments):
        parser = argparse.ArgumentParser()
        check.add_arguments(parser)
        return check.run(parser.parse_args(["--postures", "10", *arguments])), capsys.readouterr().out

    return run


def test_a_sound_robot_passes_and_gets_its_plot(run_check):
    status, output = run_check("leg")
    assert status == 0
    assert "6 Hill" in output
    assert "holds all 15 postures" in output
    assert "Warning" not in output
    assert imread("results/leg-moment-arms.png").std() > 0


def test_a_weak_joint_is_named_with_its_posture_and_shortfall(run_check, crane):
    status, output = run_check(crane(WEAK))
    rows = {line.split()[0]: line for line in output.splitlines()}
    assert status == 1
    assert "+1.11 N·m  home" in rows["lift"]
    assert "turn" not in rows


def test_all_lists_each_posture_that_fails_and_no_other(run_check, crane):
    _, output = run_check(crane(WEAK), "--all")
    assert "turn at its upper limit: lift lacks +1.11 N·m, at turn=1, lift=0" in output
    assert "lift at its upper limit" not in output


@pytest.mark.parametrize("angle", [0.0, 0.5, 1.0])
def test_shortfall_is_gravity_less_the_best_that_the_muscles_do(crane, angle):
    expected = max(0, 4.905 * np.cos(angle) - 0.02 * (200 - 10))
    np.testing.assert_allclose(torque_shortfall(myoloop.load_robot(crane(WEAK)), [0, angle]), [0, expected])


@pytest.mark.parametrize(("joint", "lack"), [({"drive": "passive"}, 0), ({"drive": "servo", "servo_torque": 1}, 0.105)])
def test_servos_help_and_passive_joints_are_not_blamed(crane, joint, lack):
    robot = myoloop.load_robot(crane(WEAK, joints={"lift": joint}))
    np.testing.assert_allclose(torque_shortfall(robot, [0, 0]), [0, lack])


def test_postures_are_seeded_and_within_the_stated_range(crane):
    robot = myoloop.load_robot(crane(joints={"lift": {"range": [0.2, 0.6]}}))
    first, again, other = (np.array([*sample_postures(robot, 20, seed).values()]) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert (first != other).any()
    np.testing.assert_array_equal([first.min(axis=0), first.max(axis=0)], robot.joint_limits.T)


def test_routing_mistakes_are_warned_of(run_check, crane):
    drum = {"link": "table", "shape": "cylinder", "radius": 0.1, "at": [0.2, 0, 0.2], "axis": [0, 1, 0]}
    through_drum = [{"link": "table", "at": [0.2, 0, 0.5]}, {"wrap": "drum", "side": [0.4, 0, 0.2]}]
    muscles = {name: MUSCLES[name] for name in ("left", "right", "up")} | {
        "idle": {"path": [{"link": "boom"}, {"link": "boom", "at": [0.1, 0, 0]}]},
        "slipping": {"path": [*through_drum, {"link": "boom", "at": [0.25, 0, 0]}]},
    }
    _, output = run_check(crane(muscles, wraps={"drum": drum}))
    assert "muscle idle turns no joint" in output
    assert "length of muscle slipping jumps" in output
    assert "joint lift can be pulled one way only" in output
    assert "joint turn" not in output


def test_names_are_plain_text(run_check, crane, tmp_path):
    name = r"[/red]$\oops$:smile:"
    muscles = json.loads(json.dumps(WEAK).replace('"lift"', json.dumps(name)).replace('"up"', json.dumps("_" + name)))
    _, output = run_check(crane(muscles, SKELETON.replace("lift", name), name="../" + name))
    assert output.count(name) >= 2
    assert len(list((tmp_path / "results").glob("*.png"))) == 1


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--postures", "-1"], "--postures"),
        (["--seed", "-1"], "--seed"),
        (["--output", "plot.doc"], "image format"),
        (["--output", "crane.xml/plot.png"], "cannot save"),
    ],
)
def test_bad_options_are_explained(run_check, crane, arguments, complaint):
    with pytest.raises(InputError, match=complaint):
        run_check(crane(), *arguments)
