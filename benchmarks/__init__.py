"""Speed and memory, each as a ratio to a peer in the same run. `make bench` runs them."""

import sys
from pathlib import Path

# The mechanisms are those of the tests.
sys.path.append(str(Path(__file__).parent.parent / "test"))
