"""The code of the control thread. It is compiled, and neither allocates nor blocks."""
