"""Translates MJCF into URDF with this package's tags, from the model that MuJoCo compiles."""
