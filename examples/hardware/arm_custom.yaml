# `arm` on the fictional boards of examples/custom_board.py, which must be on PYTHONPATH.
buses:
  upper: {family: "custom_board:Toy", channel: can0, data_bitrate: 5000000}
  lower: {family: "custom_board:Toy", channel: can1, data_bitrate: 5000000}

motors:
  direction: positive
  load_cell: {input: 0, full_scale: 600}

muscles:
  deltoid_front: {bus: upper, id: 1}
  deltoid_middle: {bus: upper, id: 2}
  deltoid_back: {bus: upper, id: 3}
  pectoralis: {bus: upper, id: 4}
  latissimus: {bus: upper, id: 5}
  supraspinatus: {bus: upper, id: 6}
  infraspinatus: {bus: upper, id: 7}
  subscapularis: {bus: lower, id: 8}
  biceps: {bus: lower, id: 9}
  triceps_long: {bus: lower, id: 10}
  brachialis: {bus: lower, id: 11}
  triceps_lateral: {bus: lower, id: 12}
  supinator: {bus: lower, id: 13}
  pronator: {bus: lower, id: 14}
