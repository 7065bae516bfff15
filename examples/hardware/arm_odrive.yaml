# `arm` on seven ODrive v3.6 boards with firmware 0.5.6, and a load cell on every wire.
# Set the boards up first, as docs/boards/odrive.md describes.

# At 1 Mbit/s and 500 Hz, a bus carries two motors with load cells: the two axes of one board.
buses:
  can0: {family: odrive, channel: can0}
  can1: {family: odrive, channel: can1}
  can2: {family: odrive, channel: can2}
  can3: {family: odrive, channel: can3}
  can4: {family: odrive, channel: can4}
  can5: {family: odrive, channel: can5}
  can6: {family: odrive, channel: can6}

# Shared by all muscles. This firmware sends no temperature, so the motors' heat is estimated from current.
motors:
  firmware: 0.5.6
  counts_per_turn: 64   # the axis's encoder.config.cpr
  watchdog: 0.1         # the axis's config.watchdog_timeout

# `direction` is the sign of the torque that reels in. `input` is a GPIO, and `full_scale` the tension that spans 3.3 V.
muscles:
  deltoid_front: {bus: can0, id: 0, direction: positive, load_cell: {input: 3, full_scale: 600}}
  deltoid_middle: {bus: can0, id: 1, direction: positive, load_cell: {input: 4, full_scale: 600}}
  deltoid_back: {bus: can1, id: 2, direction: negative, load_cell: {input: 3, full_scale: 600}}
  pectoralis: {bus: can1, id: 3, direction: negative, load_cell: {input: 4, full_scale: 600}}
  latissimus: {bus: can2, id: 4, direction: positive, load_cell: {input: 3, full_scale: 600}}
  supraspinatus: {bus: can2, id: 5, direction: positive, load_cell: {input: 4, full_scale: 600}}
  infraspinatus: {bus: can3, id: 6, direction: negative, load_cell: {input: 3, full_scale: 600}}
  subscapularis: {bus: can3, id: 7, direction: negative, load_cell: {input: 4, full_scale: 600}}
  biceps: {bus: can4, id: 8, direction: positive, load_cell: {input: 3, full_scale: 600}}
  triceps_long: {bus: can4, id: 9, direction: positive, load_cell: {input: 4, full_scale: 600}}
  brachialis: {bus: can5, id: 10, direction: negative, load_cell: {input: 3, full_scale: 600}}
  triceps_lateral: {bus: can5, id: 11, direction: negative, load_cell: {input: 4, full_scale: 600}}
  supinator: {bus: can6, id: 12, direction: positive, load_cell: {input: 3, full_scale: 600}}
  pronator: {bus: can6, id: 13, direction: positive, load_cell: {input: 4, full_scale: 600}}
