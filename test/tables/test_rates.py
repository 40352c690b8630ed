"""Computed rates against closed forms, and given rates against their positions."""

from itertools import pairwise

import numpy as np
import pytest

from mb_dynamics.tables import rates, reading
from mb_dynamics.tables.agreement import checked_rates
from mb_dynamics.tables.angles import unwrapped
from mb_dynamics.tables.rates import AT_END, ERROR, NOISE, with_rates
from mb_dynamics.tables.reading import Table, joined
from support.sweeps import seeds

KNOWN = {"x": "rad", "x_vel": "rad/s", "x_acc": "rad/s^2"}
SEEDS = len(seeds(2))


@pytest.fixture
def read(tmp_path):
    def run(t, *columns):
        """Compute the rates of positions alone, and check any others."""
        names, path = ["t", *KNOWN][: 1 + len(columns)], tmp_path / "m.csv"
        np.savetxt(path, np.column_stack([t, *columns]), "%.17g", header=" ".join(names))
        with Table(str(path), KNOWN) as table:
            chunks = unwrapped(table, table.chunks(names), ["x"])
            if len(columns) == 1:
                return joined(with_rates(table, chunks, {"x_vel": ("x", 1), "x_acc": ("x", 2)}))[1]
            given = ({rate: name} for name, rate in pairwise(names[1:]))
            return joined(checked_rates(table, chunks, ["x"], *given)).columns

    return run


def wave(t, phase=0.0):
    angle = 5 * t + phase
    return 0.2 * np.sin(angle), np.cos(angle), -5 * np.sin(angle)


def stroke(t, phase=0.0):
    """Of minimum jerk, from rest to rest."""
    s = np.clip(t / 0.8 - 0.2 - phase / 50, 0, 1)
    position = 0.3 * np.polynomial.Polynomial([0, 0, 0, 10, -15, 6])
    return tuple(position.deriv(k)(s) / 0.8**k for k in range(3))


def trapezoid(t):
    ramps = [np.maximum(t - corner, 0) for corner in (0.2, 0.4, 0.7, 0.9)]
    terms = np.array([[5 * ramp**2, 10 * ramp, 10.0 * (ramp > 0)] for ramp in ramps])
    return np.tensordot([1, -1, -1, 1], terms, 1)


@pytest.mark.parametrize("cells_per_chunk", [1, 13, 1000])
def test_rates_are_exact_for_a_quartic_at_uneven_steps(read, monkeypatch, cells_per_chunk):
    monkeypatch.setattr(reading, "_CELLS_PER_CHUNK", cells_per_chunk)
    monkeypatch.setattr(rates, "_BLOCK_ROWS", 12)
    monkeypatch.setattr(rates, "_MARGIN", 4)
    t = np.cumsum(np.random.default_rng(0).uniform(0.01, 0.05, 43))
    found = read(t, t**4 - t)
    expected = [t, t**4 - t, 4 * t**3 - 1, 12 * t**2]
    np.testing.assert_allclose([found[name] for name in ("t", *KNOWN)], expected, atol=1e-9)


@pytest.mark.parametrize("step", [0.001, 0.01, 0.025])
@pytest.mark.parametrize("motion", [wave, stroke, trapezoid])
def test_exact_positions_are_not_smoothed_even_if_they_are_round_numbers(read, motion, step):
    t = np.arange(0, 1.3, step)
    x = motion(t)[0].round(12)
    found = read(t, x)
    np.testing.assert_array_equal(found["x"], x)
    quartic = np.convolve(x, [-1, 16, -30, 16, -1], "valid") / 12 / step**2
    np.testing.assert_allclose(found["x_acc"][2:-2], quartic, atol=1e-7)
    assert found[ERROR + "x_acc"][2:-2].max() < 0.05 * np.abs(quartic).max()


def significant(x, digits):
    return np.array([float(f"{value:.{digits}g}") for value in x])


DAMAGE = {
    "decimals": lambda t, x, chance: (t, x.round(4)),
    "significant digits": lambda t, x, chance: (t, significant(x, 4)),
    "float32": lambda t, x, chance: (t, (x + 2).astype(np.float32)),
    "encoder counts": lambda t, x, chance: (t, (np.round(x / 7.67e-5) * 7.67e-5).round(7)),
    "sensor noise": lambda t, x, chance: (t, x + chance.normal(0, 1e-5, len(t))),
    "rounded stamps": lambda t, x, chance: (t.round(3), x),
    "late stamps": lambda t, x, chance: (t + chance.uniform(0, 5e-4, len(t)), x.round(5)),
}


@pytest.mark.parametrize("is_even", [True, False])
@pytest.mark.parametrize("motion", [wave, stroke])
@pytest.mark.parametrize("damage", DAMAGE)
def test_rounded_rows_give_the_acceleration_and_its_error(read, damage, motion, is_even):
    for chance in map(np.random.default_rng, range(SEEDS)):
        t = np.flatnonzero(is_even | (chance.random(1100) < 0.9)) / 900
        x, _, a = motion(t, chance.uniform(0, 6))
        found = read(*DAMAGE[damage](t, x, chance))
        inside, peak = found[AT_END] == 0, np.abs(a).max()
        error = np.abs(found["x_acc"] - a)[inside].max()
        assert inside.mean() > 0.85
        assert error < (0.02 if motion is wave else 0.2) * peak
        assert error < max(1.5 * found[ERROR + "x_acc"][inside].max(), 0.01 * peak)


