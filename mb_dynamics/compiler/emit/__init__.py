"""Back ends, which turn a traced program into code."""
