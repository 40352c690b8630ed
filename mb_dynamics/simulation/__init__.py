"""Forward dynamics over time."""
