"""The process in which xacro runs. It reads a request and writes a response, both as JSON.

Xacro has no hooks, so some of its functions are replaced here, where no other code is affected.
"""

import json
import resource
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from itertools import pairwise
from pathlib import Path
from traceback import walk_tb
from typing import Any
from xml.dom import minidom
from xml.parsers import expat

import xacro
from xacro import substitution_args

from mb_dynamics.core.files import recorded_inputs, recording_inputs
from mb_dynamics.description.lenient_xml import in_known_encoding, well_formed
from mb_dynamics.description.packages import SCHEME, find_file, find_package

# This is enough for a macro that calls itself once for each link of a long chain.
_RECURSION_LIMIT = 8000


def main() -> None:
    request = json.load(sys.stdin)
    for kind, limit in (
        (resource.RLIMIT_CPU, request["seconds"]),
        (resource.RLIMIT_AS, request["memory"]),
        (resource.RLIMIT_CORE, 0),
    ):
        soft, hard = resource.getrlimit(kind)
        if soft == resource.RLIM_INFINITY or soft > limit:
            resource.setrlimit(kind, (limit, hard))
    sys.setrecursionlimit(_RECURSION_LIMIT)
    with redirect_stdout(sys.stderr), recording_inputs():
        response = _expanded(request["path"], request["arguments"], request["bytes"])
        response["inputs"] = recorded_inputs()
    json.dump(response, sys.stdout)


def _expanded(path: str, arguments: dict[str, str], max_bytes: int) -> dict[str, Any]:
    guessed = _find_packages_near(Path(path).parent)
    texts = _track_locations(max_bytes)
    xacro.replace_node, evaluate = _replace_node, xacro.eval_text
    # Most text has no expression, and need not go through a slow lexer.
    xacro.eval_text = lambda text, symbols: evaluate(text, symbols) if "$" in text else text
    try:
        document = xacro.process_file(path, mappings=arguments)
        # One byte over the limit is enough for the caller to refuse it.
        urdf = document.toxml()[: max_bytes + 1]
        places = [getattr(element, "place", None) for element in _elements(document)]
    except Exception as error:  # An expression in the file can raise anything.
        return {"cause": _cause_of(error), "place": _location_of(error) or (path, None)}
    return {"urdf": urdf, "places": places, "guessed": guessed, "sources": "".join(texts)}


def _find_packages_near(near: Path) -> dict[str, str]:
    """Replace the ament index. The returned dict fills with the packages found by guessing."""
    guessed: dict[str, str] = {}
    resolve_relative = xacro.abs_filename_spec

    def file(name: str) -> str:
        if not name.startswith(SCHEME):
            return str(resolve_relative(name))
        wanted = name.removeprefix(SCHEME).partition("/")[0]
        if (found := find_file(name, near)) is None:
            raise FileNotFoundError(
                f"cannot find {name}; source the workspace that has the package '{wanted}', "
                "or add the directory above it to ROS_PACKAGE_PATH"
            )
        if find_package(wanted, near) is None:
            guessed.setdefault(wanted, str(found.parent))
        return str(found.absolute())

    substitution_args._eval_find = lambda name: str(find_package(name, near) or SCHEME + name)
    xacro.abs_filename_spec = file
    return guessed


def _track_locations(max_bytes: int) -> list[str]:
    """Give each element and its copies a `place`. The returned list fills with the files' texts."""
    texts: list[str] = []
    clone = minidom.Node.cloneNode

    def parse(_: None, filename: str) -> minidom.Document:
        try:
            with open(filename, "rb") as file:
                content = file.read(max_bytes + 1)
        except OSError as error:  # Xacro skips an optional include only on this exception.
            xacro.filestack.pop()
            raise xacro.XacroException(f"{error.strerror}: {filename}", exc=error) from None
        if len(content) > max_bytes:
            raise ValueError(f"{filename} is larger than the limit of {max_bytes // 2**20} MiB")
        texts.append(content.decode(errors="replace").replace("\0", ""))
        return _parsed(content, filename)

    def clone_with_locations(node: Any, deep: bool) -> Any:
        copy = clone(node, deep)
        for original, element in zip(_elements(node), _elements(copy), strict=False):
            element.place = getattr(original, "place", None)
        return copy

    xacro.parse, minidom.Node.cloneNode = parse, clone_with_locations  # type: ignore[assignment]
    return texts


def _parsed(content: bytes, filename: str) -> minidom.Document:
    content, encoding = in_known_encoding(content)
    if b"<!ENTITY" in content:
        raise ValueError(f"{filename} declares XML entities, which are not read; write them out")
    content = well_formed(content)
    text = content.decode(encoding, errors="replace") if encoding else content
    lines: list[int] = []
    scanner = expat.ParserCreate()
    scanner.StartElementHandler = lambda *_: lines.append(scanner.CurrentLineNumber)
    try:
        scanner.Parse(text, True)
        document = minidom.parseString(text)
    except expat.ExpatError as error:
        raise ValueError(f"{filename} is not well-formed XML: {error}") from None
    for element, line in zip(_elements(document), lines, strict=True):
        element.place = filename, line
    return document


def _replace_node(node: Any, by: Any, content_only: bool = False) -> None:
    """Replace xacro's function, which takes quadratic time to search the parent for each node."""
    parent, nodes = node.parentNode, [] if by is None else by if isinstance(by, list) else [by]
    if content_only:
        nodes = [child for holder in nodes for child in holder.childNodes]
    index = parent.childNodes.index(node)
    parent.childNodes[index : index + 1] = nodes
    for before, after in pairwise([node.previousSibling, *nodes, node.nextSibling]):
        if before is not None:
            before.nextSibling = after
        if after is not None:
            after.previousSibling, after.parentNode = before, parent


def _elements(node: Any) -> Iterator[Any]:
    """Yield the elements in document order."""
    stack = [node]
    while stack:
        node = stack.pop()
        stack += reversed(node.childNodes)
        if node.nodeType == node.ELEMENT_NODE:
            yield node


def _cause_of(error: BaseException) -> str:
    origin: BaseException | None = error
    while origin is not None:
        if isinstance(origin, MemoryError):
            return "it needs more memory than its limit"
        if isinstance(origin, RecursionError):
            return "its macros or includes nest too deep; does one call itself without end?"
        origin = origin.__context__
    return " ".join(str(error)[:2000].split()) or type(error).__name__


def _location_of(error: BaseException) -> tuple[str, int] | None:
    """Return the file and line of the innermost element that xacro was processing."""
    nodes = [frame.f_locals.get("node") for frame, _ in walk_tb(error.__traceback__)]
    owners = (e for node in reversed(nodes) for e in (node, getattr(node, "parentNode", None)))
    return next(filter(None, (getattr(owner, "place", None) for owner in owners)), None)
