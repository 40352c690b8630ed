"""Two more formulations of the equations of motion, in plain numpy, to check the general solver.

They share no code with it. Derivatives use the complex-step method, which is exact to rounding.
"""
