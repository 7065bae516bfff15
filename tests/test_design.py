import itertools
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.spatial import ConvexHull

from myoloop import InputError, load_robot
from myoloop.cli import main
from myoloop.design import design_muscles, designer, inspection
from myoloop.design.design_file import read_design
from myoloop.design.freedom import Freedom
from myoloop.design.groups import joint_groups
from myoloop.design.margin import margins
from myoloop.design.mockup import Mockup
from myoloop.design.parts import free_parts
from myoloop.design.problem import Problem
from myoloop.design.rewriting import RobotText
from myoloop.design.task import Task

ROOT = Path(__file__).parents[1]
SHOULDER, ANY_RUPTURE = ROOT / "examples/design/shoulder.yaml", ROOT / "examples/design/any_rupture.yaml"
PENDULUM = ROOT / "tests/robots/pendulum.yaml"
WEIGHT, SLACK, TAUT = 9.81 * 0.2, 10, 340  # N·m of the level pendulum; N of the default winch
PULLEYS = {"regions": {"drum": {"pulley": [0.01, 0.06]}}, "tries": 1}
NEARBY = {"regions": {"nearby": {"within": 0.01}}, "tries": 1}
LEVER = """<mujoco><compiler angle="radian"/><worldbody>{}<body name="rod">
<joint name="swing" axis="0 1 0" range="-0.3 0.3"/><inertial pos="0 0 -0.2" mass="1" diaginertia="1 1 1"/>
</body></worldbody></mujoco>"""
WIRES = """skeleton: lever.xml
muscles:
  front: {path: [{link: world, at: [0.02, 0, 0.1]}, {link: rod, at: [0.02, 0, -0.1]}]}
  back: {path: [{link: world, at: [-0.09, 0, 0.1]}, {link: rod, at: [-0.09, 0, -0.1]}]}
"""


@pytest.fixture(autouse=True)
def few_postures(monkeypatch):
    sample = inspection.sample_postures
    monkeypatch.setattr(designer, "_POSTURES", 100)
    monkeypatch.setattr(inspection, "sample_postures", lambda robot, count, seed: sample(robot, 4, seed))


def lever(folder, text=WIRES, shapes="", assets=""):
    (folder / "lever.xml").write_text(LEVER.format(shapes).replace("<worldbody>", f"{assets}<worldbody>"))
    (folder / "lever.yaml").write_bytes(text.encode())
    return load_robot(folder / "lever.yaml")


def saved(design, folder):
    design.save(folder / "new.yaml", overwrite=True)
    return load_robot(folder / "new.yaml")


def posed_problem(robot, terms):
    file, source = read_design(terms)
    freedom = Freedom(free_parts(robot, file, source), file, source, len(robot.muscles))
    groups = joint_groups(robot, np.arange(len(robot.joints)), freedom.is_moved, np.linspace(1, 2, len(robot.joints)))
    cases = Task(robot, file, source).draw(6, np.random.default_rng(0))
    return Problem(Mockup(robot, freedom, file.clearance), groups, file, cases)


def can_make(robot, posture, torque, broken):
    bounds = np.column_stack(robot.tension_bounds(posture)) * (np.array(robot.muscle_names) != broken)[:, None]
    return linprog(np.zeros(len(bounds)), A_eq=-robot.muscle_jacobian(posture).T, b_eq=torque, bounds=bounds).success


