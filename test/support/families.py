"""Families of mechanisms: a few known ones with free dimensions, and seeded random ones."""

from functools import cache
from itertools import count, pairwise

import numpy as np
from scipy.spatial.transform import Rotation

from support.designs import Body, Design, X, Y, Z, normal_to, unit
from support.oracle import Oracle


def four_bar(crank=0.1, coupler=0.35, rocker=0.3, ground=0.4, angle=1.0):
    """In the x-z plane, with the crank at `angle` above x and the coupler's end above."""
    design = Design()
    start, end = crank * (np.cos(angle) * X + np.sin(angle) * Z), ground * X
    corner = _apex(start, end, coupler, rocker, -Y)
    design.rod("crank", 0 * X, start)
    design.rod("coupler", start, corner)
    design.rod("rocker", corner, end)
    design.drive("revolute", "base", "crank", 0 * X, -Y, name="crank_pin")
    design.join("revolute", "crank", "coupler", start, -Y, name="coupler_pin")
    design.join("revolute", "base", "rocker", end, -Y, name="rocker_pin")
    design.join("revolute", "coupler", "rocker", corner, -Y, name="corner")
    return design


def delta(arms=(0.35, 0.35, 0.35), ball_joints=False):
    """With one limb for each arm length, and the platform 0.75 m below the base."""
    design = Design(task=("platform", -0.75 * Z, "x y z"))
    design.bodies["platform"] = Body(1.1, -0.75 * Z, np.diag([1e-3, 1e-3, 2e-3]))
    for limb, arm in enumerate(arms):
        out, across, _ = Rotation.from_rotvec(2 * np.pi * limb / len(arms) * Z).as_matrix().T
        shoulder, wrist = 0.2 * out, 0.045 * out - 0.75 * Z
        elbow = _apex(shoulder, wrist, arm, 0.8, -across)
        top = design.rod(f"arm{limb}", shoulder, elbow, 1.4, 0.03)
        design.drive("revolute", "base", top, shoulder, across)
        bottom, side = "platform", 0.05 * across
        if not ball_joints:
            bar = design.rod(f"elbow{limb}", elbow - side, elbow + side, 0.06)
            design.join("revolute", top, bar, elbow, across)
            top, bottom = bar, design.rod(f"wrist{limb}", wrist - side, wrist + side, 0.05)
            design.join("revolute", bottom, "platform", wrist, across)
        kind = "spherical" if ball_joints else "revolute"
        axis = wrist - elbow if ball_joints else np.cross(across, wrist - elbow)
        for name, offset in ((f"rod{limb}a", side), (f"rod{limb}b", -side)):
            design.rod(name, elbow + offset, wrist + offset, 0.14)
            design.join(kind, top, name, elbow + offset, axis)
            design.join(kind, name, bottom, wrist + offset, axis)
    return design


def par4(ball_joints=False):
    """Four limbs on two bars, which two links join in a parallelogram that turns the tool."""
    design, middle = Design(task=("link0", 0.05 * X - 0.7 * Z, "x y z yaw")), -0.7 * Z
    for bar, y in (("bar0", 0.05 * Y), ("bar1", -0.05 * Y)):
        design.rod(bar, middle + y - 0.1 * X, middle + y + 0.1 * X)
    for link, x in (("link0", 0.05 * X), ("link1", -0.05 * X)):
        design.rod(link, middle + x + 0.05 * Y, middle + x - 0.05 * Y, 0.1)
        design.join("revolute", "bar0", link, middle + x + 0.05 * Y)
        design.join("revolute", link, "bar1", middle + x - 0.05 * Y)
    for limb in range(4):
        out, across, _ = Rotation.from_rotvec(np.pi / 4 * (2 * limb + 1) * Z).as_matrix().T
        wrist = middle + np.sign(out) * [0.1, 0.06, 0.0]
        shoulder = wrist - middle + 0.17 * out
        elbow = _apex(shoulder, wrist, 0.35, 0.8, -across)
        arm = design.rod(f"arm{limb}", shoulder, elbow, 1.1, 0.03)
        design.drive("revolute", "base", arm, shoulder, across)
        swing = unit(np.cross(across, wrist - elbow))
        top = ("spherical", wrist - elbow, None) if ball_joints else ("universal", across, swing)
        for name, offset in ((f"rod{limb}a", 0.05 * across), (f"rod{limb}b", -0.05 * across)):
            design.rod(name, elbow + offset, wrist + offset, 0.12)
            design.join(top[0], arm, name, elbow + offset, *top[1:])
            design.join("spherical", name, f"bar{limb // 2}", wrist + offset, wrist - elbow)
    return design


def five_bar(tip="spherical"):
    """In the x-z plane. A ball at the tip leaves it one redundant constraint, and a hinge three."""
    design, foot = Design(), 0.02 * X - 0.35 * Z
    for name, side in (("right", 1), ("left", -1)):
        hip = 0.1 * side * X
        knee = _apex(hip, foot, 0.2, 0.3, -side * Y)
        design.drive("revolute", "base", design.rod(f"{name}_arm", hip, knee), hip, Y)
        design.join("revolute", f"{name}_arm", design.rod(name, knee, foot), knee, Y)
    design.join(tip, "right", "left", foot, Y)
    return design


