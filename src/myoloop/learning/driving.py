"""Taking the car of the scene `car` along a route, with an arm on its wheel and a foot on its pedal."""

from functools import partial
from pathlib import Path

import numpy as np
import yaml
from numpy.typing import ArrayLike
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import PchipInterpolator

from myoloop.backends.scenes.car import STEERING_RATIO, WHEELBASE
from myoloop.body.loading import BUILT_IN
from myoloop.errors import MyoloopError
from myoloop.jit import Floats
from myoloop.learning import pedalling, steering
from myoloop.learning.dynamic.port import Port

CHANNELS = pedalling.CHANNELS.model_copy(
    update={"sensors": pedalling.CHANNELS.sensors | steering.SENSORS | {"pose": "sensors/pose.position"}}
)
_SPACING = 0.05  # m between a route's points
_TURN_TIMES = np.array([0.5, 1.0, 2.0])  # s to the wheel's waypoints. The next ones are sent on reaching the first
_RETURN_LENGTH, _CATCHING_UP = 6.0, 0.4  # m in which it regains the route, and 1/s at which it regains its timetable


class Route:
    """From the origin along x: `speeds` in m/s against time, and `curvatures` in 1/m, to the left, against distance.

    Attributes:
        distances, poses: (K,) m along it, and (K, 3) x, y and heading there.
    """

    def __init__(self, speeds: PchipInterpolator, curvatures: PchipInterpolator) -> None:
        self._speeds, self._curvatures, self._distance = speeds, curvatures, speeds.antiderivative()
        self.duration = float(speeds.x[-1])
        self.distances = np.arange(0, float(self.distance(self.duration)) + _RETURN_LENGTH, _SPACING)
        summed = partial(cumulative_trapezoid, dx=_SPACING, initial=0)
        headings = summed(self.curvature(self.distances))
        self.poses = np.column_stack([summed(np.cos(headings)), summed(np.sin(headings)), headings])

    def speed(self, times: ArrayLike) -> Floats:
        return self._speeds(np.clip(times, 0, self.duration))

    def distance(self, times: ArrayLike) -> Floats:
        return self._distance(np.clip(times, 0, self.duration))

    def curvature(self, distances: ArrayLike) -> Floats:
        return self._curvatures(np.clip(distances, *self._curvatures.x[[0, -1]]))

    def locate(self, pose: Floats) -> tuple[float, float, float]:
        """How far a pose is along it and to its left, in m, and how far it heads to the left of it, in rad."""
        nearest = np.hypot(*(self.poses[:, :2] - pose[:2]).T).argmin()
        (x, y, turned), heading = pose - self.poses[nearest], self.poses[nearest, 2]
        along, left = x * np.cos(heading) + y * np.sin(heading), y * np.cos(heading) - x * np.sin(heading)
        return self.distances[nearest] + along, left, turned


STOP_LINE, STOP_TIME = 54.0, 18.0  # m, and a time at which the car should stand there
JUNCTION = Route(  # stop for 3 s, and turn left by a right angle
    PchipInterpolator([0, 1, 7, 10, 16, 19, 23, 28, 33, 39, 41], [0, 0, 6, 6, 0, 0, 3, 3, 6, 0, 0]),
    PchipInterpolator(STOP_LINE + np.array([0, 1, 11, 21, 22]), [0, 0, np.pi / 20, 0, 0]),
)


def drive(port: Port, route: Route, arm: steering.Steering, foot: pedalling.Pedalling) -> None:
    """The car must stand at the route's start, with the hand on the wheel. The port must have the `CHANNELS`."""
    with foot.letting_go_on_error():
        for time in np.arange(0, route.duration, _TURN_TIMES[0]):
            if np.isnan(pose := port.read("pose")).any():
                raise MyoloopError("the sensor `pose` is lost, so there is no telling where the car is")
            along, left, turned = route.locate(pose)
            late = float(route.distance(time)) - along
            ahead = route.distance(time + _TURN_TIMES[:, None] + [-0.05, 0.05]) - late
            curvatures = route.curvature(ahead) - left / _RETURN_LENGTH**2 - 2 * turned / _RETURN_LENGTH
            angles = STEERING_RATIO * np.arctan(WHEELBASE * curvatures)
            arm.turn(_TURN_TIMES, angles.mean(axis=1), np.diff(angles)[:, 0] / 0.1 * [1, 1, 0])
            foot.drive(partial(_catching_up, route, late), _TURN_TIMES[0], time)


def _catching_up(route: Route, late: float, times: Floats) -> Floats:
    """Speeds that make up so many m, but never move a car that should stand."""
    speeds = route.speed(times)
    return speeds + np.minimum(speeds, 1) * np.clip(_CATCHING_UP * late, -1, 1)


def write_driver(path: Path) -> None:
    """Write the file of a robot that is `arm` and `ankle` in one."""
    arm, ankle = (yaml.safe_load(BUILT_IN[name].read_text()) for name in ("arm", "ankle"))
    skeleton = (BUILT_IN["arm"].parent / arm["skeleton"]).with_name("driver.urdf.xacro").resolve()
    driver = ankle | arm | {key: arm[key] | ankle[key] for key in ("joints", "muscles")} | {"skeleton": str(skeleton)}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump(driver, sort_keys=False))
