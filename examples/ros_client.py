"""Bend the arm's elbow over ROS 2, and watch it move. Start `myoloop up arm` first."""

import os

import rclpy
from builtin_interfaces.msg import Duration
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

GOAL = 1.5  # rad

os.environ.setdefault("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")  # command no robot on another machine
rclpy.init()
node = rclpy.create_node("elbow_client")
angles = {}
node.create_subscription(JointState, "joint_states", lambda m: angles.update(zip(m.name, m.position, strict=True)), 10)
publisher = node.create_publisher(JointTrajectory, "joint_trajectory", 10)

# A message sent before the robot has been discovered is lost.
while not (angles and publisher.get_subscription_count()):
    rclpy.spin_once(node, timeout_sec=0.1)
print(f"The elbow is at {angles['elbow']:.2f} rad")

waypoint = JointTrajectoryPoint(positions=[GOAL], time_from_start=Duration(sec=2))
publisher.publish(JointTrajectory(joint_names=["elbow"], points=[waypoint]))  # the zero stamp means now
while abs(angles["elbow"] - GOAL) > 0.02:
    rclpy.spin_once(node)
print(f"The elbow has reached {angles['elbow']:.2f} rad")
rclpy.shutdown()
