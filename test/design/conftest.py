import numpy as np
import pytest

import mb_dynamics as mb


@pytest.fixture
def five_bar():
    design = mb.Design("five_bar")
    d = design.dimensions(gap=0.2, arm=0.25, forearm=0.4)
    base = design.link("base")
    for n, x, turn in ((1, d.gap / 2, 1), (2, -d.gap / 2, -1)):
        arm, forearm = (
            design.link(
                f"{name}{n}", mb.Cylinder.between((0, 0, 0), (0, end, 0), 0.01, density=2700)
            )
            for name, end in (("arm", d.arm), ("forearm", d.forearm))
        )
        design.joint(f"motor{n}", base.at(x), arm, axis="z", effort=20, velocity=10)
        design.joint(f"elbow{n}", arm.at(y=d.arm), forearm, axis="z")
        design.actuator(f"motor{n}", gear_ratio=10, rotor_inertia=1e-5)
        design.home(**{f"motor{n}": -turn * np.pi / 4, f"elbow{n}": turn * np.pi / 2})
    tips = [design[f"forearm{n}"].at(y=d.forearm) for n in (1, 2)]
    design.joint("tip", *tips, axis="z")
    design.joint("mount", tips[0], design.link("tool", mb.Sphere(0.02, mass=0.5)), "fixed")
    design.task("tool", "x y")
    return design
