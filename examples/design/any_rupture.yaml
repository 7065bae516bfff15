# Where the wires of shoulder.yaml may be fixed, and what they must do:
#   myoloop design examples/design/shoulder.yaml examples/design/any_rupture.yaml
format: 1

# Each is a tube about its link's z axis.
regions:
  socket: {link: socket, ring: {radius: [0.03, 0.1], along: [0, 0.08]}}
  collar: {link: arm, ring: {radius: [0.025, 0.05], along: [-0.15, -0.04]}}

# With no `postures` or `ranges`, the whole range counts. So does the empty hand.
loads:
  bottle: {mass: 1}

rupture: true
clearance: 0.002
max_travel: 0.2
