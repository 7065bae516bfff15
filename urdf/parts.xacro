<?xml version="1.0"?>
<!-- Shapes, inertias and joints that the built-in skeletons share. SI units; x forward, y left, z up. -->
<robot xmlns:xacro="http://www.ros.org/wiki/xacro">

  <material name="bone"><color rgba="0.91 0.89 0.84 1"/></material>
  <material name="steel"><color rgba="0.30 0.34 0.40 1"/></material>
  <material name="accent"><color rgba="0.13 0.50 0.62 1"/></material>

  <!-- The rpy that lays a cylinder along each axis. -->
  <xacro:property name="along" value="${dict(x='0 1.5708 0', y='1.5708 0 0', z='0 0 0')}"/>

  <xacro:macro name="ball" params="radius at:='0 0 0' material:=accent">
    <visual>
      <origin xyz="${at}"/>
      <geometry><sphere radius="${radius}"/></geometry>
      <material name="${material}"/>
    </visual>
  </xacro:macro>

  <xacro:macro name="rod" params="radius length at:='0 0 0' axis:=z material:=bone">
    <visual>
      <origin xyz="${at}" rpy="${along[axis]}"/>
      <geometry><cylinder radius="${radius}" length="${length}"/></geometry>
      <material name="${material}"/>
    </visual>
  </xacro:macro>

  <xacro:macro name="block" params="size at:='0 0 0' material:=bone">
    <visual>
      <origin xyz="${at}"/>
      <geometry><box size="${size}"/></geometry>
      <material name="${material}"/>
    </visual>
  </xacro:macro>

  <!-- The inertia of a solid cylinder along z. -->
  <xacro:macro name="inertia" params="mass radius length at:='0 0 0'">
    <xacro:property name="across" value="${mass * (3 * radius**2 + length**2) / 12}"/>
    <inertial>
      <origin xyz="${at}"/>
      <mass value="${mass}"/>
      <inertia ixx="${across}" iyy="${across}" izz="${mass * radius**2 / 2}" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </xacro:macro>

  <!-- `lower` and `upper` are hard stops. Muscles drive the joint, so its effort limit is set out of their reach. -->
  <xacro:macro name="hinge" params="name parent child axis lower upper damping at:='0 0 0'">
    <joint name="${name}" type="revolute">
      <parent link="${parent}"/>
      <child link="${child}"/>
      <origin xyz="${at}"/>
      <axis xyz="${axis}"/>
      <limit lower="${lower}" upper="${upper}" velocity="6" effort="1000"/>
      <dynamics damping="${damping}"/>
    </joint>
  </xacro:macro>

  <xacro:macro name="weld" params="name parent child at">
    <joint name="${name}" type="fixed">
      <parent link="${parent}"/>
      <child link="${child}"/>
      <origin xyz="${at}"/>
    </joint>
  </xacro:macro>

</robot>
