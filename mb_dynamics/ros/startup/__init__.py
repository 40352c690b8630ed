"""Starting a node: its process, parameters, robot and ROS domain."""
