"""Writes a file atomically, and records which files the process opens."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import IO, Any

_inputs: ContextVar[set[str]] = ContextVar("inputs")


@contextmanager
def recording_inputs() -> Iterator[None]:
    """Record each file that the block opens, whichever library does. An outer block sees none."""
    _watch_open()
    token = _inputs.set(set())
    try:
        yield
    finally:
        _inputs.reset(token)


def add_inputs(paths: Iterable[str | Path]) -> None:
    """Record files that this process does not open itself."""
    if (recorded := _inputs.get(None)) is not None:
        recorded.update(map(os.fsdecode, paths))


def recorded_inputs() -> list[str]:
    return sorted(_inputs.get(()))


@cache
def _watch_open() -> None:
    def record(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(arguments[0], int):
            add_inputs(arguments[:1])

    sys.addaudithook(record)


@contextmanager
def replacing(path: str | Path) -> Iterator[IO[str]]:
    """Yield a text file that replaces `path` and keeps its permissions, unless the block raises."""
    target = Path(path).resolve()
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        with partial.open("w", encoding="utf-8", newline="") as file:
            yield file
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
    except OSError as error:
        if error.filename == str(partial):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        if os.path.exists(partial):
            partial.unlink()
