"""The equations of motion twice more, in plain numpy, to compare with the general solver's.

They share no code with it. Derivatives are by complex steps, which are exact to rounding.
"""
