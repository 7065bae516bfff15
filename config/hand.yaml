# A human-sized hand: a wrist with two axes and five underactuated fingers, on 8 winches, with 6 contact sensors.
skeleton: ../urdf/hand.xml
end_effector: {link: palm, at: [0.011, 0, 0.06]}

# Only the wrist takes joint commands. A finger's three joints share one flexor, and settle round what it meets.
joints:
  wrist_flexion: {range: [-0.7, 0.7], max_speed: 6, encoder: true}      # positive bends it towards the palm
  wrist_deviation: {range: [-0.45, 0.45], max_speed: 6, encoder: true}  # positive tilts it towards the thumb
  thumb_base: &finger {drive: passive, max_speed: 10}
  thumb_middle: *finger
  thumb_end: *finger
  index_base: *finger
  index_middle: *finger
  index_end: *finger
  middle_base: *finger
  middle_middle: *finger
  middle_end: *finger
  ring_base: *finger
  ring_middle: *finger
  ring_end: *finger
  little_base: *finger
  little_middle: *finger
  little_end: *finger

# A 16 mm brushless motor behind a 44:1 gearbox.
winch:
  min_tension: 2
  max_tension: 150
  max_speed: 0.15
  spool_radius: 0.004
  gear_ratio: 44
  torque_constant: 0.006
  rotor_inertia: 6.0e-8
  max_current: 4
  resistance: 2
  gear_friction: 1
  gear_damping: 8
  elastic_scale: 4
  core_to_housing: 3
  housing_to_air: 16
  core_capacity: 1.2
  housing_capacity: 12

# The fingers' flexors cross the wrist, so bending it back tightens the grip.
# Their `effort_weight` keeps allocation from closing a finger in order to turn the wrist.
muscles:
  wrist_flexor:
    pulleys: {wrist_flexion: -0.02}
    winch: &stiffer {min_tension: 4, elastic_scale: 25, elastic_rate: 200}
  radial_extensor: {pulleys: {wrist_flexion: 0.02, wrist_deviation: -0.018}, winch: *stiffer}
  ulnar_extensor: {pulleys: {wrist_flexion: 0.02, wrist_deviation: 0.018}, winch: *stiffer}
  thumb_flexor:
    pulleys: {wrist_flexion: -0.011, wrist_deviation: -0.006, thumb_base: -0.011, thumb_middle: -0.008, thumb_end: -0.0045}
    effort_weight: 1000
  index_flexor:
    pulleys: {wrist_flexion: -0.011, wrist_deviation: -0.004, index_base: -0.011, index_middle: -0.008, index_end: -0.0045}
    effort_weight: 1000
  middle_flexor:
    pulleys: {wrist_flexion: -0.011, wrist_deviation: -0.001, middle_base: -0.011, middle_middle: -0.008, middle_end: -0.0045}
    effort_weight: 1000
  ring_flexor:
    pulleys: {wrist_flexion: -0.011, wrist_deviation: 0.002, ring_base: -0.011, ring_middle: -0.008, ring_end: -0.0045}
    effort_weight: 1000
  little_flexor:
    pulleys: {wrist_flexion: -0.011, wrist_deviation: 0.005, little_base: -0.011, little_middle: -0.008, little_end: -0.0045}
    effort_weight: 1000

contacts:
  thumb: {link: thumb_distal, at: [0, 0, 0.01], radius: 0.02}
  index: {link: index_distal, at: [0, 0, 0.01], radius: 0.02}
  middle: {link: middle_distal, at: [0, 0, 0.01], radius: 0.02}
  ring: {link: ring_distal, at: [0, 0, 0.01], radius: 0.02}
  little: {link: little_distal, at: [0, 0, 0.01], radius: 0.02}
  palm: {link: palm, at: [0, 0, 0.05], radius: 0.06}

sensors: {length_noise: 2.0e-5, tension_noise: 0.2, contact_noise: 0.05}

# So light a limb stops quickly, and need not slow down as early as an arm.
control:
  supervisor: {approach_rate: 6}
