"""Runs xacro on a file in a separate process, so that its time and memory can be limited."""

import json
import re
import signal
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from mb_dynamics.core.errors import DescriptionError, unknown_name
from mb_dynamics.core.files import add_inputs
from mb_dynamics.description import limits
from mb_dynamics.description.packages import SCHEME

# An empty module replaces `mb_dynamics`, which takes many times longer to import than xacro.
_BOOTSTRAP = """
import sys, types
package = sys.modules["mb_dynamics"] = types.ModuleType("mb_dynamics")
package.__path__, sys.path[:] = sys.argv[1:2], sys.argv[2:]
from mb_dynamics.description.xacro_process import main
main()
"""
# The limit is on CPU time. This longer timeout ends a blocked read, such as of an included pipe.
_TIMEOUT_FACTOR = 15


class Expansion(NamedTuple):
    urdf: bytes
    #: The `file:line` that each element comes from, in document order.
    places: list[str]
    warnings: list[str]


def expand(path: Path, label: str, arguments: Mapping[str, object]) -> Expansion:
    def location(file: str, line: int | None) -> str:
        return (label if file == str(path) else file) + (f":{line}" if line else "")

    response = _run_xacro(path, label, arguments)
    add_inputs(response["inputs"])
    if cause := response.get("cause"):
        if "Undefined substitution argument" in cause:
            cause += "; give it with --arg NAME=VALUE, or load(arguments=...)"
        raise DescriptionError(f"{location(*response['place'])}: xacro failed: {cause}")
    # Xacro ignores an argument that nothing uses, so a misspelt one would go unnoticed.
    used = dict.fromkeys(re.findall(r"(?:\(arg +|\barg\(.)([\w.-]+)", response["sources"]))
    for name in arguments:
        if name not in used:
            raise DescriptionError(f"{label}: {unknown_name('xacro argument', name, used)}")
    urdf = response["urdf"].replace(f"file://{SCHEME}", SCHEME).encode(errors="replace")
    places = [location(*place) if place else label for place in response["places"]]
    warnings = [
        f"{label}: the package '{package}' is not installed; took its files from {directory}"
        for package, directory in response["guessed"].items()
    ]
    return Expansion(urdf, places, warnings)


def _run_xacro(path: Path, label: str, arguments: Mapping[str, object]) -> Any:
    request = {
        "path": str(path),
        "arguments": {name: str(value) for name, value in arguments.items()},
        "seconds": limits.MAX_XACRO_SECONDS,
        "memory": limits.MAX_XACRO_MEMORY,
        "bytes": limits.MAX_BYTES,
    }
    try:
        process = subprocess.run(
            [sys.executable, "-I", "-c", _BOOTSTRAP, str(Path(__file__).parents[1]), *sys.path],
            input=json.dumps(request).encode(),
            stdout=subprocess.PIPE,
            timeout=_TIMEOUT_FACTOR * limits.MAX_XACRO_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise DescriptionError(f"{label}: xacro has not ended in {error.timeout:.0f} s") from None
    if process.returncode == -signal.SIGXCPU:
        raise DescriptionError(
            f"{label}: xacro takes longer than its limit of {limits.MAX_XACRO_SECONDS} s; look "
            "for a macro that multiplies, or an expression that does not end"
        )
    if process.returncode:
        raise DescriptionError(f"{label}: xacro ended with the status {process.returncode}")
    return json.loads(process.stdout)
