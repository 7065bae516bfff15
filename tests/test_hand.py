"""Contact sensors, the built-in hand, and the objects that it grasps."""

from functools import cache

import numpy as np
import pytest
import yaml

import myoloop
from myoloop.backends.gazebo_limits import gazebo_lacks
from myoloop.backends.scenes.grasp import THINGS
from myoloop.bags.reading import reading_bag
from myoloop.bags.recorder import recording
from myoloop.control.controller import Phase
from myoloop.control.holding import sample_postures, try_to_hold

load = cache(myoloop.load_robot)

# Two paddles of 0.5 kg rest their ends on a table. Each has its centre of mass halfway out.
PADDLES = """<mujoco><worldbody>
  <geom name="table" type="plane" size="1 1 1"/>
  <body name="post"/>
  <body name="left_paddle" pos="0 0.1 0.01">
    <joint name="left_pivot" axis="0 1 0" damping="0.1"/>
    <inertial pos="0.1 0 0" mass="0.5" diaginertia="0.002 0.002 0.002"/>
    <geom size="0.01" pos="0.2 0 0"/>
    <site name="end" size="0.02" pos="0.2 0 0"/>
  </body>
  <body name="right_paddle" pos="0 -0.1 0.01">
    <joint name="right_pivot" axis="0 1 0" damping="0.1"/>
    <inertial pos="0.1 0 0" mass="0.5" diaginertia="0.002 0.002 0.002"/>
    <geom size="0.01" pos="0.2 0 0"/>
  </body>
</worldbody><sensor><jointpos joint="left_pivot"/><touch name="own" site="end"/></sensor></mujoco>"""
END = {"link": "left_paddle", "at": [0.2, 0, 0], "radius": 0.02}


def paddles(folder, **contacts):
    (folder / "paddles.xml").write_text(PADDLES)
    file = {
        "skeleton": "paddles.xml",
        "muscles": {"left_presser": {"pulleys": {"left_pivot": -0.02}}},
        "contacts": contacts,
        "mirror": {"left_": "right_"},
    }
    (folder / "paddles.yaml").write_text(yaml.safe_dump(file, sort_keys=False))
    return myoloop.load_robot(folder / "paddles.yaml")


def stream(loop, command, seconds):
    for _ in range(round(10 * seconds)):
        loop.send(command)
        loop.run(0.099)


def open_hand(worn=1):
    return myoloop.Loop(myoloop.open_backend("mujoco", load("hand"), worn=worn, scene="grasp"))


def lengths(loop, flexion=0.0, closing=0.0):
    """Commands that hold the wrist firmly near an angle, with each finger's flexor reeled in by `closing` m."""
    hand = loop.robot
    wrist = hand.muscle_jacobian(hand.home)[:3, 0] * flexion - [0.003, 0.012, 0.012]
    goals = hand.muscle_lengths(hand.home) + np.r_[wrist, np.full(5, -closing)]
    return myoloop.LengthRamp(hand.muscle_names, goals, stiffness=5000.0)


def test_contact_sensors_read_what_a_lever_puts_on_a_table(tmp_path):
    robot = paddles(tmp_path, left_end=END, beside=END | {"at": [0.1, 0, 0]})
    assert robot.contact_names == ["own", "left_end", "beside", "right_end"]
    assert "1 sensors are left out" in robot.import_notes
    assert "contact sensors" in gazebo_lacks(robot)
    loop = myoloop.Loop(myoloop.open_backend("mujoco", robot))
    stream(loop, myoloop.Tensions(robot.muscle_names, [30.0, 80.0]), 1)
    left, right = (0.5 * 9.81 * 0.1 + 0.02 * loop.backend.actuators["tension"]) / 0.2
    assert right > left + 4
    assert loop.readings.channels["contacts"] == pytest.approx([left, left, 0, right], rel=0.01)


@pytest.mark.parametrize(
    ("contacts", "cause"),
    [
        ({"pad": END | {"link": "left_padle"}}, "contacts.pad.link: unknown link 'left_padle'"),
        ({"pad": END | {"link": "post"}}, "contacts.pad.link: post has no collision shape"),
        ({"pad": END | {"radius": 20}}, "contacts.pad.radius"),
        ({"pad": {"link": "left_paddle"}}, "contacts.pad.radius"),
        ({"own": END}, "contacts.own: it needs a name that no sensor of the skeleton has"),
    ],
)
def test_a_wrong_contact_sensor_is_named(tmp_path, contacts, cause):
    with pytest.raises(myoloop.InputError, match=cause):
        paddles(tmp_path, **contacts)


