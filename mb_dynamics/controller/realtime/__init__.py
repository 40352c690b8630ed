"""What runs on the control thread. It is compiled, and neither allocates nor waits."""
