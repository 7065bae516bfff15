"""Hardware files for the test pendulum. Their ports do not exist, and their CAN buses are virtual."""

import json

from rig import ROBOTS, robot

from myoloop.backends.boards.emulators.rehearsal import EmulatedHardware

PENDULUM = str(ROBOTS / "pendulum.yaml")
CAN = {"interface": "virtual", "channel": "pendulum"}
BUSES = {"dynamixel": {"port": "no-such-port", "baud": 4_000_000}, "odrive": CAN, "moteus": CAN}
MOTORS = {"dynamixel": {}, "odrive": {"firmware": "0.5.6", "counts_per_turn": 64}, "moteus": {}}
CELL = {"input": 3, "full_scale": 600}


def hardware_file(folder, family="moteus", name="boards", **changes):
    """Write one in which the named muscles' entries are changed, or with None left out."""
    muscles = {"raise": {"id": 1, "direction": "positive"}, "lower": {"id": 2, "direction": "negative"}}
    muscles = {key: muscles.get(key, {}) | entry for key, entry in (muscles | changes).items() if entry is not None}
    motors = {"bus": "main", "load_cell": CELL} | MOTORS[family]
    path = folder / f"{name}.yaml"
    buses = {"main": {"family": family} | BUSES[family]}
    path.write_text(json.dumps({"buses": buses, "motors": motors, "muscles": muscles}, indent=1))
    return path


def emulated(path, model="pendulum.yaml", **options):
    return EmulatedHardware(robot(model), hardware=path, **{"calibrated": False, "noise": 1} | options)
