"""Reads URDF and xacro descriptions, in several dialects, into a mechanism."""
