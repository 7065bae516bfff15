"""A leg that is strapped to a force sensor: its sweep, its force commands, and allocation that spares noisy muscles."""

import functools
import os
import signal
from dataclasses import replace

import numpy as np
import pytest
from rig import Rig, pendulum_with, robot

import myoloop
from myoloop.backends.motor_noise import MotorNoise
from myoloop.bags.recorder import recording
from myoloop.bags.replay import Replay
from myoloop.cli import main
from myoloop.errors import InputError, Refused
from myoloop.learning.recruitment.bags import read_sweep
from myoloop.learning.recruitment.collecting import HeldLoop
from myoloop.learning.recruitment.guide import Ended
from myoloop.learning.recruitment.press import PAUSE, Press
from myoloop.learning.recruitment.sweep import Sweeper
from myoloop.learning.recruitment.weights import noise_weights
from myoloop.uncertainty import Curve, Recruitment, Samples, load_recruitment

LEG = robot("leg")
QUICK = {"settle": 0.1, "window": 0.06, "ramp": 5.0, "highest": 0.2}
QUICK_OPTIONS = [f"--{name}={value}" for name, value in QUICK.items()]
WEIGHT = np.array([0.0, 0.0, -20.0])  # N, which the sensor bears at rest
ARMS = LEG.muscle_jacobian(LEG.home)


def strapped(**options):
    rig = Rig("leg", rate=500, scene="press", **options)
    rig.backend.push(WEIGHT, 1e3)
    return rig


def by_statics(muscle, level):
    """The force at the foot, from Jᵀ·F = −Gᵀ·f."""
    row, (least, most) = LEG.muscle_names.index(muscle), LEG.tension_bounds(LEG.home)
    tip = LEG.posed(LEG.home).site_jacobian(LEG.end_effector)
    return np.linalg.pinv(tip.T) @ -ARMS[row] * (most - least)[row] * level


def assert_fits_statics(samples):
    for name, own in samples.items():
        expected = np.array([by_statics(name, level) for level in own.levels])
        assert own.forces == pytest.approx(expected, rel=0.06, abs=0.6)  # the strap gives a little


@functools.cache
def curves():
    return Sweeper(LEG, ["IL", "GM", "VA", "SB"], **QUICK).run(HeldLoop(strapped(noise=0))).fit()


class Stifling(myoloop.Reflex):
    name, acts_in = "stifling", frozenset(myoloop.Situation)
    opening_time = 0.0

    def update(self):
        self.asks["ceiling"][LEG.muscle_names.index("IL")] = 0.17 * LEG.tension_bounds(LEG.home)[1][0]


def test_motor_noise_is_in_proportion_to_the_drive_and_hidden_from_the_sensors():
    noise = MotorNoise([0.02, 0.1] * 200, 400, 0, 0.02)
    strengths = np.array([noise.advance() for _ in range(600)])[100:]
    assert [strengths[:, ::2].std(), strengths[:, 1::2].std()] == pytest.approx([0.02, 0.1], rel=0.1)
    command = myoloop.Activations(LEG.muscle_names, [0.2, 0.2, 0, 0, 0, 0])
    quiet, noisy = (strapped(motor_noise=shares).record(0.6, command) for shares in (None, [0.1, 0, 0.1, 0, 0, 0]))
    assert noisy.current[-1] == pytest.approx(quiet.current[-1], abs=2e-3)
    assert noisy.tension[-1] == pytest.approx(quiet.tension[-1] * noisy.strength[-1], abs=0.3)
    assert abs(noisy.strength[-1, 0] - 1) > 0.02
    with pytest.raises(InputError, match="shares from 0 to"):
        strapped(motor_noise=5)


def test_a_sweep_finds_each_muscles_force_without_the_resting_one():
    assert_fits_statics({name: curve.samples for name, curve in curves().curves.items()})
    assert curves().context["rest"] == pytest.approx(WEIGHT, abs=1)


def test_an_active_sweep_makes_as_many_pulls_at_levels_of_its_own():
    sweep = Sweeper(LEG, ["IL", "VA"], is_active=True, **QUICK).run(HeldLoop(strapped(noise=0)))
    levels = np.hstack([own.levels for own in sweep.samples.values()])
    assert np.count_nonzero(levels) == 8 and not np.isin(levels.round(6), [0, 0.05, 0.1, 0.15, 0.2]).all()
    assert_fits_statics(sweep.samples)


