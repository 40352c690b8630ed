"""Finds, numerically, the form in which a mechanism is cheapest to solve."""
