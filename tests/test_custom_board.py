"""A family of boards from outside the package."""

import runpy
from pathlib import Path

import pytest
from rig import robot

from myoloop.backends.boards.emulators.rehearsal import EmulatedHardware
from myoloop.signals import Drive

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)


def test_the_example_moves_the_arm(capsys):
    runpy.run_path(str(EXAMPLES / "custom_board.py"), run_name="__main__")
    assert capsys.readouterr().out == "elbow at 1.2 rad\n"


def test_the_example_reports_faults_and_reboots_and_arms_its_watchdog():
    with EmulatedHardware(robot("arm"), hardware=EXAMPLES / "hardware/arm_custom.yaml") as backend:
        rehearsal, driver, drive = backend.rehearsal, backend.drivers["upper"], Drive.off(14, 5)
        drive.powered, drive.muscles[:] = True, 0.2

        def faults():
            for _ in range(20):
                backend.read()
                backend.write(drive)
            return backend.read().faults

        assert [found.id for found in driver.scan()] == [1, 2, 3, 4, 5, 6, 7]
        assert not faults()
        rehearsal.wires["upper"].emulator.fail(0, "fault", rehearsal.monotonic())
        rehearsal.wires["upper"].emulator.reboot(1, rehearsal.monotonic())
        assert list(faults()) == [0, 1]
        assert [shaft.demand > 0 for shaft in rehearsal.shafts[:3]] == [False, False, True]
        assert driver.stamped()[:3] == [True, False, True]
        rehearsal.sleep(0.11)
        assert not any(shaft.demand for shaft in rehearsal.shafts)
