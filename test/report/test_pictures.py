"""Solids, and the GIF."""

import numpy as np
import pytest
from PIL import Image, ImageSequence

import mb_dynamics as mb
from mb_dynamics.report.solids import coarsened, triangles_of

RED = '<material name="red"><color rgba="1 0 0 1"/></material>'


def with_visual(robot, geometry, folder):
    visual = f'<visual><origin xyz="0.5 0 0"/><geometry>{geometry}</geometry>{RED}</visual>'
    path = folder / "drawn.urdf"
    path.write_text(robot.read_text().replace("</inertial>", f"</inertial>{visual}"))
    return path


def area_of(triangles):
    sides = triangles[:, 1:] - triangles[:, :1]
    return np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1).sum() / 2


@pytest.mark.parametrize(
    ("shape", "extent", "area"),
    [
        (mb.Box((1, 2, 3), xyz=(5, 0, 0)), (1, 2, 3), 22),
        (mb.Cylinder(1, 3, xyz=(5, 0, 0), rpy=(0, np.pi / 2, 0)), (3, 2, 2), 8 * np.pi),
        (mb.Sphere(1, xyz=(5, 0, 0)), (2, 2, 2), 4 * np.pi),
    ],
)
def test_a_solid_has_its_place_size_and_surface(shape, extent, area):
    triangles = triangles_of(shape)
    assert triangles.mean(axis=(0, 1)) == pytest.approx([5, 0, 0], abs=1e-9)
    assert np.ptp(triangles, axis=(0, 1)) == pytest.approx(extent, rel=0.03)
    assert area_of(triangles) == pytest.approx(area, rel=0.03)


def test_a_fine_mesh_is_coarsened_and_keeps_its_shape():
    trimesh = pytest.importorskip("trimesh")
    coarse = coarsened(np.array(trimesh.creation.icosphere(5).triangles), 2000)
    assert 1000 < len(coarse) <= 2000
    assert np.linalg.norm(coarse, axis=2) == pytest.approx(1, abs=0.01)
    assert area_of(coarse) == pytest.approx(4 * np.pi, rel=0.05)


def test_a_damaged_mesh_is_sketched_and_named(report, geared_arm, tmp_path):
    (tmp_path / "arm.stl").write_text("solid nothing")
    page = report(with_visual(geared_arm, '<mesh filename="arm.stl"/>', tmp_path))
    assert "'arm' is drawn as a sketch" in page.cautions


def test_the_gif_shows_the_motion_from_the_view_asked_for(run, geared_arm, csv, tmp_path):
    robot = with_visual(geared_arm, '<sphere radius="0.05"/>', tmp_path)
    times = np.linspace(0, 1, 101)
    motion = csv(t=times, hinge=1.5 * times, hinge_vel=1.5, hinge_acc=0)
    assert run("report", robot, motion, "--view=-90,0", "-o", tmp_path / "arm.gif")[0] == 0

    centers, milliseconds = [], 0
    with Image.open(tmp_path / "arm.gif") as gif:
        for frame in ImageSequence.Iterator(gif):
            red, green, _ = np.asarray(frame.convert("RGB"), dtype=int).T
            centers.append(np.argwhere(red - green > 80).mean(axis=0))
            milliseconds += frame.info["duration"]
    assert milliseconds == pytest.approx(2500, abs=40)
    # From the front, the bob rises along a circle, against the clock. Pixels count downwards.
    angles = np.linspace(0, 1.5, len(centers), endpoint=False)
    circle = np.column_stack([np.cos(angles) - 1, -np.sin(angles)])
    moved = np.array(centers) - centers[0]
    radius = moved[-1, 1] / circle[-1, 1]
    assert radius > 200
    assert moved / radius == pytest.approx(circle, abs=0.02)
