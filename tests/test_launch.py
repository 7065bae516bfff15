"""The launch file and the ament package."""

import os
import runpy
import shutil
import subprocess
import sys
import tomllib
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

import pytest

from myoloop.cli import main

ROOT = Path(__file__).parents[1]
LAUNCH_FILE = ROOT / "launch" / "sim.launch.py"
PACKAGE = Path("ros2_ws", "src", "myoloop_bringup")

# Without ROS's own `launch`, this repository's folder of that name would import in its place.
needs_launch = pytest.mark.skipif(
    not (find_spec("launch_ros") and shutil.which("ros2")), reason="needs `ros2 launch`, from a ROS 2 install"
)


def test_the_package_has_the_project_s_version_and_its_links_lead_somewhere():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert ElementTree.parse(ROOT / PACKAGE / "package.xml").findtext("version") == version
    assert all(path.exists() for path in (ROOT / PACKAGE).iterdir())


@pytest.mark.parametrize(("file", "command"), [("sim", "up"), ("hardware", "up"), ("replay", "replay")])
def test_every_launch_option_is_one_of_its_command(file, command, capsys):
    declared = runpy.run_path(str(LAUNCH_FILE.with_name(f"{file}.launch.py")))
    with pytest.raises(SystemExit):
        main([command, "--help"])
    usage = capsys.readouterr().out
    assert all(f"--{name.replace('_', '-')} " in usage for name in declared["OPTIONS"] | declared["SWITCHES"])


@needs_launch
def test_the_launch_file_runs_the_graph(tmp_path):
    namespace = f"test_launch_{os.getpid()}"
    arguments = ["backend:=mujoco", "fast:=true", "duration:=1", f"namespace:={namespace}"]
    environment = os.environ | {"ROS_LOG_DIR": str(tmp_path), "ROS_DOMAIN_ID": "87"}  # it publishes the global /clock
    printed = subprocess.check_output(
        ["ros2", "launch", LAUNCH_FILE, *arguments], text=True, env=environment, timeout=600
    )
    assert f"[{namespace}.hardware_interface]: the limb rests" in printed
    assert "process has finished cleanly" in printed


@needs_launch
def test_the_hardware_launch_file_runs_a_rehearsal(tmp_path):
    hardware = ROOT / "examples/hardware/arm_moteus.yaml"
    arguments = ["robot:=arm", f"hardware:={hardware}", "emulate:=true", "duration:=0.2", "priority:=0"]
    environment = os.environ | {"ROS_LOG_DIR": str(tmp_path), "ROS_DOMAIN_ID": "88"}
    command = ["ros2", "launch", LAUNCH_FILE.with_name("hardware.launch.py"), *arguments]
    printed = subprocess.check_output(command, text=True, env=environment, timeout=600)
    assert "arm is up at 500 Hz" in printed
    assert "process has finished cleanly" in printed


@needs_launch
def test_the_replay_launch_file_replays_what_the_other_recorded(tmp_path):
    environment, bag = os.environ | {"ROS_LOG_DIR": str(tmp_path), "ROS_DOMAIN_ID": "89"}, tmp_path / "bag"
    for file, arguments in {"sim": f"backend:=mujoco duration:=1 record:={bag}", "replay": f"bag:={bag}"}.items():
        command = ["ros2", "launch", LAUNCH_FILE.with_name(f"{file}.launch.py"), "fast:=true", *arguments.split()]
        printed = subprocess.check_output(command, text=True, env=environment, timeout=600)
    assert "[replay.hardware_interface]" in printed and "exactly as recorded" in printed


@pytest.mark.skipif(not find_spec("colcon_ros"), reason="needs colcon")
def test_colcon_installs_the_command_the_launch_file_and_the_robots(tmp_path):
    command = [sys.executable, "-m", "colcon", "build", "--base-paths", ROOT / PACKAGE]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=300)
    prefix = tmp_path / "install" / PACKAGE.name
    for pattern in ("lib/*/myoloop", "share/*/launch/sim.launch.py", "lib/**/myoloop/share/config/arm.yaml"):
        assert list(prefix.glob(pattern)), pattern
