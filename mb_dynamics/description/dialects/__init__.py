"""Other tools' ways to close a loop.

Each module's `loops` yields the model's loops, each with the element that it was read from.
"""
