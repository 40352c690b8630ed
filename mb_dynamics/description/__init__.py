"""From files to an unassembled mechanism."""
