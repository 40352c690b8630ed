"""Builds mechanisms in Python, and saves them as URDF or xacro."""
