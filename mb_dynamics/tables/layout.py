"""Finds how a table is written: its separator, its header and its decimal mark."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.tables import units

#: The space stands for any run of whitespace.
_SEPARATORS = ",;\t| "
_TIME_NAMES = ("time", "timestamp")
_WITH_UNIT = re.compile(r"(.*?)\s*[(\[]([^()\[\]]*)[)\]]")
_LONGEST_HEADING = 300
_TO_ASCII_NUMBER = str.maketrans(",\u2212", ".-")
_MAYBE_THOUSANDS = re.compile(r"\s*[-+]?[1-9]\d{0,2},\d{3}\s*")


class Heading(NamedTuple):
    #: The canonical name of a known column, or else the text as it was written.
    name: str
    unit: str = ""


class Layout(NamedTuple):
    separator: str
    #: The line number of the header, counted from 1.
    line: int
    headings: list[Heading]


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


def find_layout(lines: Sequence[str], known: Mapping[str, str]) -> Layout | None:
    """Take as the header the line that names the most known columns, or else the first line."""
    parser = _HeadingParser(known)
    best, best_count = None, -1
    for number, line in enumerate(lines, 1):
        text = uncommented(line)
        # The header cannot come after the first row of numbers.
        if best_count > 0 and re.fullmatch(r'[-+.,;|\seE"\d]*\d[,;|\s"]*', text[:200]):
            break
        for separator in _SEPARATORS if text.strip() else "":
            with suppress(csv.Error):
                spaced = re.sub(r"\s([(\[])", r"\1", text) if separator == " " else text
                headings = [parser.heading(cell) for cell in next(split([spaced], separator))[1]]
                if (count := len({h.name for h in headings} & known.keys())) > best_count:
                    best, best_count = Layout(separator, number, headings), count
    return best and best._replace(headings=_with_time(best.headings))


def _with_time(headings: list[Heading]) -> list[Heading]:
    """Rename a column `time` or `timestamp` to `t`, unless there is a column `t`."""
    for name in _TIME_NAMES:
        if all(heading.name != "t" for heading in headings):
            headings = [h._replace(name="t") if h.name == name else h for h in headings]
    return headings


class _HeadingParser:
    def __init__(self, known: Mapping[str, str]) -> None:
        self._units = {**dict.fromkeys(_TIME_NAMES, "s"), **known}
        self._spellings: dict[str, list[str]] = {}
        for name in self._units:
            self._spellings.setdefault(_normalized(name), []).append(name)

    def heading(self, cell: str) -> Heading:
        text = cell.strip().removeprefix("'")[:_LONGEST_HEADING]
        if name := self._match(text):
            return Heading(name)
        if (parts := _WITH_UNIT.fullmatch(text)) and (name := self._match(parts[1])):
            return Heading(name, parts[2].strip())
        for boundary in re.finditer(r" in |\s*[_/ ]\s*", text):
            name, unit = self._match(text[: boundary.start()]), text[boundary.end() :]
            # `x_in` more probably means an input than inches.
            if name and unit != "in" and units.factor(unit, self._units[name]):
                return Heading(name, unit)
        return Heading(text)

    def _match(self, text: str) -> str | None:
        candidates = self._spellings.get(_normalized(text), [])
        return text if text in self._units else candidates[0] if len(candidates) == 1 else None


def _normalized(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.casefold())


class NumberParser:
    """Parses cells, and refuses a mix of decimal marks, since one may separate thousands."""

    def __init__(self, path: str, separator: str, sparse: Collection[str] = ()) -> None:
        self._path, self._sparse = path, sparse
        # Spreadsheets separate cells with semicolons where the decimal mark is a comma.
        self._comma_is_decimal = separator == ";"
        self._first_with: dict[str, str] = {}

    def read(self, lines: Sequence[int], cells: Mapping[str, list[str]]) -> dict[str, Floats]:
        columns, with_commas = {}, []
        for name, column in cells.items():
            try:
                values = np.fromiter(map(float, column), np.float64, len(column))
            except ValueError:
                values = np.array([_number_or_nan(cell) for cell in column])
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


def _number_or_nan(cell: str) -> float:
    try:
        return float(cell.translate(_TO_ASCII_NUMBER))
    except ValueError:
        return np.nan
