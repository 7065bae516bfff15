import pytest
from rig import Rig

from myoloop import JointTrajectory, Refused, Release, Reset, Stop, TargetPoint, Tensions, Tune

SCRIPT = {
    0: JointTrajectory.to({"elbow": 1.5}, 1.0),
    150: Tensions(["pronator"], 15),
    180: JointTrajectory(["shoulder_yaw"], [0.5], [[0.3]], start=0.3),
    200: Tune("stiffness", {"stiffness": 9000}),
    500: TargetPoint([0.4, 0.3, 0.8]),
    700: Stop(),
    900: Reset(),
    1000: Release(),
}


@pytest.mark.parametrize("begin", [100, 250, 750, 1100])
def test_a_restored_controller_repeats_every_drive_exactly(begin):
    rig = Rig(worn=1)
    rig.assert_replays_exactly(1400, begin, lambda tick: tick in SCRIPT and rig.controller.submit(SCRIPT[tick]))


def test_inputs_enter_in_order_at_a_numbered_tick():
    rig = Rig()
    receipts = [rig.controller.submit(command) for command in (Stop(), Tensions(["biceps"], 20), Reset())]
    assert [receipt.tick for receipt in receipts] == [None] * 3
    rig.step()
    assert [receipt.tick for receipt in receipts] == [1] * 3
    assert [receipt.refusal is None for receipt in receipts] == [True, False, True]


def test_a_full_queue_refuses_all_but_a_stop():
    rig = Rig()
    with pytest.raises(Refused, match="already waiting"):
        for _ in range(100):
            rig.controller.submit(Tensions(["biceps"], 20))
    rig.send(Stop())
    assert rig.controller.stop_reason
