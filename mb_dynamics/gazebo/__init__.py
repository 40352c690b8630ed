"""Exports a robot as an SDF world for Gazebo, and simulates it there within this process."""
