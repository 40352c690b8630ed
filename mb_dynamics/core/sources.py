"""The source that compiled code depends on, and its hash for the cache's keys."""

import ast
import re
from functools import cache as memoized
from functools import cached_property
from pathlib import Path

from mb_dynamics.core import cache

_PACKAGE_PARENT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (mb_dynamics[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


class Sources:
    """A module and all that it imports from this package, directly or not."""

    def __init__(self, module: str) -> None:
        #: Read at import: the files may be replaced before the first call compiles anything.
        self.texts: dict[str, str] = {}
        waiting = [module]
        while waiting:
            if (name := waiting.pop()) not in self.texts:
                self.texts[name] = _text(name)
                waiting += _imports(name)

    @staticmethod
    @memoized
    def of(module: str) -> "Sources":
        return Sources(module)

    @cached_property
    def digest(self) -> str:
        """A hash that ignores comments, docstrings and layout. It is cached, as parsing is slow."""
        texts = [text for _, text in sorted(self.texts.items())]
        if not (digest := cache.read(key := cache.key_of(texts))):
            cache.write(key, digest := cache.key_of(*map(_code, texts)).encode())
        return digest.decode()


@memoized
def _text(module: str) -> str:
    """Return a module's source, or "" if the name is not that of a module's file."""
    path = _PACKAGE_PARENT.joinpath(*module.split(".")).with_suffix(".py")
    return path.read_text(encoding="utf-8") if path.is_file() else ""


@memoized
def _imports(module: str) -> list[str]:
    found = []
    for package, names in _IMPORT.findall(_text(module)):
        found += [package, *(f"{package}.{name}" for name in re.findall(r"\w+", names))]
    return [name for name in found if _text(name)]


@memoized
def _code(text: str) -> str:
    tree = ast.parse(text)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            del node.body[: bool(ast.get_docstring(node))]
    return ast.dump(tree)
