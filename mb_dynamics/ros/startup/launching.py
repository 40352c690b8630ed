"""The parameter handling that the launch files share."""

import atexit
import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import yaml

from mb_dynamics.ros.startup.parameter_text import write_parameters

# ROS merges the sections of all files by their keys, and applies them in the order in which each
# key first appeared, wildcard or not. A later file therefore loses if it shares a key
# with an earlier one. These keys match every node, and are spelt as no user's file would.
_DEFAULTS_KEY, _ARGUMENTS_KEY = "/*/**/**", "/**/**/*"

_SWITCHES = ("use_sim_time", "autostart")
_ROBOT_SOURCES = ("robot", "robot_description")


class Launch:
    """A parameter comes from a launch argument, else from `params_file`, else from a default.

    `given` are the launch configurations, in which an argument that was left out is empty.
    """

    def __init__(self, given: Mapping[str, str], default_file: Path | None = None) -> None:
        self._given = given
        self._file = _existing(given["params_file"]) if given["params_file"] else default_file

    def arguments(self, *names: str) -> dict[str, object]:
        """Return those of the arguments `names` that were given, as parameters."""
        return {name: _parameter(name, self._given[name]) for name in names if self._given[name]}

    def files(self, defaults: Mapping[str, object], arguments: Mapping[str, object]) -> list[str]:
        """Write a node's parameter files. Given dictionaries, launch_ros would not quote text."""
        folder = Path(mkdtemp(prefix="mb_dynamics-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        files = [str(self._file)] if self._file else []
        if defaults:
            files.insert(0, write_parameters(folder / "defaults.yaml", _DEFAULTS_KEY, defaults))
        if arguments:
            files.append(write_parameters(folder / "arguments.yaml", _ARGUMENTS_KEY, arguments))
        return files

    def in_file(self, node: str) -> dict[str, Any]:
        """Return the parameters that `params_file` gives to `node`, with all values as text."""
        if not self._file:
            return {}
        namespace = self._given["namespace"]
        # A launch file that includes ours may have pushed a namespace.
        outer = "" if namespace.startswith("/") else self._given.get("ros_namespace", "")
        name = re.sub("/+", "/", f"/{outer}/{namespace}/{node}")
        try:
            with self._file.open("rb") as stream:
                sections = _sections(yaml.load(stream, yaml.BaseLoader))
        except yaml.YAMLError as error:
            raise ValueError(f"params_file is not YAML: {error}") from None
        found: dict[str, Any] = {}
        for key, parameters in sections:
            if re.fullmatch(re.escape(key).replace(r"/\*", r"(/\w+)").replace(r"\*", "*"), name):
                found.update(parameters)
        return found

    def robot(self, *nodes: str) -> dict[str, object]:
        """Return the parameter that names the robot: the argument, or that of the first of `nodes`.

        This is decided here, since a default `robot` would hide a file's `robot_description`.
        """
        for parameters in (self.arguments("robot"), *map(self.in_file, nodes)):
            for name in _ROBOT_SOURCES:
                if parameters.get(name):
                    return {name: parameters[name]}
        return {}


def is_true(name: str, value: str) -> bool:
    if value.lower() not in ("true", "false", "1", "0"):
        raise ValueError(f"{name} must be true or false, not '{value}'")
    return value.lower() in ("true", "1")


def _parameter(name: str, text: str) -> object:
    if name in _SWITCHES:
        return is_true(name, text)
    if name in ("actuators", "lock"):
        names = [word.strip("'\"") for word in text.strip("[]").replace(",", " ").split()]
        if not names:
            raise ValueError(f"{name} must name joints, not '{text}'")
        return names
    # A path is made absolute, since a node may run in another folder.
    if name == "robot" and (path := Path(text).expanduser()).is_file():
        return str(path.resolve())
    return text


def _existing(params_file: str) -> Path:
    """Refuse a file that is missing: launch_ros would start the node without gains or limits."""
    path = Path(params_file).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"params_file '{params_file}' does not exist")
    return path.resolve()


def _sections(tree: object, key: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each `ros__parameters` section with its key, joining nested namespaces."""
    for name, branch in tree.items() if isinstance(tree, dict) else ():
        if name != "ros__parameters":
            yield from _sections(branch, f"{key}/{name.strip('/')}")
        elif isinstance(branch, dict):
            yield key, branch
