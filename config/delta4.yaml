# The bundled four-axis Delta in simulation. For a real robot, start from zero gains: see docs/bring-up.md.

/**/feedforward:
  ros__parameters:
    trigger: joint_states
    rate: 1000.0
    kp: [1300.0, 1300.0, 1300.0, 30.0]
    kd: [28.0, 28.0, 28.0, 0.6]

/**/simulator:
  ros__parameters:
    step: 0.001

/**/pick_place:
  ros__parameters:
    cycle_time: 0.45
    approach_time: 1.0
