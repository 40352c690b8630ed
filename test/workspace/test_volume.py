"""`Workspace.volume` against closed forms, for workspaces that the grid cannot resolve."""

import re
from functools import cache

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import mb_dynamics as mb
from mb_dynamics.cli.recordings import read_history
from mb_dynamics.report.workspace import workspace
from mb_dynamics.workspace import sampling
from support.designs import X, Y, Z, words
from support.snippets import arm, two_link_arm, urdf
from support.sweeps import seeds

TILTED = Rotation.from_euler("xyz", [0.5, 0.7, 0.3]).as_matrix()


def chain(coordinates, *joints):
    """A serial robot. A joint is its type, its axis, its offset along x, and its limits."""
    parts, parent, settings = [], "base", ""
    for name, (kind, axis, offset, limits) in zip("abcd", joints, strict=False):
        limit = '<limit lower="{}" upper="{}" effort="99" velocity="9"/>'.format(*limits)
        text = arm(name, parent, limit, kind, f"{offset} 0 0")
        parts.append(text.replace('"0 1 0"', f'"{words(axis)}"'))
        parent, settings = f"{name}_link", f'{settings}<actuator joint="{name}"/>'
    task = f'<task link="{parent}" coordinates="{coordinates}"/>'
    return mb.load(urdf(*parts, settings=settings + task))


@cache
def shell(thickness, turn=4.0):
    """From the radius 1 outward, between the latitudes ±1.2."""
    hinges = ("revolute", Z, 0, (-turn, turn)), ("revolute", Y, 0, (-1.2, 1.2))
    return chain("x y z", *hinges, ("prismatic", X, 1, (0, thickness)))


def shell_volume(thickness, turn=np.pi):
    return 4 / 3 * turn * ((1 + thickness) ** 3 - 1) * np.sin(1.2)


@cache
def slab(*widths):
    sliders = (
        ("prismatic", a, 0, (-0.2 * w, 0.8 * w)) for a, w in zip(TILTED, widths, strict=True)
    )
    return chain("x y z", *sliders)


def assert_volume(expected, robot, ranges=None, points=None):
    assert mb.Workspace(robot, ranges, points=points).volume == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("points", [None, 2])
def test_a_thin_shell(points):
    assert_volume(shell_volume(0.09), shell(0.09), points=points)


@pytest.mark.parametrize(
    ("ranges", "points", "expected"),
    [
        ({"z": 0.0}, 3, np.pi * (1.09**2 - 1)),
        ({"z": 0.0, "y": 0.0}, 2, 0.09),
        # No straight line leads from home to these.
        ({"z": 0.6}, None, np.pi * (1.09**2 - 1)),
        ({"z": 0.6, "y": 0.0}, None, np.sqrt(1.09**2 - 0.36) - 0.8),
        ({"z": 0.0, "x": (-2, 0), "y": (-2, 0)}, 2, np.pi / 4 * (1.09**2 - 1)),
    ],
)
def test_annuli_and_segments_cut_from_a_shell(ranges, expected, points):
    assert_volume(expected, shell(0.09), ranges, points)


@pytest.mark.parametrize("widths", [(1, 0.5, 1e-3), (1, 3e-3, 3e-3)])
def test_a_thin_slab_or_rod_at_an_angle(widths):
    assert_volume(np.prod(widths), slab(*widths), points=4)


def test_a_strip_and_a_segment_cut_from_a_slab():
    robot, box = slab(10, 10, 1e-3), {"x": (-0.3, 0.3), "y": (-0.2, 0.2)}
    height = 1e-3 / abs(TILTED[2, 2])
    assert_volume(0.6 * 0.4 * height, robot, box, points=5)
    assert_volume(0.6 * height, robot, box | {"y": 0.0})
    assert_volume(height, robot, {"x": 0.1, "y": -0.2})


def test_an_annulus_between_two_type_1_singularities():
    short = two_link_arm().replace('"tool"/><origin xyz="1 0 0"', '"tool"/><origin xyz="0.05 0 0"')
    assert_volume(4 * np.pi * 0.05, mb.load(short), points=5)


@pytest.mark.parametrize("seed", seeds(0))
def test_random_shells_and_slabs(seed):
    random = np.random.default_rng(seed)
    thickness, turn = 10 ** random.uniform(-2, 0), random.uniform(0.1, 3.1)
    widths, points = 10 ** random.uniform(-4, 0.5, 3), int(random.integers(2, 22))
    assert_volume(shell_volume(thickness, turn), shell(thickness, turn), points=points)
    assert_volume(np.prod(widths), slab(*widths), points=points)


def test_a_volume_that_cannot_be_found_is_refused(monkeypatch):
    endless = mb.Workspace(chain("x", ("prismatic", X, 0, (-1, 1e9))))
    with pytest.raises(mb.DescriptionError, match="no end in sight along x"):
        _ = endless.volume
    assert_volume(6, endless.robot, {"x": (-5, 5)})
    monkeypatch.setattr(sampling, "_MAX_SAMPLES", 5000)
    with pytest.raises(mb.DescriptionError, match="too thin"):
        _ = mb.Workspace(shell(0.09), points=2).volume


def test_the_report_has_the_volume_and_the_extent_of_a_thin_shell(tmp_path):
    (robot := tmp_path / "shell.urdf").write_text(shell(0.09).urdf)
    (motion := tmp_path / "motion.csv").write_text(
        "t,x,y,z\n" + "".join(f"{t},1.02,0,0\n" for t in np.arange(20) / 10)
    )
    section = workspace(read_history(mb.load(robot), str(motion)))
    extent = " ".join(section.contents[1].itertext()).replace("−", "-")
    volume = float(re.search(r"volume about (\S+)", extent)[1])
    assert volume == pytest.approx(shell_volume(0.09), rel=0.05)
    assert float(re.search(r" x (-?[\d.]+)", extent)[1]) == pytest.approx(-1.09, abs=0.03)
