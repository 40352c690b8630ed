"""Runs xacro on a file, in a process of its own, which alone can bound its time and memory."""

import json
import re
import signal
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from mb_dynamics.core.errors import DescriptionError, unknown_name
from mb_dynamics.description import limits
from mb_dynamics.description.packages import SCHEME

# An empty package stands in for ours, which takes many times longer to import than xacro.
_START = """
import sys, types
package = sys.modules["mb_dynamics"] = types.ModuleType("mb_dynamics")
package.__path__, sys.path[:] = sys.argv[1:2], sys.argv[2:]
from mb_dynamics.description.xacro_process import main
main()
"""
# The limit is on CPU time. The clock only ends a wait, as for an include that is a pipe.
_PATIENCE = 15


class Expansion(NamedTuple):
    urdf: bytes
    #: The file and line that each element comes from, in the order in which they start.
    places: list[str]
    warnings: list[str]


def expand(path: Path, label: str, arguments: Mapping[str, object]) -> Expansion:
    def named(file: str, line: int | None) -> str:
        return (label if file == str(path) else file) + (f":{line}" if line else "")

    answer = _answer(path, label, arguments)
    if cause := answer.get("cause"):
        if "Undefined substitution argument" in cause:
            cause += "; give it with --arg NAME=VALUE, or load(arguments=...)"
        raise DescriptionError(f"{named(*answer['place'])}: xacro failed: {cause}")
    # Xacro passes over an argument that nothing uses, so a misspelt one would change nothing.
    used = dict.fromkeys(re.findall(r"(?:\(arg +|\barg\(.)([\w.-]+)", answer["sources"]))
    for name in arguments:
        if name not in used:
            raise DescriptionError(f"{label}: {unknown_name('xacro argument', name, used)}")
    return Expansion(
        answer["urdf"].replace(f"file://{SCHEME}", SCHEME).encode(errors="replace"),
        [named(*place) if place else label for place in answer["places"]],
        [
            f"{label}: the package '{package}' is not installed; took its files from {directory}"
            for package, directory in answer["guessed"].items()
        ],
    )


def _answer(path: Path, label: str, arguments: Mapping[str, object]) -> Any:
    request = {
        "path": str(path),
        "arguments": {name: str(value) for name, value in arguments.items()},
        "seconds": limits.MOST_XACRO_SECONDS,
        "memory": limits.MOST_XACRO_MEMORY,
        "bytes": limits.MOST_BYTES,
    }
    try:
        process = subprocess.run(
            [sys.executable, "-I", "-c", _START, str(Path(__file__).parents[1]), *sys.path],
            input=json.dumps(request).encode(),
            stdout=subprocess.PIPE,
            timeout=_PATIENCE * limits.MOST_XACRO_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise DescriptionError(f"{label}: xacro has not ended in {error.timeout:.0f} s") from None
    if process.returncode == -signal.SIGXCPU:
        raise DescriptionError(
            f"{label}: xacro takes longer than its limit of {limits.MOST_XACRO_SECONDS} s; look "
            "for a macro that multiplies, or an expression that does not end"
        )
    if process.returncode:
        raise DescriptionError(f"{label}: xacro ended with the status {process.returncode}")
    return json.loads(process.stdout)
