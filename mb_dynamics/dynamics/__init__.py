"""Inverse dynamics: feedforward efforts, the task-space model and joint reactions."""
