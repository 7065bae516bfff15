# A humanoid with a fixed pelvis: 41 joints, 124 winches and no joint encoders.
# Only the left side is written out. `mirror` copies each `left_` joint, wrap and muscle to the right.
skeleton: ../urdf/humanoid.urdf.xacro
end_effector: {link: left_hand, at: [0, 0, -0.06]}
mirror: {left_: right_}

joints:
  lumbar_pitch: {range: [-0.15, 0.3]}    # positive bends forward
  lumbar_roll: {range: [-0.2, 0.2]}      # positive leans right
  lumbar_yaw: {range: [-0.25, 0.25]}     # positive turns left
  thoracic_pitch: {range: [-0.15, 0.3]}
  thoracic_roll: {range: [-0.2, 0.2]}
  thoracic_yaw: {range: [-0.25, 0.25]}
  neck_pitch: {range: [-0.3, 0.4]}
  neck_roll: {range: [-0.3, 0.3]}
  neck_yaw: {range: [-0.4, 0.4]}
  left_girdle_protraction: {range: [-0.2, 0.2]}
  left_girdle_elevation: {range: [-0.1, 0.3]}
  left_shoulder_pitch: {range: [-0.5, 1.6]}
  left_shoulder_roll: {range: [-0.1, 1.1], home: 0.1}
  left_shoulder_yaw: {range: [-0.8, 0.8]}
  left_elbow: {range: [0.1, 2.1], home: 0.3}
  left_forearm: {range: [-0.8, 0.8]}
  left_wrist_flexion: {range: [-0.5, 0.5]}
  left_wrist_deviation: {range: [-0.3, 0.3]}  # positive is towards the thumb
  left_hip_pitch: {range: [-0.3, 1.2], home: 0.1}
  left_hip_roll: {range: [-0.1, 0.5]}
  left_hip_yaw: {range: [-0.4, 0.4]}
  left_knee: {range: [0.1, 1.6], home: 0.2}
  left_ankle_pitch: {range: [-0.5, 0.3]}      # positive lifts the toes
  left_ankle_roll: {range: [-0.3, 0.3]}
  left_toe: {range: [-0.3, 0.5]}

wraps:
  left_humeral_head: {link: left_upper_arm, shape: sphere, radius: 0.04}
  left_humeral_neck: {link: left_upper_arm, shape: cylinder, radius: 0.03}
  left_trochlea: {link: left_ulna, shape: cylinder, radius: 0.03, at: [0.015, 0, 0], axis: [0, 1, 0]}
  left_olecranon: {link: left_upper_arm, shape: cylinder, radius: 0.035, at: [-0.005, 0, -0.3], axis: [0, 1, 0]}
  left_radial_neck: {link: left_radius, shape: cylinder, radius: 0.025}
  left_femoral_head: {link: left_femur, shape: sphere, radius: 0.05}
  left_patella: {link: left_femur, shape: cylinder, radius: 0.04, at: [0.005, 0, -0.4], axis: [0, 1, 0]}
  left_condyle: {link: left_tibia, shape: cylinder, radius: 0.035, at: [-0.01, 0, 0], axis: [0, 1, 0]}

