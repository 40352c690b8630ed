"""The `mb-dynamics` command."""
