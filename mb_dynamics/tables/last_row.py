"""Tells whether a file that lacks its last line ending was cut off in the middle of a number."""

from collections.abc import Sequence

import numpy as np

from mb_dynamics.tables.layout import number_or_nan

RECENT_ROWS = 10
_FEWEST_ROWS = 5
# Cells with fewer digits were typed, and their lengths say nothing.
_COMPUTED_DIGITS = 4
_OFF_TREND = 4.0


def is_cut_off(column: Sequence[str]) -> bool:
    """`column` has the last cells of the file's last column."""
    *earlier, last = (cell.strip() for cell in column)
    values = np.array([number_or_nan(cell) for cell in column])
    if np.isnan(values[-1]):
        return not np.isnan(number_or_nan(last.rstrip("\0") + "0"))
    *digits, own_digits = (sum(map(str.isdigit, cell)) for cell in column)
    if len(earlier) < _FEWEST_ROWS or max(digits) < _COMPUTED_DIGITS:
        return False
    *decimals, own_decimals = (len(c.replace(",", ".").partition(".")[2]) for c in (*earlier, last))
    if len(set(decimals)) == 1 and any(cell.endswith("0") for cell in earlier) and decimals[0] > 1:
        return own_decimals < decimals[0]  # The format has fixed decimals.
    # A shorter number may be a round one. If it continues the column, it does no harm either way.
    with np.errstate(all="ignore"):
        *usual, own = np.abs(np.diff(values, 3))
    return own_digits < max(digits) and not own <= _OFF_TREND * max(usual)
