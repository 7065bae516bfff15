"""`myoloop hardware`, judged by the simulated body behind the emulated boards."""

import io
import signal
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("can", reason="needs the `boards` extra")

from rig import pendulum_with, robot
from wired import BUSES, CELL, PENDULUM, emulated, hardware_file

import myoloop
from myoloop.backends.boards.bench import Bench
from myoloop.backends.boards.calibrate import calibrate
from myoloop.backends.boards.emulators.rehearsal import EmulatedHardware, Rehearsal
from myoloop.backends.boards.hardware import Hardware
from myoloop.backends.boards.hardware_file import Wiring
from myoloop.backends.boards.identify import Verdict, check_motor, match_muscles, responses
from myoloop.cli import main
from myoloop.errors import BackendError

ARM_FILE = Path(__file__).parents[1] / "examples/hardware/arm_moteus.yaml"


@pytest.fixture
def run(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")

    def run(step, path, *options):
        status = main(["hardware", step, PENDULUM, "--hardware", str(path), *map(str, options)])
        return status, " ".join("".join(capsys.readouterr()).split())

    return run


class Lab:
    """Emulated boards that stay powered between commands, which take them for real ones."""

    def __init__(self, path, rehearsal):
        self.path, self.stored, self.rehearsal = path, path.with_suffix(".calibration.json"), rehearsal
        self.true = rehearsal.simulator.actuators
        rehearsal.hold(np.zeros(1))

    def open(self):
        return Hardware(robot("pendulum.yaml"), hardware=self.path)

    def length_errors(self):
        with self.open() as hardware:
            assert hardware.is_homed
            return np.abs(hardware.read().muscles["length"] - self.true["length"])


@pytest.fixture
def lab(request, tmp_path, monkeypatch):
    path = hardware_file(tmp_path, getattr(request, "param", "moteus"))
    with closing(Rehearsal(Wiring(robot("pendulum.yaml"), path), noise=1)) as rehearsal:
        monkeypatch.setattr(Hardware, "_connect", lambda *_: (rehearsal, rehearsal.places))
        yield Lab(path, rehearsal)


def watch(rehearsal):
    """Return a list that collects the actuators' true states."""
    states = []
    rehearsal.after_step = lambda: states.append(rehearsal.simulator.actuators.copy())
    return states


@pytest.mark.parametrize("family", BUSES)
def test_scan_names_missing_extra_and_repeated_ids(run, tmp_path, family):
    truth = hardware_file(tmp_path, family, "truth")
    assert run("scan", truth, "--emulate")[0] == 0
    for lower, problems in (
        ({"id": 7}, ["is not in the file", "7 lower does not answer"]),
        ({"id": 1}, ["is listed twice"]),
        (None, ["is not in the file", "muscle lower has no motor"]),
    ):
        status, printed = run("scan", hardware_file(tmp_path, family, lower=lower), "--emulate", "--wired-as", truth)
        assert status == 1 and all(problem in printed for problem in problems), printed


@pytest.mark.parametrize("step", ["scan", "monitor"])
@pytest.mark.parametrize(("family", "truth"), [("dynamixel", "moteus"), ("odrive", "dynamixel")])
def test_a_family_on_the_wrong_kind_of_bus_is_explained(run, tmp_path, step, family, truth):
    wired_as = hardware_file(tmp_path, truth, "truth")
    status, printed = run(step, hardware_file(tmp_path, family), "--emulate", "--wired-as", wired_as)
    assert status == 2 and f"bus main: family {family} cannot be used" in printed


def test_scan_names_a_port_that_does_not_open(run, tmp_path):
    status, printed = run("scan", hardware_file(tmp_path, "dynamixel"))
    assert status == 1 and "cannot open no-such-port" in printed


@pytest.mark.parametrize("step", ["identify", "calibrate"])
@pytest.mark.parametrize("answer", ["", "\n", "y\n", "no\n"])
def test_without_a_yes_the_boards_are_not_even_opened(run, tmp_path, monkeypatch, step, answer):
    monkeypatch.setattr("sys.stdin", io.StringIO(answer))
    status, printed = run(step, hardware_file(tmp_path, "dynamixel"))
    assert status == 1 and "Nothing has moved" in printed


@pytest.mark.parametrize("family", BUSES)
def test_identify_finds_a_reversed_motor_and_an_inverted_load_cell(run, tmp_path, monkeypatch, family):
    monkeypatch.setattr("sys.stdin", io.StringIO("yes\n"))
    truth = hardware_file(tmp_path, family, "truth")
    wrong = {"raise": {"load_cell": CELL | {"full_scale": -600}}, "lower": {"direction": "positive"}}
    path = hardware_file(tmp_path, family, **wrong)
    status, printed = run("identify", path, "--emulate", "--wired-as", truth, "--worn", 1)
    assert status == 1
    assert "raise right falls under load" in printed
    assert "lower backwards: set `direction: negative` right" in printed


@pytest.mark.parametrize("trouble", ["backwards", "no wire", "encoder"])
def test_a_miswired_motor_turns_alone_and_within_bounds(tmp_path, trouble):
    with emulated(hardware_file(tmp_path)) as hardware:
        rehearsal, states = hardware.rehearsal, watch(hardware.rehearsal)
        if trouble == "backwards":
            rehearsal.signs[0] *= -1
        elif trouble == "no wire":
            rehearsal.simulator.actuators["offset"][0] -= 1.0
        else:
            rehearsal._turns_per_metre[0] *= -1
        direction, _ = check_motor(Bench(hardware), 0, 0.02)
    assert {"backwards": "backwards", "no wire": "cannot tell", "encoder": "ran away"}[trouble] in direction.text
    states = np.array(states)
    assert np.abs(states["length"] - states["length"][0]).max() < 0.025
    assert np.abs(states["velocity"]).max() < 0.1
    assert states["tension"].max() < 30
    assert not states["current"][:, 1].any() and not states["current"][-1].any()


def test_a_board_that_falls_silent_ends_the_move(tmp_path):
    with emulated(hardware_file(tmp_path)) as hardware:
        bench = Bench(hardware)
        hardware.rehearsal.shafts[1].is_plugged = False
        with pytest.raises(BackendError, match="muscle lower"):
            bench.move(bench.lengths - 0.01)


def test_swapped_motors_are_named_and_a_mirrored_pair_is_not_vouched_for():
    with emulated(ARM_FILE, "arm", rate=250, worn=7) as hardware:
        bench, names, home = Bench(hardware), hardware.robot.muscle_names, hardware.robot.home
        measured = np.array(list(responses(bench, 0.02)))
    verdicts = dict(zip(names, match_muscles(bench, home, measured), strict=True))
    assert all(verdict.is_right is not False for verdict in verdicts.values())
    assert verdicts["biceps"].is_right and verdicts["pronator"] == (None, "cannot tell it from supinator")
    order = [names.index({"biceps": "pectoralis", "pectoralis": "biceps"}.get(name, name)) for name in names]
    verdicts = zip(names, match_muscles(bench, home, measured[np.ix_(order, order)]), strict=True)
    wrong = {name: text for name, (is_right, text) in verdicts if is_right is False}
    assert wrong == {"biceps": "pulls like pectoralis", "pectoralis": "pulls like biceps"}

    bench.has_cell[names.index("triceps_long")] = False
    assert all(verdict.is_right is not False for verdict in match_muscles(bench, home, measured))
    verdicts = zip(names, match_muscles(bench, home, measured[np.ix_(order, order)]), strict=True)
    assert {name: text for name, (is_right, text) in verdicts if is_right is False} == wrong


def test_identify_ends_by_naming_swapped_motors(run, tmp_path, monkeypatch):
    verdicts = [Verdict(False, "pulls like lower"), Verdict(False, "pulls like raise")]
    monkeypatch.setattr("myoloop.cli._bring_up.match_muscles", lambda *_: verdicts)
    status, printed = run("identify", hardware_file(tmp_path), "--emulate", "--yes")
    assert status == 1 and "swapped: raise pulls like lower; lower pulls like raise" in printed


@pytest.mark.parametrize("lab", BUSES, indirect=True)
def test_a_calibration_is_true_and_lasts_until_a_board_reboots(run, lab):
    lab.rehearsal.hold(np.array([0.5]))
    assert run("calibrate", lab.path, "--posture", "swing=0.5", "--yes")[0] == 0
    assert not lab.true["current"].any()
    assert lab.length_errors().max() < 3e-4
    lab.rehearsal.wires["main"].emulator.reboot(1, lab.rehearsal.monotonic())
    lab.rehearsal.sleep(3.0)
    with lab.open() as hardware:
        assert not hardware.is_homed and "stale" in hardware.calibration_problem
        assert hardware.read().muscles["tension"] == pytest.approx(lab.true["sensed_tension"], abs=4)
    hardware_file(lab.path.parent, lower={"direction": "positive"})
    with pytest.raises(BackendError, match="was calibrated as"):
        lab.open()


def test_ctrl_c_leaves_the_motors_off_and_a_true_calibration(run, lab):
    began = lab.rehearsal.monotonic()
    run("calibrate", lab.path, "--yes")
    took, statuses = lab.rehearsal.monotonic() - began, []
    for share in (0.0, 0.15, 0.4, 0.7, 0.95):
        old, due = lab.stored.read_bytes(), [lab.rehearsal.monotonic() + share * took]

        def interrupt(due=due):
            if due and lab.rehearsal.monotonic() > due[0]:
                due.clear()
                signal.raise_signal(signal.SIGINT)

        lab.rehearsal.after_step = interrupt
        statuses.append(run("calibrate", lab.path, "--yes")[0])
        due.clear()
        lab.rehearsal.sleep(0.005)
        assert not lab.true["current"].any()
        assert (lab.stored.read_bytes() == old) == (statuses[-1] == 130)
        lab.rehearsal.sleep(0.3)
        assert lab.length_errors().max() < 3e-4
    assert statuses[:4] == [130] * 4
    assert sorted(path.name for path in lab.path.parent.iterdir()) == ["boards.calibration.json", "boards.yaml"]


def test_a_calibration_that_dies_after_stamping_does_not_revive_the_old_one(run, lab, monkeypatch):
    run("calibrate", lab.path, "--yes")
    stamp = Hardware.stamp
    monkeypatch.setattr(Hardware, "stamp", lambda self: stamp(self) or 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run("calibrate", lab.path, "--yes")
    with lab.open() as hardware:
        assert not hardware.is_homed and "cut short" in hardware.calibration_problem


@pytest.mark.parametrize(
    ("lower", "cause"),
    [
        ({"direction": "positive"}, "tightens|stays slack"),
        ({"load_cell": CELL | {"full_scale": 6000}}, "Check `full_s"),
    ],
)
def test_calibrate_refuses_wrong_wiring(tmp_path, lower, cause):
    with emulated(hardware_file(tmp_path, lower=lower), wired_as=hardware_file(tmp_path, name="truth")) as hardware:
        hardware.rehearsal.hold(np.zeros(1))
        with pytest.raises(BackendError, match=f"muscle lower: .*({cause})"):
            calibrate(Bench(hardware), np.zeros(1))


@pytest.mark.parametrize(
    "winch", ["{}", "{gear_ratio: 6, torque_constant: 0.06, rotor_inertia: 1e-6, gear_friction: 1}"]
)
def test_a_slack_robot_with_one_load_cell_is_calibrated_and_then_moves(tmp_path, winch):
    muscles = "muscles: {raise: {pulleys: {swing: -0.04}}, lower: {pulleys: {swing: 0.04}}}"
    model, path = (
        pendulum_with(tmp_path, f"winch: {winch}\n{muscles}"),
        hardware_file(tmp_path, lower={"load_cell": None}),
    )
    with EmulatedHardware(model, hardware=path, noise=1, calibrated=False) as hardware:
        hardware.rehearsal.hold(np.array([0.6]))
        hardware.rehearsal.hold(np.array([-0.2]))
        calibrate(Bench(hardware), np.array([-0.2]))
        loop = myoloop.Loop(hardware)
        loop.enable()
        hardware.rehearsal.hold(None)
        loop.send(myoloop.JointTrajectory.to({"swing": 0.5}, 1.0))
        loop.run(1.5)
        assert hardware.true_joints() == pytest.approx([0.5], abs=0.06)


def test_a_rehearsal_leaves_the_stored_calibration_alone(run, tmp_path):
    (stored := tmp_path / "boards.calibration.json").write_text("not even read")
    status, printed = run("calibrate", hardware_file(tmp_path, "dynamixel"), "--emulate", "--worn", 2, "--yes")
    assert status == 0 and "stores nothing" in printed
    assert stored.read_text() == "not even read"


def test_monitor_shows_a_silent_board_and_moves_nothing(run, lab):
    states, unplug_at = [], lab.rehearsal.monotonic() + 1.5

    def step():
        states.append(lab.true["current"].any())
        lab.rehearsal.shafts[1].is_plugged = lab.rehearsal.monotonic() < unplug_at

    lab.rehearsal.after_step = step
    status, printed = run("monitor", lab.path, "--duration", 2)
    assert status == 1 and not any(states)
    assert all(word in printed for word in ("off lower main 2", "silent", "lost", "has not been calibrated"))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("calibrate --posture swing=30", "angles are in radians"),
        ("calibrate --posture swing=nan", "outside the hard stops"),
        ("calibrate --posture swing", "give JOINT=RAD"),
        ("calibrate --posture swng=0", "did you mean 'swing'"),
        ("calibrate --worn 0 --yes", "add --emulate"),
        ("identify --travel 10", "--travel must be"),
        ("identify --muscle rise", "did you mean 'raise'"),
        ("monitor --emulate --rate 0", "rate must"),
    ],
)
def test_a_bad_option_is_explained(run, tmp_path, words, cause):
    step, *options = words.split()
    status, printed = run(step, hardware_file(tmp_path), *options)
    assert status == 2 and cause in printed