def test_smoothing_continues_across_blocks(read):
    t = np.arange(25_000) / 1000
    x, _, a = wave(t)
    found = read(t, x.round(4))
    np.testing.assert_array_equal(found["t"], t)
    np.testing.assert_allclose(found["x_acc"][100:-100], a[100:-100], atol=0.08)
    assert not found[AT_END][100:-100].any()


@pytest.mark.parametrize("speed", [1e-4, 2e-3, 0.1002])
def test_a_staircase_of_single_counts_has_no_acceleration(read, speed):
    t = np.arange(1500) / 1000
    assert np.abs(read(t, (speed * t).round(4))["x_acc"][75:-75]).max() < 0.05


def test_a_rounded_motion_stands_still_where_it_rests(read):
    t = np.arange(2000) / 1000
    x, v, _ = stroke(t)
    assert not read(t, x.round(4))["x_vel"][(v == 0) & (np.abs(t - 0.56) > 0.45)].any()


def test_a_jump_is_not_smoothed_but_is_uncertain(read):
    t = np.arange(100) / 1000
    found = read(t, 0.5 * (t > 0.05))
    assert not found[NOISE + "x"].any()
    assert found[ERROR + "x_acc"].max() > np.abs(found["x_acc"]).max()


@pytest.mark.parametrize(
    ("t", "x", "message"),
    [
        ([0, 1], [0, 0], "three rows"),
        ([0, 1, 1], [0, 0, 0], "m.csv:4: t does not increase"),
        ([0, 1, 2], [0, 2, 8], r"m.csv:4: x jumps by more than π.*x=x \[deg\]"),
    ],
)
def test_what_cannot_be_differentiated_is_refused(read, t, x, message):
    with pytest.raises(ValueError, match=message):
        read(t, x)


@pytest.mark.parametrize("lowest", [-np.pi, 0])
@pytest.mark.parametrize("has_rates", [False, True])
def test_a_wrapped_angle_is_unwrapped(read, monkeypatch, lowest, has_rates):
    monkeypatch.setattr(reading, "_CELLS_PER_CHUNK", 10)
    t = np.arange(200) / 100
    x, v, a = 80 * np.array(wave(t))
    found = read(t, (x - lowest) % (2 * np.pi) + lowest, *[v, a] * has_rates)
    np.testing.assert_allclose(found["x"], x, atol=1e-12)


def test_a_long_step_that_the_velocity_allows_is_no_wrap(read):
    assert read([0, 1, 2], [-3, 3, -np.pi], [0, 0, 0])["x"].tolist() == [-3, 3, -np.pi]
    assert read([0, 1], [0, 2 * np.pi], [0, 0])["x"][1] == 2 * np.pi
    assert read([0, 0.05], [0, 6], [120, 120])["x"][1] == 6


@pytest.mark.parametrize("rows", [6, 12, 40, 2000])
def test_true_rates_agree_however_coarse_or_noisy(read, rows):
    t, chance = np.linspace(0, 2, rows), np.random.default_rng(0)
    noise = chance.normal(0, [[0.002], [0.1], [2]], (3, rows))
    tables = [
        (t, *wave(t)),
        (t, *np.round(wave(t), 2)),
        (t, *np.round(np.array(wave(t)) / 100, 3)),
        (t.round(2), *wave(t)),
        (t, *wave(t) + noise),
        (t, *stroke(t)),
        (t, *trapezoid(t)),
        (t, wave(t)[0], *wave(t - 0.004)[1:]),  # rates that lag, as those of a filter do
        (t, np.abs(t % 0.4 - 0.2), np.sign(t % 0.4 - 0.2), 0 * t),
        (np.tile(t, 2), *np.tile(wave(t), 2)),
    ]
    for table in tables:
        np.testing.assert_array_equal(read(*table)["x_acc"], table[3])


@pytest.mark.parametrize("rows", [5, 8, 30, 500])
@pytest.mark.parametrize("step", [0, 0.001, 1])
def test_separate_set_points_contradict_nothing(read, rows, step):
    t = step * np.arange(rows)
    for chance in map(np.random.default_rng, range(5 * SEEDS)):
        x, v, a = chance.uniform(-1, 1, (3, rows))
        for table in ((x, v, a), (0 * x, v, a), (x, 0 * v, 0 * a)):
            np.testing.assert_array_equal(read(t, *table)["x"], table[0])


def test_poses_at_rest_may_be_in_order(read):
    assert len(read(np.arange(50), np.arange(50) / 50, np.zeros(50), np.zeros(50))["t"]) == 50


@pytest.mark.parametrize("rows", [30, 400])
@pytest.mark.parametrize("column", [1, 2])
@pytest.mark.parametrize(
    ("factor", "message"),
    [(-1, "-(1|0.9)"), (1e3, "0.00(1|09)"), (1e-3, "(1|9)"), (1.4, "0.7"), (0, "although")],
)
def test_a_wrong_factor_in_a_rate_is_refused_and_named(read, rows, column, factor, message):
    t = np.linspace(0, 1, rows)
    columns = np.round(wave(t), 5)
    columns[column:] *= factor
    with pytest.raises(ValueError, match=f"{list(KNOWN)[column - 1]} changes {message}"):
        read(t, *columns)


def test_a_rate_that_is_wrong_in_a_few_rows_is_refused_there(read):
    t = np.arange(3000) / 1000
    x, v, a = wave(t)
    v[1250:1262] = 0
    with pytest.raises(ValueError, match=r"m.csv:125\d: x changes although x_vel is 0"):
        read(t, x, v, a)
