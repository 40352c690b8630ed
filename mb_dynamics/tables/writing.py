"""Writes a table of numbers, so that each reads back exactly."""

import csv
from collections.abc import Sequence
from typing import IO

from mb_dynamics.arrays import Floats


def write_header(file: IO[str], names: Sequence[str]) -> None:
    csv.writer(file, lineterminator="\n").writerow(names)


def write_rows(file: IO[str], rows: Floats) -> None:
    file.writelines(",".join(map(repr, row)) + "\n" for row in rows.tolist())
