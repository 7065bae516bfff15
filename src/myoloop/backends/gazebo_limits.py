"""What Gazebo cannot represent."""

from myoloop.body.robot import Robot


def gazebo_lacks(robot: Robot) -> list[str]:
    """Name each feature of the robot that Gazebo could not simulate."""
    return ["coupled joints"] if robot.layout.coordinates.coupled_names else []
