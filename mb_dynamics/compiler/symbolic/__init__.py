"""The control cycle as plain Python over symbols; running it records an expression graph."""
