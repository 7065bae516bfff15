<?xml version="1.0"?>
<!-- A light humanoid of 41 joints, its pelvis fixed to a stand. At zero it is upright, with its limbs hanging. -->
<robot name="humanoid" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="parts.xacro"/>
  <xacro:include filename="upper_limb.xacro"/>

  <!-- The link between two axes of one joint. Simulators need it to have real inertia. -->
  <xacro:macro name="spacer" params="name mass:=0.2 radius:=0.05">
    <link name="${name}">
      <xacro:inertia mass="${mass}" radius="${radius}" length="${radius}"/>
    </link>
  </xacro:macro>

  <!-- Three axes through one point of the spine. `bend` and `twist` are the hard stops, either way. -->
  <xacro:macro name="vertebra" params="name parent child at bend twist damping">
    <xacro:hinge name="${name}_pitch" parent="${parent}" child="${name}_yoke"
                 at="${at}" axis="0 1 0" lower="${-bend}" upper="${bend}" damping="${damping}"/>
    <xacro:spacer name="${name}_yoke"/>
    <xacro:hinge name="${name}_roll" parent="${name}_yoke" child="${name}_cuff"
                 axis="1 0 0" lower="${-bend}" upper="${bend}" damping="${damping}"/>
    <xacro:spacer name="${name}_cuff"/>
    <xacro:hinge name="${name}_yaw" parent="${name}_cuff" child="${child}"
                 axis="0 0 1" lower="${-twist}" upper="${twist}" damping="${damping}"/>
  </xacro:macro>

  <!-- `side` is 1 on the left and -1 on the right, so that equal angles give mirrored postures. -->
  <xacro:macro name="upper_limb" params="prefix side">
    <xacro:hinge name="${prefix}girdle_protraction" parent="chest" child="${prefix}clavicle"
                 at="0 ${0.04 * side} 0.22" axis="0 0 ${-side}" lower="-0.35" upper="0.35" damping="0.5"/>
    <xacro:spacer name="${prefix}clavicle"/>
    <xacro:hinge name="${prefix}girdle_elevation" parent="${prefix}clavicle" child="${prefix}scapula"
                 axis="${side} 0 0" lower="-0.25" upper="0.45" damping="0.5"/>
    <link name="${prefix}scapula">
      <xacro:inertia mass="1.2" radius="0.1" length="0.1" at="0 ${0.14 * side} 0"/>
      <xacro:ball radius="0.025"/>
      <xacro:rod radius="0.015" length="0.18" at="0 ${0.09 * side} 0" axis="y"/>
      <xacro:block size="0.08 0.02 0.06" at="0 ${0.11 * side} 0"/>
    </link>

    <xacro:arm prefix="${prefix}" side="${side}" parent="${prefix}scapula" at="0 ${0.18 * side} 0"/>

    <xacro:hinge name="${prefix}wrist_flexion" parent="${prefix}radius" child="${prefix}carpus"
                 at="0 0 -0.15" axis="${-side} 0 0" lower="-0.65" upper="0.65" damping="0.03"/>
    <xacro:spacer name="${prefix}carpus" mass="0.1" radius="0.04"/>
    <xacro:hinge name="${prefix}wrist_deviation" parent="${prefix}carpus" child="${prefix}hand"
                 axis="0 -1 0" lower="-0.45" upper="0.45" damping="0.03"/>
    <xacro:hand prefix="${prefix}" mass="0.5"/>
  </xacro:macro>

  <xacro:macro name="lower_limb" params="prefix side">
    <xacro:hinge name="${prefix}hip_pitch" parent="pelvis" child="${prefix}hip_yoke"
                 at="0 ${0.11 * side} -0.08" axis="0 -1 0" lower="-0.45" upper="1.35" damping="0.5"/>
    <xacro:spacer name="${prefix}hip_yoke"/>
    <xacro:hinge name="${prefix}hip_roll" parent="${prefix}hip_yoke" child="${prefix}hip_cuff"
                 axis="${side} 0 0" lower="-0.25" upper="0.65" damping="0.5"/>
    <link name="${prefix}hip_cuff">
      <xacro:inertia mass="0.2" radius="0.05" length="0.05"/>
      <xacro:ball radius="0.048"/>
      <xacro:rod radius="0.06" length="0.006" at="0 0 -0.06" material="steel"/>
    </link>
    <xacro:hinge name="${prefix}hip_yaw" parent="${prefix}hip_cuff" child="${prefix}femur"
                 axis="0 0 ${side}" lower="-0.55" upper="0.55" damping="0.3"/>
    <link name="${prefix}femur">
      <xacro:inertia mass="2.5" radius="0.07" length="0.4" at="0 0 -0.18"/>
      <xacro:rod radius="0.022" length="0.4" at="0 0 -0.2"/>
      <xacro:rod radius="0.04" length="0.07" at="0 0 -0.4" axis="y" material="accent"/>
    </link>

    <xacro:hinge name="${prefix}knee" parent="${prefix}femur" child="${prefix}tibia"
                 at="0 0 -0.4" axis="0 1 0" lower="-0.05" upper="1.75" damping="0.3"/>
    <link name="${prefix}tibia">
      <xacro:inertia mass="1.4" radius="0.05" length="0.38" at="0 0 -0.16"/>
      <xacro:rod radius="0.018" length="0.38" at="0 0 -0.19"/>
      <collision>
        <origin xyz="0 0 -0.19"/>
        <geometry><cylinder radius="0.035" length="0.38"/></geometry>
      </collision>
    </link>

    <xacro:hinge name="${prefix}ankle_pitch" parent="${prefix}tibia" child="${prefix}talus"
                 at="0 0 -0.38" axis="0 -1 0" lower="-0.65" upper="0.45" damping="0.1"/>
    <xacro:spacer name="${prefix}talus"/>
    <xacro:hinge name="${prefix}ankle_roll" parent="${prefix}talus" child="${prefix}foot"
                 axis="${side} 0 0" lower="-0.45" upper="0.45" damping="0.1"/>
    <link name="${prefix}foot">
      <xacro:inertia mass="0.7" radius="0.11" length="0.06" at="0.03 0 -0.04"/>
      <xacro:ball radius="0.03"/>
      <xacro:block size="0.1 0.06 0.03" at="-0.01 0 -0.03"/>
      <xacro:block size="0.19 0.085 0.025" at="0.025 0 -0.05"/>
      <collision>
        <origin xyz="0.025 0 -0.05"/>
        <geometry><box size="0.19 0.085 0.025"/></geometry>
      </collision>
    </link>

    <xacro:hinge name="${prefix}toe" parent="${prefix}foot" child="${prefix}toes"
                 at="0.13 0 -0.045" axis="0 -1 0" lower="-0.45" upper="0.65" damping="0.03"/>
    <link name="${prefix}toes">
      <xacro:inertia mass="0.4" radius="0.06" length="0.025" at="0.04 0 0"/>
      <xacro:rod radius="0.018" length="0.085" axis="y" material="accent"/>
      <xacro:block size="0.06 0.085 0.02" at="0.04 0 -0.007"/>
    </link>
  </xacro:macro>

  <link name="base_link">
    <xacro:inertia mass="30" radius="0.3" length="0.03" at="-0.2 0 0.015"/>
    <xacro:rod radius="0.3" length="0.03" at="-0.2 0 0.015" material="steel"/>
    <xacro:rod radius="0.022" length="1.12" at="-0.3 0 0.56" material="steel"/>
    <xacro:rod radius="0.022" length="0.3" at="-0.15 0 1.1" axis="x" material="steel"/>
  </link>

  <xacro:weld name="mount" parent="base_link" child="pelvis" at="0 0 1.1"/>
  <link name="pelvis">
    <xacro:inertia mass="4" radius="0.13" length="0.1"/>
    <xacro:block size="0.17 0.28 0.03"/>
    <xacro:block size="0.12 0.06 0.11" at="0 0 -0.06"/>
    <xacro:rod radius="0.025" length="0.08" at="0 0 0.04"/>
  </link>

  <xacro:vertebra name="lumbar" parent="pelvis" child="abdomen" at="0 0 0.08" bend="0.45" twist="0.4" damping="2"/>
  <link name="abdomen">
    <xacro:inertia mass="3.5" radius="0.15" length="0.16" at="0 0 0.08"/>
    <xacro:ball radius="0.035"/>
    <xacro:rod radius="0.025" length="0.16" at="0 0 0.08"/>
    <xacro:rod radius="0.105" length="0.012" at="0 0 0.08"/>
  </link>

  <xacro:vertebra name="thoracic" parent="abdomen" child="chest" at="0 0 0.16" bend="0.45" twist="0.4" damping="2"/>
  <link name="chest">
    <xacro:inertia mass="4" radius="0.13" length="0.26" at="0 0 0.16"/>
    <xacro:ball radius="0.035"/>
    <xacro:rod radius="0.022" length="0.33" at="0 0 0.165"/>
    <xacro:rod radius="0.11" length="0.012" at="0 0 0.07"/>
    <xacro:rod radius="0.115" length="0.012" at="0 0 0.115"/>
    <xacro:rod radius="0.105" length="0.012" at="0 0 0.16"/>
    <xacro:block size="0.012 0.05 0.21" at="0.085 0 0.175"/>
    <xacro:block size="0.012 0.05 0.21" at="-0.085 0 0.175"/>
    <xacro:rod radius="0.085" length="0.012" at="0 0 0.28"/>
  </link>

  <xacro:vertebra name="neck" parent="chest" child="head" at="0 0 0.33" bend="0.55" twist="0.55" damping="0.2"/>
  <link name="head">
    <xacro:inertia mass="1.5" radius="0.09" length="0.16" at="0 0 0.11"/>
    <xacro:ball radius="0.028"/>
    <xacro:rod radius="0.065" length="0.01" at="0 0 0.04"/>
    <xacro:ball radius="0.09" at="0.005 0 0.125" material="bone"/>
    <xacro:ball radius="0.016" at="0.08 0.033 0.135" material="steel"/>
    <xacro:ball radius="0.016" at="0.08 -0.033 0.135" material="steel"/>
  </link>

  <xacro:upper_limb prefix="left_" side="1"/>
  <xacro:upper_limb prefix="right_" side="-1"/>
  <xacro:lower_limb prefix="left_" side="1"/>
  <xacro:lower_limb prefix="right_" side="-1"/>

</robot>
