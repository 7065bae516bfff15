<!-- A human-sized right hand on an upright forearm. The palm faces x, and the thumb is on the side of y.
     It is MJCF, since a URDF cannot describe capsules, armature or how things touch. -->
<mujoco model="hand">
  <compiler angle="radian"/>
  <!-- With MuJoCo's default friction, a held object would creep out of the fingers. -->
  <option cone="elliptic" impratio="300" tolerance="1e-6"/>

  <asset>
    <material name="bone" rgba="0.91 0.89 0.84 1"/>
    <material name="steel" rgba="0.30 0.34 0.40 1"/>
    <material name="accent" rgba="0.13 0.50 0.62 1"/>
  </asset>

  <default>
    <default class="hand">
      <!-- The links touch objects, but not each other. -->
      <geom type="capsule" size="0.009" material="bone" density="700" conaffinity="0"/>
      <default class="pad">
        <geom fromto="0 0 0 0 0 0.019" material="steel"/>
      </default>
      <default class="trim">
        <geom type="cylinder" material="accent" contype="0" density="0"/>
        <default class="knuckle">
          <geom size="0.0098 0.0095" zaxis="0 1 0"/>
        </default>
      </default>

      <default class="wrist">
        <joint damping="0.05" armature="0.0005"/>
      </default>
      <!-- Springs open the fingers. Each is at home, at 0, when its flexor pulls its least tension. -->
      <default class="finger">
        <joint axis="0 1 0" stiffness="0.05" damping="0.004" armature="0.00005"/>
        <default class="base"><joint range="-0.5 1.7" springref="-0.44"/></default>
        <default class="middle"><joint range="-0.4 1.8" springref="-0.32"/></default>
        <default class="end"><joint range="-0.3 1.4" springref="-0.18"/></default>
      </default>
    </default>
  </default>

  <worldbody>
    <body name="forearm" childclass="hand">
      <inertial pos="0 0 0.03" mass="0.8" diaginertia="0.002 0.002 0.0005"/>
      <geom class="trim" size="0.05 0.005" pos="0 0 0.005" material="steel"/>
      <geom class="trim" size="0.034 0.018" pos="0 0 0.028" material="steel"/>
      <geom class="trim" size="0.01 0.05" pos="0 0 0.08" material="bone"/>

      <!-- The wrist's two axes meet at one point. -->
      <body name="palm" pos="0 0 0.13">
        <joint name="wrist_flexion" class="wrist" axis="0 1 0" range="-0.85 0.85"/>
        <joint name="wrist_deviation" class="wrist" axis="-1 0 0" range="-0.6 0.6"/>
        <geom class="trim" type="sphere" size="0.017"/>
        <!-- Two ridges do the touching, since MuJoCo's contacts between two boxes flicker. -->
        <geom type="box" size="0.011 0.042 0.038" pos="0 0 0.05" contype="0"/>
        <geom size="0.011" fromto="0 0.015 0.023 0 0.015 0.08" density="0" group="3"/>
        <geom size="0.011" fromto="0 -0.015 0.023 0 -0.015 0.08" density="0" group="3"/>

        <body name="index_proximal" pos="0 0.033 0.093" euler="-0.05 0 0">
          <joint name="index_base" class="base"/>
          <geom class="knuckle"/>
          <geom fromto="0 0 0 0 0 0.044"/>
          <body name="index_middle" pos="0 0 0.044">
            <joint name="index_middle" class="middle"/>
            <geom class="knuckle"/>
            <geom fromto="0 0 0 0 0 0.027"/>
            <body name="index_distal" pos="0 0 0.027">
              <joint name="index_end" class="end"/>
              <geom class="knuckle"/>
              <geom class="pad"/>
            </body>
          </body>
        </body>

        <body name="middle_proximal" pos="0 0.011 0.096" euler="0 0 0">
          <joint name="middle_base" class="base"/>
          <geom class="knuckle"/>
          <geom fromto="0 0 0 0 0 0.047"/>
          <body name="middle_middle" pos="0 0 0.047">
            <joint name="middle_middle" class="middle"/>
            <geom class="knuckle"/>
            <geom fromto="0 0 0 0 0 0.03"/>
            <body name="middle_distal" pos="0 0 0.03">
              <joint name="middle_end" class="end"/>
              <geom class="knuckle"/>
              <geom class="pad"/>
            </body>
          </body>
        </body>

        <body name="ring_proximal" pos="0 -0.011 0.094" euler="0 0 0">
          <joint name="ring_base" class="base"/>
          <geom class="knuckle"/>
          <geom fromto="0 0 0 0 0 0.045"/>
          <body name="ring_middle" pos="0 0 0.045">
            <joint name="ring_middle" class="middle"/>
            <geom class="knuckle"/>
            <geom fromto="0 0 0 0 0 0.028"/>
            <body name="ring_distal" pos="0 0 0.028">
              <joint name="ring_end" class="end"/>
              <geom class="knuckle"/>
              <geom class="pad"/>
            </body>
          </body>
        </body>

        <body name="little_proximal" pos="0 -0.033 0.088" euler="0.05 0 0">
          <joint name="little_base" class="base"/>
          <geom class="knuckle"/>
          <geom fromto="0 0 0 0 0 0.039"/>
          <body name="little_middle" pos="0 0 0.039">
            <joint name="little_middle" class="middle"/>
            <geom class="knuckle"/>
            <geom fromto="0 0 0 0 0 0.024"/>
            <body name="little_distal" pos="0 0 0.024">
              <joint name="little_end" class="end"/>
              <geom class="knuckle"/>
              <geom class="pad"/>
            </body>
          </body>
        </body>

        <!-- The thumb stands out of the palm, and closes towards the fingers. -->
        <body name="thumb_proximal" pos="0.008 0.03 0.018" xyaxes="0.34 -0.16 0.93 -0.42 -0.91 0">
          <joint name="thumb_base" class="base" range="-0.5 0.9"/>
          <geom class="knuckle"/>
          <geom fromto="0 0 0 0 0 0.035"/>
          <body name="thumb_middle" pos="0 0 0.035">
            <joint name="thumb_middle" class="middle"/>
            <geom class="knuckle"/>
            <geom fromto="0 0 0 0 0 0.025"/>
            <body name="thumb_distal" pos="0 0 0.025">
              <joint name="thumb_end" class="end"/>
              <geom class="knuckle"/>
              <geom class="pad"/>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
