"""The controller inside the feedforward node, free of ROS.

`modes` has the table of transitions, and `cycle.step` is one control cycle. All that `step` reaches
is compiled. `supervisor`, `admission` and `payloads` are the Python side, which may take its time.
"""
