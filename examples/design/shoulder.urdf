<?xml version="1.0"?>
<!-- A straight arm of 2.3 kg and 0.6 m on a gimbal. The socket is tilted to face the middle of the arm's range. -->
<robot name="shoulder">
  <link name="torso"/>
  <joint name="mount" type="fixed">
    <parent link="torso"/>
    <child link="socket"/>
    <origin xyz="0 0 1" rpy="0.3 -0.6 0"/>
  </joint>
  <link name="socket">
    <visual><geometry><sphere radius="0.025"/></geometry></visual>
    <visual><origin xyz="0 0 0.045"/><geometry><cylinder radius="0.015" length="0.09"/></geometry></visual>
    <visual><origin xyz="0 0 0.095"/><geometry><cylinder radius="0.11" length="0.01"/></geometry></visual>
  </link>

  <joint name="pitch" type="revolute">
    <parent link="socket"/>
    <child link="yoke"/>
    <axis xyz="0 -1 0"/>
    <limit lower="-0.75" upper="0.75" velocity="3" effort="1000"/>
    <dynamics damping="0.2"/>
  </joint>
  <link name="yoke">
    <inertial><mass value="0.15"/><inertia ixx="1e-4" iyy="1e-4" izz="1e-4" ixy="0" ixz="0" iyz="0"/></inertial>
  </link>

  <joint name="roll" type="revolute">
    <parent link="yoke"/>
    <child link="cuff"/>
    <axis xyz="1 0 0"/>
    <limit lower="-0.55" upper="0.55" velocity="3" effort="1000"/>
    <dynamics damping="0.2"/>
  </joint>
  <link name="cuff">
    <inertial><mass value="0.15"/><inertia ixx="1e-4" iyy="1e-4" izz="1e-4" ixy="0" ixz="0" iyz="0"/></inertial>
  </link>

  <joint name="yaw" type="revolute">
    <parent link="cuff"/>
    <child link="arm"/>
    <axis xyz="0 0 1"/>
    <limit lower="-0.55" upper="0.55" velocity="3" effort="1000"/>
    <dynamics damping="0.1"/>
  </joint>
  <link name="arm">
    <inertial>
      <origin xyz="0 0 -0.28"/>
      <mass value="2"/>
      <inertia ixx="0.06" iyy="0.06" izz="0.003" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 -0.3"/><geometry><cylinder radius="0.015" length="0.6"/></geometry></visual>
  </link>
</robot>