@pytest.mark.parametrize(("joints", "muscles"), [(2, 5), (3, 7), (4, 7)])
@pytest.mark.parametrize("rupture", [False, True])
def test_the_margin_is_the_distance_to_a_convex_hull(joints, muscles, rupture):
    random = np.random.default_rng(joints)
    arms, need = random.normal(size=(muscles, joints)), random.normal(size=joints)
    arms[1] = -2 * arms[0]  # a pair that spans no face
    lower, upper = random.uniform(0, 1, muscles), random.uniform(5, 9, muscles)
    corners, distances = np.where(list(itertools.product((0, 1), repeat=muscles)), upper, lower), []
    for broken in [*range(muscles * rupture), -1]:
        planes = ConvexHull((corners * (np.arange(muscles) != broken)) @ arms).equations
        distances.append(-(planes[:, :-1] @ need + planes[:, -1]).max())
    faces = np.array(list(itertools.combinations(range(muscles), joints - 1)))
    [[margin]], [[broken]] = margins(faces, arms[None], lower[None], upper[None], need[None, None], rupture)
    if min(distances) > 0:
        assert margin == pytest.approx(min(distances)) == distances[broken]
    else:
        assert margin <= min(distances) + 1e-9


def test_muscles_that_all_pull_along_one_line_have_no_margin():
    arms, faces = np.outer([1.0, -1, 2, -2], [1, 2, 3])[None], np.array(list(itertools.combinations(range(4), 2)))
    assert margins(faces, arms, np.zeros((1, 4)), np.ones((1, 4)), np.zeros((1, 1, 3)), False)[0] == pytest.approx(0)


@pytest.mark.parametrize(("name", "terms"), [("arm", NEARBY), ("leg", {"regions": {"all": {"pulley": [0.02, 0.2]}}})])
def test_the_gradient_is_the_costs_slope(name, terms):
    problem = posed_problem(load_robot(name), terms | {"rupture": True, "loads": {"a": {"mass": 1}}, "max_travel": 0.1})
    random, rows = np.random.default_rng(0), np.arange(len(problem.cases.postures))
    at = random.normal(problem.freedom.start, 1e-3)
    step = random.normal(size=len(at)) * 1e-7
    for strictness in (0, 1e-3):
        weights = strictness * random.random(problem.before.excess.shape[1])
        ahead, here, behind = (
            problem.cost(at + k * step, rows, 0.01, weights, [1, 2][: len(problem.groups)]) for k in (1, 0, -1)
        )
        assert here[1] @ step == pytest.approx((ahead[0] - behind[0]) / 2, rel=0.02)


@pytest.mark.parametrize(
    ("terms", "radius", "need"),
    [
        ({}, 0.06, WEIGHT * np.sin(1.2)),
        ({"joint_speed": 6}, 0.3 / 6, WEIGHT * np.sin(1.2)),
        ({"max_travel": 0.108}, 0.108 / 2.4, WEIGHT * np.sin(1.2)),
        ({"ranges": {"swing": [-0.5, 0.5]}, "loads": {"bag": {"mass": 1}}}, 0.06, 3 * WEIGHT * np.sin(0.5)),
        (
            {
                "postures": {"a": {"swing": -1}, "b": {"swing": 1}},
                "loads": {"push": {"force": [40, 0, 0]}, "pull": {"force": [-40, 0, 0]}},
            },
            0.06,
            np.hypot(16, WEIGHT),
        ),
    ],
)
def test_a_pendulums_pulleys_grow_to_their_first_limit(tmp_path, terms, radius, need):
    design = design_muscles(load_robot(PENDULUM), PULLEYS | terms)
    arms = saved(design, tmp_path).muscle_jacobian([0.0])[:, 0]
    assert 0.98 * radius < abs(arms).max() <= radius
    assert design.groups[0].before.torque == pytest.approx((TAUT - SLACK) * 0.04 - need, abs=0.01)
    assert design.groups[0].after.torque == pytest.approx((TAUT - SLACK) * radius - need, abs=0.15)


def test_a_joint_with_two_muscles_is_said_not_to_survive(tmp_path, capsys):
    (tmp_path / "design.yaml").write_text(
        "regions: {drum: {pulley: [0.01, 0.06]}}\ntries: 1\nloads: {jam: {torques: {swing: 1}}}"
    )
    assert (
        main(["design", str(PENDULUM), str(tmp_path / "design.yaml"), "--rupture", "-o", str(tmp_path / "a/b.yaml")])
        == 1
    )
    assert "after a rupture takes 3 muscles, and there are 2" in capsys.readouterr().out
    robot = load_robot(tmp_path / "a/b.yaml")
    assert abs(robot.muscle_jacobian([0.0])).min() > 0.05  # not shrunk to lessen the survivor's pull


