"""The reachable workspace, sampled on a grid."""
