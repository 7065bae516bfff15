"""The cloth's scene against closed forms, and the swings that are planned for it."""

from functools import partial

import numpy as np
import pytest

import myoloop
from myoloop.backends.scenes.cloth import sheet, views
from myoloop.learning.cloth.planning import cloth_channels, search, seen_spread
from myoloop.learning.cloth.spreader import Spreader
from myoloop.learning.cloth.swings import SHAPE, Swings, at_one_stiffness
from myoloop.learning.dynamic.port import LoopPort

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
def swings(arm):
    return Swings(arm)


def at_the_table(arm):
    loop = myoloop.Loop(myoloop.open_backend("mujoco", arm, worn=1, scene="cloth"))
    return loop, Spreader(arm, LoopPort(loop, cloth_channels(arm)), loop.backend.scene.act)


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


def test_a_robot_without_the_joints_is_told_so():
    with pytest.raises(myoloop.InputError, match="lacks the joints shoulder_pitch and elbow"):
        cloth_channels(myoloop.load_robot("leg"))


def test_the_spread_that_is_seen_is_the_part_over_the_table():
    assert seen_spread(views.photograph(flat(x=EDGE - 0.2)).ravel()) == pytest.approx(0.6, abs=0.01)


def test_the_search_finds_the_top_of_a_bowl_within_its_bounds():
    top = np.array([0.1, 0.8, 0.4, 1.3])
    found = search(lambda x: -((x - top) ** 2).sum(axis=1), np.full(4, 0.5), np.random.default_rng(0))
    assert found == pytest.approx([0.1, 0.8, 0.4, 1.0], abs=0.02)


def test_a_swing_leaves_the_standing_command_evenly_and_alike_in_a_batch(swings):
    start, batch = swings.holding(np.array([0.3, 0.7, 0.5, 0.5])), np.random.default_rng(0).random((3, *SHAPE))
    commands = swings.commands(start, batch[1])
    assert commands[:5] == pytest.approx(np.linspace(start, commands[4], 6)[1:])
    assert swings.commands(start, batch)[:, 1] == pytest.approx(commands)


def test_one_stiffness_leaves_the_angles_alone():
    swing = np.random.default_rng(0).random(SHAPE)
    assert np.array_equal(at_one_stiffness(swing), np.hstack([swing[:, :2], np.tile(swing[0, 2:], (len(swing), 1))]))


def test_bracing_and_gain_each_stiffen_the_arm_where_it_stands(arm, swings):
    def sag(gain, bracing):
        with myoloop.Loop(myoloop.open_backend("mujoco", arm)) as loop:
            port = LoopPort(loop, cloth_channels(arm).model_copy(update={"sensors": {"f": "muscle_states.effort"}}))
            for command in swings.through(port.command, [0.5, 1], [(0.2, 1.0, gain, bracing)] * 2, 20):
                port.step(command)
            before = loop.backend.true_joints()[[0, 3]]
            assert before == pytest.approx([0.2, 1.0], abs=0.06)
            loop.backend.attach_payload(0.3)
            for _ in range(10):
                port.step(command)
            return (before - loop.backend.true_joints()[[0, 3]]).sum()

    assert 0 < sag(1, 1) < 0.8 * min(sag(1, 0), sag(0, 1))


def test_nothing_moves_on_a_wrong_call(arm):
    loop, spreader = at_the_table(arm)
    port = LoopPort(loop, cloth_channels(arm).model_copy(update={"period": 0.2}))
    began = loop.controller.ticks
    with pytest.raises(myoloop.InputError, match="cloth_channels"):
        Spreader(arm, port, print)
    with pytest.raises(myoloop.Refused, match="`approach` first"):
        spreader.swing(np.full(SHAPE, 0.5))
    with pytest.raises(myoloop.InputError, match="`learn` first"):
        spreader.plan()
    for swing in (np.zeros(4), np.zeros(SHAPE).tolist(), np.full(SHAPE, 1.1), np.full(SHAPE, np.nan)):
        with pytest.raises(myoloop.InputError, match="from 0 to 1"):
            spreader.swing(swing)
    assert loop.controller.ticks == began
    spreader.approach()
    with pytest.raises(myoloop.Refused, match="must start at home"):
        spreader.approach()


def test_a_lost_image_is_not_taken_for_a_spread_cloth(arm):
    loop, spreader = at_the_table(arm)
    loop.backend.scene.sense = lambda random: {"camera": np.full((8, 8), np.nan)}
    spreader.approach()
    with pytest.raises(myoloop.Refused, match="no image"):
        spreader.spread()


def test_it_plans_a_swing_that_spreads_more_than_those_it_babbled(arm):
    loop, spreader = at_the_table(arm)
    spreader.approach()
    babbled, scene = spreader.practise(12, partial(np.random.default_rng(0).random, SHAPE)), loop.backend.scene
    spreader.crumple(0)
    assert scene.spread(scene.state()) < 0.4
    assert 1 <= spreader.spread() <= 5
    assert scene.spread(scene.state()) > babbled
