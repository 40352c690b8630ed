# ros2_control controllers for the feedforward node. Spawn one of the five choices below, beside
# joint_state_broadcaster. Every `joints` list must be in the order of the node's `actuators`.

/**/controller_manager:
  ros__parameters:
    update_rate: 1000
    joint_state_broadcaster:
      type: joint_state_broadcaster/JointStateBroadcaster
    effort_controller:
      type: forward_command_controller/ForwardCommandController
    position_controller:
      type: forward_command_controller/ForwardCommandController
    velocity_controller:
      type: forward_command_controller/ForwardCommandController
    torque_trajectory_controller:
      type: joint_trajectory_controller/JointTrajectoryController
    position_trajectory_controller:
      type: joint_trajectory_controller/JointTrajectoryController

# 1. Drives in torque mode, feedback in the node: effort_controller alone.
/**/effort_controller:
  ros__parameters:
    joints: [motor1, motor2, motor3]
    interface_name: effort

# 2. Drives in position mode with a torque offset: this one and effort_controller, and zero gains
#    in the node.
/**/position_controller:
  ros__parameters:
    joints: [motor1, motor2, motor3]
    interface_name: position

# 3. The same for drives in velocity mode.
/**/velocity_controller:
  ros__parameters:
    joints: [motor1, motor2, motor3]
    interface_name: velocity

# The other two need Jazzy or later, zero gains in the node, and its topic remapped:
#   -r '~/joint_trajectory:=CONTROLLER/joint_trajectory'

# 4. Drives in torque mode, feedback in the controller manager.
/**/torque_trajectory_controller:
  ros__parameters:
    joints: [motor1, motor2, motor3]
    command_interfaces: [effort]
    state_interfaces: [position, velocity]
    gains:
      motor1: {p: 1300.0, d: 28.0}
      motor2: {p: 1300.0, d: 28.0}
      motor3: {p: 1300.0, d: 28.0}

# 5. Drives in position mode with a torque offset.
/**/position_trajectory_controller:
  ros__parameters:
    joints: [motor1, motor2, motor3]
    command_interfaces: [position, effort]
    state_interfaces: [position, velocity]
