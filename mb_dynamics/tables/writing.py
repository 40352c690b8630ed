"""Writes a table of numbers, so that each reads back exactly."""

import csv
from collections.abc import Sequence
from typing import IO

from mb_dynamics.core.arrays import Floats


def write_header(file: IO[str], names: Sequence[str]) -> None:
    # A spreadsheet would run these as formulas. The apostrophe is dropped again on reading.
    cells = ("'" + name if name.lstrip().startswith(tuple("=+-@'")) else name for name in names)
    csv.writer(file, lineterminator="\n").writerow(cells)


def write_rows(file: IO[str], rows: Floats) -> None:
    file.writelines(",".join(map(repr, row)) + "\n" for row in rows.tolist())
