"""Reads a table of numbers."""

import csv
import os
from collections.abc import Iterator, Sequence
from itertools import islice
from types import TracebackType
from typing import NamedTuple

import numpy as np

from mb_dynamics.arrays import Floats
from mb_dynamics.errors import listing

_ROWS_PER_CHUNK = 20_000


class Chunk(NamedTuple):
    #: The line of the file that each row came from.
    lines: list[int]
    columns: dict[str, Floats]

    def stack(self, names: Sequence[str]) -> Floats:
        """These columns side by side."""
        return np.array([self.columns[name] for name in names]).reshape(-1, len(self.lines)).T


class Table:
    """An open CSV file whose header has been read. Errors are ValueErrors that name the line."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._file = open(path, encoding="utf-8-sig", errors="replace", newline="")  # noqa: SIM115
        self._size = os.fstat(self._file.fileno()).st_size
        self._rows = self._read_rows()
        try:
            self.header = [name.strip() for name in next(self._rows, (0, []))[1]]
            if not self.header:
                raise ValueError(f"{path} is empty")
            if repeated := {name for name in self.header if name and self.header.count(name) > 1}:
                raise ValueError(f"{path} has more than one column {listing(sorted(repeated))}")
        except BaseException:
            self._file.close()
            raise

    def __enter__(self) -> "Table":
        return self

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        self._file.close()

    @property
    def share_read(self) -> float:
        """How much of the file has been read; 0 for a pipe, whose size is unknown."""
        return os.lseek(self._file.fileno(), 0, os.SEEK_CUR) / self._size if self._size else 0.0

    def chunks(self, names: Sequence[str]) -> Iterator[Chunk]:
        """These columns of all rows. The others need not hold numbers."""
        if missing := [name for name in names if name not in self.header]:
            raise ValueError(
                f"{self.path} lacks the columns {listing(missing)}; it has {listing(self.header)}"
            )
        is_empty = True
        while rows := list(islice(self._rows, _ROWS_PER_CHUNK)):
            is_empty = False
            for line, cells in rows:
                if len(cells) != len(self.header):
                    raise ValueError(
                        f"{self.path}:{line}: the row has {len(cells)} cells, "
                        f"but the header has {len(self.header)}"
                    )
            yield Chunk([line for line, _ in rows], {n: self._column(rows, n) for n in names})
        if is_empty:
            raise ValueError(f"{self.path} has a header but no rows")

    def _read_rows(self) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(self._file)
        try:
            yield from ((reader.line_num, cells) for cells in reader if any(cells))
        except csv.Error as error:
            raise ValueError(f"{self.path}:{reader.line_num}: {error}") from None

    def _column(self, rows: list[tuple[int, list[str]]], name: str) -> Floats:
        index = self.header.index(name)
        try:
            values = np.array([float(cells[index]) for _, cells in rows])
        except ValueError:
            values = np.array([_number_or_nan(cells[index]) for _, cells in rows])
        if not np.isfinite(values).all():
            line, cells = rows[int(np.isfinite(values).argmin())]
            raise ValueError(f"{self.path}:{line}: {name} is '{cells[index]}', not a finite number")
        return values


def _number_or_nan(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return np.nan
