# A human-sized left arm: 5 joints, 14 winches and no joint encoders. Copy it to describe your own robot.
# Lengths are in metres and angles in radians; x is forward, y left and z up.
skeleton: ../urdf/arm.urdf.xacro
end_effector: {link: hand, at: [0, 0, -0.06]}

# Commands stay within `range`, which lies 0.15 rad inside the skeleton's hard stops.
joints:
  shoulder_pitch: {range: [-0.5, 1.6], home: 0}    # positive swings the arm forward
  shoulder_roll: {range: [-0.1, 1.1], home: 0.1}   # positive lifts it sideways
  shoulder_yaw: {range: [-0.8, 0.8], home: 0}      # positive turns it outward
  elbow: {range: [0.1, 2.1], home: 0.3}            # positive bends it
  forearm: {range: [-0.8, 0.8], home: 0}           # positive supinates

# Shared by all muscles. A muscle's own `winch:` changes these for that muscle.
winch: {min_tension: 10, max_tension: 400}

# A wrap keeps a wire from cutting the corner, so its moment arm never collapses.
# Via points stay 2 cm clear of them: a wire that starts inside a wrap passes straight through it.
wraps:
  humeral_head: {link: upper_arm, shape: sphere, radius: 0.04}
  humeral_neck: {link: upper_arm, shape: cylinder, radius: 0.03}
  trochlea: {link: ulna, shape: cylinder, radius: 0.03, at: [0.015, 0, 0], axis: [0, 1, 0]}
  olecranon: {link: upper_arm, shape: cylinder, radius: 0.035, at: [-0.005, 0, -0.3], axis: [0, 1, 0]}
  radial_neck: {link: radius, shape: cylinder, radius: 0.025}

# Each path runs from the winch to the insertion. `side` marks the side of a wrap that the wire stays on.
muscles:
  # Shoulder
  deltoid_front:
    path:
      - {link: base_link, at: [0.03, 0.235, 1.05]}
      - {wrap: humeral_head}
      - {link: upper_arm, at: [-0.01, 0.02, -0.115]}
  deltoid_middle:
    path:
      - {link: shoulder_yoke, at: [0.05, 0.05, 0.05]}
      - {wrap: humeral_head}
      - {link: upper_arm, at: [-0.025, 0.03, -0.055]}
  deltoid_back:
    path:
      - {link: base_link, at: [-0.045, 0.255, 0.995]}
      - {wrap: humeral_head}
      - {link: upper_arm, at: [0.035, 0, -0.095]}
  pectoralis:
    path:
      - {link: base_link, at: [0.075, 0.1, 1]}
      - {wrap: humeral_head}
      - {link: upper_arm, at: [0.005, -0.02, -0.065]}
  latissimus:
    path:
      - {link: base_link, at: [-0.04, 0.095, 0.935]}
      - {wrap: humeral_head}
      - {link: upper_arm, at: [-0.01, -0.02, -0.065]}
  supraspinatus:
    path:
      - {link: shoulder_yoke, at: [-0.025, 0.04, 0.075]}
      - {wrap: humeral_head}
      - {link: upper_arm, at: [0.005, 0.04, -0.06]}

  # Rotator cuff: a pair that winds round the upper arm
  infraspinatus:
    path:
      - {link: shoulder_cuff, at: [-0.045, -0.035, -0.05]}
      - {wrap: humeral_neck, side: [-0.03, 0.04, -0.06]}
      - {link: upper_arm, at: [0.01, 0.05, -0.08]}
  subscapularis:
    path:
      - {link: shoulder_cuff, at: [0.045, -0.035, -0.05]}
      - {wrap: humeral_neck, side: [0.03, 0.04, -0.06]}
      - {link: upper_arm, at: [-0.01, 0.05, -0.08]}

  # Shoulder and elbow together
  biceps:
    path:
      - {link: base_link, at: [0.055, 0.2, 1.045]}
      - {wrap: humeral_head}
      - {link: upper_arm, at: [0.03, -0.005, -0.13]}
      - {wrap: trochlea, side: [0.06, 0, 0.03]}
      - {link: ulna, at: [0.02, -0.01, -0.05]}
  triceps_long:
    path:
      - {link: base_link, at: [-0.05, 0.16, 0.97]}
      - {wrap: humeral_head}
      - {link: upper_arm, at: [-0.025, 0, -0.13]}
      - {wrap: olecranon, side: [-0.05, 0, -0.33]}
      - {link: ulna, at: [-0.03, -0.01, -0.06]}

  # Elbow
  brachialis:
    path:
      - {link: upper_arm, at: [0.02, 0.015, -0.12]}
      - {wrap: trochlea, side: [0.06, 0, 0.03]}
      - {link: ulna, at: [0.02, 0.01, -0.055]}
  triceps_lateral:
    path:
      - {link: upper_arm, at: [-0.025, 0.015, -0.15]}
      - {wrap: olecranon, side: [-0.05, 0, -0.33]}
      - {link: ulna, at: [-0.03, 0.01, -0.06]}

  # Forearm
  supinator:
    path:
      - {link: ulna, at: [-0.045, -0.01, -0.11]}
      - {wrap: radial_neck, side: [-0.03, 0.03, -0.015]}
      - {link: radius, at: [0, 0.045, -0.03]}
  pronator:
    path:
      - {link: ulna, at: [0.045, -0.01, -0.11]}
      - {wrap: radial_neck, side: [0.03, 0.03, -0.015]}
      - {link: radius, at: [0, 0.045, -0.03]}
