from collections import deque

import pytest
from rig import Rig

from myoloop import Phase


@pytest.mark.parametrize(("rate", "ticks"), [(1000, 4), (500, 1), (500, 4), (250, 2)])
def test_late_readings_lower_the_gains_and_the_arm_stays_calm(rate, ticks):
    rig, queue = Rig(rate=rate, worn=1), deque(maxlen=ticks + 1)

    def delay(readings):
        queue.append(readings.muscles.copy())
        readings.muscles[:] = queue[0]
        readings.muscles["age"] += (len(queue) - 1) / rate

    rig.backend.tamper = delay
    rig.move(1.5, shoulder_pitch=1.0, elbow=1.5)
    assert rig.record(0.5).current.std(axis=0).max() < 0.5
    assert rig.controller.phase is Phase.ACTIVE
    assert rig.controller.stiffness.bandwidth == pytest.approx(0.2 * rate / (ticks + 1), rel=0.15)
    rig.backend.tamper = None
    rig.run(5)
    assert rig.controller.stiffness.bandwidth == min(100, 0.2 * rate)
