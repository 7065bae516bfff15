sensors:
  angle: joint_states.position[swing]
  tension: muscle_states.effort
muscles:
  raise: [-0.012, 0.004]
  lower: [-0.012, 0.004]
network: {units: 16, memory: 5, horizon: 10, steps: 300}
