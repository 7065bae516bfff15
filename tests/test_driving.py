"""The car's scenes against closed forms, and a driver that learns them."""

import math
from pathlib import Path
from unittest.mock import Mock

import mujoco
import numpy as np
import pytest
from scipy.integrate import solve_ivp

import myoloop
from myoloop.backends.scenes.pedal import drive as move_car
from myoloop.backends.scenes.pedal import new_car
from myoloop.learning import pedalling, steering
from myoloop.learning.driving import CHANNELS, JUNCTION, STOP_LINE, STOP_TIME, drive, write_driver
from myoloop.learning.dynamic.port import LoopPort
from myoloop.learning.wheel_load import WheelLoad, felt_load
from myoloop.ros.sending import Sender
from myoloop.schema import BodySchema
from myoloop.schema.dynamic import load_dynamic
from myoloop.schema.dynamic.channels import Network

DT = 0.001


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    write_driver(path := tmp_path_factory.mktemp("driver") / "driver.yaml")
    return myoloop.load_robot(path)


def speed_after(seconds, pressed, speed=0.0, dt=DT):
    car = new_car(dt)
    car[0] = speed
    for _ in range(round(seconds / dt)):
        move_car(car, pressed, dt)
    return car[0]


def frozen_car(driver, ankle):
    """The scene alone, about a robot that does not move."""
    scene = myoloop.open_backend("mujoco", driver, scene="car").scene
    scene.data.joint("ankle").qpos = ankle
    mujoco.mj_forward(scene.model, scene.data)
    scene.data.qfrc_applied[:] = 0
    return scene


def test_the_car_answers_after_its_delay_and_lag_and_drag_bounds_its_speed():
    drag = 0.12 + 4e-4 * 5**2
    assert speed_after(0.2, 1.0, speed=5) == pytest.approx(5 - 0.2 * (2 + drag), abs=0.002)
    gained = 4.8 * (1 - 0.4 * (1 - math.exp(-1 / 0.4)))  # in the second after the delay, by a step from −2 to 2.8
    assert speed_after(1.2, 1.0, speed=5) == pytest.approx(5 - 1.2 * (2 + drag) + gained, abs=0.01)
    assert speed_after(400, 0.56, dt=0.02) == pytest.approx(math.sqrt((0.2 * 2.8 - 0.12) / 4e-4), rel=1e-3)
    assert speed_after(2, 0.0, speed=1) == speed_after(2, 0.4) == 0


@pytest.mark.parametrize("angle", [-0.1, 0.1, 0.3])
def test_the_pedal_pushes_back_as_a_preloaded_spring(driver, angle):
    scene = frozen_car(driver, angle)
    scene.step(DT)
    depth = max(0.14 * math.sin(angle) + 0.05 * (math.cos(angle) - 1) - 0.002, 0)
    lever = 0.14 * math.cos(angle) - 0.05 * math.sin(angle)
    assert scene.state()[0] == pytest.approx(depth / 0.05)
    assert scene.data.joint("ankle").qfrc_applied[0] == pytest.approx(-(12 + 400 * depth) * lever * (depth > 0))


def test_a_wheel_that_is_let_go_swings_back_and_sticks(driver):
    def slopes(_, state):
        return state[1], (0.5 - 2.5 * math.tanh(state[0] / (math.pi / 2)) - 0.2 * state[1]) / 0.04

    wheel, angles = frozen_car(driver, 0.0).wheel, []
    wheel._motion[0] = 2.0
    for _ in range(2000):
        wheel.step(DT)
        angles.append(wheel.angle)
    assert angles[299] == pytest.approx(solve_ivp(slopes, (0, 0.3), [2.0, 0.0], rtol=1e-8).y[0, -1], abs=0.01)
    assert abs(angles[-1]) < math.pi / 2 * math.atanh(0.5 / 2.5)
    assert angles[-1] == angles[-100]


def test_a_turned_wheel_takes_the_car_round_a_circle(driver):
    scene, radius = frozen_car(driver, 0.35), 1.6 / math.tan(0.3 / 12)
    scene.wheel._motion[0] = 0.3  # where its friction holds it
    for _ in range(4000):
        scene.step(DT)
    x, y, heading = scene.state()[3:]
    assert x > 5
    assert (x, y) == pytest.approx((radius * math.sin(heading), radius * (1 - math.cos(heading))), abs=0.002)


def test_what_does_not_fit_is_refused(driver):
    with pytest.raises(myoloop.InputError, match="link named foot"):
        myoloop.open_backend("mujoco", myoloop.load_robot("arm"), scene="pedal")
    with pytest.raises(myoloop.InputError, match="cannot follow the wheel"):
        steering.steering_postures(myoloop.load_robot("ankle"))
    with pytest.raises(myoloop.InputError, match="hardly turned"):
        felt_load(driver, np.arange(50.0), np.tile(driver.home, (50, 1)), np.tile(driver.min_tension, (50, 1)))
    for words, reason in ("grip", "from the knob"), ("honk", "grip and release"):
        with pytest.raises(myoloop.Refused, match=reason):
            frozen_car(driver, 0.0).act(words)


