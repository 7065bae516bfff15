"""The plot and the animation of a run."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageSequence

import myoloop
from myoloop.cli._rendering import Renderer
from myoloop.cli.pictures import save_animation, save_tracking_plot, tracking_figure

PLATFORM = Path(__file__).parent / "robots/platform.xml"


def sweep(name, seconds=0.7):
    """A robot that moves from home to its upper limits, while every tension rises."""
    robot, share = myoloop.load_robot(name), np.linspace(0, 1, 101)[:, None]
    postures = robot.home + share * (robot.joint_limits[:, 1] - robot.home)
    return robot, seconds * share[:, 0], postures, np.tile(100 * share, len(robot.muscles))


def frames(path):
    with Image.open(path) as gif:
        return [
            (np.asarray(frame.convert("RGB"), int), frame.info["duration"]) for frame in ImageSequence.Iterator(gif)
        ]


@pytest.mark.parametrize("name", ["arm", "leg", "humanoid", PLATFORM])
def test_the_robot_moves_in_real_time_and_its_muscles_warm_with_tension(tmp_path, name):
    save_animation(*sweep(name), path := tmp_path / "new/run.gif")
    images, durations = zip(*frames(path), strict=True)
    assert sum(durations) == pytest.approx(700, rel=0.1)
    first, last = (image[:, :440] for image in (images[0], images[-1]))
    assert (first != last).any(axis=2).mean() > 0.01
    cold, hot = ((view[..., 0] - view[..., 2] > 100).sum() for view in (first, last))
    assert hot > 100 > cold


def test_a_long_busy_run_makes_a_short_small_file(tmp_path):
    save_animation(*sweep("leg", seconds=600), path := tmp_path / "run.gif")
    assert path.stat().st_size < 1_100_000
    assert sum(duration for _, duration in frames(path)) < 13_000


def test_the_nearer_shape_hides_the_further_whatever_their_order(tmp_path):
    towards_the_viewer = np.array([0.46, 0.86, 0.21])
    near = '<geom size="0.1" rgba="1 0 0 1" pos="{} {} {}"/>'.format(*0.3 * towards_the_viewer)
    far = '<geom type="box" size="0.4 0.05 0.2" rgba="0 0 1 1"/>'
    for shapes in (near + far, far + near):
        (path := tmp_path / "robot.xml").write_text(
            f'<mujoco><worldbody><body><joint name="j"/>{shapes}</body></worldbody>'
            '<tendon><fixed><joint joint="j" coef="0.01"/></fixed></tendon></mujoco>'
        )
        robot = myoloop.load_robot(path)
        image = Renderer(robot, np.zeros((1, 1)), (100, 100), np.zeros(3)).render(robot.posed([0.0]))
        red, _, blue = image.getpixel((50, 50))
        assert red > 100 > blue


def test_the_plot_states_its_errors_in_degrees(tmp_path):
    robot, times, postures, tensions = sweep("humanoid")
    run = robot, times, postures, postures + np.radians(5), postures + np.radians(2), tensions
    titles = [axes.get_title("right") for axes in tracking_figure(*run).axes]
    assert titles[1:3] == ["2.00 deg RMS", "3.00 deg RMS"]
    save_tracking_plot(*run, path := tmp_path / "new/run.png")
    assert path.read_bytes().startswith(b"\x89PNG")


def test_histories_that_do_not_fit_are_refused(tmp_path):
    robot, times, postures, tensions = sweep("leg")
    for wrong, message in (
        ((times[:1], postures[:1], tensions[:1]), "at least two times"),
        ((times, postures.T, tensions), r"true_joints .* \(101, 2\)"),
        ((times, postures, tensions * np.nan), "tensions must be finite"),
    ):
        with pytest.raises(myoloop.InputError, match=message):
            save_animation(robot, *wrong, tmp_path / "run.gif")
