"""Feedforward and the motions that it follows."""
