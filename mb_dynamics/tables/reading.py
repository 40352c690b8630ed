"""Reads a table of numbers."""

import csv
import io
import os
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from types import TracebackType
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import listing
from mb_dynamics.tables import units
from mb_dynamics.tables.layout import encoding_of, find_layout, split, uncommented
from mb_dynamics.tables.numbers import Numbers, exact

_CELLS_PER_CHUNK = 20_000
_LINES_SEARCHED = 100
_LONGEST_LINE = 2**18

#: A further column of a table that starts late, as with Unix time: `t` less its first value,
#: with the digits that a double would lose. The name is one that no joint can have.
ELAPSED = "\0elapsed"
_LATE = 100.0

_Row = tuple[int, list[str]]


class Chunk(NamedTuple):
    #: The line of the file that each row came from.
    lines: list[int]
    columns: dict[str, Floats]

    def stack(self, names: Sequence[str]) -> Floats:
        """These columns side by side."""
        return np.array([self.columns[name] for name in names]).reshape(-1, len(self.lines)).T


class Table:
    """An open CSV file whose header has been read. Errors are ValueErrors that name the line.

    `known` gives the SI unit of each column that the caller may ask for, besides `t`. Those are
    found however they are spelt, and converted.
    """

    def __init__(self, path: str, known: Mapping[str, str]) -> None:
        self.path = path
        self._known = {"t": "s", **known}
        raw = open(path, "rb")  # noqa: SIM115
        self._file = io.TextIOWrapper(raw, encoding_of(raw.peek()), errors="replace")
        self._size = os.fstat(raw.fileno()).st_size
        try:
            self._read_header()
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

    def unit_of(self, name: str) -> str:
        return self._known[name]

    def chunks(self, names: Sequence[str], sparse: Collection[str] = ()) -> Iterator[Chunk]:
        """These columns of all rows, in SI units. The others need not hold numbers.

        In those that are `sparse`, a cell without a digit is no error, but is not finite.
        """
        if missing := [name for name in names if name not in self.header]:
            raise ValueError(
                f"{self.path} lacks the columns {listing(missing)}; it has {listing(self.header)}"
            )
        places = {name: self.header.index(name) for name in names}
        factors = {name: self._factor(name, self._units[place]) for name, place in places.items()}
        for name in names:
            base = name.removesuffix("_vel").removesuffix("_acc")
            if factors.get(base, 1.0) != 1.0 and not self._units[places[name]]:
                raise ValueError(
                    f"{self.path}: {base} is in '{self._units[places[base]]}', but {name} has no "
                    "unit; give it one"
                )
        origin = None
        numbers, is_empty = Numbers(self.path, self._separator, sparse), True
        while rows := list(islice(self._rows, 1 + _CELLS_PER_CHUNK // len(self.header))):
            is_first, is_empty = is_empty, False
            lines = [line for line, _ in rows]
            cells = {name: [row[place] for _, row in rows] for name, place in places.items()}
            columns = numbers.read(lines, cells)
            converted = {name: columns[name] * factors[name] for name in names}
            if "t" in names and (
                origin is not None or (is_first and abs(converted["t"][0]) > _LATE)
            ):
                times = [exact(cell) for cell in cells["t"]]
                origin = times[0] if origin is None else origin
                converted[ELAPSED] = np.array([float(t - origin) for t in times]) * factors["t"]
            yield Chunk(lines, converted)
        if is_empty:
            raise ValueError(f"{self.path} has a header but no rows")

    def _read_header(self) -> None:
        lines = self._lines()
        first_lines = list(islice(lines, _LINES_SEARCHED))
        if (layout := find_layout(first_lines, self._known)) is None:
            raise ValueError(f"{self.path} is empty")
        self.header = [heading.name for heading in layout.headings]
        self._units = [heading.unit for heading in layout.headings]
        self._separator = layout.separator
        while len(self.header) > 1 and not self.header[-1]:
            self.header.pop()
        counts = Counter(name for name in self.header if name in self._known)
        if repeated := [name for name, count in counts.items() if count > 1]:
            raise ValueError(f"{self.path} has more than one column {listing(repeated)}")
        # Units may have a row of their own, commented or not, above the header or below it.
        filled = [index for index, line in enumerate(first_lines) if line.strip()]
        header = filled.index(layout.line - 1)
        for index in filled[max(header - 1, 0) : header] + filled[header + 1 : header + 2]:
            if stated := self._units_in(first_lines[index]):
                self._units = [own or unit for own, unit in zip(self._units, stated, strict=False)]
                first_lines[index] = ""
        self._rows = self._read_rows(chain(first_lines[layout.line :], lines), layout.line)

    def _units_in(self, line: str) -> list[str] | None:
        """A unit or nothing for each column, if that is what the line holds."""
        try:
            cells = [
                cell.strip(" ()[]-")
                for cell in next(split([uncommented(line)], self._separator))[1]
            ]
        except (csv.Error, StopIteration):
            return None
        known = [
            (cell, self._known[name])
            for name, cell in zip(self.header, cells, strict=False)
            if name in self._known
        ]
        has_unit = any(cell and units.factor(cell, unit) for cell, unit in known) or not any(cells)
        has_number = any(cell.lstrip("+.")[:1].isdigit() for cell, _ in known)
        # Columns that nobody asks for may lack a cell, but a unit never goes to another column.
        if has_unit and not has_number and len(known) == sum(n in self._known for n in self.header):
            return cells + [""] * (len(self.header) - len(cells))
        return None

    def _lines(self) -> Iterator[str]:
        for number, line in enumerate(iter(partial(self._file.readline, _LONGEST_LINE), ""), 1):
            if len(line) == _LONGEST_LINE:
                raise ValueError(f"{self.path}:{number}: the line has over {len(line)} characters")
            yield line

    def _read_rows(self, lines: Iterator[str], above: int) -> Iterator[_Row]:
        width = len(self.header)
        try:
            for number, cells in split(lines, self._separator):
                start = cells[0].strip() if cells else ""
                # A full row that starts with the likes of #N/A is no comment.
                is_comment = start[:1] == "#" and (len(cells) != width or not start[1:2].strip())
                if (
                    is_comment
                    or start.startswith(("%", "//"))
                    or not (start or "".join(cells).strip())
                ):
                    continue
                if len(cells) != width and (len(cells) < width or "".join(cells[width:]).strip()):
                    doubt = self._separator == "," and len(cells) > width
                    raise ValueError(
                        f"{self.path}:{above + number}: the row has {len(cells)} cells, but the "
                        f"header has {width}" + ("; are some commas decimal marks?" * doubt)
                    )
                yield above + number, cells
        except csv.Error as error:
            raise ValueError(f"{self.path}:{above + error.args[0]}: {error.args[1]}") from None

    def _factor(self, name: str, unit: str) -> float:
        if (factor := units.factor(unit, self._known[name]) if unit else 1.0) is None:
            raise ValueError(
                f"{self.path}: the column {name} is in '{unit}', which is not known to convert "
                f"to {self._known[name]}"
            )
        return factor
