"""A fault in one muscle latches it off; any other stops the robot. The true body is the judge."""

import copy
import math

import numpy as np
import pytest
from motor import with_winches
from rig import Rig, Tampered, pendulum_with, robot

from myoloop import Enable, InputError, JointTrajectory, Phase, Refused, Reset, Stop, Tensions, Twitch
from myoloop.control.controller import Controller

BICEPS, BRACHIALIS, SUPINATOR = 8, 10, 12
DEGREE = math.radians(1)
PULLEYS = "muscles: {raise: {pulleys: {swing: -0.04}}, lower: {pulleys: {swing: 0.04}}}"


def raised_arm(*model, **options):
    rig = Rig(*model, rate=500, **options)
    rig.move(shoulder_pitch=0.8, elbow=1.2)
    return rig


def without_load_cells(**options):
    return raised_arm(with_winches(robot("arm"), tension_sensor=False), **options)


def reads(field, value, muscles=BICEPS):
    def tamper(readings):
        readings.muscles[field][muscles] = value

    return tamper


def shifted(field, change, muscle=BICEPS):
    def tamper(readings):
        readings.muscles[field][muscle] += change

    return tamper


def freeze(rig, field, muscle):
    rig.backend.tamper = reads(field, rig.readings.muscles[field][muscle], muscle)


def board_fault(readings):
    readings.faults[BICEPS] = "its board is too hot"


def mend(readings):
    readings.faults.clear()
    readings.halt = None


def assert_within_limits(rig, history):
    assert (history.tension < rig.robot.max_tension).all()
    assert (np.abs(history.velocity) < rig.robot.muscles["max_speed"]).all()
    assert (np.abs(history.speeds) < rig.robot.joints["max_speed"]).all()


@pytest.mark.parametrize(
    ("tamper", "reason"),
    [
        (reads("length", math.nan), "impossible length"),
        (reads("length", 5.0), "impossible length"),
        (shifted("length", 0.02), "its length jumped"),
        (reads("tension", math.nan), "impossible tension"),
        (reads("tension", 1000), "its tension jumped"),
        (shifted("tension", -60), ""),
        (reads("current", math.inf), "impossible current"),
        (reads("temperature", math.nan), "impossible temperature"),
        (reads("temperature", 111), "its housing is over the limit"),
        (shifted("temperature", -20), "its temperature jumped"),
        (reads("age", 0.1), "its readings are stale"),
        (board_fault, "its board is too hot"),
    ],
)
def test_the_arm_goes_on_without_a_faulty_muscle(tamper, reason):
    rig = raised_arm(worn=1)
    held = rig.backend.true_joints()
    rig.backend.tamper = tamper
    history = rig.record(0.7)
    assert list(rig.controller.faults.latched) == list(np.flatnonzero(rig.controller.drive.latched)) == [BICEPS]
    assert any(event.level == "error" and f"biceps: {reason}" in event.text for event in rig.controller.events)
    assert not history.current[50:, BICEPS].any()
    assert np.abs(history.joints - held).max() < 10 * DEGREE
    assert_within_limits(rig, rig.move(elbow=0.7))
    assert rig.joint("elbow") == pytest.approx(0.7, abs=10 * DEGREE)


def test_the_others_make_up_the_whole_torque_and_a_reset_brings_the_muscle_back():
    rig = raised_arm()
    rig.backend.tamper = board_fault
    rig.run(0.1)
    rig.backend.tamper = mend
    for command in (Tensions(["biceps"], 20), Twitch(["biceps"])):
        with pytest.raises(Refused, match=r"biceps: its board is too hot.*latched off"):
            rig.send(command)
    rig.send(Enable())
    rig.move(1.5, elbow=1.6)
    assert rig.record(1).joints[-1, [0, 3]] == pytest.approx([0.8, 1.6], abs=DEGREE)
    assert rig.controller.drive.latched[BICEPS]

    rig.send(Reset())
    history = rig.record(2.5)
    assert rig.controller.phase is Phase.ACTIVE
    assert history.tension[-1, BICEPS] > 5
    assert np.abs(history.joints - history.joints[0]).max() < 5 * DEGREE


