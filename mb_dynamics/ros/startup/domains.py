"""A ROS domain on this machine that no other run is using."""

import fcntl
import os
import random
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from mb_dynamics.ros.transport.middleware import udp_only

# High enough to be rarely chosen by hand, and low enough for DDS's ports to be free on Linux.
_DOMAINS = range(60, 101)
_SHARED_MEMORY = Path("/dev/shm")

#: The values that the user's environment had, then those of each domain that is in use here.
_layers: list[dict[str, str | None]] = []


@contextmanager
def private_domain(log_directory: Path) -> Iterator[dict[str, str]]:
    """Yields its environment variables. This process has them too, since ROS looks there."""
    with ExitStack() as cleanup:
        users = _layers[0] if _layers else os.environ
        domain = _claim(cleanup, users.get("ROS_DOMAIN_ID"))
        variables = {
            "ROS_DOMAIN_ID": str(domain),
            "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
            "ROS_LOG_DIR": str(log_directory),
            "GZ_IP": "127.0.0.1",
            "GZ_PARTITION": f"mb_dynamics-{domain}",
            **udp_only(),
        }
        if os.environ.get("ROS_DISTRO") == "humble":
            variables["ROS_LOCALHOST_ONLY"] = "1"
        layer = {**variables, "ROS_STATIC_PEERS": None, "ROS_DISCOVERY_SERVER": None}
        if not _layers:
            _layers.append({name: os.environ.get(name) for name in layer})
        _layers.append(layer)
        _apply(layer)
        try:
            yield variables
        finally:
            # Domains may be given up in any order.
            _layers.remove(layer)
            _apply(_layers[-1] if len(_layers) > 1 else _layers.pop())


def _claim(cleanup: ExitStack, users_domain: str | None) -> int:
    """DDS meets its peers on the network and in shared memory, and a container may share either.

    So there is a lock in each, of a kind that no crash can leave behind.
    """
    for domain in random.SystemRandom().sample(_DOMAINS, len(_DOMAINS)):
        if str(domain) == users_domain:
            continue
        name = f"mb_dynamics-domain-{domain}"
        with suppress(OSError), ExitStack() as locks:
            locks.enter_context(socket.socket(socket.AF_UNIX)).bind(f"\0{name}")
            if os.access(_SHARED_MEMORY, os.W_OK):
                with suppress(FileExistsError):
                    (_SHARED_MEMORY / name).touch(exist_ok=False)
                file = locks.enter_context((_SHARED_MEMORY / name).open())
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            cleanup.push(locks.pop_all())
            return domain
    raise OSError(f"all of the ROS domains {_DOMAINS[0]} to {_DOMAINS[-1]} are taken")


def _apply(layer: dict[str, str | None]) -> None:
    for name, value in layer.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
