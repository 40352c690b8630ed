import io
import os
import random

import numpy as np
import pytest

from mb_dynamics.tables.rates import with_rates
from mb_dynamics.tables.reading import Table
from mb_dynamics.tables.writing import write_header
from support.sweeps import seeds

KNOWN = {"x": "m", "x_vel": "m/s", "hip": "rad", "hip_acc": "rad/s^2", "hip_effort": "N m"}
CLEAN = "t,x,x_vel\n0,0.25,-1.5\n0.5,1.125,2\n"
SCALED = "0,250,-1.5\n500,1125,2\n"
RATES = {"x_vel": ("x", 1), "x_acc": ("x", 2)}


@pytest.fixture
def read(tmp_path):
    def run(text, names=("t", "x", "x_vel"), encoding="utf-8", rates=None, known=KNOWN, columns=""):
        (tmp_path / "m.csv").write_bytes(text.encode(encoding))
        with Table(str(tmp_path / "m.csv"), known, columns) as table:
            chunks = table.chunks(names)
            chunks = with_rates(table, chunks, rates) if rates else chunks
            return np.vstack([chunk.stack([*names, *(rates or ())]) for chunk in chunks])

    return run


SAVED = {
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "blanks": "# t   x (m) x_vel\n 0 0.25  -1.5\n0.5 1.125 2\n",
    "quoted commas": 't,x,x_vel\n0,"0,25","-1,5"\n"0,5","1,125",2\n',
    "case and time": CLEAN.replace("t,x,x_vel", "Time, X, X Vel"),
    "units": "time [ms],x (mm),x_vel_cm/s\n0,250,-150\n500,1125,200\n",
    "a row of units": "t,x,x_vel\nms,mm,m/s\n0,250,-1.5\n500,1125,2\n",
    "units spelt out": "t,x,x_vel\n# msec,millimeters,metres/s\n0,250,-1.5\n500,1125,2\n",
    "a short row of units": "t,x,x_vel,note\n# ms,mm,m/s\n0,250,-1.5,a\n500,1125,2,b\n",
    "units two lines up": f"ms,mm,m/s\nZeit,Weg,Tempo\nt,x,x_vel\n{SCALED}",
    "units two lines down": f"t,x,x_vel\nZeit,Weg,Tempo\nms,mm,m/s\n{SCALED}",
    "units in a comment": f"# t [ms], x [mm], x_vel [m/s]\nt,x,x_vel\n{SCALED}",
    "units in a later comment": f"t,x,x_vel\n# t: ms; x: mm; x_vel: m/s\n{SCALED}",
    "units in a title": f"Run 7: time in ms, all lengths in mm, speeds in m/s\nt,x,x_vel\n{SCALED}",
    "hours": f"Time in hours\nt,x,x_vel\n0,0.25,-1.5\n{0.5 / 3600},1.125,2\n",
    "a list of units": f"% Units: ms, mm, m/s\n\nt,x,x_vel\n{SCALED}",
    "units in the cells": "Time,x,x_vel\n0 sec,0.25,-1.5\n0.5 sec,1.125,2\n",
    "units of other things": f"# MS Excel, 300 mm in 2 ms, min and max\nCycle [ms]: 2\n{CLEAN}",
    "a clock's format": f"Start (hh:mm:ss.ms) 10:00:00.000\n{CLEAN}",
    "a temperature": "T,x,x_vel,time\n20,0.25,-1.5,0\n21,1.125,2,0.5\n",
    "a temperature with a unit": "T [K],x,x_vel,t\n20,0.25,-1.5,0\n21,1.125,2,0.5\n",
    "a capital T": CLEAN.replace("t,", "T,"),
    "underscores": CLEAN.replace("t,", "__time,"),
    "a time for each channel": (
        "Name;Scope\n\nName;x;Name;x_vel\nSampleTime[ms];500;SampleTime[ms];500\n"
        "Unit;mm;Unit;m/s\n\n0;250;0;-1,5\n500;1125;500;2\n\nEOF\n"
    ),
    "a rule": CLEAN.replace("vel\n", "vel\n-,---,-\n"),
    "title": f"sep=,\nRun 7, x against time\n\n{CLEAN}",
    "comments": f"# recorded today\n# {CLEAN}# the end\n",
    "blank rows": CLEAN.replace("\n", "\r\n,,\r\n \r\n"),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "extra columns": 'note,t,x,x_vel,\n"a, b",0,0.25,\u22121.5,\n,0.5,1.125,2\n',
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_alike_however_it_was_saved(read, form, encoding):
    expected = [[0, 0.25, -1.5], [0.5, 1.125, 2]]
    np.testing.assert_allclose(read(SAVED[form], encoding=encoding), expected, rtol=1e-15)


@pytest.mark.parametrize("rows", [1, 3, 2000])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "cp1252"])
def test_one_special_character_reveals_the_encoding(read, encoding, rows):
    found = read("t,x (µm)\n" + "0,250\n" * rows, ["x"], encoding)
    np.testing.assert_allclose(found, np.full((rows, 1), 250e-6))


