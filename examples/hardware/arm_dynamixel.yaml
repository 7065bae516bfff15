# `arm` on 14 Dynamixel servos. docs/boards/dynamixel.md says what to set on each beforehand.
# The robot file still describes the motors: for a real robot, give it your servos' torque constant, gearing and speed.
format: 1

# One USB adapter for each. At 4 Mbaud, seven servos have all replied before the next tick at 500 Hz.
buses:
  shoulder: {family: dynamixel, port: /dev/ttyUSB0, baud: 4000000}
  elbow: {family: dynamixel, port: /dev/ttyUSB1, baud: 4000000}

# Shared by all muscles. A muscle's own entry overrides these.
motors:
  load_cell: {input: 1, full_scale: 600}  # on external port 1 of an X540, where 3.3 V would be 600 N
  temperature_sensor: true                # only if the servo's own sensor follows its motor's housing
  watchdog: 0.1                           # s without a command, by when the servo has gone limp

# `direction` is positive if turning counter-clockwise, seen from the horn, reels the wire in.
muscles:
  deltoid_front: {bus: shoulder, id: 1, direction: positive}
  deltoid_middle: {bus: shoulder, id: 2, direction: negative}
  deltoid_back: {bus: shoulder, id: 3, direction: positive}
  pectoralis: {bus: shoulder, id: 4, direction: negative}
  latissimus: {bus: shoulder, id: 5, direction: positive}
  supraspinatus: {bus: shoulder, id: 6, direction: negative}
  infraspinatus: {bus: shoulder, id: 7, direction: positive}
  subscapularis: {bus: elbow, id: 8, direction: negative}
  biceps: {bus: elbow, id: 9, direction: positive}
  triceps_long: {bus: elbow, id: 10, direction: negative}
  brachialis: {bus: elbow, id: 11, direction: positive}
  triceps_lateral: {bus: elbow, id: 12, direction: negative}
  supinator: {bus: elbow, id: 13, direction: positive}
  pronator: {bus: elbow, id: 14, direction: negative}
