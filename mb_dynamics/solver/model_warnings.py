"""Warnings about an assembled mechanism."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress

import numpy as np

from mb_dynamics.core.errors import listing
from mb_dynamics.model.limits import overshoot
from mb_dynamics.solver.assembly import Assembly
from mb_dynamics.solver.freedoms import Freedoms, find_freedoms, joints_in
from mb_dynamics.solver.motors import describe_surplus
from mb_dynamics.solver.system import Configuration, System

_NEGLIGIBLE_REPAIR = 1e-9

RIGID = "the mechanism is rigid: its loops and locks leave it no degree of freedom"
SINGULAR_HOME = (
    "home is a singular pose, from which the loops can move along more than one branch; "
    "give <home> positions that are clear of it"
)


def assembly_warnings(assembly: Assembly) -> Iterator[str]:
    if (repair := assembly.repair) and max(repair.shift, repair.turn) > _NEGLIGIBLE_REPAIR:
        yield (
            f"the geometry looks rounded: as written, the loops close to {assembly.loop_gap:.1g} m "
            f"at home and bind as they move. Frames were moved by up to {repair.shift:.1g} m and "
            f"{repair.turn:.1g} rad, which gives a mobility of {repair.mobility}"
        )
    yield from ambiguities(assembly)


def ambiguities(assembly: Assembly) -> Iterator[str]:
    """Yield each reason why another mechanism, with other efforts, may be meant."""
    trusted = assembly.mechanism.trusted
    if (declined := assembly.declined) and "geometry" not in trusted:
        yield (
            f"the loops bind: moving frames by up to {declined.shift:.1g} m and "
            f"{declined.turn:.1g} rad would give a mobility of {declined.mobility}, but that is "
            "more than rounding. Correct the origins and axes, or write more digits; "
            '--trust geometry or trust=["geometry"] takes them as written'
        )
    if assembly.other_modes and "home" not in trusted:
        yield (
            "the home guess leaves the assembly mode open: at least "
            f"{len(assembly.other_modes) + 1} fit the description. `mb-dynamics check` prints the "
            '<home> lines that select each; --trust home or trust=["home"] takes the first'
        )


def model_warnings(home: Configuration, freedoms: Freedoms) -> Iterator[str]:
    mechanism = home.system.mechanism
    if jammed := describe_jammed(home, freedoms):
        yield jammed
    elif not freedoms.mobility:
        yield RIGID
    elif freedoms.home_is_singular:
        yield SINGULAR_HOME
    if freedoms.uncontrolled.size and mechanism.actuators:
        yield describe_uncontrolled(freedoms)
    if mechanism.presumed:
        yield describe_surplus(freedoms)
    if not home.system.tree.mass[:-1].any():
        yield "no moving link has a mass; add <inertial> elements"
    outside = [
        (joint, position)
        for joint, position in zip(mechanism.moving_joints, home.positions, strict=True)
        if overshoot(position, joint.limits.lower, joint.limits.upper) > 0
    ]
    if outside:
        (joint, position), *others = outside
        yield (
            f"'{joint.name}' is at {position:.4g} at home, outside its limits "
            f"{joint.limits.lower:.4g} to {joint.limits.upper:.4g}"
        ) + (f", as are {listing(other.name for other, _ in others)}" if others else "")


def describe_jammed(home: Configuration, freedoms: Freedoms) -> str:
    """Name the couplings that lock joints which the loops alone let move, if there are any."""
    mechanism, near = home.system.mechanism, freedoms.configuration
    moving = joints_in(near, near.tangents) if freedoms.mobility else []
    still = mechanism.joints_in_loops.difference(moving)
    suspects = [
        coupling
        for coupling in mechanism.couplings
        if still.issuperset(coupling.weights) and sum(map(bool, coupling.weights.values())) > 1
    ]
    if not suspects:
        return ""
    others = tuple(coupling for coupling in mechanism.couplings if coupling not in suspects)
    without = find_freedoms(System(replace(mechanism, couplings=others)).at(home.positions))
    if without.mobility <= freedoms.mobility:
        return ""
    return (
        f"the <mimic> or coupling of {listing(each.name for each in suspects)} contradicts the "
        f"loops, which makes {'these joints' if freedoms.mobility else 'the mechanism'} rigid. "
        "If it only approximates what a loop does, remove it"
    )


def describe_uncontrolled(freedoms: Freedoms) -> str:
    """Describe what the uncontrolled degrees of freedom move, for a message."""
    configuration, motions = freedoms.configuration, freedoms.uncontrolled
    mechanism, count = configuration.system.mechanism, motions.shape[1]
    moving = f"the joints {listing(joints_in(configuration, motions))}"
    if mechanism.task:
        twists = configuration.link_jacobians(mechanism.task.link)
        linear, angular = (abs(jacobian @ motions).max(axis=1) for jacobian in twists)
        rates = np.r_[linear / configuration.system.size, angular]
        names = [f"{kind} {axis}" for kind in ("along", "about") for axis in "xyz"]
        if main := list(compress(names, rates > 0.2 * rates.max() + 1e-6)):
            moving = f"the link '{mechanism.task.link}' (mostly {', '.join(main)}) and {moving}"
    actuators = listing(actuator.joint for actuator in mechanism.actuators)
    return (
        f"with the actuators ({actuators}) locked, {count} of {freedoms.mobility} degrees of "
        f"freedom {'is' if count == 1 else 'are'} left: {moving} move freely"
    )
