"""Real-time control for musculoskeletal and tendon-driven robots."""

from myoloop.body.loading import load_robot
from myoloop.body.robot import Robot

__all__ = ["Robot", "load_robot"]