def test_the_junction_is_a_right_angle_beyond_its_stop_line():
    assert (JUNCTION.speed(STOP_TIME), JUNCTION.distance(STOP_TIME)) == pytest.approx((0, STOP_LINE))
    x, y, heading = JUNCTION.poses[-1]
    assert heading == pytest.approx(math.pi / 2)
    assert JUNCTION.locate(np.array([x - 1, y - 2, 1.0])) == pytest.approx(
        (JUNCTION.distances[-1] - 2, 1, 1 - math.pi / 2), abs=1e-3
    )


@pytest.fixture(scope="module")
def pedal_schema():
    """What `learn_pedal` makes of an exact `ankle` with noise=1. That moves as the driver's does."""
    return load_dynamic(Path(__file__).with_name("schemas") / "ankle_pedal.npz", myoloop.load_robot("ankle"))


def test_a_short_practice_foresees_what_a_full_press_gains_and_leaves_the_pedal_released():
    ankle, network = myoloop.load_robot("ankle"), Network(units=16, steps=800, restraint=0.1)
    loop = myoloop.Loop(myoloop.open_backend("mujoco", ankle, noise=1, scene="pedal"))
    port = LoopPort(loop, pedalling.CHANNELS.model_copy(update={"network": network}))
    schema = pedalling.learn_pedal(port, ankle, babbling_time=100.0, rounds=[2.0])
    assert loop.backend.scene.state()[0] < 0.2
    low = schema.command_scales.lowest
    for command in np.linspace(port.command, low, 10).tolist() + [low] * 40:
        port.step(command)
    run = port.take()
    actual, expected = run.readings[-1, 0], schema.simulate(run.commands[-15:], past=run[:-15])[-1, 0]
    assert abs(expected - actual) < 0.5 * (actual - run.readings[-16, 0])


def test_a_driver_feels_the_wheel_stops_at_the_line_and_turns(driver, pedal_schema):
    loop = myoloop.Loop(myoloop.open_backend("mujoco", driver, noise=2, scene="car"), [WheelLoad])
    port = LoopPort(loop, CHANNELS)
    arm = steering.Steering(port, loop.send, BodySchema(driver))
    arm.take_wheel(loop.backend.scene.act)
    arm.feel_load()
    felt = loop.controller.stages["wheel_load"].settings
    assert felt["centring"] * math.tanh(2 / felt["centring_angle"]) == pytest.approx(2.135, rel=0.1)
    assert felt["friction"] + felt["damping"] == pytest.approx(0.7, rel=0.3)

    foot = pedalling.Pedalling(port, pedal_schema)
    port.take()
    drive(port, JUNCTION, arm, foot)
    run = port.take()
    along, left, _ = np.transpose([JUNCTION.locate(pose) for pose in run.of("pose")])
    stop = round(STOP_TIME / CHANNELS.period)
    assert along[stop - 5 : stop + 5] == pytest.approx(STOP_LINE, abs=0.5)
    assert np.abs(left).max() < 0.3
    assert loop.backend.scene.pose[2] == pytest.approx(math.pi / 2, abs=0.05)
    assert np.sqrt(np.mean((run.of("speed")[:, 0] - JUNCTION.speed(run.times - run.times[0])) ** 2)) < 0.2


def test_the_foot_lets_go_of_a_car_that_is_too_fast(driver, pedal_schema):
    loop = myoloop.Loop(myoloop.open_backend("mujoco", driver, scene="pedal"))
    foot = pedalling.Pedalling(LoopPort(loop, pedalling.CHANNELS), pedal_schema)
    foot.drive(lambda times: 20 + 0 * times, 3.0)
    assert loop.backend.scene.speed > 3
    foot.drive(np.zeros_like, 1.0)
    assert loop.backend.scene.state()[0] < 0.1


def test_a_sender_finds_each_settings_node_keeps_a_trajectorys_start_and_raises_a_refusal():
    client = Mock()
    client.diagnostic.return_value = {"refused": "0"}
    send = Sender(client)
    for stage, node in ("posture", "stiffness_controller"), ("wheel_load", "wheel_load_reflex"):
        send(myoloop.Tune(stage, {"gain": 2.0}))
        [change] = client.call.call_args.kwargs["parameters"]
        assert client.call.call_args.args[1] == f"{node}/set_parameters_atomically"
        assert (change.name, change.value.double_value) == (f"{stage}.gain", 2.0)
    send(move := myoloop.JointTrajectory(["elbow"], [1, 2], [[0.5], [0.6]], [[0.1], [0.0]], start=3.0))
    message = client.publish.call_args.args[1]
    assert (message.header.stamp.sec, [list(point.velocities) for point in message.points]) == (3, [[0.1], [0.0]])
    client.diagnostic.return_value = {"refused": "1", "last_refusal": "too fast"}
    with pytest.raises(myoloop.Refused, match="too fast"):
        send(move)
