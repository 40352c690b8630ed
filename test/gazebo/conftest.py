import os
from importlib import import_module

import pytest


@pytest.fixture(scope="session")
def gazebo():
    """`make test-gazebo` sets the variable, so that there nothing can pass by being skipped."""
    if os.environ.get("MB_DYNAMICS_REQUIRE_GAZEBO"):
        return import_module("gz.sim")
    return pytest.importorskip("gz.sim", reason="needs Gazebo: run `make test-gazebo`")
