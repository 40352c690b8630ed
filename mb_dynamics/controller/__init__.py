"""The feedforward node's controller, without ROS.

`modes` defines the state machine, and `realtime.cycle.step` is one control cycle. Everything that
`step` calls is compiled. `supervision` is the Python side, which has no deadlines.
"""