@pytest.mark.parametrize("tamper", [board_fault, shifted("length", 0.02), "length", "tension", "wire"])
def test_a_reset_leaves_a_lasting_fault_latched(tamper):
    rig = raised_arm(worn=2)
    if tamper == "wire":
        rig.backend.break_wire("biceps")
    elif isinstance(tamper, str):
        freeze(rig, tamper, BICEPS)
    else:
        rig.backend.tamper = tamper
    rig.move(elbow=0.9)
    rig.send(Stop())
    rig.send(Reset())
    assert not rig.record(1).current[:, BICEPS].any()
    assert rig.controller.phase is Phase.ACTIVE


@pytest.mark.parametrize("field", ["tension", "length", "temperature"])
def test_a_muscle_that_the_limb_cannot_do_without_holds_in_the_stop(field):
    rig = Rig("pendulum.yaml", rate=500, worn=1)
    held = rig.move(swing=1.0).joints[-1]
    rig.backend.tamper = reads(field, math.nan, 0)
    assert np.abs(rig.record(1.5).joints - held).max() < 3 * DEGREE
    assert "without raise, the other muscles cannot hold swing" in rig.controller.stop_reason
    with pytest.raises(Refused, match=f"impossible {field}"):
        rig.send(Reset())
    rig.backend.tamper = None
    rig.run(0.1)
    assert rig.controller.phase is Phase.STOPPED
    rig.send(Reset())
    assert rig.controller.phase is Phase.ACTIVE


def test_a_move_that_the_others_cannot_carry_is_refused_or_stopped(tmp_path):
    weak = "{pulleys: {swing: -0.04}, winch: {max_tension: 60}}"
    rig = Rig(pendulum_with(tmp_path, PULLEYS.replace("lower:", f"helper: {weak}, lower:")), rate=500)
    rig.backend.tamper = reads("tension", math.nan, 0)
    rig.move(swing=0.1)
    assert rig.joint("swing") == pytest.approx(0.1, abs=DEGREE)
    with pytest.raises(Refused, match="without raise, the other muscles cannot hold swing"):
        rig.send(JointTrajectory.to({"swing": 1.2}))
    for _ in range(100):
        if rig.controller.phase is Phase.ACTIVE:
            rig.send(Tensions(["helper", "lower"], [60, 10]))
        assert_within_limits(rig, rig.record(0.02))
    assert "cannot hold swing any further" in rig.controller.stop_reason


def test_a_bus_that_goes_stale_stops_the_arm_even_if_its_boards_do_so_in_turn():
    rig = raised_arm(worn=1)
    held = rig.backend.true_joints()
    rig.backend.tamper = reads("valid", False, BICEPS)
    rig.run(0.004)
    rig.backend.tamper = reads("valid", False, [BICEPS, 0, 1])
    assert np.abs(rig.record(1).joints - held).max() < 5 * DEGREE
    assert "stale, and 2 more" in rig.controller.stop_reason
    assert not rig.controller.drive.latched.any()


def test_a_halt_leaves_timed_out_boards_alone_until_a_reset_wants_them_anew():
    rig = raised_arm(worn=1)
    drive = rig.controller.drive

    def halt(readings):
        readings.halt = "the controller stood still"

    rig.backend.tamper = halt
    with pytest.raises(Refused, match="stood still"):
        rig.send(Reset())
    timed_out = set(range(14))

    def boards(readings):
        timed_out.difference_update(np.flatnonzero(drive.latched))
        readings.halt, readings.faults = None, dict.fromkeys(timed_out, "its watchdog has fired")

    rig.backend.tamper = boards
    rig.run(0.2)
    assert rig.controller.stop_reason == "the controller stood still"
    assert len(timed_out) == 14
    rig.send(Reset())
    rig.run(1.5)
    assert rig.controller.phase is Phase.ACTIVE
    assert not (timed_out or drive.latched.any())


@pytest.mark.parametrize(("rate", "has_load_cells"), [(500, True), (1000, True), (500, False)])
def test_lost_frames_and_quiet_sensors_latch_nothing(rate, has_load_cells):
    rig = Rig(with_winches(robot("arm"), tension_sensor=has_load_cells), rate=rate, worn=4)
    random = np.random.default_rng(0)

    def tamper(readings):
        rows = readings.muscles
        rows["valid"] = random.random(14) > 0.01
        for field, step in (("length", 5e-5), ("tension", 4.0), ("current", 0.1), ("temperature", 1.0)):
            rows[field] = np.rint(rows[field] / step) * step

    rig.backend.tamper = tamper
    for duration in (0.01, 2.0, 0.01):
        rig.send(JointTrajectory(rig.robot.joint_names, [duration], [random.uniform(*rig.robot.joint_limits.T)]))
        rig.run(2)
    assert not (rig.controller.stop_reason or rig.controller.faults.latched)


