import numpy as np
import pytest
from motor import with_winches
from rig import Rig, robot

from myoloop import Phase, Tensions


def blind(name="arm", **options):
    return Rig(with_winches(robot(name), tension_sensor=False), **options)


@pytest.mark.parametrize("rate", [250, 1000])
def test_the_estimate_stays_within_the_gearboxs_friction(rate):
    rig, errors = blind("pendulum.yaml", rate=rate, noise=0), []
    assert np.isnan(rig.readings.muscles["tension"]).all()
    for tension in (20, 60, 120, 40):
        rig.record(1.0, streaming=Tensions(["raise", "lower"], [tension, tension + 8]))
        true = rig.backend.actuators["sensed_tension"]
        errors.append(np.abs(rig.controller.senses.muscles["tension"] - true) / (5 + 0.08 * true))
    assert np.max(errors) < 1.5


def test_an_arm_without_load_cells_takes_up_slack_tracks_and_knows_that_it_is_coarser():
    sigmas = []
    for rig in (Rig(rate=500, noise=0), blind(rate=500, noise=0)):
        rig.release()
        rig.backend.actuators["length"][:4] += 0.001
        rig.enable()
        assert rig.backend.actuators["tension"].min() > 0
        history = rig.move(2.0, shoulder_pitch=1.0, elbow=1.5)
        assert rig.controller.phase is Phase.ACTIVE
        assert history.joints[-1, [0, 3]] == pytest.approx([1.0, 1.5], abs=0.03)
        sigmas.append(rig.controller.uncertainty().mean())
    assert sigmas[1] > 2 * sigmas[0]
