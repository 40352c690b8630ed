"""Writes a table of numbers with enough digits to read each one back exactly."""

import csv
from collections.abc import Sequence
from typing import IO

from mb_dynamics.core.arrays import Floats


def write_header(file: IO[str], names: Sequence[str]) -> None:
    # An apostrophe keeps a spreadsheet from running a name as a formula. The reader drops it.
    cells = ("'" + name if name.lstrip().startswith(tuple("=+-@'")) else name for name in names)
    csv.writer(file, lineterminator="\n").writerow(cells)


def write_rows(file: IO[str], rows: Floats) -> None:
    line = ",".join(["%r"] * rows.shape[1]) + "\n"
    file.write(line * len(rows) % tuple(rows.ravel().tolist()))