@pytest.mark.parametrize("worn", [None, 1])
@pytest.mark.parametrize(("field", "sensor"), [("length", "encoder"), ("tension", "tension sensor")])
def test_a_sensor_that_freezes_in_a_slow_move_is_found_early(field, sensor, worn):
    rig = raised_arm(worn=worn)
    rig.backend.attach_payload(0.5 if field == "length" else 2.0)
    freeze(rig, field, BRACHIALIS)
    history = rig.move(3.0, elbow=1.8)
    assert f"brachialis: its {sensor} is stuck" in rig.controller.faults.latched[BRACHIALIS]
    assert np.ptp(history.length[history.current[:, BRACHIALIS] != 0, BRACHIALIS]) < 0.015
    assert_within_limits(rig, history)


@pytest.mark.parametrize("delay", [0.0, 0.4])
@pytest.mark.parametrize("elbow", [0.2, 2.0])
def test_a_quiet_encoder_that_freezes_without_a_load_cell_lets_no_spool_run_away(elbow, delay):
    rig = without_load_cells()
    rig.send(JointTrajectory.to({"elbow": elbow}, 0.8))
    rig.run(delay)
    freeze(rig, "length", BRACHIALIS)
    assert_within_limits(rig, rig.record(1))
    assert "its encoder is stuck" in rig.controller.faults.latched[BRACHIALIS]


def test_a_noisy_encoder_that_freezes_at_rest_is_found():
    rig = without_load_cells(worn=1)
    rig.run(1)
    freeze(rig, "length", BICEPS)
    rig.run(0.3)
    assert "its encoder is stuck" in rig.controller.faults.latched[BICEPS]


@pytest.mark.parametrize("count", [1.1e-5, 3e-4])
def test_an_encoder_that_rests_or_flickers_is_not_taken_for_stuck(monkeypatch, count):
    def coarsen(readings):
        readings.muscles["length"] = np.rint(readings.muscles["length"] / count) * count

    monkeypatch.setattr(Tampered, "tamper", staticmethod(coarsen))  # from the very first reading
    rig = Rig(with_winches(robot("arm"), tension_sensor=False), rate=200, worn=9 if count > 1e-4 else None)
    rig.run(2)
    rig.move(elbow=1.0)
    assert not (rig.controller.stop_reason or rig.controller.faults.latched)


def test_a_current_that_sticks_amid_its_noisy_commands_is_found():
    rig = raised_arm(worn=1)
    rig.backend.tamper = reads("current", rig.record(0.5).current[-100:, BRACHIALIS].mean(), BRACHIALIS)
    rig.run(1)
    assert "its current is stuck" in rig.controller.faults.latched[BRACHIALIS]


def test_a_board_that_caps_its_current_at_the_working_tension_is_not_taken_for_stuck(tmp_path):
    rig = Rig(pendulum_with(tmp_path, PULLEYS), rate=500)
    write, asked = rig.backend.write, []

    def write_capped(drive):
        asked.append(drive.muscles.max())
        capped = copy.deepcopy(drive)
        capped.muscles[:] = np.minimum(drive.muscles, 5.5)
        write(capped)

    rig.backend.write = write_capped
    for _ in range(50):
        rig.send(Tensions(["raise", "lower"], 340))
        rig.run(0.02)
    assert min(asked[-100:]) > 5.7
    assert not (rig.controller.stop_reason or rig.controller.faults.latched)


def test_a_length_that_jumps_during_a_short_gap_is_found():
    rig = raised_arm(worn=1)
    rig.backend.tamper = reads("valid", False)
    rig.run(0.008)
    rig.backend.tamper = shifted("length", 0.02)
    rig.run(0.01)
    assert "its length jumped" in rig.controller.faults.latched[BICEPS]


@pytest.mark.parametrize("elbow", [1.2, 2.0])
def test_a_broken_wire_is_named_without_a_load_cell(elbow):
    rig = without_load_cells(worn=3)
    rig.backend.break_wire("triceps_lateral")
    assert_within_limits(rig, rig.move(1.5, elbow=elbow))
    assert ["triceps_lateral: its wire is broken" in text for text in rig.controller.faults.latched.values()] == [True]


