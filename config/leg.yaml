# The six-muscle leg of Almanzor et al. (2024), Bioinspiration & Biomimetics 19, 046015.
# Muscle lengths and forces are its Table 6. It gives no pulley radii or joint ranges: those are ours.
skeleton: ../urdf/leg.urdf.xacro
end_effector: {link: tibia, at: [0, 0, -0.34]}  # the foot

# Positive angles are flexion. Home is where the leg hangs with every muscle off.
joints:
  hip: {range: [-0.2, 0.9], home: 0.103}
  knee:
    range: [0.15, 1.5]
    home: 0.637
    spring_stiffness: 28.648  # 0.5 N·m per degree
    spring_rest: 0.7854       # 45°

# A pulley is ∂l/∂θ, so a negative one flexes its joint. `length` is the paper's l_ref, and `peak_force` its F_max.
muscles:
  IL: {pulleys: {hip: -0.12}, length: 0.502612, hill: {peak_force: 220}}              # iliacus
  GM: {pulleys: {hip: 0.12}, length: 0.4071, hill: {peak_force: 220}}                 # gluteus maximus
  VA: {pulleys: {knee: 0.1}, length: 0.195512, hill: {peak_force: 320}}               # vastus intermedius
  SB: {pulleys: {knee: -0.1}, length: 0.194165, hill: {peak_force: 320}}              # short biceps
  RF: {pulleys: {hip: -0.08, knee: 0.04}, length: 0.293156, hill: {peak_force: 760}}  # rectus femoris
  LB: {pulleys: {hip: 0.03, knee: -0.06}, length: 0.247841, hill: {peak_force: 760}}  # long biceps
