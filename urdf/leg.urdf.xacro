<?xml version="1.0"?>
<!-- The planar leg of Almanzor et al. (2024), section 3.1. `base_link` is the pelvis, with the hip at its origin. -->
<robot name="leg" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="parts.xacro"/>

  <xacro:property name="femur_length" value="0.4"/>
  <xacro:property name="tibia_length" value="0.34"/>
  <xacro:property name="joint_damping" value="${0.3 * 180 / pi}"/>  <!-- the paper's 0.3 N m s per degree -->

  <link name="base_link">
    <xacro:inertia mass="1" radius="0.1" length="0.1" at="0 0 0.1"/>
    <xacro:block size="0.26 0.16 0.05" at="0 0 0.16" material="steel"/>
    <xacro:block size="0.06 0.015 0.17" at="0 0.05 0.06" material="steel"/>
    <xacro:block size="0.06 0.015 0.17" at="0 -0.05 0.06" material="steel"/>
  </link>

  <xacro:hinge name="hip" parent="base_link" child="femur" axis="0 -1 0"
               lower="-0.6" upper="1.4" damping="${joint_damping}"/>
  <link name="femur">
    <xacro:inertia mass="11" radius="0.06" length="${femur_length}" at="0 0 ${-femur_length / 2}"/>
    <xacro:rod radius="0.12" length="0.02" axis="y" material="accent"/>
    <xacro:rod radius="0.08" length="0.08" axis="y"/>
    <xacro:rod radius="0.035" length="${femur_length}" at="0 0 ${-femur_length / 2}"/>
  </link>

  <xacro:hinge name="knee" parent="femur" child="tibia" at="0 0 ${-femur_length}" axis="0 1 0"
               lower="0" upper="2" damping="${joint_damping}"/>
  <link name="tibia">
    <xacro:inertia mass="5" radius="0.045" length="${tibia_length}" at="0 0 ${-tibia_length / 2}"/>
    <xacro:rod radius="0.1" length="0.02" axis="y" material="accent"/>
    <xacro:rod radius="0.04" length="0.08" axis="y"/>
    <xacro:rod radius="0.025" length="${tibia_length}" at="0 0 ${-tibia_length / 2}"/>
    <xacro:ball radius="0.04" at="0 0 ${-tibia_length}"/>
    <collision>
      <origin xyz="0 0 ${-tibia_length}"/>
      <geometry><sphere radius="0.04"/></geometry>
    </collision>
  </link>

</robot>
