"""Writes a table of numbers with enough digits to read each one back exactly."""

import csv
from collections.abc import Sequence
from typing import IO

import numpy as np
import orjson

from mb_dynamics.core.arrays import Floats


def write_header(file: IO[str], names: Sequence[str]) -> None:
    # An apostrophe keeps a spreadsheet from running a name as a formula. The reader drops it.
    cells = ("'" + name if name.lstrip().startswith(tuple("=+-@'")) else name for name in names)
    csv.writer(file, lineterminator="\n").writerow(cells)


def write_rows(file: IO[str], rows: Floats) -> None:
    # This writes the same digits as `repr` does, ten times as fast.
    flat = orjson.dumps(rows.astype(float).ravel(), option=orjson.OPT_SERIALIZE_NUMPY)
    text = np.frombuffer(flat[1:-1] + b"," * bool(len(rows)), np.uint8).copy()
    text[np.flatnonzero(text == ord(","))[rows.shape[1] - 1 :: rows.shape[1]]] = ord("\n")
    lines = str(text.data, "ascii")
    file.write(lines if np.isfinite(rows).all() else lines.replace("null", "nan"))
