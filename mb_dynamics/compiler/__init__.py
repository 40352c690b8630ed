"""The compiler, which turns one robot's dynamics into machine code."""
