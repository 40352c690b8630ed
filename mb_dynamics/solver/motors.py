"""Decides which joints are motors, where a description suggests more than the motion needs.

CAD exporters give every joint a <transmission>, and a gripper's mimic follower often has a command
interface. Sharing the load with such joints would lower the real motors' efforts.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import listing
from mb_dynamics.model.mechanism import Mechanism
from mb_dynamics.solver.freedoms import Freedoms, find_freedoms, joints_in
from mb_dynamics.solver.system import Configuration, System, null_space


def with_motors_settled(mechanism: Mechanism, home: Floats) -> Mechanism:
    """Remove a surplus of presumed actuators: first the mimic followers, then the untagged joints.

    Only those of a surplus that remains stay `presumed`.
    """
    if not mechanism.presumed or not surplus_joints(System(mechanism).at(home)):
        return replace(mechanism, presumed=())
    for candidates in (set(mechanism.followers) & set(mechanism.presumed), set(mechanism.presumed)):
        if candidates and _surplus(mechanism, home):
            mechanism = _without(
                mechanism, candidates & _moved_by_others(mechanism, home, candidates)
            )
    unsettled = (joint for joint in _surplus(mechanism, home) if joint in mechanism.presumed)
    return replace(mechanism, presumed=tuple(unsettled))


def surplus_joints(configuration: Configuration) -> list[str]:
    """Return the actuators that cannot move while the others are locked."""
    mechanism = configuration.system.mechanism
    if not mechanism.actuators:
        return []
    preloads = null_space(configuration.tangents[mechanism.actuated].T)
    shares = zip(mechanism.actuators, np.linalg.norm(preloads, axis=1), strict=True)
    return [actuator.joint for actuator, share in shares if share > 1e-6]


def describe_surplus(freedoms: Freedoms) -> str:
    mechanism = freedoms.configuration.system.mechanism
    count = len(mechanism.actuators)
    return (
        f"{count} actuators drive {freedoms.driven} degree{'s' * (freedoms.driven != 1)} of "
        f"freedom, a surplus of {count - freedoms.driven}, and only a <transmission> or "
        f"<ros2_control> says that {listing(mechanism.presumed)} have motors. Exporters write "
        "those for passive joints too, which would take a share of the load. Name the real "
        "motors, even if that is all of them, with --actuators A,B, actuators=[...] or "
        "<actuator joint=...> in <mb_dynamics>"
    )


def _freedoms(mechanism: Mechanism, home: Floats) -> Freedoms:
    return find_freedoms(System(mechanism).at(home))


def _surplus(mechanism: Mechanism, home: Floats) -> list[str]:
    """Return the surplus away from home, which may be singular. A rigid mechanism has none."""
    freedoms = _freedoms(mechanism, home)
    return surplus_joints(freedoms.configuration) if freedoms.mobility else []


def _moved_by_others(mechanism: Mechanism, home: Floats, candidates: Collection[str]) -> set[str]:
    """Return the constrained joints that need no motor, given all actuators but `candidates`."""
    others = _without(mechanism, candidates)
    freedoms = _freedoms(others, home)
    free = freedoms.uncontrolled if others.actuators else freedoms.configuration.tangents
    return mechanism.constrained_joints - set(joints_in(freedoms.configuration, free))


def _without(mechanism: Mechanism, joints: Collection[str]) -> Mechanism:
    dropped = tuple(motor for motor in mechanism.actuators if motor.joint in joints)
    kept = tuple(motor for motor in mechanism.actuators if motor not in dropped)
    return replace(mechanism, actuators=kept, unpowered=mechanism.unpowered + dropped)
