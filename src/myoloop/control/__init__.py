"""From commands and readings to motor currents. Nothing here knows of ROS, clocks or simulators."""
