# Turning the forearm of `arm`: the example of docs/planner.md.
sensors:
  angle: joint_states.position[forearm]
  tension: muscle_states.effort[supinator, pronator]

# How far babbling moves each length command from where it stands, in m.
muscles:
  supinator: [-0.008, 0.004]
  pronator: [-0.008, 0.004]
