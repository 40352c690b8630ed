"""Fixed steps on a robot's generated equations of motion, in independent coordinates."""
