from collections import deque

import pytest
from rig import Rig

from myoloop import Phase


@pytest.mark.parametrize(("rate", "ticks"), [(1000, 4), (500, 1), (500, 4), (250, 2)])
def test_late_readings_lower_the_gains_and_the_arm_stays_calm(rate, ticks):
    rig = Rig(rate=rate, worn=1)
    delayed_by(rig, ticks)
    rig.move(1.5, shoulder_pitch=1.0, elbow=1.5)
    assert rig.record(0.5).current.std(axis=0).max() < 0.5
    assert rig.controller.phase is Phase.ACTIVE
    assert rig.controller.stiffness.bandwidth == pytest.approx(0.2 * rate / (ticks + 1), rel=0.15)
    rig.backend.tamper = None
    rig.run(5)
    assert rig.controller.stiffness.bandwidth == min(100, 0.2 * rate)


def delayed_by(rig, ticks):
    queue = deque(maxlen=ticks + 1)

    def delay(readings):
        queue.append(readings.muscles.copy())
        readings.muscles[:] = queue[0]
        readings.muscles["age"] += (len(queue) - 1) * rig.backend.dt

    rig.backend.tamper = delay


def test_slack_is_taken_up_with_very_late_readings():
    rig = Rig(rate=500)
    delayed_by(rig, 8)
    rig.release()
    rig.enable()
    assert rig.controller.phase is Phase.ACTIVE


def test_a_broken_wire_is_found_with_late_readings():
    rig = Rig(rate=500, worn=1)
    delayed_by(rig, 2)
    rig.move(1.5, shoulder_pitch=0.8, elbow=1.2)
    rig.backend.break_wire("latissimus")
    rig.run(1)
    assert "broken" in rig.controller.faults.latched[rig.robot.muscle_names.index("latissimus")]
