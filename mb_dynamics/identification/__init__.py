"""From a recording of the real robot to its masses and friction."""
