<?xml version="1.0"?>
<!-- A left arm of 2.3 kg on a post. -->
<robot name="arm" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="parts.xacro"/>
  <xacro:include filename="upper_limb.xacro"/>

  <link name="base_link">
    <xacro:inertia mass="10" radius="0.16" length="0.03" at="0 0 0.015"/>
    <xacro:rod radius="0.16" length="0.03" at="0 0 0.015" material="steel"/>
    <xacro:rod radius="0.025" length="0.8" at="0 0 0.4" material="steel"/>
    <xacro:block size="0.14 0.18 0.28" at="0 0.01 0.93" material="steel"/>
    <xacro:rod radius="0.018" length="0.1" at="0 0.15 1" axis="y"/>
  </link>

  <xacro:arm parent="base_link" at="0 0.2 1"/>
  <xacro:weld name="wrist" parent="radius" child="hand" at="0 0 -0.15"/>
  <xacro:hand/>

</robot>
