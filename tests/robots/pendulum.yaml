skeleton: pendulum.urdf
end_effector: {link: rod, at: [0, 0, -0.4]}
joints:
  swing: {range: [-1.2, 1.2]}
muscles:
  raise: {pulleys: {swing: -0.04}}
  lower: {pulleys: {swing: 0.04}}
