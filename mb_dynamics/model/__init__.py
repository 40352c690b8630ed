"""Immutable bodies, joints and loops, and their geometry."""
