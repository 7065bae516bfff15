<?xml version="1.0"?>
<!-- The skeletons of `arm` and `ankle` in one, for examples/driving.py. -->
<robot name="driver" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="arm.urdf.xacro"/>
  <xacro:include filename="lower_leg.xacro"/>

  <xacro:lower_leg/>

</robot>
