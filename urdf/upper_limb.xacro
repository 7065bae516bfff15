<?xml version="1.0"?>
<!-- The arm and hand of both `arm` and `humanoid`. At zero they hang straight down, thumb forward. -->
<robot xmlns:xacro="http://www.ros.org/wiki/xacro">

  <!-- From the shoulder to the radius. `side` is 1 for a left arm, and -1 for its mirror image. -->
  <xacro:macro name="arm" params="parent at prefix:='' side:=1">
    <!-- The shoulder is a gimbal: its three axes meet at one point. -->
    <xacro:hinge name="${prefix}shoulder_pitch" parent="${parent}" child="${prefix}shoulder_yoke"
                 at="${at}" axis="0 -1 0" lower="-0.65" upper="1.75" damping="0.2"/>
    <link name="${prefix}shoulder_yoke">
      <xacro:inertia mass="0.15" radius="0.05" length="0.06"/>
      <xacro:rod radius="0.045" length="0.012" at="0 ${-0.035 * side} 0" axis="y" material="steel"/>
      <xacro:block size="0.03 0.012 0.07" at="0 ${-0.035 * side} 0.035" material="steel"/>
      <xacro:block size="0.09 0.09 0.01" at="0.01 ${0.005 * side} 0.068" material="steel"/>
    </link>

    <xacro:hinge name="${prefix}shoulder_roll" parent="${prefix}shoulder_yoke" child="${prefix}shoulder_cuff"
                 axis="${side} 0 0" lower="-0.25" upper="1.25" damping="0.2"/>
    <link name="${prefix}shoulder_cuff">
      <xacro:inertia mass="0.15" radius="0.05" length="0.06"/>
      <xacro:ball radius="0.038"/>
      <xacro:rod radius="0.05" length="0.006" at="0 0 -0.05" material="steel"/>
    </link>

    <xacro:hinge name="${prefix}shoulder_yaw" parent="${prefix}shoulder_cuff" child="${prefix}upper_arm"
                 axis="0 0 ${side}" lower="-0.95" upper="0.95" damping="0.1"/>
    <link name="${prefix}upper_arm">
      <xacro:inertia mass="1.0" radius="0.05" length="0.3" at="0 0 -0.13"/>
      <xacro:rod radius="0.016" length="0.3" at="0 0 -0.15"/>
      <xacro:rod radius="0.028" length="0.04" at="0 0 -0.07" material="accent"/>
      <xacro:rod radius="0.03" length="0.055" at="0 0 -0.3" axis="y" material="accent"/>
    </link>

    <xacro:hinge name="${prefix}elbow" parent="${prefix}upper_arm" child="${prefix}ulna"
                 at="0 0 -0.3" axis="0 -1 0" lower="-0.05" upper="2.25" damping="0.1"/>
    <link name="${prefix}ulna">
      <xacro:inertia mass="0.3" radius="0.04" length="0.12" at="0 0 -0.05"/>
      <xacro:rod radius="0.015" length="0.11" at="0 0 -0.055"/>
      <xacro:rod radius="0.045" length="0.006" at="0 0 -0.11" material="steel"/>
      <collision>
        <origin xyz="0 0 -0.05"/>
        <geometry><cylinder radius="0.03" length="0.12"/></geometry>
      </collision>
    </link>

    <xacro:hinge name="${prefix}forearm" parent="${prefix}ulna" child="${prefix}radius"
                 at="0 0 -0.11" axis="0 0 ${side}" lower="-0.95" upper="0.95" damping="0.03"/>
    <link name="${prefix}radius">
      <xacro:inertia mass="0.4" radius="0.045" length="0.15" at="0 0 -0.06"/>
      <xacro:rod radius="0.022" length="0.03" at="0 0 -0.015" material="accent"/>
      <xacro:rod radius="0.045" length="0.006" at="0 0 -0.03" material="steel"/>
      <xacro:rod radius="0.013" length="0.15" at="0 0 -0.075"/>
      <collision>
        <origin xyz="0 0 -0.075"/>
        <geometry><cylinder radius="0.025" length="0.15"/></geometry>
      </collision>
    </link>
  </xacro:macro>

  <xacro:macro name="hand" params="prefix:='' mass:=0.3">
    <link name="${prefix}hand">
      <xacro:inertia mass="${mass}" radius="0.045" length="0.12" at="0 0 -0.05"/>
      <xacro:ball radius="0.02"/>
      <xacro:block size="0.07 0.022 0.07" at="0 0 -0.05"/>
      <xacro:rod radius="0.009" length="0.035" at="0.045 0 -0.035" axis="x"/>
      <xacro:rod radius="0.008" length="0.05" at="0.027 0 -0.105"/>
      <xacro:rod radius="0.008" length="0.06" at="0.009 0 -0.11"/>
      <xacro:rod radius="0.008" length="0.05" at="-0.009 0 -0.105"/>
      <xacro:rod radius="0.008" length="0.04" at="-0.027 0 -0.1"/>
      <collision>
        <origin xyz="0 0 -0.07"/>
        <geometry><box size="0.07 0.022 0.12"/></geometry>
      </collision>
    </link>
  </xacro:macro>

</robot>
