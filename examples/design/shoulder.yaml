# A shoulder with a plain layout that survives any one rupture. Eight wires run from rim to rim, evenly spaced, and
# every other one leans a quarter turn the other way.
skeleton: shoulder.urdf
end_effector: {link: arm, at: [0, 0, -0.6]}

joints:
  pitch: {range: [-0.6, 0.6]}  # from hanging to 70° forward
  roll: {range: [-0.4, 0.4]}
  yaw: {range: [-0.4, 0.4]}

winch: {min_tension: 10, max_tension: 400}

muscles:
  front_left: {path: [{link: socket, at: [0.0923, 0.0382, 0]}, {link: arm, at: [-0.0191, 0.0461, -0.15]}]}
  front_right: {path: [{link: socket, at: [0.0923, -0.0382, 0]}, {link: arm, at: [-0.0191, -0.0461, -0.15]}]}
  outer_left: {path: [{link: socket, at: [-0.0382, 0.0923, 0]}, {link: arm, at: [-0.0461, -0.0191, -0.15]}]}
  outer_right: {path: [{link: socket, at: [0.0382, 0.0923, 0]}, {link: arm, at: [0.0461, -0.0191, -0.15]}]}
  back_left: {path: [{link: socket, at: [-0.0923, -0.0382, 0]}, {link: arm, at: [0.0191, -0.0461, -0.15]}]}
  back_right: {path: [{link: socket, at: [-0.0923, 0.0382, 0]}, {link: arm, at: [0.0191, 0.0461, -0.15]}]}
  inner_left: {path: [{link: socket, at: [0.0382, -0.0923, 0]}, {link: arm, at: [0.0461, 0.0191, -0.15]}]}
  inner_right: {path: [{link: socket, at: [-0.0382, -0.0923, 0]}, {link: arm, at: [-0.0461, 0.0191, -0.15]}]}
