# What the dynamic schema of `hand` reads and commands: Eqs. 35 and 36 of the paper.
sensors:
  wrist: joint_encoders.position
  tension: muscle_states.effort
  length: muscle_states.position
  contact: contact_forces.effort

# How far babbling moves each length command from a grasp's, in m. The hand keeps hold of its object.
muscles:
  wrist_flexor: [-0.008, 0.008]
  radial_extensor: [-0.007, 0.007]
  ulnar_extensor: [-0.007, 0.007]
  thumb_flexor: &finger [-0.005, 0.004]
  index_flexor: *finger
  middle_flexor: *finger
  ring_flexor: *finger
  little_flexor: *finger
stiffness: 5000
network: {steps: 10000, restraint: 0.4, knee: 0.02, drift: 0.7}
