"""Reads a CSV table of numbers, and converts its columns to SI units."""

import csv
import io
import os
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import listing
from mb_dynamics.tables import units
from mb_dynamics.tables.layout import NumberParser, find_layout, parse_decimal, split, uncommented

_CELLS_PER_CHUNK = 20_000
_LINES_SEARCHED = 100
_LONGEST_LINE = 2**18
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")

#: An extra column, `t - t[0]`, of a table that starts after `_LATE_START` s, as Unix time does.
#: It keeps the digits that a double would lose. No joint can have this name.
ELAPSED = "\0elapsed"
_LATE_START = 100.0

_Row = tuple[int, list[str]]


class Chunk(NamedTuple):
    #: The line number of each row in the file.
    lines: list[int]
    columns: dict[str, Floats]

    def stack(self, names: Sequence[str]) -> Floats:
        """Return these columns as an array of shape (rows, columns)."""
        return np.array([self.columns[name] for name in names]).reshape(-1, len(self.lines)).T


class Table(AbstractContextManager["Table"]):
    """An open CSV file whose header has been read. Errors are ValueErrors that name the line.

    `known` gives the SI unit of each column that the caller may ask for, besides `t`. Headings
    are matched to these names regardless of case and word separators, and may state other units.
    """

    def __init__(self, path: str, known: Mapping[str, str]) -> None:
        import chardet  # Only the commands that read a table need it.

        self.path = path
        self._known = {"t": "s", **known}
        raw = open(path, "rb")  # noqa: SIM115
        # chardet names no encoding for 8-bit text that has many control characters.
        encoding = chardet.detect(raw.peek(), include_encodings=_ENCODINGS)["encoding"]
        self._file = io.TextIOWrapper(raw, encoding or "cp1252", errors="replace")
        self._size = os.fstat(raw.fileno()).st_size
        try:
            self._read_header()
        except BaseException:
            self._file.close()
            raise

    def __exit__(self, *_: object) -> None:
        self._file.close()

    @property
    def fraction_read(self) -> float:
        """The fraction of the file that has been read, or 0 for a pipe, whose size is unknown."""
        return os.lseek(self._file.fileno(), 0, os.SEEK_CUR) / self._size if self._size else 0.0

    def unit_of(self, name: str) -> str:
        return self._known[name]

    def chunks(self, names: Sequence[str], sparse: Collection[str] = ()) -> Iterator[Chunk]:
        """Yield the named columns in SI units. The other columns need not hold numbers.

        In the `sparse` columns, a cell without a digit is no error, and gives a non-finite value.
        """
        if missing := [name for name in names if name not in self.header]:
            raise ValueError(
                f"{self.path} lacks the columns {listing(missing)}; it has {listing(self.header)}"
            )
        indices = {name: self.header.index(name) for name in names}
        factors = {name: self._factor(name, self._units[index]) for name, index in indices.items()}
        for name in names:
            base = name.removesuffix("_vel").removesuffix("_acc")
            if factors.get(base, 1.0) != 1.0 and not self._units[indices[name]]:
                raise ValueError(
                    f"{self.path}: {base} is in '{self._units[indices[base]]}', but {name} has no "
                    "unit; give it one"
                )
        origin = None
        parser, is_empty = NumberParser(self.path, self._separator, sparse), True
        while rows := list(islice(self._rows, 1 + _CELLS_PER_CHUNK // len(self.header))):
            is_first, is_empty = is_empty, False
            lines = [line for line, _ in rows]
            cells = {name: [row[index] for _, row in rows] for name, index in indices.items()}
            columns = parser.read(lines, cells)
            converted = {name: columns[name] * factors[name] for name in names}
            starts_late = is_first and "t" in names and abs(converted["t"][0]) > _LATE_START
            if starts_late or origin is not None:
                times = [parse_decimal(cell) for cell in cells["t"]]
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
        """Return each column's unit, which may be empty, or None if this is no row of units."""
        try:
            _, cells = next(split([uncommented(line)], self._separator))
        except (csv.Error, StopIteration):
            return None
        cells = [cell.strip(" ()[]-") for cell in cells]
        named = zip(self.header, cells, strict=False)
        known = [(cell, self._known[name]) for name, cell in named if name in self._known]
        has_unit = any(cell and units.factor(cell, unit) for cell, unit in known) or not any(cells)
        has_number = any(cell.lstrip("+.")[:1].isdigit() for cell, _ in known)
        # The row may be short, provided that it reaches every known column.
        if has_unit and not has_number and len(known) == sum(n in self._known for n in self.header):
            return cells + [""] * (len(self.header) - len(cells))
        return None

    def _lines(self) -> Iterator[str]:
        for number, line in enumerate(iter(partial(self._file.readline, _LONGEST_LINE), ""), 1):
            if len(line) == _LONGEST_LINE:
                raise ValueError(f"{self.path}:{number}: the line has over {len(line)} characters")
            yield line

    def _read_rows(self, lines: Iterator[str], header_line: int) -> Iterator[_Row]:
        width = len(self.header)
        try:
            for number, cells in split(lines, self._separator):
                start = cells[0].strip() if cells else ""
                is_blank = not (start or "".join(cells).strip())
                # A full row that starts with a spreadsheet error, such as #N/A, is not a comment.
                is_comment = start[:1] == "#" and (len(cells) != width or not start[1:2].strip())
                if is_blank or is_comment or start.startswith(("%", "//")):
                    continue
                if len(cells) != width and (len(cells) < width or "".join(cells[width:]).strip()):
                    has_extra_commas = self._separator == "," and len(cells) > width
                    hint = "; are some commas decimal marks?" if has_extra_commas else ""
                    raise ValueError(
                        f"{self.path}:{header_line + number}: the row has {len(cells)} cells, but "
                        f"the header has {width}{hint}"
                    )
                yield header_line + number, cells
        except csv.Error as error:
            number, reason = error.args
            raise ValueError(f"{self.path}:{header_line + number}: {reason}") from None

    def _factor(self, name: str, unit: str) -> float:
        if (factor := units.factor(unit, self._known[name]) if unit else 1.0) is None:
            raise ValueError(
                f"{self.path}: the column {name} is in '{unit}', which is not known to convert "
                f"to {self._known[name]}"
            )
        return factor
