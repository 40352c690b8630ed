"""The environment variables of a ROS process: a private domain, and the DDS transport."""

import ctypes
import fcntl
import os
import random
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

# These are high enough to be rarely chosen by hand, and low enough for free ports on Linux.
_DOMAINS = range(60, 101)
_SHARED_MEMORY = Path("/dev/shm")
_TRANSPORTS = "FASTDDS_BUILTIN_TRANSPORTS"
_PROFILE, _PROFILE_UNTIL_JAZZY = "FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE"

#: The user's original values of the variables, followed by those of each open domain.
_layers: list[dict[str, str | None]] = []


@contextmanager
def private_domain(log_directory: Path) -> Iterator[dict[str, str]]:
    """Reserve an unused domain on this machine. Set its variables here, and yield them."""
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
            # Domains may be released in any order.
            _layers.remove(layer)
            _apply(_layers[-1] if len(_layers) > 1 else _layers.pop())


def _claim(cleanup: ExitStack, users_domain: str | None) -> int:
    """Lock a free domain until `cleanup` closes, and return its number.

    DDS finds peers through the network and through shared memory, and a container may share either.
    So there is a lock in each, of a kind that a crash releases.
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


def udp_only() -> dict[str, str]:
    """Return the variables that keep Fast DDS off shared memory, unless the user has set any.

    Shared memory sometimes stalls a process for 333 ms. Before Fast DDS first uses a peer's port,
    it waits for a sign of life, which an idle peer gives three times a second. Meanwhile it holds
    locks that every other topic needs.
    """
    if any(os.environ.get(name) for name in (_TRANSPORTS, _PROFILE, _PROFILE_UNTIL_JAZZY)):
        return {}
    # With discovery limited to localhost, ROS ignores the first variable and needs the profile.
    profile = Path(__file__).parents[1] / "fastdds.xml"
    return {_TRANSPORTS: "UDPv4", _profile_variable(): str(profile)}


def _profile_variable() -> str:
    """Return the name that the installed Fast DDS expects. Newer ones warn of the old name."""
    with suppress(OSError):
        ctypes.CDLL("libfastrtps.so")
        return _PROFILE_UNTIL_JAZZY
    return _PROFILE
