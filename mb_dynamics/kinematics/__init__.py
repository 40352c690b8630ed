"""Joint motion, Jacobians and singularities."""
