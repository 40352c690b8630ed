"""Reads a CSV table of numbers, and converts its columns to SI units."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from itertools import chain, islice, tee
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import listing
from mb_dynamics.tables import units
from mb_dynamics.tables.headings import HeadingParser
from mb_dynamics.tables.last_row import RECENT_ROWS, is_cut_off
from mb_dynamics.tables.layout import NumberParser, find_layout, parse_decimal, split
from mb_dynamics.tables.plain import plain_numbers
from mb_dynamics.tables.preamble import read_preamble

_CELLS_PER_CHUNK = 20_000
_LINES_SEARCHED = 100
_LONGEST_LINE = 2**18
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")

#: An extra column, `t - t[0]`, of a table that starts after `_LATE_START` s, as Unix time does.
#: It keeps the digits that a double would lose. No joint can have this name.
ELAPSED = "\0elapsed"
_LATE_START = 100.0
_WITH_UNIT = re.compile(r"[-+\u2212]?[\d.,]+(?:[eE][-+]?\d+)?\s*([^\d\s.,].{0,20})")

_Row = tuple[int, list[str]]


class _Batch(NamedTuple):
    lines: list[int]
    cells: Iterable[list[str]]
    #: (rows, columns), if all cells are plain numbers.
    numbers: Floats | None


class Chunk(NamedTuple):
    #: The line number of each row in the file.
    lines: list[int]
    columns: dict[str, Floats]

    @property
    def times(self) -> Floats:
        """`t`, or the time since the first row where that has more digits."""
        return self.columns[ELAPSED if ELAPSED in self.columns else "t"]

    def stack(self, names: Sequence[str]) -> Floats:
        """Return these columns as an array of shape (rows, columns)."""
        return np.array([self.columns[name] for name in names]).reshape(-1, len(self.lines)).T

    def part(self, rows: slice) -> "Chunk":
        return Chunk(self.lines[rows], {name: each[rows] for name, each in self.columns.items()})


def joined(chunks: Iterable[Chunk]) -> Chunk:
    every = list(chunks)
    columns = {name: np.concatenate([c.columns[name] for c in every]) for name in every[0].columns}
    return Chunk([line for chunk in every for line in chunk.lines], columns)


class Table(AbstractContextManager["Table"]):
    """An open CSV file whose header has been read. Errors are ValueErrors that name the line.

    `known` gives the SI unit of each column that the caller may ask for, besides `t`. Headings
    are matched to these names regardless of case and word separators, and may state other units.
    `columns` is the text of `--columns`, which gives our names to the file's own.
    """

    def __init__(self, path: str, known: Mapping[str, str], columns: str = "") -> None:
        import chardet  # Only the commands that read a table need it.

        self.path = path
        self._known = {"t": "s", **known}
        self._parser = HeadingParser(self._known, columns)
        #: The line of the last row, if that was cut off and has been left out.
        self.cut_line: int | None = None
        self._unterminated_line: int | None = None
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

    def states_unit(self, name: str) -> bool:
        return bool(self._units[self.header.index(name)])

    def factor(self, name: str) -> float:
        """Return the factor from the unit in which the file has a column to SI."""
        unit = self._units[self.header.index(name)]
        if (factor := units.factor(unit, self._known[name]) if unit else 1.0) is None:
            raise ValueError(
                f"{self.path}: the column {name} is in '{unit}', which is not known to convert "
                f"to {self._known[name]}; give its unit with {self.unit_option({name: 'UNIT'})}"
            )
        return factor

    def unit_option(self, new_units: Mapping[str, str]) -> str:
        """Return the option that gives these columns these units, for a message."""
        pairs = (
            f"{self._written[self.header.index(name)]}={name} [{unit}]"
            for name, unit in new_units.items()
        )
        return f'--columns "{",".join(pairs)}"'

    def omit_option(self, names: Iterable[str]) -> str:
        """Return the option that leaves these columns out, for a message."""
        pairs = (self._written[self.header.index(name)] + "=" for name in names)
        return f'--columns "{",".join(pairs)}"'

    def warnings(self) -> Iterator[str]:
        """Call this after reading all chunks."""
        if self.cut_line:
            yield f"{self.path}:{self.cut_line}: the last row is cut off, and was left out"

    def chunks(self, names: Sequence[str], sparse: Collection[str] = ()) -> Iterator[Chunk]:
        """Yield the named columns in SI units. The other columns need not hold numbers.

        In the `sparse` columns, a cell without a digit is no error, and gives a non-finite value.
        """
        self._require(names)
        indices = {name: self.header.index(name) for name in names}
        factors = {name: self.factor(name) for name in names}
        origin = None
        parser, is_empty = NumberParser(self.path, self._separator, sparse), True
        for lines, rows, numbers in self._batches(len(self.header) - 1 in indices.values()):
            is_first, is_empty = is_empty, False
            if numbers is None or origin is not None or not parser.has_seen_point:
                cells = self._cells(list(zip(lines, rows, strict=True)), indices)
                columns = parser.read(lines, cells)
            else:
                columns = {name: numbers[:, index] for name, index in indices.items()}
            converted = {name: columns[name] * factors[name] for name in names}
            starts_late = is_first and "t" in names and abs(converted["t"][0]) > _LATE_START
            if starts_late or origin is not None:
                times = [parse_decimal(cell) for cell in cells["t"]]
                origin = times[0] if origin is None else origin
                converted[ELAPSED] = np.array([float(t - origin) for t in times]) * factors["t"]
            yield Chunk(lines, converted)
        if is_empty:
            raise ValueError(f"{self.path} has a header but no rows")

    def _cells(self, rows: list[_Row], indices: Mapping[str, int]) -> dict[str, Sequence[str]]:
        if self._is_paired:
            self._require_one_time(rows, [index - 1 for index in indices.values() if index])
        table = list(zip(*(cells for _, cells in rows), strict=False))
        cells: dict[str, Sequence[str]] = {name: table[i] for name, i in indices.items()}
        for name in self._suffixed.keys() & cells.keys():
            cells[name] = [c.rstrip().removesuffix(self._suffixed[name]) for c in cells[name]]
        return cells

    def _require(self, names: Sequence[str]) -> None:
        """Refuse columns that are missing, or whose unit is ambiguous."""
        if missing := [name for name in names if name not in self.header]:
            example = ",".join(f"NAME={name}" for name in missing[:3])
            raise ValueError(
                f"{self.path} lacks the columns {listing(missing)}; it has "
                f"{listing(filter(None, self.header))}. If they have other names, give those with "
                f'--columns "{example}"'
            )
        bare = [name for name in names if not self.states_unit(name)]
        inherited = {
            base + rate: units.rate_of(self._units[self.header.index(base)], order)
            for base in names
            for order, rate in enumerate(("_vel", "_acc"), 1)
            if base + rate in bare and self.factor(base) != 1.0
        }
        if inherited:
            raise ValueError(
                f"{self.path}: {next(iter(inherited))} has no unit, but its position is not in SI "
                f"units; give the rates' units, as with {self.unit_option(inherited)}"
            )
        if stated := {name: self._unsettled[name] for name in bare if name in self._unsettled}:
            name, first = next(iter(stated.items()))
            raise ValueError(
                f"{self.path}:{first.line} names the unit '{first.unit}', but not whether {name} "
                "is in it. If the columns are in the units named, give "
                f"{self.unit_option({name: each.unit for name, each in stated.items()})}; if not, "
                f"give others in the same way, such as [{self._known[name]}]"
            )

    def _read_header(self) -> None:
        lines = self._lines()
        first_lines = list(islice(lines, _LINES_SEARCHED))
        if (layout := find_layout(first_lines, self._parser)) is None:
            raise ValueError(f"{self.path} is empty")
        preamble = read_preamble(self.path, first_lines, layout, self._parser)
        self.header = [heading.name for heading in preamble.headings]
        self._units = [heading.unit for heading in preamble.headings]
        self._written = [heading.written for heading in preamble.headings]
        self._unsettled, self._is_paired = preamble.unsettled, preamble.is_paired
        self._separator = layout.separator
        counts = Counter(name for name in self.header if name in self._known)
        if repeated := [name for name, count in counts.items() if count > 1]:
            raise ValueError(
                f"{self.path} has more than one column {listing(repeated)}; leave one out with "
                '--columns "NAME="'
            )
        self._body, preview = tee(chain(first_lines[preamble.length :], lines))
        self._skipped = preamble.length
        first = list(islice(self._read_rows(preview, self._skipped), 1))
        self._suffixed = self._take_units_from(first[0][1] if first else [])

    def _take_units_from(self, row: list[str]) -> dict[str, str]:
        """Return the unit of each column whose cells end in one, as `0.002 sec` does."""
        found = {}
        for index, (name, cell) in enumerate(zip(self.header, row, strict=False)):
            parts = name in self._known and _WITH_UNIT.fullmatch(cell.strip())
            factor = parts and units.factor(parts[1], self._known[name])
            if parts and factor and (not self._units[index] or factor == self.factor(name)):
                found[name] = self._units[index] = parts[1]
        return found

    def _lines(self) -> Iterator[str]:
        line = "\n"
        for number, line in enumerate(iter(partial(self._file.readline, _LONGEST_LINE), ""), 1):
            if len(line) == _LONGEST_LINE:
                raise ValueError(f"{self.path}:{number}: the line has over {len(line)} characters")
            yield line
        self._unterminated_line = None if line.endswith("\n") else number

    def _read_rows(self, lines: Iterator[str], skipped: int) -> Iterator[_Row]:
        width = len(self.header)
        try:
            for number, cells in split(lines, self._separator):
                if cells and cells[0][:1].isdigit():  # the usual row, without the tests below
                    yield skipped + number, cells
                    continue
                start = cells[0].strip() if cells else ""
                is_blank = not (start or "".join(cells).strip())
                # A full row that starts with a spreadsheet error, such as #N/A, is not a comment.
                is_comment = start[:1] == "#" and (len(cells) != width or not start[1:2].strip())
                if not (is_blank or is_comment or start.startswith(("%", "//", "EOF"))):
                    yield skipped + number, cells
        except csv.Error as error:
            number, reason = error.args
            raise ValueError(f"{self.path}:{skipped + number}: {reason}") from None

    def _batches(self, needs_last_cell: bool) -> Iterator[_Batch]:
        """Take whole blocks of plain numbers while they last, and then row by row to the end."""
        width, skipped = len(self.header), self._skipped
        size = 1 + _CELLS_PER_CHUNK // width
        block, following = (list(islice(self._body, size)) for _ in range(2))
        while len(following) > RECENT_ROWS and not self._is_paired:
            if (numbers := plain_numbers(block, self._separator, width)) is None:
                break
            cells = (cells for _, cells in split(block, self._separator))
            yield _Batch(list(range(skipped + 1, skipped + 1 + size)), cells, numbers)
            block, following, skipped = following, list(islice(self._body, size)), skipped + size
        rest = self._read_rows(chain(block, following, self._body), skipped)
        for rows in self._whole_rows(rest, size, needs_last_cell):
            yield _Batch([line for line, _ in rows], (cells for _, cells in rows), None)

    def _whole_rows(
        self, every: Iterator[_Row], size: int, needs_last_cell: bool
    ) -> Iterator[list[_Row]]:
        """Yield the rows of each chunk, but not a last one that was cut off."""
        width, recent = len(self.header), list[_Row]()
        rows = list(islice(every, size))
        while rows:
            following = list(islice(every, 1))
            recent = (recent + rows[-RECENT_ROWS:])[-RECENT_ROWS:]
            for line, cells in rows[: None if following or len(recent) == 1 else -1]:
                if len(cells) != width:
                    self._require_width(line, cells)
            if not following and len(recent) > 1:
                line, cells = rows[-1]
                may_be_cut = needs_last_cell and line == self._unterminated_line
                if len(cells) < width or (
                    may_be_cut and is_cut_off([cells[width - 1] for _, cells in recent])
                ):
                    self.cut_line, _ = rows.pop()
                else:
                    self._require_width(line, cells)
            if rows:
                yield rows
            rows = following + list(islice(every, size - 1))

    def _require_one_time(self, rows: list[_Row], clocks: list[int]) -> None:
        for line, cells in rows:
            if any(cells[index] != cells[0] for index in clocks):
                raise ValueError(
                    f"{self.path}:{line}: the channels differ in time; record them at one rate"
                )

    def _require_width(self, line: int, cells: list[str]) -> None:
        width = len(self.header)
        if len(cells) < width or "".join(cells[width:]).strip():
            has_extra_commas = self._separator == "," and len(cells) > width
            hint = "; are some commas decimal marks?" if has_extra_commas else ""
            raise ValueError(
                f"{self.path}:{line}: the row has {len(cells)} cells, but the header has "
                f"{width}{hint}"
            )