def test_the_shoulder_gains_a_margin_that_linear_programs_confirm(tmp_path):
    design = design_muscles(load_robot(SHOULDER), ANY_RUPTURE, tries=1)
    robot, [group] = saved(design, tmp_path), design.groups
    assert group.after.torque > 1.5 * group.before.torque > 0
    posture, broken = group.after.posture, group.after.broken
    rises = [robot.tip_position(posture + step)[2] - robot.tip_position(posture - step)[2] for step in 1e-6 * np.eye(3)]
    need = robot.gravity_torque(posture) + bool(group.after.load) * 9.81 * np.array(rises) / 2e-6
    arms = -robot.muscle_jacobian(posture)[np.array(robot.muscle_names) != broken]
    planes = ConvexHull(np.array(list(itertools.product((SLACK, TAUT), repeat=7))) @ arms).equations
    weakest = planes[(planes[:, :3] @ need + planes[:, 3]).argmax(), :3] * group.after.torque
    assert not can_make(robot, posture, need + 1.001 * weakest, broken)
    assert all(can_make(robot, posture, need + 0.999 * weakest, name) for name in robot.muscle_names)
    points = robot.model.site_pos[robot.model.wrap_objid].reshape(8, 2, 3)
    assert (np.hypot(points[..., 0], points[..., 1]) <= [0.1, 0.05]).all()
    assert ((points[..., 2] >= [0, -0.15]) & (points[..., 2] <= [0.08, -0.04])).all()


@pytest.mark.parametrize(
    "shape",
    [
        'type="sphere" size="0.01"',
        'type="capsule" size="0.01 0.1" euler="1.5708 0 0"',
        'type="cylinder" size="0.01 0.1" euler="1.5708 0 0"',
        'type="box" size="0.01 0.1 0.0001"',
        'type="mesh" mesh="wedge"',
    ],
)
def test_a_wire_stops_short_of_a_shape(tmp_path, shape):
    wedge = '<asset><mesh name="wedge" vertex="-.01 -.1 0  -.01 .1 0  .03 0 .01  .03 0 -.01"/></asset>'
    robot = lever(tmp_path, shapes=f'<geom {shape} pos="0.05 0 0"/>', assets=wedge)
    robot = saved(
        design_muscles(robot, {"regions": {"a": {"muscles": "front", "within": [0.025, 0, 0]}}, "tries": 1}), tmp_path
    )
    sites = [robot.model.site(f"myoloop/front/{step}").id for step in (0, 1)]
    ends = np.array([robot.posed([angle]).data.site_xpos[sites] for angle in np.linspace(-0.3, 0.3, 61)])
    crossings = [np.interp(0, wire[::-1, 2], wire[::-1, 0]) for wire in ends]
    assert 0.036 < max(crossings) <= 0.038


def test_a_layout_that_fails_inspection_is_not_kept(monkeypatch):
    monkeypatch.setattr(inspection.Inspection, "suspects", lambda self, robot: np.ones(2, bool))
    design = design_muscles(load_robot(PENDULUM), PULLEYS)
    assert not design.moves.any()
    assert design.text.rewritten(design.positions, PENDULUM.parent) == PENDULUM.read_text()


def test_inspection_names_the_muscles_of_a_joint_that_now_gives_way(tmp_path):
    (tmp_path / "weak.yaml").write_text(
        PENDULUM.read_text().replace("pendulum", str(PENDULUM.with_suffix(""))).replace("0.04", "0.001")
    )
    sound, weak = load_robot(PENDULUM), load_robot(tmp_path / "weak.yaml")
    assert inspection.Inspection(sound).suspects(weak).all()
    assert not inspection.Inspection(weak).suspects(weak).any()


