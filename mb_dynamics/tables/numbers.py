"""Reads a table's cells as numbers, with a decimal point or a decimal comma."""

import re
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal

import numpy as np

from mb_dynamics.core.arrays import Floats

_PLAIN = str.maketrans(",\u2212", ".-")
_MAY_BE_THOUSANDS = re.compile(r"\s*[-+]?[1-9]\d{0,2},\d{3}\s*")


class Numbers:
    """A file keeps to one decimal mark. With both, one of them may group thousands."""

    def __init__(self, path: str, separator: str, sparse: Collection[str] = ()) -> None:
        self._path, self._sparse = path, sparse
        #: Semicolons are how a spreadsheet makes room for decimal commas.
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
        self._comma_is_decimal |= not all(map(_MAY_BE_THOUSANDS.fullmatch, with_commas))
        if not self._comma_is_decimal:
            raise ValueError(f"{place}, whose comma may mark decimals or thousands; use points")


def exact(cell: str) -> Decimal:
    """Of a cell that `Numbers` has read."""
    text = cell.translate(_PLAIN)
    return Decimal(text) if float(text) else Decimal(0)  # whose exponent may be too long


def _number_or_nan(cell: str) -> float:
    try:
        return float(cell.translate(_PLAIN))
    except ValueError:
        return np.nan
