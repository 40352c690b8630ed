"""Mass properties from shapes."""

import numpy as np
import pytest
import trimesh

import mb_dynamics as mb
from mb_dynamics.design.appearance import shapes_of

PLACED = {"xyz": (0.1, -0.2, 0.3), "rpy": (0.4, 0.5, 0.6), "density": 2700}


def design_of(*contents):
    design = mb.Design()
    design.joint("hinge", design.link("base"), design.link("body", *contents), axis="x")
    return design


def weigh(*contents):
    inertia = design_of(*contents).build().mechanism.links["body"]
    return np.r_[inertia.mass, inertia.center, inertia.rotational.ravel()]


@pytest.mark.parametrize(
    ("shape", "mesh", "error"),
    [
        (mb.Box((0.1, 0.2, 0.4), **PLACED), lambda: trimesh.creation.box((0.1, 0.2, 0.4)), 1e-6),
        (mb.Cylinder(0.1, 0.5, **PLACED), lambda: trimesh.creation.cylinder(0.1, 0.5, 400), 2e-4),
        (mb.Sphere(0.1, **PLACED), lambda: trimesh.creation.icosphere(4, 0.1), 5e-3),
    ],
)
def test_a_primitive_weighs_what_its_mesh_does(shape, mesh, error, tmp_path):
    mesh().export(path := tmp_path / "part.stl")
    np.testing.assert_allclose(weigh(mb.Mesh(path, **PLACED)), weigh(shape), rtol=error, atol=1e-7)


def test_shapes_and_payloads_add_up():
    left = mb.Box((1, 2, 4), xyz=(-0.5, 0, 0), rpy=(np.pi / 2, 0, 0), density=3)
    right = mb.Payload(24, (0.5, 0, 0), (40, 10, 34))
    whole = mb.Box((2, 4, 2), mass=48)
    np.testing.assert_allclose(weigh(left, right, mb.Sphere(9)), weigh(whole), atol=1e-13)


@pytest.mark.parametrize("inside_out", [False, True])
def test_a_mesh_may_be_off_centre_stretched_mirrored_and_inside_out(inside_out, tmp_path):
    mesh = trimesh.creation.box((100, 200, 400)).apply_translation((1000, 2000, 0))
    if inside_out:
        mesh.invert()
    mesh.export(path := tmp_path / "part.obj")
    box = mb.Box((0.2, 0.2, 0.4), xyz=(-2, 2, 0), density=1000)
    found = weigh(mb.Mesh(path, scale=(-2e-3, 1e-3, 1e-3), density=1000))
    np.testing.assert_allclose(found, weigh(box), atol=1e-12)


def test_a_mesh_that_is_not_closed_is_drawn_but_not_weighed(tmp_path):
    box = trimesh.creation.box()
    trimesh.Trimesh(box.vertices, box.faces[1:]).export(path := tmp_path / "open.stl")
    with pytest.raises(mb.DescriptionError, match=r"link 'body': .*open.stl.* not closed"):
        design_of(mb.Mesh(path, density=1))
    assert weigh(mb.Mesh(path), mb.Payload(2.0))[0] == 2.0
    trimesh.Trimesh(box.vertices, [box.faces[0][::-1], *box.faces[1:]]).export(path)
    with pytest.raises(mb.DescriptionError, match="both in and out"):
        design_of(mb.Mesh(path, density=1))
    path.write_text("no mesh")
    with pytest.raises(mb.DescriptionError, match=r"open\.stl"):
        design_of(mb.Mesh(path, density=1))
    with pytest.raises(mb.DescriptionError, match="cannot find the mesh"):
        design_of(mb.Mesh(tmp_path / "gone.stl"))


def test_a_relative_mesh_is_found_from_wherever_the_design_is_saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trimesh.creation.box().export("part.stl")
    design = design_of(mb.Mesh("part.stl", mass=1))
    (tmp_path / "urdf").mkdir()
    monkeypatch.chdir("urdf")
    design.save("robot.urdf")
    saved, again = mb.load("robot.urdf"), mb.Design()
    assert 'filename="../part.stl"' in saved.urdf
    again.attach(saved)
    for robot in (saved, design.build(), again.build()):
        assert (tmp_path / "part.stl").samefile(shapes_of(robot)["body"][0].filename)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: mb.Sphere(-1), "radius must be positive"),
        (lambda: mb.Box((1, 2)), "size must be 3 numbers"),
        (lambda: mb.Cylinder(1, 1, mass=1, density=1), "not both"),
        (lambda: mb.Cylinder.between((1, 1, 1), (1, 1, 1), 0.1), "length must be positive"),
        (lambda: mb.Sphere(1, color=(255, 0, 0)), "from 0 to 1"),
        (lambda: mb.Sphere(1, density=np.inf), "finite"),
        (lambda: mb.Mesh("a.stl", 0), "scale must not be 0"),
    ],
)
def test_an_impossible_shape_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()
