<?xml version="1.0"?>
<!-- A left arm of 2.3 kg on a post. At zero it hangs straight down, thumb forward. -->
<robot name="arm" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="parts.xacro"/>

  <link name="base_link">
    <xacro:inertia mass="10" radius="0.16" length="0.03" at="0 0 0.015"/>
    <xacro:rod radius="0.16" length="0.03" at="0 0 0.015" material="steel"/>
    <xacro:rod radius="0.025" length="0.8" at="0 0 0.4" material="steel"/>
    <xacro:block size="0.14 0.18 0.28" at="0 0.01 0.93" material="steel"/>
    <xacro:rod radius="0.018" length="0.1" at="0 0.15 1" axis="y"/>
  </link>

  <!-- The shoulder is a gimbal: its three axes meet at one point. -->
  <xacro:hinge name="shoulder_pitch" parent="base_link" child="shoulder_yoke" at="0 0.2 1" axis="0 -1 0"
               lower="-0.65" upper="1.75" damping="0.2"/>
  <link name="shoulder_yoke">
    <xacro:inertia mass="0.15" radius="0.05" length="0.06"/>
    <xacro:rod radius="0.045" length="0.012" at="0 -0.035 0" axis="y" material="steel"/>
  </link>

  <xacro:hinge name="shoulder_roll" parent="shoulder_yoke" child="shoulder_cuff" axis="1 0 0"
               lower="-0.25" upper="1.25" damping="0.2"/>
  <link name="shoulder_cuff">
    <xacro:inertia mass="0.15" radius="0.05" length="0.06"/>
    <xacro:ball radius="0.038"/>
    <xacro:rod radius="0.05" length="0.006" at="0 0 -0.05" material="steel"/>
  </link>

  <xacro:hinge name="shoulder_yaw" parent="shoulder_cuff" child="upper_arm" axis="0 0 1"
               lower="-0.95" upper="0.95" damping="0.1"/>
  <link name="upper_arm">
    <xacro:inertia mass="1.0" radius="0.05" length="0.3" at="0 0 -0.13"/>
    <xacro:rod radius="0.016" length="0.3" at="0 0 -0.15"/>
    <xacro:rod radius="0.028" length="0.04" at="0 0 -0.07" material="accent"/>
    <xacro:rod radius="0.03" length="0.055" at="0 0 -0.3" axis="y" material="accent"/>
  </link>

  <xacro:hinge name="elbow" parent="upper_arm" child="ulna" at="0 0 -0.3" axis="0 -1 0"
               lower="-0.05" upper="2.25" damping="0.1"/>
  <link name="ulna">
    <xacro:inertia mass="0.3" radius="0.04" length="0.12" at="0 0 -0.05"/>
    <xacro:rod radius="0.015" length="0.11" at="0 0 -0.055"/>
    <xacro:rod radius="0.045" length="0.006" at="0 0 -0.11" material="steel"/>
    <collision>
      <origin xyz="0 0 -0.05"/>
      <geometry><cylinder radius="0.03" length="0.12"/></geometry>
    </collision>
  </link>

  <xacro:hinge name="forearm" parent="ulna" child="radius" at="0 0 -0.11" axis="0 0 1"
               lower="-0.95" upper="0.95" damping="0.03"/>
  <link name="radius">
    <xacro:inertia mass="0.4" radius="0.045" length="0.15" at="0 0 -0.06"/>
    <xacro:rod radius="0.022" length="0.03" at="0 0 -0.015" material="accent"/>
    <xacro:rod radius="0.045" length="0.006" at="0 0 -0.03" material="steel"/>
    <xacro:rod radius="0.013" length="0.15" at="0 0 -0.075"/>
    <collision>
      <origin xyz="0 0 -0.075"/>
      <geometry><cylinder radius="0.025" length="0.15"/></geometry>
    </collision>
  </link>

  <xacro:weld name="wrist" parent="radius" child="hand" at="0 0 -0.15"/>
  <link name="hand">
    <xacro:inertia mass="0.3" radius="0.045" length="0.12" at="0 0 -0.05"/>
    <xacro:ball radius="0.02"/>
    <xacro:block size="0.07 0.022 0.07" at="0 0 -0.05"/>
    <xacro:rod radius="0.009" length="0.035" at="0.045 -0.005 -0.035" axis="x"/>
    <xacro:rod radius="0.008" length="0.05" at="0.027 0 -0.105"/>
    <xacro:rod radius="0.008" length="0.06" at="0.009 0 -0.11"/>
    <xacro:rod radius="0.008" length="0.05" at="-0.009 0 -0.105"/>
    <xacro:rod radius="0.008" length="0.04" at="-0.027 0 -0.1"/>
    <collision>
      <origin xyz="0 0 -0.07"/>
      <geometry><box size="0.07 0.022 0.12"/></geometry>
    </collision>
  </link>

</robot>
