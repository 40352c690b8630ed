import os

import pytest

from mb_dynamics.gazebo.server import bindings


@pytest.fixture(scope="session")
def gazebo():
    """`make test-gazebo` sets the variable, so that there nothing can pass by being skipped."""
    try:
        return bindings()[0]
    except ImportError:
        if os.environ.get("MB_DYNAMICS_REQUIRE_GAZEBO"):
            raise
        pytest.skip("needs Gazebo: run `make test-gazebo`")
