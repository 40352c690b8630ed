"""The sustainable pace of an arm whose efforts can be worked out by hand."""

import re

import numpy as np
import pytest

import mb_dynamics as mb

#: The arm swings by ±0.02 rad about the level, at 5 Hz, for one period.
TIMES = np.linspace(0, 0.2, 401)
OMEGA, INERTIA, WEIGHT = 10 * np.pi, 2 * 0.5**2 + 100 * 0.001, 2 * 9.81 * 0.5
RMS = np.hypot(WEIGHT, INERTIA * 0.02 * OMEGA**2 / np.sqrt(2))


@pytest.fixture
def rated(geared_arm, tmp_path):
    def write(effort):
        text = geared_arm.read_text().replace('effort="20"', 'effort="40"')
        (tmp_path / "arm.urdf").write_text(
            text.replace("gear_r", f'rated_effort="{effort}" gear_r')
        )
        return tmp_path / "arm.urdf"

    return write


def swing(csv, rows=slice(None)):
    phase = OMEGA * TIMES[rows]
    rates = {
        "hinge_vel": 0.02 * OMEGA * np.sin(phase),
        "hinge_acc": 0.02 * OMEGA**2 * np.cos(phase),
    }
    return csv(t=TIMES[rows], hinge=-0.02 * np.cos(phase), **rates)


#: With a rating of 11 N m, the mean square of the inertial effort must fall to this fraction.
FRACTION = (11**2 - WEIGHT**2) / (RMS**2 - WEIGHT**2)


@pytest.mark.parametrize(
    ("effort", "rows", "paces"),
    [
        (20, slice(None), [300]),
        (20, slice(201), [300]),
        (11, slice(None), [300 * FRACTION**0.25, 300 * FRACTION]),
    ],
)
def test_the_pace_is_what_the_rated_effort_allows(report, rated, csv, effort, rows, paces):
    page = report(rated(effort), swing(csv, rows))
    assert page.numbers("Continuous duty", "hinge") == pytest.approx([RMS, effort], rel=2e-3)
    found = re.findall(r"([\d.]+) picks a minute", page.text("motors"))
    assert list(map(float, found)) == pytest.approx(paces, rel=0.01)


def test_a_motor_that_overheats_at_rest_sustains_no_pace(report, rated, csv):
    assert "No pace can be sustained: hinge" in report(rated(9), swing(csv)).text("motors")


@pytest.mark.parametrize("effort", [0, 41, "x"])
def test_a_rating_must_lie_within_the_limit(rated, effort):
    with pytest.raises(mb.DescriptionError, match="rated_effort"):
        mb.load(rated(effort))


def test_a_design_keeps_the_rating(rated):
    design = mb.Design()
    design.attach(rated(11))
    assert design.build().limits["hinge"].rated_effort == 11
