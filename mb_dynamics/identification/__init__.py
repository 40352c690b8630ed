"""Identifies a robot's inertias and friction from a recording of its actuators."""
