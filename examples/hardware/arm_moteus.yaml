# `arm` on 14 moteus controllers. docs/boards/moteus.md says how to set the boards up.
format: 1

# A CAN-FD bus carries five boards at 500 Hz.
buses:
  shoulder: {family: moteus, channel: can0}
  upper_arm: {family: moteus, channel: can1}
  forearm: {family: moteus, channel: can2}

# Shared by all muscles. A muscle's own entry changes these for that muscle.
motors:
  direction: positive                     # `myoloop hardware identify` checks it
  load_cell: {input: 0, full_scale: 600}  # aux2's pin 0, where 3.3 V would be 600 N
  temperature_sensor: true                # a thermistor on the housing, wired to the TEMP pads
  watchdog: 0.1
  on_timeout: damp                        # the limb sinks slowly if the controller dies

muscles:
  deltoid_front: {bus: shoulder, id: 1}
  deltoid_middle: {bus: shoulder, id: 2}
  deltoid_back: {bus: shoulder, id: 3}
  pectoralis: {bus: shoulder, id: 4}
  latissimus: {bus: shoulder, id: 5}
  supraspinatus: {bus: upper_arm, id: 6}
  infraspinatus: {bus: upper_arm, id: 7}
  subscapularis: {bus: upper_arm, id: 8}
  biceps: {bus: upper_arm, id: 9}
  triceps_long: {bus: upper_arm, id: 10}
  brachialis: {bus: forearm, id: 11}
  triceps_lateral: {bus: forearm, id: 12}
  supinator: {bus: forearm, id: 13}
  pronator: {bus: forearm, id: 14}
