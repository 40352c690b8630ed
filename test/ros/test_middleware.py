"""Fast DDS's shared memory can stall a node, so it is used only if the user asks for it."""

import re
from pathlib import Path

import pytest
from rclpy.utilities import get_rmw_implementation_identifier

from mb_dynamics.ros.startup.environment import udp_only

VARIABLES = [
    "FASTDDS_BUILTIN_TRANSPORTS",
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "FASTRTPS_DEFAULT_PROFILES_FILE",
]


def listens_on_shared_memory(process):
    """Whoever does holds the exclusive lock of a port."""
    files = (file.resolve().name for file in Path(f"/proc/{process.pid}/fd").iterdir())
    return any(re.fullmatch(r"fast\w+_port\d+_el", name) for name in files)


def test_a_node_leaves_shared_memory_alone_unless_told(session):
    if "fastrtps" not in get_rmw_implementation_identifier():
        pytest.skip("the middleware is not Fast DDS")
    plain = ["env", *(f"--unset={name}" for name in VARIABLES)]
    choices = {"plain": [], "told": ["FASTDDS_BUILTIN_TRANSPORTS=DEFAULT"]}
    nodes = {
        name: session.start("pick_place", {}, ["-r", f"__node:={name}"], plain + choice)
        for name, choice in choices.items()
    }
    session.wait_for(lambda: nodes.keys() <= set(session.node.get_node_names()), "the nodes")
    for name, node in nodes.items():
        assert listens_on_shared_memory(node.process) == bool(choices[name])
        assert "deprecated" not in node.log


@pytest.mark.parametrize("chosen", VARIABLES)
def test_the_users_own_configuration_stands(monkeypatch, chosen):
    for name in VARIABLES:
        monkeypatch.delenv(name, raising=False)
    assert udp_only()
    monkeypatch.setenv(chosen, "theirs")
    assert not udp_only()
