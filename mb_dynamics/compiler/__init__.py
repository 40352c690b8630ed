"""From one robot to the machine code of its control cycle."""
