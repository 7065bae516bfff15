"""The cloth's scene against closed forms, and the swings that are planned for it."""

import numpy as np
import pytest

import myoloop
from myoloop.backends.scenes.cloth import sheet, views

GRID = np.mgrid[0 : 0.5 : sheet.ROWS * 1j, -0.25 : 0.25 : sheet.COLUMNS * 1j, 0:1].reshape(3, -1).T
EDGE, MIDDLE, TOP = 0.42, 0.2, 0.5  # of the table


def flat(x=EDGE, y=MIDDLE, z=TOP + 0.002, turn=0.0):
    cos, sin = np.cos(turn), np.sin(turn)
    return GRID @ [[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]] + [x, y, z]


def folded():
    points = flat()
    points[:, 0] = EDGE + np.minimum(GRID[:, 0], 0.5 - GRID[:, 0])
    return points


def sloping():
    points = flat()
    points[:, 0], points[:, 2] = EDGE + 0.96 * GRID[:, 0], TOP + 0.28 * GRID[:, 0]
    return points


@pytest.fixture(scope="module")
def arm():
    return myoloop.load_robot("arm")


@pytest.fixture(scope="module")
def lifted(arm):
    loop = myoloop.Loop(myoloop.open_backend("mujoco", arm, scene="cloth"))
    loop.send(myoloop.JointTrajectory.to({"shoulder_pitch": -0.3, "elbow": 1.9}, 1.0))
    loop.run(1.0)
    loop.send(myoloop.JointTrajectory.to({"shoulder_pitch": 1.0, "elbow": 1.5}, 1.5))
    loop.run(4.0)
    return loop


@pytest.mark.parametrize(
    ("points", "share"),
    [
        (flat(), 1.0),
        (flat(x=0.47, turn=0.1), 1.0),
        (flat(x=EDGE - 0.2), 0.6),
        (flat(x=EDGE - 0.1, y=0.45), 0.8 * 0.8),
        (folded(), 0.5),
        (sloping(), 0.02 / 0.28 * 0.96 / 0.5),
        (flat(z=TOP + 0.03), 0.0),
        (flat(z=TOP - 0.042), 0.0),
    ],
)
def test_only_the_table_that_the_cloth_lies_on_counts(points, share):
    assert views.spread(points) == pytest.approx(share, abs=0.003)


def test_the_camera_sees_the_share_of_each_pixel_that_is_cloth():
    image = views.photograph(flat(x=0.47, y=0.225, z=TOP + 1e-6))
    assert image == pytest.approx(255 * np.outer([0, 0, 0.5, 1, 1, 1, 1, 0.5], [0, 0.25, 1, 1, 1, 1, 0.75, 0]))


def test_the_camera_has_perspective_and_cannot_see_through_the_table():
    assert views.photograph(flat(x=0.37, z=1.0)).sum() / 255 * 0.1**2 == pytest.approx((0.5 * 1.5) ** 2, rel=0.001)
    under = views.photograph(flat(x=0.25, z=0.3))
    assert under[1].any()
    assert not under[views.TABLE_ROWS].any()


def test_a_level_cloth_falls_at_the_terminal_speed_of_a_flat_plate():
    cloth, speed = sheet.Sheet(), np.sqrt(2 * 0.2 * 9.81 / (1.2 * 1.2))
    cloth.hold_out(flat(z=9.0)[: sheet.COLUMNS], np.array([1.0, 0, 0]))
    cloth.velocities[:, 2] = -speed
    for _ in range(40):
        cloth.step(cloth.points[: sheet.COLUMNS], np.array([0, 0, -speed]))
    assert cloth.velocities[sheet.COLUMNS :, 2].mean() == pytest.approx(-speed, rel=0.01)


def test_the_hand_bears_the_hanging_cloths_weight(lifted):
    data, scene, torques = lifted.backend.data, lifted.backend.scene, []
    for _ in range(1200):  # a period of its swaying
        lifted.step()
        data.qfrc_applied[:] = 0
        scene.step(0.0)
        torques.append(data.qfrc_applied[[0, 3]].copy())
    levers = data.body("hanger").xpos[0] - [data.body(link).xpos[0] for link in ("upper_arm", "ulna")]
    assert np.mean(torques, axis=0) == pytest.approx(-0.05 * 9.81 * levers, rel=0.03)


def test_the_camera_runs_at_20_hz(lifted):
    frames = []
    for _ in range(200):
        lifted.step()
        frames.append(lifted.readings.channels["camera"])
    assert len({id(frame) for frame in frames}) in (4, 5)


@pytest.mark.parametrize("words", ["fold", "crumple", "crumple -1", "crumple 1 2", "crumple " + "9" * 5000])
def test_a_wrong_order_is_refused(lifted, words):
    with pytest.raises(myoloop.Refused, match="crumple SEED"):
        lifted.backend.scene.act(words)


def test_a_robot_without_a_hand_is_told_so():
    with pytest.raises(myoloop.InputError, match="no link named `hand`"):
        myoloop.open_backend("mujoco", myoloop.load_robot("leg"), scene="cloth")
