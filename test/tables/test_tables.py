import io
import os
import random

import numpy as np
import pytest

from mb_dynamics.tables import reading
from mb_dynamics.tables.agreement import RateCheck
from mb_dynamics.tables.rates import with_rates
from mb_dynamics.tables.reading import Chunk, Table
from mb_dynamics.tables.writing import write_header

KNOWN = {"x": "m", "x_vel": "m/s", "hip": "rad", "hip_acc": "rad/s^2", "hip_effort": "N m"}
CLEAN = "t,x,x_vel\n0,0.25,-1.5\n0.5,1.125,2\n"
RATES = {"x_vel": ("x", 1), "x_acc": ("x", 2)}


@pytest.fixture
def read(tmp_path):
    def run(text, names=("t", "x", "x_vel"), encoding="utf-8", rates=None, known=KNOWN):
        (tmp_path / "m.csv").write_bytes(text.encode(encoding))
        with Table(str(tmp_path / "m.csv"), known) as table:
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
        pytest.param("t,x,x_vel\n" + "0" * 2**20, "m.csv:2: the line has over", id="endless"),
    ],
)
def test_an_ambiguous_table_is_refused_with_row_and_cause(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


@pytest.mark.parametrize("cells_per_chunk", [1, 5, 13, 1000])
def test_rates_are_exact_for_a_quartic_at_uneven_steps(read, monkeypatch, cells_per_chunk):
    monkeypatch.setattr(reading, "_CELLS_PER_CHUNK", cells_per_chunk)
    t = np.cumsum(np.random.default_rng(0).uniform(0.02, 0.1, 23))
    text = "t,x\n" + "".join(f"{time},{time**4 - time}\n" for time in t.tolist())
    expected = np.column_stack([t, t**4 - t, 4 * t**3 - 1, 12 * t**2])
    np.testing.assert_allclose(read(text, ["t", "x"], rates=RATES), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("0,0\n1,0", "three rows"),
        ("0,0\n1,0\n1,0", "m.csv:4: t does not increase"),
        ("0,3\n1,3.1\n2,-3.1", "m.csv:4: hip jumps by more than π"),
    ],
)
def test_what_cannot_be_differentiated_is_refused(read, rows, message):
    with pytest.raises(ValueError, match=message):
        read(f"t,hip\n{rows}", ["t", "hip"], rates={"hip_vel": ("hip", 1)})


def disagreements(t, x, rate):
    """Beside a column that is at rest but for noise, and in chunks of seven rows."""
    columns = {"t": t, "x": x, "x_vel": rate, "z": 1 + 0 * t, "z_vel": 1e-17 + 0 * t}
    agreement = RateCheck({"x_vel": "x", "z_vel": "z"})
    for start in range(0, len(t), 7):
        part = {name: column[start : start + 7] for name, column in columns.items()}
        agreement.add(Chunk([0] * len(part["t"]), part))
    return list(agreement.disagreements())


@pytest.mark.parametrize("rows", [6, 12, 40, 2000])
def test_true_rates_agree_however_coarse_or_noisy(rows):
    t, noise = np.linspace(0, 2, rows), np.random.default_rng(0).normal(0, 0.01, (2, rows))
    x, rate = np.sin(5 * t), 5 * np.cos(5 * t)
    assert not disagreements(t, x, rate)
    assert not disagreements(t, x.round(2), rate)
    assert not disagreements(t, x + noise[0], rate + 30 * noise[1])
    assert not disagreements(t, np.abs(t - 0.9), np.sign(t - 0.9))


@pytest.mark.parametrize(
    ("factor", "message"),
    [(-1, "-1 times"), (1e3, "0.001 times"), (1e-3, "1e+03 times"), (1.25, "0.8 t"), (0, "is 0")],
)
def test_a_wrong_factor_in_a_rate_is_named(factor, message):
    t = np.linspace(0, 2, 400)
    (found,) = disagreements(t, np.sin(5 * t).round(4), factor * 5 * np.cos(5 * t))
    assert message in found


def test_a_name_stays_text_for_a_spreadsheet_and_reads_back(read):
    file, name = io.StringIO(), '=SUM(1,"a")'
    write_header(file, ["t", name])
    assert file.getvalue().startswith("t,\"'=SUM")
    assert read(file.getvalue() + "0,7\n", [name], known={name: "m"}) == [[7]]


@pytest.mark.filterwarnings("error")
def test_a_damaged_table_is_read_or_refused_by_name(read):
    chance, outcomes = random.Random(0), []
    for _ in range(250 * int(os.environ.get("MB_DYNAMICS_SEEDS", 4))):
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
