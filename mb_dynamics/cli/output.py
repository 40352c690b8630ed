"""Writes a command's results, messages and progress."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO

from mb_dynamics.core.files import replacing


def say(message: str) -> None:
    print(message, file=sys.stderr)


def warn(message: str) -> None:
    say(f"warning: {message}")


@contextmanager
def whole_or_nothing(output: str | None, *inputs: str | None) -> Iterator[IO[str]]:
    """Yield a file whose content reaches `output`, or standard output, only on success."""
    if output and os.path.isdir(output):
        raise ValueError(f"the output {output} is a directory; name a file")
    if output and os.path.isfile(output):
        for path in inputs:
            if path and os.path.exists(path) and os.path.samefile(path, output):
                raise ValueError(f"the output would overwrite the input {path}; name another file")
    is_stream = output in (None, "-") or (os.path.exists(output) and not os.path.isfile(output))
    with _spooled(output) if is_stream or not output else replacing(output) as file:
        yield file


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the fraction done. The bar is shown only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda fraction: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(label, total=1.0)
        yield lambda fraction: progress.update(task, completed=fraction)


@contextmanager
def _spooled(stream: str | None) -> Iterator[IO[str]]:
    with tempfile.SpooledTemporaryFile(2**22, "w+", encoding="utf-8", newline="") as spool:
        yield spool
        spool.seek(0)
        if stream and stream != "-":
            with open(stream, "w", encoding="utf-8", newline="") as file:
                shutil.copyfileobj(spool, file)
        else:
            shutil.copyfileobj(spool, sys.stdout)
