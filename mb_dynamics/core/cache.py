"""Compiled code on disk, safe against crashes, concurrent writers and damage."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

_CHECKSUM_SIZE = sha256().digest_size


def key_of(*parts: object) -> str:
    """Return a file name that changes with the `repr` of any part."""
    return sha256(repr(parts).encode()).hexdigest()[:40]


def read(key: str) -> bytes | None:
    """Return the entry stored under `key`, or None if it is missing or damaged."""
    for directory in directories():
        with suppress(OSError):
            stored = (directory / key).read_bytes()
            content = stored[_CHECKSUM_SIZE:]
            if stored[:_CHECKSUM_SIZE] == _checksum(key, content):
                return content
    return None


def write(key: str, content: bytes) -> Path | None:
    """Store an entry atomically and return its path, or None if no directory is writable."""
    for directory in directories():
        partial = directory / f"{key}.{os.urandom(8).hex()}.partial"
        try:
            directory.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(_checksum(key, content) + content)
            return partial.replace(directory / key)
        except OSError:
            with suppress(OSError):
                partial.unlink()
    return None


def writable_directory() -> Path:
    """Where new entries go. Raises OSError if nowhere is writable."""
    if probe := write("writable", b""):
        return probe.parent
    raise OSError("no cache directory is writable; set MB_DYNAMICS_CACHE to one that is")


def directories() -> Iterator[Path]:
    """Where entries are kept: the user's cache, then a private stand-in for a read-only home."""
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    yield Path(os.environ.get("MB_DYNAMICS_CACHE") or Path(user_cache, "mb_dynamics"))
    with suppress(OSError):
        temporary = Path(tempfile.gettempdir(), f"mb_dynamics-{os.getuid()}")
        temporary.mkdir(mode=0o700, exist_ok=True)
        status = temporary.lstat()
        # Entries are executed, so a directory that someone else can write to will not do.
        if status.st_uid == os.getuid() and not status.st_mode & 0o077:
            yield temporary


def _checksum(key: str, content: bytes) -> bytes:
    return sha256(key.encode() + content).digest()
