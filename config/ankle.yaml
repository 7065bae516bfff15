# A right ankle that works a pedal: 1 joint, 2 winches and no joint encoder.
skeleton: ../urdf/ankle.urdf.xacro
end_effector: {link: foot, at: [0.14, 0, -0.05]}  # the ball of the foot

joints:
  ankle: {range: [-0.3, 0.65], home: 0}  # positive points the toes

muscles:
  soleus:
    path: [{link: shin, at: [-0.045, 0, 0.25]}, {link: foot, at: [-0.06, 0, 0]}]
  tibialis:
    path: [{link: shin, at: [0.045, 0, 0.25]}, {link: foot, at: [0.06, 0, 0]}]

control:
  supervisor: {approach_rate: 10}  # the range is short, and the default would slow the foot all over it