@pytest.mark.parametrize("padding", range(8))
def test_utf8_is_recognized_wherever_the_sample_ends(read, padding):
    text = "t,x" + " " * padding + "\n" + "0,\u22121\n" * 5000
    assert (read(text, ["x"]) == -1).all()


def test_a_table_that_starts_as_ascii_is_utf8(read):
    assert read("t,x\n" + "0,1\n" * 50_000 + "0,\u22121\n", ["x"])[-1] == -1


def test_a_pipe_is_read():
    source, sink = os.pipe()
    with open(sink, "wb") as file:
        file.write("t,x (µm)\n0,250\n".encode("cp1252"))
    with open(source), Table(f"/dev/fd/{source}", KNOWN) as table:
        assert next(table.chunks(["x"])).columns["x"] == pytest.approx([250e-6])


def test_degrees_are_converted(read):
    text = "t;hip (°);hip_acc [deg/s²];hip_effort (mN·m)\n0;180;90;500\n"
    found = read(text, ["hip", "hip_acc", "hip_effort"], "cp1252")
    np.testing.assert_allclose(found, [[np.pi, np.pi / 2, 0.5]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t;x;x_vel\n0;1,5;0\n1;1.250;0\n", "m.csv:2: x is '1,5', but on line 3: x is '1.250'"),
        ('t,x,x_vel\n0,"1,250",0\n', "m.csv:2: x is '1,250', whose comma may mark"),
        ("t,x,x_vel\n0,1,5,0\n", "m.csv:2: the row has 4 cells.*decimal marks"),
        ("t,x (deg),x_vel\n0,1,0\n", "x is in 'deg', which is not known to convert to m"),
        ("t,x,x_vel (mm)\n0,1,0\n", "x_vel is in 'mm'"),
        ("t,x,X (mm),x_vel\n0,1,1,0\n", "more than one column x"),
        ("t,x,x_vel\n#N/A,1,0\n", "m.csv:2: t is '#N/A'"),
        ("title\n\nt,x,x_vel\n0,,0\n", "m.csv:4: x is ''"),
        ("t,x,x_vel\n0,1\n1,1,0\n", "m.csv:2: the row has 2 cells"),
        ("t,x,x_vel\n0 ms,1,0\n1 s,1,0\n", "m.csv:3: t is '1 s'"),
        ("Weg in mm\nt,x,x_vel\n0,1,0\n", r"m.csv:1 names the unit 'mm'.*x=x \[mm\]"),
        ("# t in s\n# time in ms\nt,x,x_vel\n0,1,0\n", "m.csv:2 names the unit 'ms'"),
        ("Name,x,Name,x_vel\n0,1,0,0\n1,1,2,0\n", "m.csv:3: the channels differ in time"),
        ("Plot\nZeit,Weg\n0,1\n", 'it has Zeit, Weg.*--columns "NAME=t,NAME=x'),
        pytest.param("t,x,x_vel\n" + "0" * 2**20, "m.csv:2: the line has over", id="endless"),
    ],
)
def test_an_ambiguous_table_is_refused_with_row_and_cause(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("Zeit,Weg 1,v", "Zeit=t [ms],Weg 1=x [mm],v=x_vel [m/s]"),
        ("Zeit (ms),Weg_mm,v[0]", " zeit = t, Weg_mm=x,v[0]=x_vel [m/s]"),
        ('time,"Weg, a=1 (cm)",x_vel (m/s)', "t=t [ms],Weg, a=1 (cm)=x [mm]"),
        ("time,x,x_vel", "t [ms],x [mm],x_vel [m/s]"),
        ("t (ms),x_vel (mm),x (m/s)", "x=x_vel,x_vel=x"),
        ("Zeit in ms, Weg in mm\nZeit,Weg,x_vel (m/s)", "Zeit=t,Weg=x"),
    ],
)
def test_columns_gives_our_names_and_units_to_the_files(read, header, columns):
    found = read(f"{header}\n{SCALED}", columns=columns)
    np.testing.assert_allclose(found, [[0, 0.25, -1.5], [0.5, 1.125, 2]])


