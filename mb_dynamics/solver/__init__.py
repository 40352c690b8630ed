"""The general solver: assembly, ranks and dynamics of any mechanism, over arrays."""