muscles:
  # Lower back and belly
  left_multifidus:
    winch: &strong  # a motor of twice the torque, on the same gearbox
      min_tension: 20
      max_tension: 800
      torque_constant: 0.014
      rotor_inertia: 4.6e-7
      gear_friction: 10
      gear_damping: 40
      elastic_scale: 20
      core_capacity: 4.8
      housing_capacity: 56
    path: [{link: pelvis, at: [-0.1, 0.02, 0.01]}, {link: abdomen, at: [-0.09, 0.05, 0.08]}]
  left_quadratus_lumborum:
    winch: *strong
    path: [{link: pelvis, at: [-0.01, 0.13, 0.01]}, {link: abdomen, at: [-0.01, 0.1, 0.08]}]
  left_internal_oblique:
    winch: *strong
    path: [{link: pelvis, at: [-0.02, 0.13, 0.01]}, {link: abdomen, at: [0.09, 0.05, 0.08]}]
  left_external_oblique:
    winch: *strong
    path: [{link: pelvis, at: [0.1, 0.04, 0.01]}, {link: abdomen, at: [0.01, 0.1, 0.08]}]

  # The whole spine
  left_longissimus:
    winch: *strong
    path:
      - {link: pelvis, at: [-0.1, 0.04, 0.01]}
      - {link: abdomen, at: [-0.1, 0.03, 0.08]}
      - {link: chest, at: [-0.1, 0.03, 0.07]}
  left_iliocostalis:
    winch: *strong
    path:
      - {link: pelvis, at: [-0.09, 0.1, 0.01]}
      - {link: abdomen, at: [-0.08, 0.07, 0.08]}
      - {link: chest, at: [-0.08, 0.08, 0.07]}
  left_rectus_abdominis:
    winch: *strong
    path:
      - {link: pelvis, at: [0.1, 0.03, 0.01]}
      - {link: abdomen, at: [0.1, 0.03, 0.08]}
      - {link: chest, at: [0.1, 0.03, 0.07]}

  # Upper back and ribs
  left_spinalis:
    winch: *strong
    path: [{link: abdomen, at: [-0.1, 0.01, 0.08]}, {link: chest, at: [-0.1, 0.05, 0.07]}]
  left_levator_costae:
    winch: *strong
    path: [{link: abdomen, at: [0, 0.11, 0.08]}, {link: chest, at: [0, 0.11, 0.07]}]
  left_internal_intercostal:
    winch: *strong
    path: [{link: abdomen, at: [0, 0.11, 0.08]}, {link: chest, at: [0.1, 0.05, 0.07]}]
  left_external_intercostal:
    winch: *strong
    path: [{link: abdomen, at: [0.1, 0.04, 0.08]}, {link: chest, at: [0, 0.11, 0.07]}]

  # Neck
  left_sternocleidomastoid:
    path: [{link: chest, at: [0.08, 0.02, 0.28]}, {link: head, at: [0, 0.07, 0.04]}]
  left_splenius:
    path: [{link: chest, at: [-0.08, 0.02, 0.28]}, {link: head, at: [0, 0.07, 0.04]}]
  left_semispinalis:
    path: [{link: chest, at: [-0.07, 0.04, 0.28]}, {link: head, at: [-0.06, 0.02, 0.03]}]
  left_longus_capitis:
    path: [{link: chest, at: [0.07, 0.04, 0.28]}, {link: head, at: [0.06, 0.02, 0.03]}]
  left_scalene:
    path: [{link: chest, at: [0, 0.08, 0.28]}, {link: head, at: [0, 0.06, 0.03]}]

  # Shoulder girdle
  left_trapezius:
    winch: *strong
    path: [{link: chest, at: [-0.01, 0.04, 0.31]}, {link: left_scapula, at: [0, 0.12, 0.03]}]
  left_levator_scapulae:
    path: [{link: chest, at: [-0.08, 0.03, 0.28]}, {link: left_scapula, at: [-0.04, 0.11, 0.03]}]
  left_serratus:
    path: [{link: chest, at: [0.08, 0.03, 0.28]}, {link: left_scapula, at: [0.04, 0.11, 0.03]}]
  left_rhomboid:
    path: [{link: chest, at: [-0.09, 0.02, 0.2]}, {link: left_scapula, at: [-0.04, 0.11, 0]}]
  left_pectoralis_minor:
    path: [{link: chest, at: [0.08, 0.05, 0.16]}, {link: left_scapula, at: [0.04, 0.11, -0.02]}]
  left_subclavius:
    path: [{link: chest, at: [0, 0.08, 0.12]}, {link: left_scapula, at: [0, 0.12, -0.03]}]

  # Shoulder, elbow and forearm, routed as in arm.yaml
  left_deltoid_front:
    path:
      - {link: left_scapula, at: [0.03, 0.215, 0.05]}
      - {wrap: left_humeral_head}
      - {link: left_upper_arm, at: [-0.01, 0.02, -0.115]}
  left_deltoid_middle:
    path:
      - {link: left_shoulder_yoke, at: [0.05, 0.05, 0.05]}
      - {wrap: left_humeral_head}
      - {link: left_upper_arm, at: [-0.025, 0.03, -0.055]}
  left_deltoid_back:
    path:
      - {link: left_scapula, at: [-0.045, 0.235, -0.005]}
      - {wrap: left_humeral_head}
      - {link: left_upper_arm, at: [0.035, 0, -0.095]}
  left_pectoralis:
    path:
      - {link: chest, at: [0.08, 0.02, 0.18]}
      - {link: left_scapula, at: [0.075, 0.08, 0]}
      - {wrap: left_humeral_head}
      - {link: left_upper_arm, at: [0.005, -0.02, -0.065]}
  left_latissimus:
    path:
      - {link: chest, at: [-0.09, 0.03, 0.08]}
      - {link: left_scapula, at: [-0.04, 0.075, -0.065]}
      - {wrap: left_humeral_head}
      - {link: left_upper_arm, at: [-0.01, -0.02, -0.065]}
  left_supraspinatus:
    path:
      - {link: left_shoulder_yoke, at: [-0.025, 0.04, 0.075]}
      - {wrap: left_humeral_head}
      - {link: left_upper_arm, at: [0.005, 0.04, -0.06]}
  left_infraspinatus:
    path:
      - {link: left_shoulder_cuff, at: [-0.045, -0.035, -0.05]}
      - {wrap: left_humeral_neck, side: [-0.03, 0.04, -0.06]}
      - {link: left_upper_arm, at: [0.01, 0.05, -0.08]}
  left_subscapularis:
    path:
      - {link: left_shoulder_cuff, at: [0.045, -0.035, -0.05]}
      - {wrap: left_humeral_neck, side: [0.03, 0.04, -0.06]}
      - {link: left_upper_arm, at: [-0.01, 0.05, -0.08]}
  left_biceps:
    path:
      - {link: left_scapula, at: [0.055, 0.18, 0.045]}
      - {wrap: left_humeral_head}
      - {link: left_upper_arm, at: [0.03, -0.005, -0.13]}
      - {wrap: left_trochlea, side: [0.06, 0, 0.03]}
      - {link: left_ulna, at: [0.02, -0.01, -0.05]}
  left_triceps_long:
    path:
      - {link: left_scapula, at: [-0.05, 0.14, -0.03]}
      - {wrap: left_humeral_head}
      - {link: left_upper_arm, at: [-0.025, 0, -0.13]}
      - {wrap: left_olecranon, side: [-0.05, 0, -0.33]}
      - {link: left_ulna, at: [-0.03, -0.01, -0.06]}
  left_brachialis:
    path:
      - {link: left_upper_arm, at: [0.02, 0.015, -0.12]}
      - {wrap: left_trochlea, side: [0.06, 0, 0.03]}
      - {link: left_ulna, at: [0.02, 0.01, -0.055]}
  left_triceps_lateral:
    path:
      - {link: left_upper_arm, at: [-0.025, 0.015, -0.15]}
      - {wrap: left_olecranon, side: [-0.05, 0, -0.33]}
      - {link: left_ulna, at: [-0.03, 0.01, -0.06]}
  left_supinator:
    path:
      - {link: left_ulna, at: [-0.045, -0.01, -0.11]}
      - {wrap: left_radial_neck, side: [-0.03, 0.03, -0.015]}
      - {link: left_radius, at: [0, 0.045, -0.03]}
  left_pronator:
    path:
      - {link: left_ulna, at: [0.045, -0.01, -0.11]}
      - {wrap: left_radial_neck, side: [0.03, 0.03, -0.015]}
      - {link: left_radius, at: [0, 0.045, -0.03]}

  # Wrist
  left_flexor_carpi_radialis:
    path: [{link: left_radius, at: [0.03, -0.03, -0.03]}, {link: left_hand, at: [0.03, -0.03, -0.01]}]
  left_flexor_carpi_ulnaris:
    path: [{link: left_radius, at: [-0.03, -0.03, -0.03]}, {link: left_hand, at: [-0.03, -0.03, -0.01]}]
  left_extensor_carpi_radialis:
    path: [{link: left_radius, at: [0.03, 0.03, -0.03]}, {link: left_hand, at: [0.03, 0.03, -0.01]}]
  left_extensor_carpi_ulnaris:
    path: [{link: left_radius, at: [-0.03, 0.03, -0.03]}, {link: left_hand, at: [-0.03, 0.03, -0.01]}]

  # Hip
  left_iliacus:
    winch: *strong
    path:
      - {link: pelvis, at: [0.08, 0.11, -0.01]}
      - {wrap: left_femoral_head}
      - {link: left_femur, at: [0.03, 0, -0.11]}
  left_gluteus_maximus:
    winch: *strong
    path:
      - {link: pelvis, at: [-0.09, 0.11, -0.09]}
      - {wrap: left_femoral_head}
      - {link: left_femur, at: [-0.03, 0, -0.12]}
  left_gluteus_medius:
    winch: *strong
    path:
      - {link: pelvis, at: [-0.02, 0.19, -0.03]}
      - {wrap: left_femoral_head}
      - {link: left_femur, at: [0, 0.05, -0.08]}
  left_gluteus_minimus:
    winch: *strong
    path:
      - {link: left_hip_yoke, at: [0, 0.06, 0.07]}
      - {wrap: left_femoral_head}
      - {link: left_femur, at: [0, 0.07, -0.04]}
  left_adductor_longus:
    winch: *strong
    path:
      - {link: pelvis, at: [0.05, 0.02, -0.1]}
      - {wrap: left_femoral_head}
      - {link: left_femur, at: [0, -0.025, -0.12]}
  left_adductor_magnus:
    winch: *strong
    path:
      - {link: pelvis, at: [-0.03, 0.02, -0.12]}
      - {wrap: left_femoral_head}
      - {link: left_femur, at: [0, -0.025, -0.14]}
  left_piriformis:
    winch: *strong
    path: [{link: left_hip_cuff, at: [-0.06, -0.01, -0.06]}, {link: left_femur, at: [0, 0.06, -0.08]}]
  left_pectineus:
    winch: *strong
    path: [{link: left_hip_cuff, at: [0.06, -0.01, -0.06]}, {link: left_femur, at: [0, 0.06, -0.08]}]

  # Hip and knee together
  left_rectus_femoris:
    winch: *strong
    path:
      - {link: pelvis, at: [0.07, 0.12, 0]}
      - {wrap: left_femoral_head}
      - {link: left_femur, at: [0.04, 0, -0.14]}
      - {wrap: left_patella, side: [0.06, 0, -0.43]}
      - {link: left_tibia, at: [0.035, 0, -0.07]}
  left_biceps_femoris:
    winch: *strong
    path:
      - {link: pelvis, at: [-0.08, 0.13, -0.1]}
      - {wrap: left_femoral_head}
      - {link: left_femur, at: [-0.04, 0.02, -0.15]}
      - {wrap: left_condyle, side: [-0.07, 0, 0.03]}
      - {link: left_tibia, at: [-0.025, 0.02, -0.06]}
  left_semitendinosus:
    winch: *strong
    path:
      - {link: pelvis, at: [-0.08, 0.09, -0.1]}
      - {wrap: left_femoral_head}
      - {link: left_femur, at: [-0.04, -0.02, -0.15]}
      - {wrap: left_condyle, side: [-0.07, 0, 0.03]}
      - {link: left_tibia, at: [-0.025, -0.02, -0.06]}

  # Knee
  left_vastus_lateralis:
    winch: *strong
    path:
      - {link: left_femur, at: [0.03, 0.025, -0.2]}
      - {wrap: left_patella, side: [0.06, 0, -0.43]}
      - {link: left_tibia, at: [0.035, 0.015, -0.07]}
  left_vastus_medialis:
    winch: *strong
    path:
      - {link: left_femur, at: [0.03, -0.025, -0.2]}
      - {wrap: left_patella, side: [0.06, 0, -0.43]}
      - {link: left_tibia, at: [0.035, -0.015, -0.07]}
  left_popliteus:
    path:
      - {link: left_femur, at: [-0.025, 0, -0.25]}
      - {wrap: left_condyle, side: [-0.07, 0, 0.03]}
      - {link: left_tibia, at: [-0.025, 0, -0.06]}

  # Ankle
  left_gastrocnemius:
    path:
      - {link: left_femur, at: [-0.03, 0, -0.32]}
      - {wrap: left_condyle, side: [-0.07, 0, 0.03]}
      - {link: left_tibia, at: [-0.04, 0, -0.1]}
      - {link: left_foot, at: [-0.06, 0, -0.02]}
  left_soleus:
    path: [{link: left_tibia, at: [-0.025, 0, -0.12]}, {link: left_foot, at: [-0.06, 0, -0.02]}]
  left_tibialis_posterior:
    path: [{link: left_tibia, at: [-0.02, -0.02, -0.2]}, {link: left_foot, at: [-0.04, -0.04, -0.01]}]
  left_peroneus_longus:
    path: [{link: left_tibia, at: [-0.02, 0.02, -0.2]}, {link: left_foot, at: [-0.04, 0.04, -0.01]}]
  left_tibialis_anterior:
    path: [{link: left_tibia, at: [0.02, -0.02, -0.15]}, {link: left_foot, at: [0.05, -0.04, -0.01]}]
  left_peroneus_tertius:
    path: [{link: left_tibia, at: [0.02, 0.02, -0.2]}, {link: left_foot, at: [0.05, 0.04, -0.01]}]

  # Toes
  left_extensor_digitorum:
    path:
      - {link: left_tibia, at: [0.03, 0, -0.2]}
      - {link: left_foot, at: [0.05, 0, 0]}
      - {link: left_toes, at: [0.01, 0, 0.03]}
  left_flexor_digitorum:
    path:
      - {link: left_tibia, at: [-0.03, 0, -0.2]}
      - {link: left_foot, at: [-0.05, 0, -0.03]}
      - {link: left_foot, at: [0.02, 0, -0.07]}
      - {link: left_toes, at: [0, 0, -0.03]}

# Its long muscles add up more error in their paths than the default allows for.
control:
  estimator: {max_residual: 0.03}
