"""Reads SDF: whole files, from `translation.py`, and the joints in a URDF's <gazebo> tags."""
