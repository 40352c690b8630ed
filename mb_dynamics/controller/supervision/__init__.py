"""The Python side of the controller: allocation, admission of motions, and requests."""
