"""Questions about a mechanism: its kinematics, model terms, reactions and workspace."""
