"""Finds the local files that SDF's URIs name. Nothing is downloaded."""

import os
from pathlib import Path

from mb_dynamics.description.packages import SCHEME, directories_in, find_file, find_package

_MODEL_SCHEME = "model://"
_PATH_VARIABLES = ("GZ_SIM_RESOURCE_PATH", "IGN_GAZEBO_RESOURCE_PATH", "GAZEBO_MODEL_PATH")


def find_resource(uri: str, near: Path) -> Path | None:
    """Return the file or directory that `uri` means in a file in the directory `near`."""
    if uri.startswith((_MODEL_SCHEME, SCHEME)):
        name, _, rest = uri.partition("://")[2].partition("/")
        homes = [
            *(home / name for variable in _PATH_VARIABLES for home in directories_in(variable)),
            find_package(name, near),
            *(home / "models" / name for home in (near, *near.resolve().parents[:2])),
            Path(os.path.expanduser("~/.gazebo/models"), name),
        ]
        candidates = [home / rest for home in homes if home and name]
        # A model's directory may have been renamed.
        candidates += filter(None, [find_file(f"{SCHEME}{name}/{rest}", near)] if rest else [])
    else:
        name = uri.removeprefix("file://")
        candidates = [near / name] if name and "://" not in name else []
    return next((path for path in candidates if os.path.exists(path)), None)
