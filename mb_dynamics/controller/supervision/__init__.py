"""What runs beside the control thread, in Python: set-up, admission and requests."""
