"""A robot in Gazebo: as an SDF world, and stepped in this process."""
