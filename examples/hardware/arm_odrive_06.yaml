# `arm` on fourteen ODrive Pro, S1 or Micro boards with firmware 0.6, and a thermistor on every motor's housing.
# Set the boards up first, as docs/boards/odrive.md describes.

# At 1 Mbit/s and 500 Hz, a bus carries three motors.
buses:
  can0: {family: odrive, channel: can0}
  can1: {family: odrive, channel: can1}
  can2: {family: odrive, channel: can2}
  can3: {family: odrive, channel: can3}
  can4: {family: odrive, channel: can4}

# Shared by all muscles. There are no load cells, so tension is estimated from current.
motors:
  firmware: 0.6
  temperature_sensor: true
  watchdog: 0.1   # the axis's config.watchdog_timeout

# `direction` is the sign of the torque that reels in.
muscles:
  deltoid_front: {bus: can0, id: 0, direction: positive}
  deltoid_middle: {bus: can0, id: 1, direction: positive}
  deltoid_back: {bus: can0, id: 2, direction: negative}
  pectoralis: {bus: can1, id: 3, direction: negative}
  latissimus: {bus: can1, id: 4, direction: positive}
  supraspinatus: {bus: can1, id: 5, direction: positive}
  infraspinatus: {bus: can2, id: 6, direction: negative}
  subscapularis: {bus: can2, id: 7, direction: negative}
  biceps: {bus: can2, id: 8, direction: positive}
  triceps_long: {bus: can3, id: 9, direction: positive}
  brachialis: {bus: can3, id: 10, direction: negative}
  triceps_lateral: {bus: can3, id: 11, direction: negative}
  supinator: {bus: can4, id: 12, direction: positive}
  pronator: {bus: can4, id: 13, direction: positive}
