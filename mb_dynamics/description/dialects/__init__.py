"""Reads the ways in which other tools close a loop.

Each reader yields the loops that it finds, each with the element that it came from.
"""
