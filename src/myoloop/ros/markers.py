"""The muscles as lines for RViz, at the estimated posture, from blue when slack to red at their greatest tension."""

from collections.abc import Iterator

import numpy as np
from geometry_msgs.msg import Point
from rclpy.publisher import Publisher
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from myoloop.body.paths import muscle_segments
from myoloop.control.controller import Controller
from myoloop.ros.messages import set_seconds

_WIDTH = 0.004  # m
_SHADES = 64
_POINTS_PER_PIECE = 200


class MuscleMarkers:
    def __init__(self, controller: Controller, publisher: Publisher) -> None:
        self._controller, self._publisher = controller, publisher
        self._marker = Marker(ns="muscles", type=Marker.LINE_LIST, color=ColorRGBA(a=1.0))
        self._marker.header.frame_id, self._marker.scale.x = controller.robot.base_frame, _WIDTH
        self._message = MarkerArray(markers=[self._marker])
        self._palette = [ColorRGBA(r=x, g=0.2, b=1 - x, a=1.0) for x in np.linspace(0, 1, _SHADES).tolist()]
        _, muscles = muscle_segments(controller.robot.posed(controller.robot.home))
        self._points = [Point() for _ in range(2 * len(muscles))]

    def publish(self) -> Iterator[None]:
        controller, marker = self._controller, self._marker
        ends, muscles = muscle_segments(controller.estimator.geometry)
        share = controller.motion.muscles["steady_tension"] / controller.robot.muscles["max_tension"]
        # The root spreads out the low tensions, at which muscles mostly work.
        shades = (np.sqrt(np.clip(share, 0, 1)) * (_SHADES - 1)).astype(int)
        set_seconds(marker.header.stamp, controller.time)
        marker.colors = [self._palette[shade] for shade in shades[muscles].repeat(2).tolist()]
        positions = ends.reshape(-1, 3)
        self._points += [Point() for _ in range(len(positions) - len(self._points))]
        marker.points = self._points[: len(positions)]
        for first in range(0, len(positions), _POINTS_PER_PIECE):
            yield
            piece = slice(first, first + _POINTS_PER_PIECE)
            for point, position in zip(marker.points[piece], positions[piece].tolist(), strict=True):
                point.x, point.y, point.z = position
        yield
        self._publisher.publish(self._message)
