from importlib.util import find_spec

import pytest

import mb_dynamics as mb

if find_spec("rclpy") is None:
    collect_ignore_glob = ["test_*.py"]

TRANSPORTS = ["compiled", "rclpy"]


def pytest_report_collectionfinish():
    return (
        [] if find_spec("rclpy") else ["rclpy is missing, so the tests of the nodes are left out"]
    )


@pytest.fixture(scope="session")
def delta():
    return mb.load("delta")


@pytest.fixture(scope="module")
def module_session():
    from mb_dynamics.ros.startup.session import private_session

    with private_session() as session:
        yield session


@pytest.fixture
def session():
    from mb_dynamics.ros.startup.session import private_session

    with private_session() as session:
        yield session


@pytest.fixture(scope="module", params=TRANSPORTS)
def transport(request):
    return request.param


@pytest.fixture(scope="module")
def shared_rig(module_session, transport, delta):
    from ros.rig import Rig

    rig = Rig(module_session, delta, f"/{transport}", transport=transport)
    yield rig
    assert rig.stop() == 0


@pytest.fixture
def rig(shared_rig):
    """The feedforward node on either transport, freshly activated and holding the Delta at home."""
    shared_rig.start_afresh()
    return shared_rig
