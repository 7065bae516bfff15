import numpy as np
import pytest
from PIL import Image

import myoloop
from myoloop.backends import default_backend
from myoloop.bags.reading import reading_bag
from myoloop.bags.recorder import recording
from myoloop.cli.pictures import Backdrop, save_animation

BALL = """<mujoco><option timestep="0.01" gravity="0 0 -1"/><worldbody>
  <site name="mark"/>
  <geom name="floor" type="box" size="0.3 0.3 0.01" pos="1 0 0.49"/>
  <body name="ball" pos="1 0 1"><freejoint/><geom size="0.05" rgba="0 1 0 1"/></body>
</worldbody></mujoco>"""


class Spring(myoloop.Scene):
    has_objects = False
    sensors = {"gauge": ["torque"], "camera": (2, 3)}  # noqa: RUF012

    def step(self, dt):
        self.data.qfrc_applied[3] += 0.2

    def sense(self, random):
        return {"gauge": np.array([0.2]), "camera": np.array([[0, 1.4, 2], [3, 4, 300.0]])}


@pytest.fixture(scope="module")
def arm():
    return myoloop.load_robot("arm")


@pytest.fixture
def ball(tmp_path):
    (path := tmp_path / "ball.xml").write_text(BALL)
    return path


def moved(robot, **options):
    loop = myoloop.Loop(myoloop.open_backend("mujoco", robot, worn=1, **options))
    loop.send(myoloop.JointTrajectory.to({"elbow": 1.0}, 0.8))
    loop.run(0.199)
    return loop


@pytest.mark.filterwarnings("error")
def test_an_object_falls_freely_and_lands_and_leaves_the_worn_robot_as_it_was(arm, ball):
    alone, loop = moved(arm), moved(arm, scene=ball)
    assert loop.backend.scene.state()[7] == pytest.approx(1 - 9.81 / 2 * loop.backend.time**2, abs=0.002)
    for each in alone, loop:
        each.run(0.8)
    assert loop.backend.scene.state()[7] == pytest.approx(0.55, abs=0.002)
    assert loop.backend.true_joints() == pytest.approx(alone.backend.true_joints(), abs=1e-4)
    assert loop.readings.channels["tip"] == pytest.approx(alone.readings.channels["tip"], abs=1e-4)


def test_only_a_scene_with_objects_needs_mujoco(arm, ball):
    assert default_backend(arm, Spring()) == ("gazebo", None)
    assert "objects of a scene" in default_backend(arm, myoloop.load_scene(ball))[1]


def test_a_scenes_sensors_are_recorded(arm, tmp_path):
    loop = moved(arm, scene=Spring())
    with recording(loop, tmp_path / "bag"):
        loop.send(myoloop.LengthRamp(["pronator"], loop.controller.arbiter.setpoints["length"][-1] - 0.002))
        loop.run(0.2)
    kinds = {"sensors/gauge": "sensor_msgs/msg/JointState", "sensors/camera": "sensor_msgs/msg/Image"}
    with reading_bag(tmp_path / "bag") as bag:
        last = dict(bag.messages("/", kinds))
    assert (last["sensors/gauge"].name, list(last["sensors/gauge"].position)) == (["torque"], [0.2])
    assert (last["sensors/camera"].width, list(last["sensors/camera"].data)) == (3, [0, 1, 2, 3, 4, 255])


@pytest.mark.parametrize(
    ("scene", "cause"),
    [
        ("nowhere", "unknown scene 'nowhere'"),
        ("nowhere.xml", "nowhere.xml: No such file"),
        ("nowhere:Thing", "Give MODULE:CLASS"),
        ("pathlib:Path", "not a subclass"),
    ],
)
def test_a_wrong_scene_is_named(scene, cause):
    with pytest.raises(myoloop.InputError, match=cause):
        myoloop.load_scene(scene)


def test_a_film_shows_the_objects(arm, ball, tmp_path):
    scene = moved(arm, scene=ball).backend.scene
    backdrop = Backdrop(scene, np.tile(scene.state(), (2, 1)), "m", {"height": [1.0, 0.5]})
    save_animation(arm, [0, 0.1], [arm.home] * 2, np.ones((2, 14)), tmp_path / "a.gif", backdrop=backdrop)
    red, green, blue = np.asarray(Image.open(tmp_path / "a.gif").convert("RGB"), int)[:, :440].transpose(2, 0, 1)
    assert ((green > 100) & (red < 30) & (blue < 30)).sum() > 200
