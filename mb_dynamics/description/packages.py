"""Resolves `package://` and `$(find)`, with or without ROS."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

SCHEME = "package://"


def find_package(name: str, near: Path) -> Path | None:
    """Look for a package among the parents of `near`, then those installed, then its neighbours."""
    ancestors = [near.resolve(), *near.resolve().parents]
    candidates = (
        *(directory for directory in ancestors if _package_name(directory) == name),
        *(prefix / "share" / name for prefix in directories_in("AMENT_PREFIX_PATH")),
        *(directory / name for directory in directories_in("ROS_PACKAGE_PATH")),
        *(directory / name for directory in ancestors[:4]),
    )
    return next((path for path in candidates if name and os.path.isdir(path)), None)


def find_file(uri: str, near: Path) -> Path | None:
    """Find a file in its package. Without the package, try each tail of its path beside `near`."""
    name, *parts = uri.removeprefix(SCHEME).split("/")
    if package := find_package(name, near):
        return package.joinpath(*parts)
    candidates = (
        directory.joinpath(*parts[start:])
        for start in range(len(parts))
        for directory in (near, near.resolve().parent)
    )
    return next((path for path in candidates if os.path.isfile(path)), None)


def directories_in(variable: str) -> Iterator[Path]:
    return (Path(entry) for entry in os.environ.get(variable, "").split(os.pathsep) if entry)


def _package_name(directory: Path) -> str | None:
    try:
        manifest = (directory / "package.xml").read_text(errors="replace")
    except OSError:
        return None
    found = re.search(r"<name>\s*(\S+?)\s*</name>", manifest)
    return found[1] if found else None
