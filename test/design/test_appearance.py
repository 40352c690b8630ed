"""The shapes that a loaded robot is drawn with."""

import numpy as np
import pytest

import mb_dynamics as mb
from mb_dynamics.design.appearance import shapes_of
from support import robot_named
from support.snippets import BOB, arm, urdf


def ends_of(rod):
    return [rod.origin.apply(np.array([0, 0, side * rod.length / 2])) for side in (-1, 1)]


def drawn_with(*geometries, material=""):
    visuals = "".join(
        f'<visual><origin xyz="1 2 3"/><geometry>{geometry}</geometry>{material}</visual>'
        for geometry in geometries
    )
    return urdf(arm("hinge", inertial=visuals))


def test_a_links_own_shapes_are_read_with_their_named_colours():
    shapes = shapes_of(robot_named("delta"))
    (rod,) = shapes["rod2a"]
    assert (rod.radius, rod.color) == (0.008, (0.12, 0.12, 0.13, 1.0))
    np.testing.assert_allclose(ends_of(rod), [[0, 0, 0], [0.8, 0, 0]], atol=1e-15)


def test_the_massless_helpers_of_a_robot_with_shapes_are_not_sketched():
    robot = robot_named("delta4")
    shapes = shapes_of(robot)
    bare = [link for link, inertia in robot.mechanism.links.items() if not inertia.mass]
    assert bare
    assert not any(shapes[link] for link in bare)


def test_a_bare_base_is_sketched_between_its_motors(five_bar):
    (rod,) = shapes_of(five_bar.build())["base"]
    np.testing.assert_allclose(ends_of(rod), [[0.1, 0, 0], [-0.1, 0, 0]], atol=1e-15)


def test_each_primitive_is_read():
    red = '<material name="red"><color rgba="1 0 0 1"/></material>'
    text = drawn_with('<box size="1 2 3"/>', '<sphere radius="4"/>', material=red)
    placed = {"xyz": (1, 2, 3), "color": (1, 0, 0)}
    assert shapes_of(mb.load(text))["hinge_link"] == [
        mb.Box((1, 2, 3), **placed),
        mb.Sphere(4, **placed),
    ]


@pytest.mark.parametrize("name", ["../meshes/a.stl", "package://kit/meshes/a.stl", "file://{}"])
def test_a_mesh_is_found_from_its_description(name, tmp_path):
    mesh, path = tmp_path / "kit/meshes/a.stl", tmp_path / "kit/urdf/robot.urdf"
    for file in (mesh, path):
        file.parent.mkdir(parents=True)
        file.write_text(drawn_with(f'<mesh filename="{name.format(mesh)}" scale="2 -2 3"/>'))
    (shape,) = shapes_of(mb.load(path))["hinge_link"]
    assert mesh.samefile(shape.filename)
    assert shape.scale == (2, -2, 3)


@pytest.mark.parametrize("geometry", ['<mesh filename="gone.stl"/>', '<box size="1"/>', "<cone/>"])
def test_a_link_that_cannot_be_drawn_is_sketched(geometry):
    sketch = shapes_of(mb.load(drawn_with()))["hinge_link"]
    assert sketch
    assert shapes_of(mb.load(drawn_with(geometry)))["hinge_link"] == sketch


def test_a_sketch_reaches_from_a_links_joint_to_its_loop():
    rod, pin = shapes_of(robot_named("five_bar/"))["forearm1"]
    np.testing.assert_allclose(ends_of(rod), [[0, 0, 0], [0.32, 0, 0]], atol=1e-15)
    np.testing.assert_allclose(np.abs(pin.origin.rotation[:, 2]), [0, 1, 0], atol=1e-15)


@pytest.mark.parametrize("name", ["stewart/", "four_bar/", "triple_pendulum/", "irsbot2/"])
def test_every_link_with_mass_is_drawn(name):
    robot = robot_named(name)
    shapes = shapes_of(robot)
    assert all(shapes[link] for link, inertia in robot.mechanism.links.items() if inertia.mass)


def test_short_links_on_a_wide_base_are_no_hairlines():
    short = BOB.replace("0.5 0 0", "0.1 0 0")
    robot = mb.load(urdf(arm("a", inertial=short), arm("b", xyz="2 0 0", inertial=short)))
    assert min(shape.radius for shape in shapes_of(robot)["a_link"]) == pytest.approx(0.008)
