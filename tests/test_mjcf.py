import mujoco
import myo_sim
import numpy as np
import pytest
from rig import ROBOTS, Rig, robot

from myoloop import JointTrajectory, Refused, load_robot
from myoloop.body.robot import JointDrive


@pytest.mark.parametrize(("name", "shape"), [("myoarm", (63, 27)), ("myolegs", (80, 14)), ("myofullbody", (416, 71))])
def test_myo_sim_models_load_with_their_coupled_joints(name, shape):
    model = robot(name)
    assert model.muscle_jacobian(model.home).shape == shape
    assert model.layout.coordinates.coupled_names
    assert any("Hill muscles" in note for note in model.import_notes)


def test_imported_muscles_are_about_as_strong_as_mujocos_own():
    model, original = robot("myoelbow"), myo_sim.load_model("myoelbow")
    data = mujoco.MjData(original)
    for angle in (0.3, 1.0, 1.8):
        data.qpos[:], data.act[:] = angle, 1
        mujoco.mj_forward(original, data)
        assert model.muscle_lengths([angle]) == pytest.approx(data.actuator_length)
        error = (model.tension_bounds([angle])[1] + data.actuator_force) / model.muscles["peak_force"]
        assert np.abs(error).max() < 0.2


def edited(folder, old, new):
    (folder / "robot.xml").write_text((ROBOTS / "assorted.xml").read_text().replace(old, new))
    return folder / "robot.xml"


@pytest.mark.parametrize(("gear", "controls"), [(100, (0, 1)), (-100, (0, 1)), (100, (-1, 0)), (-50, (-2, 0))])
def test_a_tendon_drive_keeps_its_direction_and_strength(tmp_path, gear, controls):
    drive = f'tendon="straighten" gear="{gear}" ctrlrange="{controls[0]} {controls[1]}"/>'
    path = edited(tmp_path, 'tendon="straighten"/>', drive)
    model, original = load_robot(path), mujoco.MjModel.from_xml_path(str(path))
    data = mujoco.MjData(original)
    data.actuator("straighten").ctrl = sum(controls)
    mujoco.mj_forward(original, data)
    muscle, knee = model.muscle_names.index("straighten"), model.joint_names.index("knee")
    torque = -model.muscle_jacobian(model.home)[muscle, knee] * model.max_tension[muscle]
    assert torque == pytest.approx(data.joint("knee").qfrc_actuator[0])


def test_a_followers_stops_limit_its_leader(tmp_path):
    model = load_robot(edited(tmp_path, 'name="toe" axis', 'name="toe" range="-1 0.275" axis'))
    assert model.joint_limits[model.joint_names.index("knee")] == pytest.approx([-1, 0.5], abs=0.04)


@pytest.mark.parametrize("name", ["osl/myolegs_osl.xml", "finger/motorfinger_v0.xml"])
def test_myo_sims_older_files_load(name):
    assert load_robot(myo_sim.MODELS_DIR / "legacy" / name).muscle_names


def test_what_is_left_out_is_listed():
    notes = "\n".join(robot("assorted.xml").import_notes)
    assert "actuator spinner is left out" in notes
    assert "1 sensors are left out" in notes
    assert "free joint root is fixed in place" in "\n".join(robot("myolegs").import_notes)


def test_joints_of_every_kind():
    model = robot("assorted.xml")
    assert model.joint_names == ["lift", "ball_rx", "ball_ry", "ball_rz", "knee", "dangle"]
    assert model.joints["drive"].tolist() == [JointDrive.SERVO, *[JointDrive.MUSCLES] * 4, JointDrive.PASSIVE]
    assert model.max_tension[:4].tolist() == [200] * 4


def test_a_robot_file_adds_to_an_mjcf(tmp_path):
    (tmp_path / "robot.yaml").write_text(
        f"skeleton: {ROBOTS / 'assorted.xml'}\n"
        "end_effector: {link: toe}\nmuscles: {a: {winch: {max_tension: 90}}}"
    )
    model = load_robot(tmp_path / "robot.yaml")
    assert model.max_tension[:2].tolist() == [90, 200]
    assert model.tip_position(model.home) == pytest.approx([0, 0, 0.5])


def test_servo_ball_and_coupled_joints_follow_commands():
    rig = Rig("assorted.xml")
    goal = {"lift": 0.1, "ball_rx": 0.2, "ball_ry": -0.1, "ball_rz": 0.15, "knee": 0.6}
    rig.move(1.5, **goal)
    assert {name: rig.joint(name) for name in goal} == pytest.approx(goal, abs=0.015)
    for undriven in ("toe", "dangle"):
        with pytest.raises(Refused, match="cannot be commanded"):
            rig.send(JointTrajectory.to({undriven: 0.1}))


def test_a_free_body_on_cables_follows_commands():
    rig = Rig("platform.xml")
    goal = {"platform_x": 0.05, "platform_z": 0.45, "platform_rz": 0.2}
    rig.move(1.5, **goal)
    assert {name: rig.joint(name) for name in goal} == pytest.approx(goal, abs=0.005)


def test_myolegs_follow_commands():
    rig = Rig("myolegs")
    goal = {"hip_flexion_r": 0.6, "knee_angle_r": 0.9}
    rig.move(1.0, **goal)
    assert {name: rig.joint(name) for name in goal} == pytest.approx(goal, abs=0.02)
