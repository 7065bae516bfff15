"""The main job, end to end: the real graph on the real Gazebo."""

import re
import subprocess
import sys

import pytest
from PIL import Image

pytest.importorskip("rclpy", reason="needs ROS 2, or the `ros` extra")


def demo(folder, *options):
    command = [sys.executable, "-m", "myoloop", "demo", "--priority", "0", *options]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=1200)


def test_the_arm_follows_its_trajectory_in_gazebo(tmp_path):
    pytest.importorskip("gz", reason="needs Gazebo's Python bindings")
    result = demo(tmp_path)
    assert result.returncode == 0, result.stderr
    assert "on gazebo" in result.stderr
    assert float(re.search(r"Tracking error +([\d.]+)° RMS", result.stdout)[1]) < 1
    assert re.search(r"Deadlines +\d+ of \d+ missed at 1000 Hz", result.stdout)
    with Image.open(tmp_path / "results/demo.gif") as animation:
        assert animation.n_frames > 50
    assert (tmp_path / "results/demo.png").exists()


def test_a_graph_that_cannot_start_ends_the_demo_with_its_reason(tmp_path):
    result = demo(tmp_path, "--backend", "mujoco", "--gui")
    assert result.returncode == 2
    assert "only Gazebo has a window" in result.stderr
