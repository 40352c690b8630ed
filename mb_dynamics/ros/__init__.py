"""The ROS 2 nodes. No other package imports rclpy."""
