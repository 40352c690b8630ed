# The bundled Delta in simulation. For a real robot, start from zero gains: see docs/bring-up.md.

/**/feedforward:
  ros__parameters:
    trigger: joint_states
    rate: 1000.0
    kp: [1300.0]
    kd: [28.0]

/**/simulator:
  ros__parameters:
    step: 0.001

/**/pick_place:
  ros__parameters:
    cycle_time: 0.38  # peaks at 10 g
    approach_time: 1.0
