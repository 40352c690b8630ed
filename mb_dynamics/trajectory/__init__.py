"""Motions in time: splines, waypoints and time parameterization."""
