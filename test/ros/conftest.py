import sys
from importlib.util import find_spec
from pathlib import Path
from subprocess import PIPE, Popen

import pytest
from ros import fork_server

import mb_dynamics as mb

if find_spec("rclpy") is None:
    collect_ignore_glob = ["test_*.py"]

TRANSPORTS = ["compiled", "rclpy"]
ANNOUNCEMENTS = """<builtin><discovery_config><leaseAnnouncement>
<sec>0</sec><nanosec>200000000</nanosec></leaseAnnouncement></discovery_config></builtin>"""


def pytest_report_collectionfinish():
    return (
        [] if find_spec("rclpy") else ["rclpy is missing, so the tests of the nodes are left out"]
    )


@pytest.fixture(scope="session", autouse=True)
def _forked_nodes():
    """Fork our own programs. A command with a prefix, such as `env`, starts a fresh interpreter."""
    from mb_dynamics.ros.startup.session import spawn

    def fork_or_spawn(command, log, environment):
        words = command[2:] if command[:2] == ["env", "PYTHONUNBUFFERED=1"] else command
        if words[:2] == [sys.executable, "-m"]:
            return fork_server.Fork(server, words[2:], log, environment)
        return spawn(command, log, environment)

    command = [sys.executable, "-u", fork_server.__file__]
    with (
        Popen(command, stdin=PIPE, stdout=PIPE, text=True) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr("mb_dynamics.ros.startup.session.spawn", fork_or_spawn)
        yield
        server.kill()


@pytest.fixture(scope="session", autouse=True)
def _quick_discovery(tmp_path_factory):
    """Under our Fast DDS profile a late process is found at the next announcement, in up to 3 s."""
    from mb_dynamics.ros.startup.environment import udp_only

    with pytest.MonkeyPatch.context() as patch:
        for name, value in udp_only().items():
            if name.endswith("PROFILES_FILE"):
                profile = Path(value).read_text().replace("</rtps>", f"{ANNOUNCEMENTS}</rtps>")
                (value := tmp_path_factory.mktemp("dds") / "fastdds.xml").write_text(profile)
            patch.setenv(name, str(value))
        yield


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