@pytest.mark.parametrize("frozen_at", [0, 40])
def test_a_frozen_housing_sensor_never_overheats_the_core(tmp_path, frozen_at):
    rig = Rig(pendulum_with(tmp_path, PULLEYS), rate=200, worn=2)
    for second in range(100):
        if second == frozen_at:
            freeze(rig, "temperature", 0)
        for _ in range(5):
            if rig.controller.phase is Phase.ACTIVE:
                rig.controller.submit(Tensions(["raise", "lower"], 400))
            rig.run(0.2)
            assert rig.backend.actuators["core"].max() <= 110
    assert frozen_at or "raise: its temperature sensor is stuck" in rig.controller.stop_reason


@pytest.mark.parametrize("name", ["deltoid_front", "triceps_long", "supinator"])
def test_a_broken_wire_is_named_before_its_spool_runs_away(name):
    rig = raised_arm(worn=3)
    muscle = rig.robot.muscle_names.index(name)
    rig.backend.break_wire(name)
    history = rig.record(2.5)
    assert list(rig.controller.faults.latched) == [muscle]
    assert "its wire is broken" in rig.controller.faults.latched[muscle]
    assert np.ptp(history.length[:, muscle]) < 0.04
    assert (rig.controller.phase is Phase.STOPPED) == (muscle == SUPINATOR)  # it alone turns the forearm that way
    with pytest.raises(InputError, match="biceps"):
        rig.backend.break_wire("bicep")


def wire_backwards(rig, muscle, with_encoder):
    write, zero = rig.backend.write, rig.readings.muscles["length"][muscle]

    def write_reversed(drive):
        reversed_drive = copy.deepcopy(drive)
        reversed_drive.muscles[muscle] *= -1
        write(reversed_drive)

    def tamper(readings):
        row = readings.muscles[muscle]
        row["current"], row["length"] = -row["current"], 2 * zero - row["length"] if with_encoder else row["length"]

    rig.backend.write, rig.backend.tamper = write_reversed, tamper


@pytest.mark.parametrize("has_load_cell", [True, False])
@pytest.mark.parametrize("is_homed", [True, False])
@pytest.mark.parametrize("with_encoder", [True, False])
def test_a_motor_wired_backwards_is_caught_on_enable(tmp_path, with_encoder, is_homed, has_load_cell):
    model = pendulum_with(tmp_path, f"{PULLEYS}\nwinch: {{tension_sensor: {has_load_cell}}}")
    rig = Rig(model, rate=500, worn=1, start=None if is_homed else [0.0])
    rig.release()
    wire_backwards(rig, 0, with_encoder)
    rig.send(Enable())
    history = rig.record(6)
    assert list(rig.controller.faults.latched) == [0]
    assert any(words in rig.controller.faults.latched[0] for words in ("backwards", "wrong way"))
    assert np.ptp(history.length[:, 0]) < 0.06
    assert history.tension.max() < 50
    assert_within_limits(rig, history)


@pytest.mark.parametrize("delay", [0.0, 0.6])
def test_tension_ramps_up_from_zero_and_waits_for_motors_that_come_on_late(delay):
    rig = Rig(rate=500, worn=5)
    rig.release()
    write, on_at, asked = rig.backend.write, rig.backend.time + delay * np.linspace(0, 1, 14), []

    def write_late(drive):
        asked.append(drive.muscles * rig.robot.muscles["force_constant"])
        late = copy.deepcopy(drive)
        most = 10 * np.clip((rig.backend.time - on_at) / 0.25, 0, 1)
        late.muscles[:] = np.clip(drive.muscles, -most, most)
        write(late)

    rig.backend.write = write_late
    rig.send(Enable())
    rig.run(delay)
    assert rig.controller.phase is Phase.TAKING_UP
    history = rig.record(3)
    assert np.abs(asked[0]).max() < 1
    assert rig.controller.phase is Phase.ACTIVE
    assert not rig.controller.faults.latched
    assert np.abs(history.speeds).max() < 1.2


def test_a_latch_is_saved_and_replayed():
    rig = raised_arm(worn=1)
    rig.backend.tamper = reads("tension", math.nan)
    rig.run(0.1)
    replayer = Controller(rig.robot, rig.backend.dt)
    replayer.restore(rig.controller.save())
    for controller in (replayer, rig.controller):
        controller.submit(JointTrajectory.to({"elbow": 0.3}, 0.1))
    for _ in range(200):
        readings = copy.deepcopy(rig.backend.read())
        rig.step()
        assert np.array_equal(replayer.tick(readings).muscles, rig.controller.drive.muscles)
    assert replayer.faults.latched == rig.controller.faults.latched != {}