def test_a_sweep_goes_on_after_a_pause_in_which_the_robot_ran():
    limb, pauses = HeldLoop(strapped()), [1.0]  # as a graph does while an active sweep chooses, or a bag is saved
    sweeper = Sweeper(LEG, ["VA"], **QUICK)
    sweeper.run(limb, lambda _: pauses and limb.run_until(limb.time + pauses.pop()), lambda: sweeper.sampler.pulls == 2)
    assert sweeper.sampler.pulls == 2


def test_a_level_that_a_reflex_alters_is_not_learned():
    sweeper = Sweeper(LEG, ["IL"], **QUICK)
    sweep = sweeper.run(HeldLoop(strapped(reflexes=[Stifling])))
    assert sweep.samples["IL"].levels.max() == pytest.approx(0.15)
    assert sweeper.sampler.notes() == [
        "IL at level 0.2 is left out: a limit, a reflex or a fault altered the level of IL"
    ]


def test_a_sweep_of_a_loose_limb_stops_and_holds():
    rig = strapped()
    rig.backend.remove_loads()
    rig.backend.scene.act("release")
    with pytest.raises(Ended, match="not held in its posture"):
        Sweeper(LEG, ["VA"], **QUICK | {"highest": 1.0}).run(HeldLoop(rig))
    assert not rig.controller.arbiter.direct().any()
    assert np.abs(rig.record(0.5).joints - LEG.home).max() < 0.08


def test_an_interrupted_sweep_keeps_its_bag(tmp_path, monkeypatch, capsys):
    def pull(self, name, level, original=Sweeper._pull):
        if self.sampler.pulls == 3:
            os.kill(os.getpid(), signal.SIGINT)
        return original(self, name, level)

    monkeypatch.setattr(Sweeper, "_pull", pull)
    bag, file = str(tmp_path / "bag"), str(tmp_path / "leg.npz")
    options = ["--backend=mujoco", "--rate=500", "--scene=press", "--muscles", "VA", *QUICK_OPTIONS]
    assert main(["recruitment", "sweep", "leg", "-o", bag, *options]) == 130
    fit = ["recruitment", "fit", bag, "--robot=leg", "-o", file, "--no-report"]
    assert main(fit) == 2 and "too few points" in capsys.readouterr().err
    assert main([*fit, "--fewest=4"]) == 0
    assert_fits_statics({"VA": (samples := load_recruitment(file).curves["VA"].samples)})
    assert np.count_nonzero(samples.levels) == 3
    with pytest.raises(InputError, match="another robot"):
        read_sweep(bag, robot("pendulum.yaml"))
    with pytest.raises(InputError, match="did you mean '/sensors/force'"):
        read_sweep(bag, LEG, "sensors/forces")


def test_a_force_is_ramped_to_made_and_let_go():
    rig, press, force = strapped(noise=1), Press(LEG, curves(), timeout=0.1), [-3.0, 0.0, -45.0]
    rows = press.apply(limb := HeldLoop(rig), force, 0.6)
    assert np.mean([row.force for row in rows[-10:]], axis=0) == pytest.approx(force, abs=1.5)
    assert press.predicted.mean == pytest.approx(force, abs=0.5)
    for wrong, frame, words in (
        ([0, 0, -900], "", "out of reach"),
        (force, "foot", "frame"),
        ([np.nan] * 3, "", "NaN"),
    ):
        with pytest.raises(Refused, match=words):
            press.command(limb, wrong, frame)
    while press.is_pressing:
        rows += press.advance(limb)
        limb.run_until(limb.time + 0.018)
    levels = np.array([row.asked for row in rows])
    assert np.abs(np.diff(levels, axis=0)).max() <= 0.0201 and not levels[-1].any()
    assert not (press.ending or rig.controller.arbiter.direct().any())


