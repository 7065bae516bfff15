<?xml version="1.0"?>
<package format="3">
  <name>myoloop_rqt</name>
  <version>0.5.0</version>
  <description>The dashboard of myoloop as an rqt plugin: muscles, joints, reflexes, faults and controls</description>
  <maintainer email="myoloop@example.org">The myoloop project</maintainer>
  <license>Apache-2.0</license>

  <!-- pyqtgraph comes from pip: see docs/dashboard.md. -->
  <exec_depend>myoloop_bringup</exec_depend>
  <exec_depend>rqt_gui</exec_depend>
  <exec_depend>rqt_gui_py</exec_depend>

  <export>
    <build_type>ament_python</build_type>
    <rqt_gui plugin="${prefix}/plugin.xml"/>
  </export>
</package>
