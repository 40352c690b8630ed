"""The controller inside the feedforward node, free of ROS.

`law.control` is the cycle, and all that it reaches is compiled. `supervisor` and `planner` are its
Python side, which may take as long as it likes.
"""
