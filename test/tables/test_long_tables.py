"""Blocks of plain numbers are parsed apart from other rows. No result may tell the two apart."""

import io

import numpy as np
import pytest

from mb_dynamics.tables import reading
from mb_dynamics.tables.writing import write_rows

NAMES, ROWS, MIDDLE = ["t", "x"], 400, 250
TABLE = np.column_stack([np.arange(ROWS) / 8, np.random.default_rng(0).normal(size=ROWS) ** 9])


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "_CELLS_PER_CHUNK", 100)

    def run(lines, ending="\n"):
        (tmp_path / "m.csv").write_text("\n".join(lines) + ending)
        try:
            with reading.Table(str(tmp_path / "m.csv"), {"x": "m"}) as table:
                rows = reading.joined(table.chunks(NAMES))
                return rows.lines, rows.stack(NAMES).tolist(), table.cut_line
        except ValueError as error:
            return str(error)

    return run


def lines_of(separator=","):
    return [separator.join(map(str, row)) for row in (NAMES, *TABLE.tolist())]


@pytest.mark.parametrize("separator", [",", ";", "\t", " ", ", "])
def test_every_digit_is_read(read, separator):
    assert read(lines_of(separator)) == (list(range(2, ROWS + 2)), TABLE.tolist(), None)


ODD = "", "# a note", "31,+1", "31,.5", "31,007", "31,1 000", "31,1e999", "31,nan", "31", "31,1,5"
ODD += "31,", '31,"1,5"', "31,true", "31,[1]", "31,123456789012345678901234567890", "t,x"


@pytest.mark.parametrize("odd", ODD)
@pytest.mark.parametrize("row", [MIDDLE, ROWS])
def test_an_odd_row_among_plain_ones_is_taken_as_it_is_row_by_row(read, monkeypatch, odd, row):
    lines, plain, parsed = lines_of(), reading.plain_numbers, []
    lines[row] = odd
    monkeypatch.setattr(reading, "plain_numbers", lambda *a: parsed.append(a) or plain(*a))
    in_blocks = read(lines, "")
    assert len(parsed) > 3
    monkeypatch.setattr(reading, "plain_numbers", lambda *_: None)
    assert in_blocks == read(lines, "")


def test_written_numbers_read_back_exactly():
    rows = np.vstack([TABLE, [1e-320, -1e308], [1e22, 1e-7], [np.nan, 0.0]])
    write_rows(file := io.StringIO(), rows)
    write_rows(file, rows[:0])
    np.testing.assert_array_equal(np.loadtxt(io.StringIO(file.getvalue()), delimiter=","), rows)
    assert file.getvalue().count("\n") == len(rows)
