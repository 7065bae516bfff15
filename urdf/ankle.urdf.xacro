<?xml version="1.0"?>
<!-- A right foot of 0.9 kg, on a shin that is fixed as a seated driver's is. -->
<robot name="ankle" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="parts.xacro"/>
  <xacro:include filename="lower_leg.xacro"/>

  <link name="base_link"/>
  <xacro:lower_leg/>

</robot>
