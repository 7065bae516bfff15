"""What the driver does on a wrong call or a failure, on a port that only notes its commands."""

from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from scipy.interpolate import PchipInterpolator

import myoloop
from myoloop.backends.scenes.wheel import road_angles
from myoloop.learning import driving, pedalling, steering
from myoloop.learning.dynamic.port import Port
from myoloop.schema.dynamic import load_dynamic


class Notepad(Port):
    def __init__(self, channels, command):
        super().__init__(channels)
        self.entries, self.reading = ["speed/speed", "pose/x", "pose/y", "pose/heading"], np.array([5.0, 0, 0, 0])
        self.time, self.command, self.sent = 0.0, command, []

    def _send(self, ramp):
        self.sent.append(ramp.values)

    def _await_period(self):
        return self.time + self.channels.period, self.sent[-1] if self.sent else self.command, self.reading

    def _is_behind(self):
        return False


@pytest.fixture(scope="module")
def schema():
    return load_dynamic(Path(__file__).with_name("schemas") / "ankle_pedal.npz", myoloop.load_robot("ankle"))


@pytest.fixture
def pressing(schema):
    port = Notepad(driving.CHANNELS, schema.command_scales.highest)
    foot = pedalling.Pedalling(port, schema)
    port.step(schema.command_scales.lowest)
    return port, foot


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_the_foot_lets_go_when_a_drive_fails(pressing, schema, error):
    port, foot = pressing
    with pytest.raises(error):
        foot.drive(Mock(side_effect=error), 1.0)
    assert port.command == pytest.approx(schema.command_scales.highest)


def test_a_lost_pose_brakes_the_car_and_leaves_the_wheel_alone(pressing, schema):
    (port, foot), arm = pressing, Mock()
    port.reading[1:] = np.nan
    with pytest.raises(myoloop.MyoloopError, match="`pose` is lost"):
        driving.drive(port, driving.JUNCTION, arm, foot)
    assert port.command == pytest.approx(schema.command_scales.highest)
    arm.turn.assert_not_called()


def test_other_muscles_are_not_sent_the_ankles_lengths(schema):
    channels = pedalling.CHANNELS.model_copy(update={"muscles": dict.fromkeys(["biceps", "triceps"], (0.0, 0.01))})
    port = Notepad(channels, np.full(2, 0.3))
    with pytest.raises(myoloop.InputError, match="the port must have the muscles"):
        pedalling.Pedalling(port, schema)
    assert not port.sent


def test_a_pressed_pedal_is_not_taken_for_a_released_one(schema):
    port = Notepad(pedalling.CHANNELS, schema.command_scales.lowest)
    with pytest.raises(myoloop.Refused, match="must start at home"):
        pedalling.learn_pedal(port, schema.robot)
    assert not port.sent


def test_nothing_is_steered_without_the_wheel_or_on_a_road_without_holds(monkeypatch):
    monkeypatch.setattr(steering, "steering_postures", lambda robot: ([], None))
    arm = steering.Steering(Notepad(steering.CHANNELS, np.zeros(1)), send := Mock(), Mock())
    with pytest.raises(myoloop.Refused, match="`take_wheel` first"):
        arm.follow(road_angles(0, 600.0), 5.0)
    with pytest.raises(myoloop.InputError, match="end with a hold"):
        arm.follow(PchipInterpolator([0, 1, 2, 3], [0, 1, 2, 3]), 3.0)
    send.assert_not_called()
