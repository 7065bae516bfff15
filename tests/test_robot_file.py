import numpy as np
import pytest
from rig import ROBOTS, pendulum_with, robot

from myoloop import Controller, InputError, load_robot

MUSCLES = "muscles:\n  raise: {pulleys: {swing: -0.04}}\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("muscels: {}", "unknown key 'muscels'; did you mean 'muscles'"),
        ("muscles: {}", "no muscles"),
        (MUSCLES + "  raise: {pulleys: {swing: 0.04}}", "robot.yaml:4: not valid YAML: found duplicate key"),
        (MUSCLES + "winch:\n  max_tension: -5", r"robot.yaml:5: winch.max_tension: .*greater than.*not -5"),
        (MUSCLES + "winch: {max_tension: .nan}", "winch.max_tension: .*finite"),
        (MUSCLES + "winch: {min_tension: 500}", "muscles.raise: min_tension .* must be below"),
        (MUSCLES + "winch: {max_current: 1}", "at max_current the winch pulls 61.8 N"),
        (MUSCLES + "joints: {swing: {range: [-60, 60]}}", "joints.swing.range: .*looks like degrees"),
        (MUSCLES + "joints: {swing: {home: 1.6}}", "joints.swing.home: must be within"),
        (MUSCLES + "joints: {Swing: {home: 1}}", "unknown joint 'Swing'; did you mean 'swing'"),
        (MUSCLES + "end_effector: {link: hand}", "end_effector.link: unknown link 'hand'"),
        (MUSCLES + "format: 2\nnew_key: 1", "format 2 needs a newer myoloop"),
        (MUSCLES + "mirror: {lft_: right_}", "mirror.lft_: no joint, wrap, muscle or contact"),
        (MUSCLES + "floating_base: true", "no free or floating joint"),
        (MUSCLES + "winch: {max_tension: 90}\nhill: {peak_force: 90}", "hill: no muscle uses it"),
        ("muscles: {m: {pulleys: {swing: 0.04}, hill: }}", "muscles.m.hill.peak_force: is required"),
        ("muscles: {m: {pulleys: {swing: 40}}}", "muscles.m.pulleys.swing: .*millimetres"),
        ("muscles: {m: {pulleys: {swing: 0.04}, hill: {}}}", "muscles.m.hill.peak_force: is required"),
        ("muscles: {m: {path: [{link: base}]}}", "at least two points"),
        ("muscles: {m: {path: [{link: base}, {link: base, at: [1, 0, 0]}]}}", "no muscle crosses a joint"),
        ("muscles: {m: {path: [{link: base}, {wrap: x}, {link: rod}]}}", r"muscles.m.path\[1\]: unknown wrap 'x'"),
        ("muscles: {m: {path: [{link: base}, {link: rod, at: [0, 1]}]}}", r"path\[1\].at"),
        ("x: " + "[" * 50 + "]" * 50, "past the limit"),
        ("a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "past the limit"),
        ("#" * 1_000_001, "larger than the limit"),
    ],
    ids=lambda text: text[-30:],
)
def test_a_mistake_is_named_with_its_file_and_field(tmp_path, text, message):
    with pytest.raises(InputError, match=message) as caught:
        pendulum_with(tmp_path, text)
    assert "robot.yaml" in str(caught.value)


@pytest.mark.parametrize(
    ("name", "message"),
    [("arn", "did you mean 'arm'"), ("gone.yaml", "gone.yaml: No such file"), (ROBOTS / "pendulum.urdf", "no muscles")],
)
def test_a_robot_that_is_not_there(name, message):
    with pytest.raises(InputError, match=message):
        load_robot(name)


def test_a_broken_skeleton_names_its_own_file(tmp_path):
    (tmp_path / "bones.urdf").write_text("<robot><link></robot>")
    (tmp_path / "robot.yaml").write_text("skeleton: bones.urdf")
    with pytest.raises(InputError, match=r"bones\.urdf: mismatched tag: line 1"):
        load_robot(tmp_path / "robot.yaml")


