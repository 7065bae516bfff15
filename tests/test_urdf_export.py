"""What RViz is given: the description, read back by MuJoCo's own URDF parser, and the muscles' segments."""

from pathlib import Path
from xml.etree import ElementTree

import mujoco
import numpy as np
import pytest

import myoloop
from myoloop.body.paths import muscle_segments
from myoloop.body.shapes import triangles, visible_geoms
from myoloop.body.urdf_export import robot_description

ROBOTS = Path(__file__).parent / "robots"
SKEWED = """<mujoco><compiler angle="radian"/>
  <asset><mesh name="spike" vertex="0 0 -0.2  0.1 0 0  -0.1 0.1 0  -0.1 -0.1 0"/></asset>
  <worldbody>
    <geom type="box" size="0.1 0.2 0.3"/><site name="s0" pos="0 0 2"/>
    <body name="a &amp; &quot;b&quot;" pos="0.1 0 1" euler="0 1.5707963267948966 0">
      <joint name="&lt;j&gt;" axis="0 1 1" pos="0.02 0 0.1" ref="0.2" range="-1 1"/>
      <joint name="k" type="slide" axis="1 0 0" ref="-0.1"/>
      <geom type="capsule" size="0.05 0.1" euler="1 2 3"/><geom type="ellipsoid" size="0.05 0.1 0.2"/>
      <geom type="sphere" size="0.1"/><geom type="cylinder" size="0.05 0.1" pos="0.1 0 0"/>
      <geom type="mesh" mesh="spike" pos="0 0.3 0"/><geom size="1" group="3"/>
      <site name="s1"/><site name="s2" pos="0.2 0 0"/>
    </body>
  </worldbody>
  <tendon><spatial>
    <site site="s0"/><site site="s1"/><pulley divisor="1"/><site site="s0"/><site site="s2"/>
  </spatial></tendon>
</mujoco>"""


@pytest.fixture
def skewed(tmp_path):
    (tmp_path / "skewed.xml").write_text(SKEWED)
    return myoloop.load_robot(tmp_path / "skewed.xml")


def read_back(robot, q):
    """Pose the description by joint name, as `robot_state_publisher` would."""
    urdf = ElementTree.fromstring(robot_description(robot).replace("file://", ""))
    options = {"fusestatic": "false", "discardvisual": "false", "boundmass": "1", "boundinertia": "1"}
    ElementTree.SubElement(ElementTree.SubElement(urdf, "mujoco"), "compiler", options, strippath="false")
    model = mujoco.MjModel.from_xml_string(ElementTree.tostring(urdf, encoding="unicode"))
    data, coordinates = mujoco.MjData(model), robot.layout.coordinates
    values = [*q, *robot.posed(q).data.qpos[coordinates.coupled_qpos]]
    assert model.njnt == len(values)
    for name, value in zip(robot.joint_names + coordinates.coupled_names, values, strict=True):
        data.joint(name).qpos = value
    mujoco.mj_kinematics(model, data)
    return model, data


def assert_links_agree(robot, q, tolerance=1e-9):
    (model, data), true = read_back(robot, q), robot.posed(q).data
    for name in (model.body(index).name for index in range(model.nbody)):
        if not name.endswith("_frame"):
            assert data.body(name).xpos == pytest.approx(true.body(name).xpos, abs=tolerance)
            assert data.body(name).xmat == pytest.approx(true.body(name).xmat, abs=tolerance)


def test_a_urdf_robot_keeps_its_own_text():
    arm = myoloop.load_robot("arm")
    assert robot_description(arm) == arm.urdf


def test_offset_axes_references_and_odd_names_carry_over(skewed):
    assert_links_agree(skewed, [0.7, 0.3])


def test_coupled_joints_of_a_real_model_carry_over():
    pytest.importorskip("myo_sim")
    robot = myoloop.load_robot("myoarm")
    assert_links_agree(robot, np.random.default_rng(0).uniform(*robot.joint_limits.T), tolerance=1e-6)


@pytest.mark.parametrize("file", ["assorted.xml", "platform.xml"])
def test_a_ball_is_exact_about_one_axis_and_close_about_others(file):
    robot = myoloop.load_robot(ROBOTS / file)
    turns = np.array([name.endswith(("_rx", "_ry", "_rz")) for name in robot.joint_names])
    for turn, tolerance in (*((turn, 1e-9) for turn in 0.3 * np.eye(3)), ([0.2, 0.2, 0.2], 0.3 * 0.12)):
        q = robot.home + 0.1
        q[turns] = turn
        assert_links_agree(robot, q, tolerance)
    assert "loose_ball" not in robot_description(robot)


def test_every_visible_shape_is_where_it_was(skewed):
    def extents(model, data):
        surfaces = (
            triangles(model, geom).reshape(-1, 3) @ data.geom(geom).xmat.reshape(3, 3).T + data.geom(geom).xpos
            for geom in visible_geoms(model)
        )
        return np.array([[points.min(axis=0), points.max(axis=0)] for points in surfaces])

    exported = extents(*read_back(skewed, [0.7, 0.3]))
    assert len(exported) == 6
    assert exported == pytest.approx(extents(skewed.model, skewed.posed([0.7, 0.3]).data), abs=1e-5)


def test_triangles_enclose_each_shapes_volume(skewed):
    ball, rod = 4 / 3 * np.pi, np.pi * 0.05**2 * 0.2
    volumes = [0.2 * 0.4 * 0.6, rod + ball * 0.05**3, ball * 0.05 * 0.1 * 0.2, ball * 0.1**3, rod, 0.02 * 0.2 / 3]
    enclosed = [np.linalg.det(triangles(skewed.model, geom, sides=96)).sum() / 6 for geom in range(6)]
    assert enclosed == pytest.approx(volumes, rel=3e-3)


def drawn_lengths(robot, q):
    ends, muscles = muscle_segments(robot.posed(q))
    return np.bincount(muscles, np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1))


def test_the_branches_of_a_tendon_are_not_joined(skewed):
    assert drawn_lengths(skewed, [0.7, 0.3]) == pytest.approx(skewed.muscle_lengths([0.7, 0.3]))


def test_segments_fall_short_of_a_path_only_by_the_chords_of_its_wraps():
    robot = myoloop.load_robot("humanoid")
    q = np.random.default_rng(0).uniform(*robot.joint_limits.T)
    shortfall = robot.muscle_lengths(q) - drawn_lengths(robot, q)
    assert shortfall.min() > -1e-12
    assert np.median(shortfall) < 1e-3
    assert shortfall.max() < 0.06


def test_a_pulley_muscle_is_drawn_lengthening_by_its_radii():
    leg, q = myoloop.load_robot("leg"), np.array([0.1, 0.3])
    slopes = np.array([drawn_lengths(leg, q + step) - drawn_lengths(leg, q - step) for step in 1e-4 * np.eye(2)]) / 2e-4
    assert slopes == pytest.approx(leg.muscle_jacobian(q).T, abs=3e-3)
