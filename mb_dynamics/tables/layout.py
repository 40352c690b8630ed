"""Finds how a table is written: its separator, its header and its decimal mark."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.tables.headings import HeadingParser

#: The space stands for any run of whitespace.
_SEPARATORS = ",;\t| "
_ROW_OF_NUMBERS = re.compile(r'[-+.,;|\seE"\d]*\d[,;|\s"]*')
_TO_ASCII_NUMBER = str.maketrans(",\u2212", ".-")
_MAYBE_THOUSANDS = re.compile(r"\s*[-+]?[1-9]\d{0,2},\d{3}\s*")


class Layout(NamedTuple):
    separator: str
    #: The line number of the header, counted from 1.
    line: int
    cells: list[str]


def split(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the cells of each row, with the number of the row's last line."""
    if separator == " ":
        yield from enumerate(map(str.split, lines), 1)
        return
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        yield from ((reader.line_num, cells) for cells in reader)
    except csv.Error as error:
        raise csv.Error(reader.line_num, str(error)) from None


def uncommented(line: str) -> str:
    return line.lstrip("#%\ufeff ").removeprefix("//")


def cells_of(line: str, separator: str) -> list[str]:
    """Return the cells of a line of text above the numbers, which may be commented out."""
    text = uncommented(line)
    spaced = re.sub(r"(?<=[^\s)\]])\s([(\[])", r"\1", text) if separator == " " else text
    with suppress(csv.Error, StopIteration):
        return next(split([spaced], separator))[1]
    return []


def find_layout(lines: Sequence[str], parser: HeadingParser) -> Layout | None:
    """Take as the header the line that names the most known columns.

    Among equals, it is one that is not commented out, and then the one with the most cells.
    """
    best, best_rank = None, (-1, False, 0)
    for number, line in enumerate(lines, 1):
        text = uncommented(line)
        if best and _ROW_OF_NUMBERS.fullmatch(text[:200]):
            if best_rank[0] > 0:
                break  # The header cannot come after the first row of numbers.
            continue
        for separator in _SEPARATORS if text.strip() else "":
            cells = cells_of(line, separator)
            is_plain = text == line.lstrip("\ufeff ")
            rank = parser.count_known(cells), is_plain, len(cells) * (separator != " ")
            if cells and rank > best_rank:
                best, best_rank = Layout(separator, number, cells), rank
    return best


class NumberParser:
    """Parses cells, and refuses a mix of decimal marks, since one may separate thousands."""

    def __init__(self, path: str, separator: str, sparse: Collection[str] = ()) -> None:
        self._path, self._sparse = path, sparse
        # Spreadsheets separate cells with semicolons where the decimal mark is a comma.
        self._comma_is_decimal = separator == ";"
        self._first_with: dict[str, str] = {}

    @property
    def has_seen_point(self) -> bool:
        """Once it has, cells without a comma need not be shown to it."""
        return "." in self._first_with

    def read(self, lines: Sequence[int], cells: Mapping[str, Sequence[str]]) -> dict[str, Floats]:
        columns, with_commas = {}, []
        for name, column in cells.items():
            try:
                values = np.fromiter(map(float, column), np.float64, len(column))
            except ValueError:
                values = np.array([number_or_nan(cell) for cell in column])
                with_commas += [cell for cell in column if "," in cell]
            for row in np.flatnonzero(~np.isfinite(values)).tolist():
                if name not in self._sparse or any(map(str.isdigit, column[row])):
                    raise ValueError(
                        f"{self._path}:{lines[row]}: {name} is '{column[row]}', not a finite number"
                    )
            for mark in {".", *("," if with_commas else "")} - self._first_with.keys():
                if marked := [row for row, cell in enumerate(column) if mark in cell]:
                    row = marked[0]
                    self._first_with[mark] = f"{lines[row]}: {name} is '{column[row]}'"
            columns[name] = values
        if with_commas or len(self._first_with) > 1:
            self._refuse_ambiguity(with_commas)
        return columns

    def _refuse_ambiguity(self, with_commas: list[str]) -> None:
        place = f"{self._path}:{self._first_with[',']}"
        if point := self._first_with.get("."):
            raise ValueError(
                f"{place}, but on line {point}; use one decimal mark and no thousands separator"
            )
        self._comma_is_decimal |= not all(map(_MAYBE_THOUSANDS.fullmatch, with_commas))
        if not self._comma_is_decimal:
            raise ValueError(f"{place}, whose comma may mark decimals or thousands; use points")


def parse_decimal(cell: str) -> Decimal:
    """Return the exact value of a cell that `NumberParser` has accepted."""
    text = cell.translate(_TO_ASCII_NUMBER)
    return Decimal(text) if float(text) else Decimal(0)  # Decimal refuses a huge exponent.


def number_or_nan(cell: str) -> float:
    try:
        return float(cell.translate(_TO_ASCII_NUMBER))
    except ValueError:
        return np.nan
