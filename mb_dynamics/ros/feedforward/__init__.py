"""The parts of the feedforward node."""