def edited_pendulum(folder, old, new, extra=""):
    (folder / "bones.urdf").write_text((ROBOTS / "pendulum.urdf").read_text().replace(old, new))
    (folder / "robot.yaml").write_text(f"skeleton: bones.urdf\n{MUSCLES}{extra}")
    return load_robot(folder / "robot.yaml")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('lower="-1.5" upper="1.5"', 'lower="1.5" upper="-1.5"', "joint swing: its <limit> must rise"),
        ("1.5", "90", "looks like degrees"),
        ('parent link="base"', 'parent link="bse"', "unknown parent link 'bse'; did you mean 'base'"),
        ('<link name="base"/>', '<link name="base"/><link name="stray"/>', "no joint connects the links base and"),
    ],
)
def test_a_mistake_in_a_urdf_is_named(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        edited_pendulum(tmp_path, old, new)


@pytest.mark.parametrize(
    ("old", "new", "limits"),
    [
        ('lower="-1.5" ', "", [0, 1.5]),
        ("<dynamics", '<safety_controller soft_lower_limit="-1" soft_upper_limit="9"/><dynamics', [-1, 1.5]),
    ],
)
def test_a_urdfs_limits_are_read_as_its_specification_says(tmp_path, old, new, limits):
    assert edited_pendulum(tmp_path, old, new).joint_limits.tolist() == [limits]


def test_a_misspelt_element_or_argument_is_not_passed_over(tmp_path):
    assert "did you mean 'origin'" in edited_pendulum(tmp_path, "<origin", "<orgin").import_notes[0]
    with pytest.raises(InputError, match="`xacro_args` gives 'mas'"):
        edited_pendulum(tmp_path, "", "", "xacro_args: {mas: 3}")


def test_xacro_finds_its_package_and_takes_arguments(tmp_path):
    package, namespace = tmp_path / "my_robot", 'xmlns:xacro="http://www.ros.org/wiki/xacro"'
    package.mkdir()
    (package / "parts.xacro").write_text((ROBOTS / "pendulum.urdf").read_text().replace('"1"', '"$(arg mass)"'))
    include = '<xacro:include filename="$(find my_robot)/parts.xacro"/>'
    (package / "top.xacro").write_text(f'<robot name="r" {namespace}>{include}</robot>')
    (package / "robot.yaml").write_text("skeleton: top.xacro\nxacro_args: {mass: 3}\n" + MUSCLES)
    assert load_robot(package / "robot.yaml").gravity_torque([0.5]) == pytest.approx(3 * 9.81 * 0.2 * np.sin(0.5))


def test_a_file_as_windows_saves_it_gives_the_same_robot(tmp_path):
    clean = (ROBOTS / "pendulum.yaml").read_text().replace("pendulum.urdf", str(ROBOTS / "pendulum.urdf"))
    untidy = "\ufeff# My robot\n\n" + clean.replace("0.04", "4e-2") + "wraps:\n  # none yet\n"
    (tmp_path / "ROBOT.YML").write_bytes(untidy.replace("\n", "\r\n").encode())
    assert np.array_equal(load_robot(tmp_path / "ROBOT.YML").muscle_jacobian([0.3]), [[-0.04], [0.04]])


def test_a_muscle_overrides_the_shared_settings(tmp_path):
    model = pendulum_with(
        tmp_path, MUSCLES + "  lower: {pulleys: {swing: 0.04}, winch: {max_tension: 50}}\nwinch: {max_tension: 80}"
    )
    assert model.max_tension.tolist() == [80, 50]


def test_mirrored_muscles_are_as_long_as_their_originals():
    model = robot("humanoid")
    q = np.random.default_rng(0).uniform(*model.joint_limits.T)
    angles = dict(zip(model.joint_names, q, strict=True))
    symmetric = [angles[name.replace("right_", "left_")] * name.startswith(("left_", "right_")) for name in angles]
    lengths = dict(zip(model.muscle_names, model.muscle_lengths(symmetric), strict=True))
    for name, length in lengths.items():
        assert length == pytest.approx(lengths[name.replace("right_", "left_")])


def test_controller_settings_come_from_the_file(tmp_path):
    model = pendulum_with(tmp_path, MUSCLES + "control: {stiffness: {tension_gain: 1}}")
    assert Controller(model, 1e-3).stiffness.settings["tension_gain"] == 1
    with pytest.raises(InputError, match=r"robot.yaml:4: control.stiffness.tension_gain"):
        Controller(pendulum_with(tmp_path, MUSCLES + "control: {stiffness: {tension_gain: -1}}"), 1e-3)


def test_meshes_are_found_in_their_package_or_listed_as_missing(tmp_path):
    (tmp_path / "meshes").mkdir()
    (tmp_path / "meshes/rod.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n")
    visuals = "".join(
        f'<visual><geometry><mesh filename="package://my_robot/meshes/{name}"/></geometry></visual>'
        for name in ("rod.obj", "gone.stl")
    )
    (tmp_path / "a.urdf").write_text(
        (ROBOTS / "pendulum.urdf").read_text().replace("</inertial>", "</inertial>" + visuals)
    )
    (tmp_path / "robot.yaml").write_text("skeleton: a.urdf\n" + MUSCLES)
    model = load_robot(tmp_path / "robot.yaml")
    assert model.model.nmesh == 1
    assert ["gone.stl" in note for note in model.import_notes] == [True]
