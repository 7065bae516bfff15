<!-- One of each kind of joint: a slide on a servo, a ball on muscles, a hinge with a coupled one, a passive hinge. -->
<mujoco>
  <compiler angle="radian"/>
  <default>
    <geom type="capsule" size="0.02" contype="0" conaffinity="0"/>
    <joint damping="0.1"/>
  </default>
  <worldbody>
    <body name="carriage" pos="0 0 1">
      <joint name="lift" type="slide" axis="0 0 1" range="-0.2 0.2"/>
      <geom type="sphere" size="0.04"/>
      <site name="a0" pos="0.1 0 0"/>
      <site name="b0" pos="-0.1 0 0"/>
      <site name="c0" pos="0 0.1 0"/>
      <site name="d0" pos="0 -0.1 0"/>
      <body name="upper" pos="0 0 -0.05">
        <joint name="ball" type="ball" range="0 0.6"/>
        <geom fromto="0 0 0 0 0 -0.25" size="0.03"/>
        <site name="ac1" pos="0.05 0.05 -0.05"/>
        <site name="bd1" pos="-0.05 -0.05 -0.05"/>
        <body name="lower" pos="0 0 -0.25">
          <joint name="knee" axis="0 1 0" range="-1 1"/>
          <geom fromto="0 0 0 0 0 -0.2"/>
          <body name="toe" pos="0 0 -0.2">
            <joint name="toe" axis="0 1 0"/>
            <geom fromto="0 0 0 0 0 -0.1"/>
            <body name="tag" pos="0 0 -0.1">
              <joint name="dangle" axis="1 0 0"/>
              <geom fromto="0 0 0 0 0 -0.05"/>
            </body>
          </body>
        </body>
      </body>
    </body>
    <body name="loose_ball" pos="1 0 1">
      <freejoint/>
      <geom type="sphere"/>
    </body>
  </worldbody>
  <tendon>
    <spatial name="a"><site site="a0"/><site site="ac1"/></spatial>
    <spatial name="b"><site site="b0"/><site site="bd1"/></spatial>
    <spatial name="c"><site site="c0"/><site site="ac1"/></spatial>
    <spatial name="d"><site site="d0"/><site site="bd1"/></spatial>
    <fixed name="bend"><joint joint="knee" coef="-0.03"/><joint joint="toe" coef="-0.01"/></fixed>
    <fixed name="straighten"><joint joint="knee" coef="0.03"/></fixed>
  </tendon>
  <equality>
    <joint joint1="toe" joint2="knee" polycoef="0 0.5 0.1 0 0"/>
  </equality>
  <actuator>
    <motor name="a" tendon="a" gear="200" ctrlrange="-1 0"/>
    <motor name="b" tendon="b" gear="200" ctrlrange="-1 0"/>
    <motor name="c" tendon="c" gear="200" ctrlrange="-1 0"/>
    <motor name="d" tendon="d" gear="200" ctrlrange="-1 0"/>
    <motor name="bend" tendon="bend"/>
    <motor name="straighten" tendon="straighten"/>
    <position name="lift" joint="lift" kp="2000" kv="100" forcerange="-100 100"/>
    <motor name="spinner" joint="dangle"/>
  </actuator>
  <sensor>
    <jointpos joint="knee"/>
  </sensor>
</mujoco>
