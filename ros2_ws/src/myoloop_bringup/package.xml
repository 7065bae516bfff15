<?xml version="1.0"?>
<package format="3">
  <name>myoloop_bringup</name>
  <version>0.5.0</version>
  <description>Launch files and nodes of myoloop: real-time control for tendon-driven robots</description>
  <!-- The format demands an address. This one is reserved for examples, and reaches nobody. -->
  <maintainer email="myoloop@example.org">The myoloop project</maintainer>
  <license>Apache-2.0</license>

  <!-- MuJoCo, numba and the other Python dependencies come from pip: see docs/install.md. -->
  <exec_depend>ament_index_python</exec_depend>
  <exec_depend>builtin_interfaces</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend version_gte="0.0.13">gz_sim_vendor</exec_depend>  <!-- the first with Python bindings -->
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>robot_state_publisher</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>trajectory_msgs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>
  <exec_depend>xacro</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
