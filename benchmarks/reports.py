"""`mb-dynamics report` with a warm cache, beside `check` of the same robot."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import print_table
from benchmarks.start_up import run_process


def run() -> None:
    print_table(("Robot", "`check`", "`report`", "Peak memory", "Page"), _rows())


def _rows() -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "output"
        for robot in ("delta", "delta4", "irsbot2"):
            check, report = (
                [sys.executable, "-m", "mb_dynamics.cli", command, robot, "-o", str(output)]
                for command in ("check", "report")
            )
            run_process(report)  # fills the cache
            cells = run_process(check)[0], *run_process(report)
            yield [f"`{robot}`", *cells, f"{output.stat().st_size / 1e6:.1f} MB"]
