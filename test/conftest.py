import gc
import os
from contextlib import suppress

import pytest

import mb_dynamics as mb

# `make test` loads no plugin by itself.
from pytest_mb_dynamics import mb_simulation  # noqa: F401

# Compiling leaves millions of live objects, which the collector would scan again and again.
gc.set_threshold(100_000, 20, 100)


@pytest.hookimpl(trylast=True)
def pytest_collection_finish(session):
    """Each worker compiles one large part first. With a cold cache, both would compile each."""
    from mb_dynamics.ros.feedforward.precompiling import compile_node

    worker = os.environ.get("PYTEST_XDIST_WORKER")
    with suppress(Exception):  # The tests will report it.
        if worker == "gw0" and any(item.path.parent.name == "ros" for item in session.items):
            compile_node(mb.load("delta"), 0.0)
        elif worker == "gw1":
            mb.Simulator(mb.load("delta"))
