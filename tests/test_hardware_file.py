"""The hardware file, and the backend that it describes."""

import json
import math
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("can", reason="needs the `boards` extra")

from rig import robot
from wired import CAN, PENDULUM, emulated, hardware_file

from myoloop.backends.boards.calibration import fingerprints
from myoloop.backends.boards.hardware import Hardware, claim
from myoloop.backends.boards.hardware_file import Wiring, read_buses
from myoloop.cli import main
from myoloop.errors import BackendError, InputError
from myoloop.signals import Drive


def test_a_motor_s_own_spool_and_gearing_reach_the_robot(tmp_path):
    changed = {"spool_radius": 0.01, "gear_ratio": 80, "load_cell": None}
    wiring = Wiring(robot("pendulum.yaml"), hardware_file(tmp_path, lower=changed))
    assert wiring.travel == pytest.approx([-2 * math.pi * 0.006 / 53, 2 * math.pi * 0.01 / 80])
    assert wiring.robot.muscles["force_constant"] == pytest.approx([0.007 * 53 / 0.006, 0.007 * 80 / 0.01])
    assert wiring.robot.muscles["tension_sensor"].tolist() == [True, False]
    assert robot("pendulum.yaml").muscles["tension_sensor"].all()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"lower": None}, "muscle lower has no motor"),
        ({"lowr": {"id": 3}}, "did you mean 'lower'"),
        ({"lower": {"id": 1}}, r"boards.yaml:\d+: muscles.lower.id: raise has that id"),
        ({"lower": {"bus": "mian"}}, "muscles.lower.bus: unknown bus"),
        ({"lower": {"bus": None}}, "muscles.lower.bus: is required"),
        ({"lower": {"direction": "up"}}, "muscles.lower.direction"),
        ({"lower": {"spool_radius": 6}}, "muscles.lower.spool_radius"),
        ({"lower": {"load_cell": {"input": 3, "full_scale": 0}}}, "full_scale: cannot be 0"),
        ({"lower": {"load_cell": {"input": 3, "full_scale": -60}}}, "lower.load_cell.full_scale: spans only 60 N"),
    ],
)
def test_a_mistake_is_named(tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        Wiring(robot("pendulum.yaml"), hardware_file(tmp_path, **changes))


def test_a_mistake_in_the_shared_settings_is_placed_there(tmp_path):
    path = hardware_file(tmp_path)
    path.write_text(path.read_text().replace('"full_scale": 600', '"full_scale": "much"'))
    with pytest.raises(InputError, match=r"boards.yaml:\d+: motors.load_cell.full_scale"):
        Wiring(robot("pendulum.yaml"), path)


def test_a_rate_that_the_bus_cannot_carry_is_refused_with_one_that_it_can(tmp_path):
    path = hardware_file(tmp_path, "dynamixel")
    path.write_text(path.read_text().replace("4000000", "1000000"))
    with pytest.raises(BackendError, match=r"cannot carry 1000 Hz .* can carry \d+ Hz") as refusal:
        emulated(path, rate=1000)
    emulated(path, rate=int(re.findall(r"can carry (\d+)", str(refusal.value))[0])).stop()
    path.write_text(path.read_text().replace("1000000", "115200"))
    with pytest.raises(BackendError, match="no rate works: raise the baud"):
        emulated(path)


def test_two_buses_cannot_share_a_port_or_a_channel(tmp_path):
    def read(first, second):
        (path := tmp_path / "boards.yaml").write_text(json.dumps({"buses": {"one": first, "two": second}}))
        return read_buses(path)

    (tmp_path / "alias").symlink_to(tmp_path / "port")
    with pytest.raises(InputError, match=r"buses.two: bus one is on port"):
        read(*({"family": "dynamixel", "port": str(tmp_path / name)} for name in ("port", "alias")))
    with pytest.raises(InputError, match=r"buses.two: bus one is on virtual channel pendulum"):
        read({"family": "moteus"} | CAN, {"family": "odrive"} | CAN)
    read({"family": "moteus"} | CAN, {"family": "odrive"} | CAN | {"channel": "other"})


def test_a_load_cell_s_connector_is_part_of_the_calibration(tmp_path):
    before, after = (
        fingerprints(Wiring(robot("pendulum.yaml"), hardware_file(tmp_path, lower={"load_cell_port": port})))
        for port in ("aux2", "aux1")
    )
    assert before[0] == after[0] and before[1] != after[1]


def test_only_a_powered_drive_moves_and_its_current_ramps_up(tmp_path):
    with emulated(hardware_file(tmp_path)) as hardware:
        drive, currents = Drive(np.array([1.0, 1.0]), np.zeros(1)), []
        drive.latched[1] = True
        for tick in range(70):
            drive.powered = tick >= 30
            hardware.read()
            hardware.write(drive)
            currents.append(hardware.rehearsal.simulator.actuators["current"].copy())
        assert hardware.states() == ["on", "off"]
    currents = np.array(currents)
    assert not currents[:30].any() and not currents[:, 1].any()
    assert currents[-1, 0] == pytest.approx(1.0, abs=0.01)
    assert np.diff(currents[:, 0]).max() < 0.2


def test_a_missing_or_damaged_calibration_is_refused_before_any_port_is_opened(tmp_path):
    path = hardware_file(tmp_path, "dynamixel")
    with pytest.raises(BackendError, match=r"has not been calibrated. Run `myoloop hardware calibrate"):
        Hardware(robot("pendulum.yaml"), hardware=path)
    path.with_suffix(".calibration.json").write_text('{"muscles": {"raise"')
    with pytest.raises(BackendError, match=r"boards.calibration.json.*Run `myoloop hardware calibrate"):
        Hardware(robot("pendulum.yaml"), hardware=path)


@pytest.mark.parametrize("step", ["scan", "monitor"])
def test_a_second_program_is_kept_off_the_boards(tmp_path, capsys, step):
    with claim(path := hardware_file(tmp_path)):
        assert main(["hardware", step, PENDULUM, "--hardware", str(path)]) == 2
    assert "another program is using the boards" in capsys.readouterr().err


def test_without_the_extra_the_error_says_what_to_install():
    script = "import sys; sys.modules['can'] = None; from myoloop.cli import main; sys.exit(main(sys.argv[1:]))"
    command = [sys.executable, "-c", script, "hardware", "scan", "arm", "--hardware", "boards.yaml"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 2
    assert "extra `boards`" in result.stderr


def test_closing_cuts_every_bus_before_it_waits_for_one():
    path = Path(__file__).parents[1] / "examples/hardware/arm_odrive_06.yaml"
    with emulated(path, "arm") as hardware:
        drive, rehearsal, pulling = Drive.off(14, 5), hardware.rehearsal, []
        drive.powered, drive.muscles[:] = True, 0.2
        for _ in range(100):
            hardware.read()
            hardware.write(drive)
        assert all(shaft.demand for shaft in rehearsal.shafts)
        rehearsal.after_step = lambda: pulling.append(any(shaft.demand for shaft in rehearsal.shafts))
    assert len(pulling) > 10
    assert sum(pulling) <= 4  # ms