def test_a_force_ends_if_the_limb_moves_away_and_does_not_come_back_by_itself():
    rig, press, force = strapped(), Press(LEG, curves()), [0.0, 0.0, -55.0]
    press.apply(limb := HeldLoop(rig), force, 0.3)
    rig.backend.scene.act("release")
    with pytest.raises(Ended, match="not held"):
        press.apply(limb, force, 1.0)
    rig.backend.remove_loads()
    assert np.abs(rig.record(0.3).joints - LEG.home).max() < 0.1
    with pytest.raises(Refused, match="Send none for"):
        press.command(limb, force)
    rig.move(PAUSE, knee=0.9)
    with pytest.raises(Refused, match=r"joint knee is at 0\.[89]"):
        press.command(limb, force)


def test_a_stream_does_not_start_a_force_again_by_being_slow_or_on_a_new_graph():
    press, limb, restarted = Press(LEG, curves(), timeout=5.0), HeldLoop(strapped()), HeldLoop(strapped())
    press.end(limb, "the robot was reset")
    limb.run_until(PAUSE + 0.1)
    for each in limb, restarted:
        with pytest.raises(Refused, match="Send none for 5 s"):
            press.command(each, WEIGHT)


def test_a_force_gives_way_to_the_source_that_has_the_muscles():
    rig = strapped()
    rig.send(myoloop.JointTrajectory.to({"knee": LEG.home[1]}, 5.0))
    with pytest.raises(Ended, match="belongs to source"):
        Press(LEG, curves()).apply(HeldLoop(rig), WEIGHT, 1.0)


def test_curves_of_another_robot_or_of_none_are_refused(tmp_path):
    stronger = LEG.muscles.copy()
    stronger["peak_force"][2] *= 1.2
    for other, recruitment, words in (
        (LEG.variant(muscles=stronger), curves(), "another tension to VA"),
        (robot("pendulum.yaml"), curves(), "another robot, leg"),
        (LEG, replace(curves(), context={}), "name no robot"),
    ):
        with pytest.raises(InputError, match=words):
            Press(other, recruitment)


def test_noise_weights_reach_the_least_variance_of_the_torque(tmp_path):
    arms, shares, torque = np.array([0.02, 0.03, 0.05]), np.array([0.02, 0.1, 0.05]), 2.0
    muscles = "".join(f"  m{index}: {{pulleys: {{swing: {-arm}}}}}\n" for index, arm in enumerate(arms))
    model = pendulum_with(tmp_path, f"muscles:\n{muscles}")
    draws = {f"m{index}": np.array([[0, 1, 1, 0.5, 1e-3, share]]) for index, share in enumerate(shares)}
    known = {name: Curve(Samples([0, 1], [0, 7]), own, np.ones(1), 0, 1, 1e3) for name, own in draws.items()}

    def variance(weights):
        tensions = myoloop.TensionSolver(0, np.inf, 1e10, weights).solve(-arms[:, None], [torque]).tension
        return np.sum((arms * shares * tensions) ** 2)

    least = torque**2 / np.sum(shares**-2)  # each muscle's part of the torque goes by the inverse of its variance
    assert variance(noise_weights(model, Recruitment(known))) == pytest.approx(least, rel=1e-4)
    assert variance(1.0) == pytest.approx(torque**2 * np.sum(shares**2 * arms**4) / np.sum(arms**2) ** 2, rel=1e-4)
    assert variance(1.0) > 4 * least


def test_effort_weights_shift_the_load_and_are_replayed(tmp_path):
    rig = Rig("leg", rate=500)
    rig.tune("inhibition", {"when": "never"})
    rig.tune("relaxation", {"when": "never"})
    rig.move(0.5, hip=0.4)
    rig.send(myoloop.EffortWeights({"GM": 2.0, "IL": 30.0}))
    with recording(rig, tmp_path / "bag"):  # it begins with some weights, and takes others
        rig.run(0.1)
        rig.send(myoloop.EffortWeights({"RF": 50.0}))
        rig.run(0.1)
    posture = rig.controller.posture
    solver = myoloop.TensionSolver(posture.allocator.lower, posture.allocator.upper, 1e6, [1, 1, 1, 1, 50, 1])
    assert posture.paths["tension"] == pytest.approx(solver.solve(ARMS, posture.torque).tension, abs=0.01)
    assert Replay(tmp_path / "bag").finish().largest == 0
    for wrong in ({"RF": 0.0}, {"RF": np.nan}, {"rectus": 1.0}):
        with pytest.raises(Refused):
            rig.send(myoloop.EffortWeights(wrong))


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_companion_ends_on_a_signal_that_lands_in_a_finaliser():
    pytest.importorskip("rclpy", reason="needs ROS 2, or the `ros` extra")
    from myoloop.ros.companion import Companion, run_companion

    class Finalised:
        def __del__(self):
            signal.raise_signal(signal.SIGTERM)

    class Idle(Companion):
        def work(self):
            rounds.append(len(rounds))
            assert len(rounds) == 1
            Finalised()

        def report(self):
            pass

    rounds = []
    run_companion(lambda *place: Idle("idle", LEG, *place, has_parameters=False), f"idle_{os.getpid()}", [])
    assert rounds == [0]


