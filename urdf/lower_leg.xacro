<?xml version="1.0"?>
<!-- A shin and a foot on `base_link`. The ankle is at the origin of both, and the sole faces the foot's -z. -->
<robot xmlns:xacro="http://www.ros.org/wiki/xacro">

  <xacro:macro name="lower_leg">
    <joint name="seat" type="fixed">
      <parent link="base_link"/>
      <child link="shin"/>
      <origin xyz="0.6 0 0.42" rpy="0 -0.9 0"/>
    </joint>
    <link name="shin">
      <xacro:inertia mass="2" radius="0.045" length="0.36" at="0 0 0.18"/>
      <xacro:ball radius="0.04" at="0 0 0.36" material="steel"/>
      <xacro:rod radius="0.018" length="0.36" at="0 0 0.18"/>
      <xacro:block size="0.1 0.06 0.01" at="0 0 0.25" material="steel"/>
      <xacro:rod radius="0.028" length="0.06" axis="y" material="accent"/>
    </link>

    <xacro:hinge name="ankle" parent="shin" child="foot" axis="0 1 0" lower="-0.45" upper="0.8" damping="0.1"/>
    <link name="foot">
      <xacro:inertia mass="0.9" radius="0.11" length="0.1" at="0.04 0 -0.03"/>
      <xacro:block size="0.04 0.04 0.04" at="0 0 -0.02"/>
      <xacro:block size="0.26 0.08 0.02" at="0.06 0 -0.04"/>
      <xacro:rod radius="0.006" length="0.04" at="-0.06 0 -0.015" material="steel"/>
      <xacro:rod radius="0.006" length="0.04" at="0.06 0 -0.015" material="steel"/>
    </link>
  </xacro:macro>

</robot>