@pytest.mark.parametrize("name", ["contacts", "tip"])
def test_a_scene_cannot_take_the_name_of_the_robots_own_reading(name):
    scene = myoloop.Scene()
    scene.sensors = {name: ["force"]}
    with pytest.raises(myoloop.InputError, match=f"'{name}' is the robot's own"):
        myoloop.open_backend("mujoco", load("hand"), scene=scene)


def test_a_worn_hands_contacts_are_noisy_and_recorded(tmp_path):
    loop = open_hand()
    with recording(loop, tmp_path / "bag"):
        loop.run(0.5)
    with reading_bag(tmp_path / "bag") as bag:
        messages = [message for _, message in bag.messages("/", {"contact_forces": "sensor_msgs/msg/JointState"})]
    assert messages[0].name == ["thumb", "index", "middle", "ring", "little", "palm"]
    assert np.std([message.effort for message in messages]) == pytest.approx(0.05, rel=0.2)


def test_the_hand_holds_itself_over_its_range():
    hand = load("hand")
    assert not hand.import_notes
    for name, posture in sample_postures(hand, 10, seed=0).items():
        assert not try_to_hold(hand, name, posture).shortfall.any(), name


def test_the_wrist_tracks_and_leaves_the_fingers_open():
    loop = open_hand()
    loop.send(myoloop.JointTrajectory.to({"wrist_flexion": 0.5, "wrist_deviation": -0.3}, 0.7))
    loop.run(1.2)
    assert loop.backend.true_joints()[:2] == pytest.approx([0.5, -0.3], abs=0.03)
    assert np.abs(loop.backend.true_joints()[2:]).max() < 0.3


def test_a_finger_closes_to_its_last_stop_though_the_first_is_met_sooner():
    loop = open_hand()
    stream(loop, myoloop.Tensions(["index_flexor"], 25.0), 1.5)
    assert loop.backend.true_joints()[2:5] == pytest.approx([1.7, 1.8, 1.4], abs=0.05)
    with pytest.raises(myoloop.Refused, match="open the hand first"):
        loop.backend.scene.act("give can")
    assert loop.backend.scene.held is None


@pytest.mark.parametrize("name", THINGS)
def test_the_fingers_hold_an_object_more_tightly_as_the_wrist_bends_back(name):
    loop = open_hand()
    scene, forces = loop.backend.scene, []
    scene.act(f"give {name}")
    for flexion in (0.25, -0.25):
        stream(loop, lengths(loop, flexion, closing=0.042), 1.3)
        forces.append(loop.readings.channels["contacts"])
    assert np.median(forces[0]) > 1
    assert forces[1].sum() > 1.3 * forces[0].sum()

    loop.send(myoloop.Stop())
    scene.act("push 0 0 -5 0.5")
    loop.run(0.6)
    assert (scene.held, loop.controller.stop_reason, loop.controller.faults.latched) == (name, "stop requested", {})
    assert loop.readings.channels["contacts"].sum() > forces[0].sum()


def test_only_the_fingers_hold_an_object_and_only_that_one_is_drawn():
    loop = open_hand()
    scene, film = loop.backend.scene, myoloop.load_scene("grasp")
    film.assemble(loop.robot)
    scene.act("give can")
    stream(loop, lengths(loop, closing=0.04), 1.3)
    (can,) = film.surfaces(scene.state())
    assert np.ptp(can.corners.reshape(-1, 3), axis=0) == pytest.approx([0.066, 0.116, 0.066], abs=0.02)
    loop.release()
    assert (loop.controller.phase, scene.held) == (Phase.DISABLED, None)
    assert not list(film.surfaces(scene.state()))


def test_wrong_orders_are_refused():
    scene = open_hand().backend.scene

    def refused(words, cause):
        with pytest.raises(myoloop.Refused, match=cause):
            scene.act(words)

    refused("push 1 0 0 1", "nothing in the hand")
    refused("give bottel", "unknown object 'bottel'")
    scene.act("give ball")
    refused("give can", "the hand has the ball")
    refused("push 1 0 1", "say `give NAME`")
    refused("push a 0 0 1", "four numbers")
    for numbers in ("nan 0 0 1", "60 0 0 1", "1 0 0 0", "1 0 0 inf"):
        refused(f"push {numbers}", "at most 50 N")
    with pytest.raises(myoloop.InputError, match="is for `hand`"):
        myoloop.open_backend("mujoco", load("leg"), scene="grasp")