def test_a_graph_is_swept_and_takes_forces(tmp_path):
    pytest.importorskip("rclpy", reason="needs ROS 2, or the `ros` extra")
    from geometry_msgs.msg import Vector3, Wrench, WrenchStamped
    from sensor_msgs.msg import JointState
    from std_msgs.msg import Header

    from myoloop.ros.client import private_graph
    from myoloop.ros.held_graph import HeldGraph
    from myoloop.ros.messages import to_seconds

    replace(curves(), context=curves().context | {"rest": np.zeros(3)}).save(file := tmp_path / "leg.npz")
    options = ["--backend=mujoco", "--rate=500", "--scene=press", "--lockstep", f"--record={tmp_path / 'bag'}"]
    with private_graph(["leg", *options, f"--press={file}", f"--noise-weights={file}"]) as client:
        limb = HeldGraph(client, LEG, "sensors/force")
        live = Sweeper(LEG, ["VA"], **QUICK).run(limb)
        assert_fits_statics(live.samples)

        sent, means, covariances = [], [], []
        client.node.create_subscription(JointState, "muscle_commands/activation", sent.append, 10)
        client.node.create_subscription(WrenchStamped, "predicted/force", means.append, 10)
        client.node.create_subscription(JointState, "predicted/force_covariance", covariances.append, 10)
        wrench = Wrench(force=Vector3(x=-3.0, z=-25.0))

        def send_until(message, condition):
            client.wait_for("the press", lambda: client.publish("target_force", message) or condition())

        send_until(WrenchStamped(header=Header(frame_id="foot"), wrench=wrench), lambda: "force" in client.statuses
                   and "unknown frame" in client.diagnostic("force")["last_refusal"])  # fmt: skip
        send_until(WrenchStamped(wrench=wrench), lambda: means and covariances)
        for _ in range(35):
            limb.run_until(limb.time + 0.02)
            client.wait_for("its levels", lambda: sent and to_seconds(sent[-1].header.stamp) > limb.time - 0.025)
        forces = [row.force for row in limb.take()[-8:]]  # a row has none if the sensor's message came after it
        assert np.nanmean(forces, axis=0) == pytest.approx([-3, 0, -25], abs=1.5)
        assert means[-1].wrench.force.z == pytest.approx(-25, abs=0.5)
        expected = Press(LEG, load_recruitment(file)).command(HeldLoop(strapped()), [-3, 0, -25]).covariance
        assert covariances[-1].position == pytest.approx(expected.ravel())

        client.node.create_publisher(WrenchStamped, "predicted/force", 1)  # as a second node would
        client.wait_for("the force's end", lambda: "another press node" in client.diagnostic("force")["ended"])

        client.publish("effort_weights", JointState(name=["RF"], effort=[9.0]))
        client.publish("effort_weights", JointState(name=["RF"]))
        client.wait_for(
            "a refusal",
            lambda: limb.run_until(limb.time + 0.02) or "one weight" in client.diagnostic("commands")["last_refusal"],
        )
        limb.run_until(limb.time + 0.02)

    stored = read_sweep(tmp_path / "bag", LEG, "sensors/force", settings={"settle": 0.1, "window": 0.06})
    # So brief a pull has not settled, and live, a force may join the next row.
    assert stored.samples["VA"].forces[:8] == pytest.approx(live.samples["VA"].forces, abs=0.2, rel=0.02)
    replay = Replay(tmp_path / "bag")
    replay.run(0.01)
    assert 1 / replay.controller.posture.strength == pytest.approx(noise_weights(LEG, curves()))
    assert replay.finish().largest == 0 and 1 / replay.controller.posture.strength[4] == pytest.approx(9)