def test_a_renamed_column_displaces_one_of_that_name(read):
    assert read("t,x,Zeit\n7,1,2\n", ["t"], columns="Zeit=t") == [[2]]
    assert read("t,x,X\n7,1,2\n", ["x"], columns="x=") == [[2]]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("Zeit=t", "--columns names Zeit, but .*m.csv has the columns t, x, x_vel"),
        ("x=hipp [deg]", "did you mean 'hip'"),
        ("x", "is not THEIRS=OURS"),
        ("x=x [deg]", "x is in 'deg'"),
    ],
)
def test_a_mistake_in_columns_is_named(read, columns, message):
    with pytest.raises(ValueError, match=message):
        read(CLEAN, columns=columns)


@pytest.mark.parametrize("form", ["{!r}", "{:.4f}", "{:.6e}", "{:.8g}"])
@pytest.mark.parametrize("size", [1e-5, 30.0])
def test_a_last_row_is_right_or_left_out_wherever_it_is_cut(read, form, size):
    values = (size * np.sin(1 + np.arange(12) / 50)).tolist()
    *rows, last = (f"{row},0,{form.format(value)}" for row, value in enumerate(values))
    text = "\n".join(["t,x,x_vel", *rows, ""])
    whole = read(text + last)
    assert len(whole) == 12
    for length in range(len(last)):
        found = read(text + last[:length])
        assert len(found) >= 11
        np.testing.assert_allclose(found, whole[: len(found)], rtol=1e-4)
    assert len(read(text + last[:5] + "\0" * 9)) == 11


def test_a_typed_last_row_needs_no_line_ending(read):
    assert len(read("t,x,x_vel" + "\n0,0.25,-12.5" * 8 + "\n1,0,0")) == 9


def test_a_name_stays_text_for_a_spreadsheet_and_reads_back(read):
    file, name = io.StringIO(), '=SUM(1,"a")'
    write_header(file, ["t", name])
    assert file.getvalue().startswith("t,\"'=SUM")
    assert read(file.getvalue() + "0,7\n", [name], known={name: "m"}) == [[7]]


@pytest.mark.filterwarnings("error")
def test_a_damaged_table_is_read_or_refused_by_name(read):
    chance, outcomes = random.Random(0), []
    for _ in range(250 * len(seeds(2))):
        encoding = chance.choice(["utf-8", "utf-16", "utf-16-le"])
        text = list(chance.choice(list(SAVED.values())))
        for _ in range(chance.randint(1, 4)):
            text[chance.randrange(len(text))] = chance.choice(
                ["", *',;."\n\t\0#(e9 µ', "e308", "e-999", "e" + "9" * 20]
            )
        try:
            outcomes.append(np.isfinite(read("".join(text), encoding=encoding)).all())
            read("".join(text) + "9,9,9\n", ["t", "x"], encoding, RATES)
        except ValueError as error:
            outcomes.append("m.csv" in str(error))
    assert all(outcomes)
