import math

import numpy as np
import pytest
from rig import ROBOTS, Rig, robot

from myoloop import JointTrajectory, Tune, load_robot
from myoloop.estimation.ekf import JointEstimator
from myoloop.jit import records


def test_it_is_the_printed_filter_with_fading_memory():
    """The oracle is Eqs. 9–15 in covariance form, with dense M×M inverses."""
    model, dt, random = robot("humanoid"), 1e-3, np.random.default_rng(0)
    sensed = records(len(model.muscles), "length tension stretch age taut", fresh=bool)
    encoders = records(len(model.joints), "position age", fresh=bool)
    estimator = JointEstimator(model, sensed, encoders, dt)
    identity, pole = np.eye(len(model.joints)), math.exp(-80 * dt)
    scale, rate = model.muscles["elastic_scale"], model.muscles["elastic_rate"]
    q, velocity, covariance = model.home, 0 * model.home, None
    for tick in range(30):
        tension = random.uniform(20, 100, len(sensed))
        stretch = np.log1p(tension / scale) / rate
        sensed["length"] = (
            model.muscle_lengths(model.home + 0.002 * tick) - stretch + random.normal(0, 1e-4, len(sensed))
        )
        sensed["stretch"] = stretch
        sensed["tension"], sensed["fresh"], sensed["taut"] = tension, True, True
        estimator.update()

        predicted = q + velocity * dt
        # The weak prior on every joint is a measurement that agrees with the prediction.
        information = 0 if covariance is None else np.linalg.inv(covariance / pole**2)
        covariance = np.linalg.inv(information + identity / 100)
        jacobian = model.muscle_jacobian(predicted)
        noise = np.diag(5e-5**2 + 5e-4**2 + (rate * (tension + scale)) ** -2.0)
        gain = covariance @ jacobian.T @ np.linalg.inv(jacobian @ covariance @ jacobian.T + noise)
        q = predicted + gain @ (sensed["length"] + stretch - model.muscle_lengths(predicted))
        kept = identity - gain @ jacobian
        covariance = kept @ covariance @ kept.T + gain @ noise @ gain.T  # Eq. 15, in the form that survives rounding
        velocity = velocity * (1 - dt / 0.5) + (1 - pole) / (1 + pole) / dt * (q - predicted)
        assert estimator.position == pytest.approx(q, abs=1e-6)
    assert estimator.resolution() == pytest.approx(np.sqrt(covariance.diagonal() / (1 - pole**2)), rel=1e-3)


def test_it_sees_the_stretch_under_a_sudden_load():
    rig = Rig(noise=0)
    rig.move(elbow=1.5)
    before = rig.joint("elbow")
    rig.backend.attach_payload(1.5)
    rig.run(0.15)
    assert before - rig.joint("elbow") > math.radians(5)
    assert rig.controller.estimator.position == pytest.approx(rig.backend.true_joints(), abs=math.radians(1))


def test_encoders_remove_a_worn_bodys_error(tmp_path):
    text = (ROBOTS.parents[1] / "config/arm.yaml").read_text().replace("home:", "encoder: true, home:")
    (tmp_path / "arm.yaml").write_text(text.replace("../urdf", str(ROBOTS.parents[1] / "urdf")))
    errors = []
    for model in (robot("arm"), load_robot(tmp_path / "arm.yaml")):
        rig = Rig(model, worn=1)
        rig.send(Tune("reflexes", {"mode": "precise"}))
        rig.move(shoulder_pitch=1.2, elbow=1.5)
        rig.run(2)
        errors.append(np.abs(rig.backend.true_joints() - rig.controller.reference.motion[0]).max())
    assert errors[1] < math.radians(0.5) < math.radians(1.5) < errors[0]


def test_a_joint_that_no_sensor_sees_is_unknown():
    rig = Rig("assorted.xml")
    rig.run(0.1)
    assert dict(zip(rig.robot.joint_names, rig.controller.estimator.known(), strict=True)) == {
        name: name != "dangle" for name in rig.robot.joint_names
    }


def test_joints_that_the_muscles_cannot_tell_apart_are_unknown(tmp_path):
    (tmp_path / "robot.yaml").write_text(
        f"skeleton: {ROBOTS.parents[1] / 'urdf/leg.urdf.xacro'}\n"
        "muscles: {a: {pulleys: {hip: 0.05, knee: 0.03}}, b: {pulleys: {hip: -0.05, knee: -0.03}}}"
    )
    rig = Rig(load_robot(tmp_path / "robot.yaml"))
    rig.run(0.1)
    assert not rig.controller.estimator.known().any()


def test_slack_wires_reveal_nothing():
    rig = Rig("pendulum.yaml", noise=0)
    rig.run(0.1)
    assert rig.controller.estimator.known().all()
    rig.release()
    rig.backend.actuators["length"] += 0.005
    rig.backend.actuators["zero"] -= 0.005
    rig.run(0.2)
    assert not rig.controller.estimator.known().any()


@pytest.mark.parametrize("rate", [200, 1000])
def test_the_uncertainty_follows_the_real_error_from_an_exact_body_to_worn_ones(rate):
    def error_and_sigma(**body):
        rig, random, rows = Rig(rate=rate, **body), np.random.default_rng(0), []
        for goal in random.uniform(*rig.robot.joint_limits.T, (2, 5)):
            rig.send(JointTrajectory(rig.robot.joint_names, [2.0], [goal]))
            for _ in range(20):
                rig.run(0.1)
                true = rig.backend.true_joints()
                rig.step()
                rows.append((rig.controller.estimator.position - true, rig.controller.uncertainty()))
        return np.mean(np.square(rows), axis=(0, 2))

    exact = np.sqrt(error_and_sigma(noise=0))
    worn = np.sqrt(np.mean([error_and_sigma(worn=seed) for seed in range(3)], axis=0))
    assert worn[0] > 5 * exact[0]
    assert 0.5 < exact[0] / exact[1] < 2 and 0.5 < worn[0] / worn[1] < 2
