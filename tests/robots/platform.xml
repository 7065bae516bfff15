<!-- A free body that hangs from six crossed cables. -->
<mujoco>
  <worldbody>
    <site name="top0" pos="0.5 0 1"/>
    <site name="top1" pos="-0.25 0.43 1"/>
    <site name="top2" pos="-0.25 -0.43 1"/>
    <body name="platform" pos="0 0 0.3">
      <freejoint name="platform"/>
      <geom type="cylinder" size="0.2 0.02" mass="15"/>
      <site name="low0" pos="0.1 0.17 0"/>
      <site name="low1" pos="-0.2 0 0"/>
      <site name="low2" pos="0.1 -0.17 0"/>
    </body>
  </worldbody>
  <tendon>
    <spatial><site site="top0"/><site site="low0"/></spatial>
    <spatial><site site="top0"/><site site="low2"/></spatial>
    <spatial><site site="top1"/><site site="low0"/></spatial>
    <spatial><site site="top1"/><site site="low1"/></spatial>
    <spatial><site site="top2"/><site site="low1"/></spatial>
    <spatial><site site="top2"/><site site="low2"/></spatial>
  </tendon>
</mujoco>
