"""The general solver: assembly, mobility analysis and dynamics of any mechanism, on arrays."""