@pytest.mark.parametrize("name", ["humanoid", "leg", "hill"])
def test_the_written_file_is_the_robot_that_was_judged(tmp_path, name):
    robot = lever(tmp_path, WIRES + "hill: {peak_force: 100}") if name == "hill" else load_robot(name)
    file, source = read_design({"regions": {"a": {"pulley": [0.02, 0.2]}}} if name == "leg" else NEARBY)
    freedom = Freedom(free_parts(robot, file, source), file, source, len(robot.muscles))
    mockup, positions = (
        Mockup(robot, freedom, 0),
        freedom.rounded(np.random.default_rng(0).uniform(freedom.lower, freedom.upper)),
    )
    mockup.move(positions)
    (tmp_path / "new.yaml").write_text(RobotText(robot.source, freedom.parts).rewritten(positions, tmp_path))
    written, posture = load_robot(tmp_path / "new.yaml"), robot.spread_postures(1)[0]
    for question in ("muscle_lengths", "muscle_jacobian", "tension_bounds"):
        assert np.allclose(getattr(written, question)(posture), getattr(mockup.robot, question)(posture), atol=1e-12)
    assert (written.muscle_lengths(posture) != robot.muscle_lengths(posture)).all()


def test_only_numbers_change_in_the_file(tmp_path):
    text = """# Ünïcode, and Windows' line ends
skeleton: 'lever.xml'
muscles:
  front:   # kept
    path:
      - link: world
        at:
          - {}  # x
          - 0.0
          - 1e-1
      - {}link: rod
  back: {{path: [{{link: world, at: [ {},0, 0.1 ]}}, {{{}link: rod}}]}}
""".replace("\n", "\r\n")
    robot = lever(tmp_path, "\ufeff" + text.format("0.02", "", "-.02", ""))
    parts = free_parts(robot, *read_design(NEARBY))
    positions = np.array([[0.03, 0, 0.1], [0.01, 0, 0], [-0.00001, 0, 0.1], [0, 0, -0.01]])
    expected = text.format("0.03", "at: [0.01, 0, 0]\r\n        ", "-0.00001", "at: [0, 0, -0.01], ")
    assert RobotText(robot.source, parts).rewritten(positions, tmp_path) == expected


def test_a_point_that_is_shared_through_an_anchor_is_refused(tmp_path):
    text = WIRES.replace("[0.02, 0, -0.1]", "&end [0.02, 0, -0.1]").replace("[-0.09, 0, -0.1]", "*end")
    with pytest.raises(InputError, match=r"lever.yaml:3: muscles.front.path\[1\].at.*shared through a YAML anchor"):
        design_muscles(lever(tmp_path, text), NEARBY)


def test_a_mirror_image_is_not_moved_alone(tmp_path):
    robot = lever(tmp_path, WIRES + "mirror: {fr: other_fr}")
    with pytest.raises(InputError, match="other_front is a mirror image: name front"):
        design_muscles(robot, {"regions": {"a": {"muscles": "other_front", "within": 0.01}}})


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "expected keys such as `regions:`"),
        ("format: 2", "needs a newer myoloop"),
        ("regions: {a: {within: 15}}", r":1: regions.a.within.*looks like millimetres"),
        ("regions: {a: {within: 10}}", "looks like millimetres"),
        ("regions: {a: {within: 0.01, steps: []}}", "regions.a.steps: name at least one"),
        ("regions: {a: {within: 0.01, muscles: []}}", "regions.a.muscles: name at least one"),
        ("regions: {a: {within: 0}}", "no room to move"),
        ("regions: {a: {link: rod}}", "give one of `within`"),
        ("regions: {a: {box: {x: [0, 1]}}}", "give the `link`"),
        ("regions: {a: {link: rod, box: {x: [1, 0]}}}", "lower end first"),
        ("regions: {a: {link: rod, box: {x: [0, 1]}}}", "step 1 of back is 90.0 mm outside"),
        ("regions: {a: {link: road, within: 0.01}}", "did you mean 'rod'"),
        ("regions: {a: {muscles: [frnt], within: 0.01}}", "did you mean 'front'"),
        ("regions: {a: {steps: 2, within: 0.01}}", "unknown step 2"),
        ("regions: {a: {pulley: [0, 0.1]}}", "have no pulley"),
        ("regions: {a: {within: 0.01}}\npostures: {up: {swing: 15}}", ":2: postures.up.swing: 15 is outside its range"),
        ("regions: {a: {within: 0.01}}\njoints: [swig]", "did you mean 'swing'"),
        ("regions: {a: {within: 0.01}}\nloads: {bag: {mass: 1}}", "loads.bag: the robot has no `end_effector`"),
    ],
)
def test_a_wrong_design_file_is_named_with_its_field(tmp_path, text, complaint):
    (tmp_path / "design.yaml").write_text(text)
    with pytest.raises(InputError, match=f"design.yaml.*{complaint}"):
        design_muscles(lever(tmp_path), tmp_path / "design.yaml")


