"""Planning against a deadline, on a robot in this process."""

import queue
import sys
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from rig import pendulum_with
from swinging import CHANNELS, FILE, PENDULUM, local_port, schema, trace

import myoloop
from myoloop.errors import InputError
from myoloop.learning.dynamic.babbling import babble_lengths
from myoloop.learning.dynamic.pilot import Pilot, PilotSettings
from myoloop.learning.dynamic.port import LoopPort
from myoloop.learning.dynamic.sampler import Period
from myoloop.schema.dynamic import Goal


class Flight:
    def __init__(self, body=PENDULUM):
        self.port, self.pilot = local_port(body=body), Pilot(schema(), PilotSettings(bias="calm"))

    def begin(self, is_blind=False):
        port = self.port
        self.pilot.follow(Period(port.time, port.command, port.reading * [np.nan if is_blind else 1, 1, 1]))
        self.pilot.begin()

    def fly(self, periods, is_blind=False):
        """Return the commands."""
        commands = []
        for _ in range(periods):
            self.begin(is_blind)
            self.pilot.wait(60)
            commands.append(command := self.pilot.command(self.port.time))
            self.port.wait() if command is None else self.port.step(command)
        return commands


def followed(pilot, part):
    for period in map(Period, part.times, part.commands, part.readings):
        pilot.follow(period)
        pilot.judge()
    return pilot


@pytest.fixture
def flight():
    """On its way to a goal."""
    flight = Flight()
    flight.goal = Goal(schema(), {"angle": 0.1})
    flight.pilot.pursue(flight.goal)
    flight.last = flight.fly(1)[0]
    return flight


@pytest.mark.parametrize(
    ("cost", "reason"),
    [
        (lambda forecast: 1 / 0, "ZeroDivisionError"),
        (lambda forecast: sys.exit(), "SystemExit"),
        (lambda forecast: (np.nan, 0 * forecast.values), "not finite"),
        (lambda forecast: (0.0, np.zeros(5)), "shape"),
    ],
)
def test_a_failed_plan_repeats_the_last_command_and_the_next_goes_on(flight, cost, reason):
    flight.pilot.pursue(flight.goal, cost)
    assert np.array_equal(flight.fly(3), [flight.last] * 3)
    assert flight.pilot.counts == {"plans": 1, "late": 0, "failed": 3} and reason in flight.pilot.problem
    flight.pilot.pursue(flight.goal)
    flight.fly(15)
    assert flight.port.read("angle") == pytest.approx(0.1, abs=0.02) and not flight.pilot.problem


def test_a_late_plan_is_never_sent_and_plans_do_not_pile_up(flight):
    pilot, port, release, calls = flight.pilot, flight.port, threading.Event(), queue.Queue()

    def slow(forecast):
        calls.put(forecast)
        release.wait(60)
        return flight.goal(forecast)

    pilot.pursue(slow)
    flight.begin()
    calls.get(timeout=60)
    assert pilot.command(port.time + 0.07) is None
    for _ in range(3):
        assert np.array_equal(pilot.command(port.time + 0.09), flight.last)
        port.step(flight.last)
        flight.begin()
    release.set()
    pilot.wait(60)
    assert np.array_equal(pilot.command(port.time), flight.last)
    assert pilot.counts["late"] == 4 and calls.empty()
    port.step(flight.last)
    assert not np.array_equal(flight.fly(1)[0], flight.last)


def test_a_plan_is_held_to_the_robots_limit_on_tension(tmp_path):
    text, tensions = Path(FILE).read_text().partition("\n")[2], []
    for body in PENDULUM, pendulum_with(tmp_path, text + "winch: {max_tension: 30}"):
        (flight := Flight(body)).pilot.pursue(Goal(schema(), {"tension": 45.0}))
        flight.fly(15)
        tensions.append(flight.port.take().of("tension").max())
    assert tensions[0] > 40 and 20 < tensions[1] < 31


def test_a_lost_sensor_is_estimated_for_a_while_and_then_ends_the_goal(flight):
    flight.fly(5)
    assert all(command is not None for command in flight.fly(19, is_blind=True))
    assert flight.pilot.follower.estimate[0] == pytest.approx(flight.port.reading[0], abs=0.02)
    assert flight.fly(3, is_blind=True)[-1] is None
    assert not flight.pilot.has_goal and "angle/swing has been lost" in flight.pilot.problem


def test_a_dictated_command_is_followed_beside_the_users_cost(flight):
    length = flight.last[0] + 0.001
    dictated = Goal(schema(), {"length_command/raise": length}, weights={"length_command/raise": np.inf})
    flight.pilot.pursue(lambda forecast: flight.goal(forecast), dictated)
    assert flight.fly(4)[-1][0] == pytest.approx(length, abs=1e-9)


@pytest.mark.parametrize(("wind", "other"), [("calm", "gale"), ("gale", "calm")])
def test_the_bias_follows_the_situation_unless_it_is_fixed(wind, other):
    part, biases = trace(wind, 5, 4), schema().biases
    recognising, adapting, fixed = (
        followed(Pilot(schema(), PilotSettings(bias=mode)), part) for mode in ("recognise", "adapt", other)
    )
    assert recognising.label == adapting.label == fixed.label == wind
    assert np.array_equal(recognising.follower.bias, biases[wind])
    assert np.array_equal(fixed.follower.bias, biases[other])
    near, far = (np.linalg.norm(adapting.follower.bias - biases[label]) for label in (wind, other))
    assert 0 < near < far / 2


def test_an_unknown_label_and_a_schema_of_other_channels_are_refused():
    with pytest.raises(InputError, match=r"bias: .*gael.*gale"):
        Pilot(schema(), PilotSettings(bias="gael"))
    other = replace(schema(), channels=CHANNELS.model_copy(update={"period": 0.2}))
    with pytest.raises(InputError, match="its channels are not those"):
        Pilot(schema(), PilotSettings()).take_up(other)


def test_babbling_stays_about_a_posture_that_was_taken_after_the_port_was_made():
    loop = myoloop.Loop(myoloop.open_backend("mujoco", PENDULUM, rate=200))
    port = LoopPort(loop, CHANNELS.model_copy(update={"muscles": dict.fromkeys(CHANNELS.muscles, (-1e-4, 1e-4))}))
    loop.send(myoloop.JointTrajectory.to({"swing": 0.5}, 0.8))
    loop.run(1.2)
    babble_lengths(port, 0.5)
    assert port.read("angle") == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize(("delay", "expected"), [(0.0, [0.033, 0.067, 0.1]), (1.0, [0.0, 0.0, 0.1])])
def test_a_first_point_that_is_still_to_come_is_not_rushed_to(delay, expected):
    now = (flight := Flight()).port.time
    flight.pilot.pursue(Goal(schema(), {"angle": [0.1]}, [now + 1.5]), start=now + delay)
    flight.fly(15)
    assert flight.port.take().of("angle")[5::5, 0] == pytest.approx(expected, abs=0.025)


def test_nothing_is_planned_far_from_where_the_schema_was_trained(flight):
    flight.pilot.follow(Period(flight.port.time, flight.last + np.array([0, 0.03]), flight.port.reading))
    flight.pilot.begin()
    assert flight.pilot.command(np.inf) is None and "lower is far from the lengths" in flight.pilot.problem
