"""Named dimensions, in Python and as xacro arguments."""

import json
import math

import numpy as np
import pytest

import mb_dynamics as mb
from mb_dynamics.cli.main import main
from support.sameness import numbers_of, pose_of


def crooked(d, design):
    """Dimensions in angles that are combined and inverted, in weights and in settings."""
    block = mb.Box((d.e, 0.1, 0.2), xyz=(d.e / 2, 0, 0), rpy=(d.tilt, 0.2, 0), density=d.rho)
    reach = np.array([1.0, -2.0, 0.5]) * np.hypot(d.e, 0.1) - (-d.e) ** 2
    rod = mb.Cylinder.between((0, d.e, 0), reach, 0.01, mass=2 ** -np.cos(d.tilt))
    base, arm = design.link("base"), design.link("arm", block, rod, mb.Payload(0.5, (0, 0, 1)))
    start = base.at(d.e, pitch=d.tilt).at(y=0.1 - (d.e - 1), roll=0.3, yaw=-d.tilt)
    end = arm.at(0.1, d.e / (2 * d.e + 1), roll=d.tilt, pitch=np.pi / 2)
    design.joint("hinge", start, end, axis="z", lower=-d.rho, upper=d.rho, damping=abs(d.tilt))
    design.actuator("hinge", gear_ratio=d.rho / 100)
    design.home(hinge=np.arctan2(d.e, 1))
    design.place(z=d.e, yaw=d.tilt)
    return design


@pytest.mark.parametrize("tilt", [0.0, -0.7, np.pi / 2])
def test_a_changed_dimension_gives_what_its_number_would_have(tilt, tmp_path):
    values = {"e": 0.45, "tilt": tilt, "rho": 900}
    design = mb.Design()
    crooked(design.dimensions(e=0.3, tilt=0.4, rho=500), design).save(tmp_path / "it.xacro")
    changed = design.build(**values)
    assert numbers_of(mb.load(tmp_path / "it.xacro", arguments=values)) == numbers_of(changed)

    direct = crooked(type("Plain", (), values), mb.Design()).build()
    np.testing.assert_allclose(
        *(pose_of(robot, "arm", robot.home) for robot in (changed, direct)), atol=1e-14
    )
    found, expected = (robot.mechanism.links["arm"] for robot in (changed, direct))
    for name in ("mass", "center", "rotational"):
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), atol=1e-14)


def test_a_sweep_leaves_the_design_as_it_was(five_bar):
    def arm_mass(**values):
        return five_bar.build(**values).mechanism.links["arm1"].mass

    per_metre = 2700 * np.pi * 0.01**2
    assert arm_mass(arm=np.float64(0.3)) == pytest.approx(0.3 * per_metre)
    assert arm_mass() == pytest.approx(0.25 * per_metre)
    assert dict(five_bar.dimensions(arm=0.2)) == {"gap": 0.2, "arm": 0.2, "forearm": 0.4}
    assert arm_mass() == pytest.approx(0.2 * per_metre)


def test_a_misspelt_change_is_not_passed_over(five_bar):
    five_bar.dimensions(forarm=0.5)
    with pytest.warns(mb.DescriptionWarning, match="nothing depends on the dimensions forarm$"):
        five_bar.build()


def test_the_commands_take_a_dimension_as_an_argument(five_bar, tmp_path, capsys):
    five_bar.save(path := tmp_path / "five_bar.urdf.xacro")
    assert not main(["check", str(path), "--json", "--arg", "gap=0.3"])
    assert json.loads(capsys.readouterr().out)["warnings"] == []
    assert main(["check", str(path), "--arg", "gap=3"])
    assert "cannot close" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("values", "message"),
    [({"r": -0.1}, "radius of a sphere of .?bob.?, r, must be positive"), ({"m": -1}, "mass of")],
)
def test_an_impossible_value_is_refused_in_python_and_in_xacro(values, message, tmp_path):
    design = mb.Design()
    d = design.dimensions(r=0.1, m=1)
    design.joint(
        "hinge", design.link("base"), design.link("bob", *[mb.Sphere(d.r, mass=d.m)] * 2), axis="x"
    )
    design.save(tmp_path / "it.xacro")
    assert design.build(m=0).mechanism.links["bob"].is_zero
    with pytest.raises(mb.DescriptionError, match=message):
        design.build(**values)
    with pytest.raises(mb.DescriptionError, match=message):
        mb.load(tmp_path / "it.xacro", arguments=values)


def test_a_formula_that_has_no_value_is_named(five_bar):
    five_bar.home(motor1=-np.arccos(five_bar.dimensions().gap))
    with pytest.raises(mb.DescriptionError, match=r"acos\(gap\) is acos\(2\), which is not a"):
        five_bar.build(gap=2)
    five_bar.home(motor1=mb.Design().dimensions(angle=1).angle)
    with pytest.raises(mb.DescriptionError, match="unknown dimension 'angle'"):
        five_bar.build()


@pytest.mark.parametrize(
    "use", [math.cos, float, bool, "{}".format, np.floor, lambda x: x > 1, lambda x: x == 1]
)
def test_a_dimension_never_turns_into_a_fixed_number_unnoticed(use):
    with pytest.raises(TypeError, match=r"numpy's functions|function of a dimension"):
        use(mb.Design().dimensions(arm=1).arm)