@pytest.mark.parametrize("output", ["lever.yaml", "link.yaml", "design.yaml", "lever.xml"])
def test_no_input_is_overwritten(tmp_path, output):
    lever(tmp_path)
    (tmp_path / "link.yaml").symlink_to("lever.yaml")
    (tmp_path / "design.yaml").write_text("regions: {a: {within: 0.01}}")
    robot, design, output = (tmp_path / name for name in ("lever.yaml", "design.yaml", output))
    before = output.read_text()
    assert main(["design", str(robot), str(design), "-o", str(output), "--overwrite"]) == 2
    assert output.read_text() == before


def test_what_a_rupture_costs_the_intact_robot_is_noted():
    design = design_muscles(load_robot(PENDULUM), PULLEYS, rupture=True)
    assert design.groups[0].before.intact == pytest.approx((TAUT - SLACK) * 0.04 - WEIGHT * np.sin(1.2))
    assert not any("falls" in note for note in design.notes)
    design = design_muscles(load_robot("leg"), {"regions": {"a": {"pulley": [0.001, 0.2]}}, "tries": 1}, rupture=True)
    [group] = design.groups
    assert f"hip, knee falls from {group.before.intact:.3g} to {group.after.intact:.3g}" in design.notes[-1]


@pytest.mark.parametrize("skeleton", ["lever.xml", ">-\n  lever.xml"])
def test_the_skeleton_is_found_from_a_linked_folder(tmp_path, skeleton):
    (tmp_path / "disk/results").mkdir(parents=True)
    (tmp_path / "results").symlink_to("disk/results")
    design = design_muscles(lever(tmp_path, WIRES.replace("lever.xml", skeleton)), NEARBY)
    assert saved(design, tmp_path / "results").joint_names == design.robot.joint_names


@pytest.mark.parametrize("text", [WIRES.replace("back", "rear"), WIRES + "winch: {max_tension: 100}"])
def test_a_robot_whose_file_has_changed_is_refused(tmp_path, text):
    robot = lever(tmp_path)
    lever(tmp_path, text)
    with pytest.raises(InputError, match="changed since it was loaded"):
        design_muscles(robot, NEARBY)


def test_saving_from_python_spares_the_inputs_after_a_change_of_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("design.yaml").write_text(str(NEARBY))
    design = design_muscles(lever(Path()), "design.yaml")
    monkeypatch.chdir(ROOT)
    for name in ("design.yaml", "lever.yaml"):
        with pytest.raises(InputError, match="never replaced"):
            design.save(tmp_path / name, overwrite=True)


@pytest.mark.parametrize(
    ("output", "complaint"), [("folder.yaml", "must be a file"), ("~/new.yaml", "a design file with a `pulley` region")]
)
def test_the_command_refuses_before_it_searches(tmp_path, monkeypatch, capsys, output, complaint):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("folder.yaml").mkdir()
    assert main(["design", str(PENDULUM), f"--output={output}", "--overwrite"]) == 2
    assert complaint in capsys.readouterr().err
    assert not Path("~").exists()
