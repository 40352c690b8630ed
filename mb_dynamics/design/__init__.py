"""Mechanisms built in Python."""
