"""The dynamics as plain Python over symbols. Running it records an expression graph."""