def three_upu(shift=(0.0, 0.0)):
    """Its legs are nearly parallel, which is close to a constraint singularity."""
    design, center = Design(), np.array([*shift, -0.6])
    design.bodies["platform"] = Body(2.0, center, np.diag([0.02, 0.02, 0.04]))
    for leg, angle in enumerate(np.radians([0, 120, 240])):
        outward = np.array([np.cos(angle), np.sin(angle), 0.0])
        hip, foot, pin = 0.2 * outward, center + 0.15 * outward, np.cross(Z, outward)
        middle, across = (hip + foot) / 2, unit(np.cross(pin, foot - hip))
        tube, rod = design.rod(f"tube{leg}", hip, middle), design.rod(f"rod{leg}", middle, foot)
        design.join("universal", "base", tube, hip, pin, across)
        design.drive("prismatic", tube, rod, middle, foot - hip)
        design.join("universal", rod, "platform", foot, across, pin)
    design.task = "platform", center, "x y z"
    return design


def _apex(start, end, first, second, normal):
    """The corner of a triangle on `start` and `end`, to the left when seen against `normal`."""
    span = np.linalg.norm(end - start)
    along = (first**2 - second**2 + span**2) / (2 * span)
    direction = (end - start) / span
    return start + along * direction + np.sqrt(first**2 - along**2) * np.cross(normal, direction)


def _lump(design, random, near):
    name, mass = f"body{len(design.bodies)}", random.uniform(0.2, 2.0)
    points = random.normal(0.0, 0.1, (5, 3))
    inertia = mass / 5 * ((points**2).sum() * np.eye(3) - points.T @ points)
    design.bodies[name] = Body(mass, near + random.normal(0.0, 0.1, 3), inertia)
    return name


def _direction(random):
    return unit(random.normal(size=3))


def _dyads(random, spherical):
    """Cranks, and pairs of links that each close a loop, on a plane or a sphere."""
    design, normal = Design(), _direction(random)

    def hinge():
        point = random.normal(0.0, 0.4, 3)
        return point, point if spherical else normal

    for _ in range(random.integers(1, 3)):
        point, axis = hinge()
        design.drive("revolute", "base", _lump(design, random, point), point, axis)
    for _ in range(random.integers(1, 4)):
        older = list(design.bodies)
        ends = older[-1], str(random.choice(["base", *older[:-1]]))
        chain = [ends[0], _lump(design, random, 0 * X), _lump(design, random, 0 * X), ends[1]]
        sliding = -1 if spherical else random.integers(6)
        for index, bodies in enumerate(pairwise(chain)):
            point, axis = hinge()
            if index == sliding:
                design.join("prismatic", *bodies, point, np.cross(normal, _direction(random)))
            else:
                design.join("revolute", *bodies, point, axis)
    return design


def _spatial_loop(random):
    """One loop with six passive freedoms, from every kind of pair."""
    freedoms = {"revolute": 1, "prismatic": 1, "universal": 2, "spherical": 3, "planar": 3}
    design, kinds = Design(), ["fixed"] * random.integers(2)
    while (left := 6 - sum(freedoms.get(kind, 0) for kind in kinds)) > 0:
        kinds.append(str(random.choice([kind for kind, n in freedoms.items() if n <= left])))
    kinds += ["driven"] * random.integers(1, 4)
    random.shuffle(kinds)
    chain = ["base", *(_lump(design, random, 0 * X) for _ in kinds[1:]), "base"]
    for kind, bodies in zip(kinds, pairwise(chain), strict=True):
        point, axis = random.normal(0.0, 0.4, 3), _direction(random)
        if kind == "driven":
            design.drive(str(random.choice(["revolute", "prismatic"])), *bodies, point, axis)
        else:
            design.join(
                kind, *bodies, point, axis, normal_to(axis) if kind == "universal" else None
            )
    return design


def _platform(random):
    """Six legs, each a telescope or a crank with a rod."""
    design = Design()
    platform = _lump(design, random, 0.6 * Z)
    telescopes = random.integers(3) * 3
    for leg in range(6):
        out, across, _ = Rotation.from_rotvec(np.pi / 3 * leg * Z).as_matrix().T
        twist = 0.15 * (-1) ** leg * across
        foot = 0.5 * out + twist + random.normal(0.0, 0.03, 3)
        top = 0.3 * out - twist + 0.6 * Z + random.normal(0.0, 0.03, 3)
        lower, upper = _lump(design, random, foot), _lump(design, random, top)
        across = unit(np.cross(top - foot, out))
        inner = unit(np.cross(across, top - foot))
        if leg < telescopes:
            design.join("universal", "base", lower, foot, across, inner)
            design.drive("prismatic", lower, upper, foot, top - foot)
        else:
            design.drive("revolute", "base", lower, foot - 0.3 * out, across)
            design.join("universal", lower, upper, foot, across, inner)
        design.join("spherical", upper, platform, top, top - foot)
    design.task = platform, 0.7 * Z, "x y z roll pitch yaw"
    return design


FAMILIES = {
    "planar": lambda random: _dyads(random, spherical=False),
    "spherical": lambda random: _dyads(random, spherical=True),
    "spatial": _spatial_loop,
    "platform": _platform,
}


@cache
def random_design(family, seed):
    """The first of its seeded candidates that Pinocchio finds clear of singularities."""
    for attempt in count():
        random = np.random.default_rng([seed, attempt])
        design = FAMILIES[family](random)
        design.gravity = 9.81 * _direction(random)
        design.task = design.task or (list(design.bodies)[-1], random.normal(0.0, 0.3, 3), "")
        for name in design.actuators:
            design.actuators[name] = f'gear_ratio="{random.integers(1, 30)}" rotor_inertia="1e-4"'
        # Not so many that they would leave a loop nothing to cut.
        for pair in random.permutation(design.pairs)[:2]:
            if pair.kind in ("revolute", "prismatic"):
                pair.extras = f'<dynamics damping="{random.uniform():.2f}" friction="0.3"/>'
                design.springs[pair.name] = 1.5, 0.2
        if Oracle(design).conditioning() > 0.06:
            return design
    return None
