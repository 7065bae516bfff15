"""Pacing, on a clock that the tests move by hand."""

import gc
import os

import numpy as np
import pytest

from myoloop import pacing
from myoloop.pacing import Histogram, Pacer, undisturbed

PERIOD = 1e-3


class Clock:
    now = 100.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(pacing, "time", clock := Clock())
    return clock


def run(pacer, clock, durations):
    """Return when each tick began, in periods from the first."""
    began = []
    for duration in durations:
        pacer.begin()
        began.append(clock.now)
        clock.sleep(duration * PERIOD)
        pacer.end()
    return (np.array(began) - began[0]) / PERIOD


def test_ticks_begin_one_period_apart_however_long_they_take(clock):
    pacer = Pacer(PERIOD)
    assert run(pacer, clock, [0.1, 0.9, 0.5, 0.2]) == pytest.approx([0, 1, 2, 3])
    assert (pacer.periods, pacer.missed) == (4, 0)


def test_a_stall_misses_every_deadline_in_it_and_no_burst_follows(clock):
    pacer = Pacer(PERIOD)
    assert run(pacer, clock, [0.1, 5.5, 0.1, 0.1]) == pytest.approx([0, 1, 6.5, 7.5])
    assert (pacer.periods, pacer.missed) == (8, 5)


def test_slack_work_that_overruns_counts_against_the_next_tick(clock):
    pacer = Pacer(PERIOD)
    run(pacer, clock, [0.3])
    assert pacer.has_slack()
    clock.sleep(1.5 * PERIOD)
    assert not pacer.has_slack()
    run(pacer, clock, [0.3])
    assert pacer.missed == 1
    assert pacer.delays.longest == pytest.approx(0.8 * PERIOD)


def test_unpaced_ticks_neither_wait_nor_miss(clock):
    pacer = Pacer(PERIOD, real_time=False)
    assert run(pacer, clock, [0.1, 5.0, 0.1]) == pytest.approx([0, 0.1, 5.1])
    assert pacer.missed == 0
    assert pacer.has_slack()


def test_percentiles_agree_with_numpy():
    durations, histogram = np.random.default_rng(0).lognormal(-8, 1, 5000), Histogram()
    assert histogram.percentile(50) == 0
    for duration in [*durations, 0.0, 1e4]:
        histogram.add(duration)
    for percent in (50, 99):
        assert histogram.percentile(percent) == pytest.approx(np.percentile(durations, percent), rel=0.03)


def test_the_thread_is_left_as_it_was_found():
    with undisturbed(priority=1) as is_granted:
        assert gc.get_freeze_count()
        assert bool(os.sched_getparam(0).sched_priority) == is_granted
    assert not gc.get_freeze_count()
    assert os.sched_getparam(0).sched_priority == 0
