"""Runs xacro on a file."""

import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from mb_dynamics.description.packages import SCHEME, find_file, find_package
from mb_dynamics.errors import DescriptionError, unknown_name

# Xacro keeps its state in module variables.
_ONE_AT_A_TIME = threading.Lock()


def expand(path: Path, label: str, arguments: Mapping[str, object]) -> tuple[bytes, list[str]]:
    """The plain URDF, and warnings."""
    import xacro  # slow to import, and plain URDF does without it

    mappings = {name: str(value) for name, value in arguments.items()}
    with _ONE_AT_A_TIME, _finding_packages(path.parent) as guessed:
        xacro.all_includes.clear()
        try:
            expanded = bytes(xacro.process_file(str(path), mappings=mappings).toxml("utf-8"))
        except Exception as error:  # an expression in the file can raise anything
            cause = " ".join(str(error).split()) or type(error).__name__
            if "Undefined substitution argument" in cause:
                cause += "; give it with --arg NAME=VALUE, or load(arguments=...)"
            inner = "".join(f" in {file}" for file in xacro.filestack[1:][-1:])
            raise DescriptionError(f"{label}: xacro failed{inner}: {cause}") from None
        files = [path, *xacro.all_includes]
    # Xacro passes over an argument that nothing uses, so a misspelt one would change nothing.
    texts = (Path(file).read_text(errors="replace") for file in files)
    used = dict.fromkeys(re.findall(r"(?:\(arg +|\barg\(.)([\w.-]+)", "".join(texts)))
    for name in arguments:
        if name not in used:
            raise DescriptionError(f"{label}: {unknown_name('xacro argument', name, used)}")
    warnings = [
        f"{label}: the package '{package}' is not installed; took its files from {directory}"
        for package, directory in guessed.items()
    ]
    return expanded.replace(f"file://{SCHEME}".encode(), SCHEME.encode()), warnings


@contextmanager
def _finding_packages(near: Path) -> Iterator[dict[str, Path]]:
    """Stand in for the ament index, for which xacro has no hook. Yields the packages guessed."""
    import xacro
    from xacro import substitution_args

    guessed: dict[str, Path] = {}
    originals = substitution_args._eval_find, xacro.abs_filename_spec

    def package(name: str) -> str:
        return str(find_package(name, near) or SCHEME + name)

    def file(name: str) -> str:
        if not name.startswith(SCHEME):
            return str(originals[1](name))
        wanted = name.removeprefix(SCHEME).partition("/")[0]
        if (found := find_file(name, near)) is None:
            raise FileNotFoundError(
                f"cannot find {name}; source the workspace that has the package '{wanted}', "
                "or add the directory above it to ROS_PACKAGE_PATH"
            )
        if find_package(wanted, near) is None:
            guessed.setdefault(wanted, found.parent)
        return str(found.absolute())

    substitution_args._eval_find, xacro.abs_filename_spec = package, file
    try:
        yield guessed
    finally:
        substitution_args._eval_find, xacro.abs_filename_spec = originals
