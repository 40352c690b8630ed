"""The friction that grows with a drive's load, which follows from the drive's effort.

A drive that slides loses a share of its load. At rest, each direction has its breakaway effort.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.in_place import inner_product
from mb_dynamics.core.jit import by_reference, inner
from mb_dynamics.model.friction import friction_effort, load_friction_effort, load_of
from mb_dynamics.simulation.contacts import Contacts
from mb_dynamics.solver.robot import Robot


@by_reference
class LossyDrives(NamedTuple):
    """The drives that have load friction."""

    joints: Integers
    shares: Floats
    laws: Floats  # (drives, 4) the rest of each one's friction law
    effort_map: Floats  # (drives, efforts) takes the applied efforts to the drives'


def new_lossy_drives(robot: Robot, actuators: Floats) -> LossyDrives:
    """`actuators` is the matrix that picks the actuators' efforts from the applied ones."""
    gearboxes = robot.gearboxes
    lossy = np.flatnonzero(gearboxes.load_friction)
    joints = np.array(gearboxes.joints, dtype=np.int64)[lossy]
    laws = robot.system.tree.friction_law.T[joints].copy()
    effort_map = gearboxes.effort_map[lossy] @ actuators
    return LossyDrives(joints, gearboxes.load_friction[lossy], laws, effort_map)


@inner
def load_friction_at(
    drives: LossyDrives, index: int, contacts: Contacts, applied: Floats, time: float, speed: float
) -> float:
    """Return what a drive loses, and widen its holding effort's bounds if it is at rest.

    `applied` has the efforts at time 0 and their rates.
    """
    joint, row = drives.joints[index], drives.effort_map[index]
    effort = inner_product(row, applied[0]) + time * inner_product(row, applied[1])
    for slot in range(contacts.used[0]):
        if contacts.holding[slot] == joint:
            problem, dry = contacts.problem, contacts.friction[joint]
            if problem.lower[slot] > -inf:
                problem.lower[slot] = -dry - _loss(drives, index, effort, speed, 1.0)
            if problem.upper[slot] < inf:
                problem.upper[slot] = dry - _loss(drives, index, effort, speed, -1.0)
    return _loss(drives, index, effort, speed, contacts.sliding[joint])


@inner
def _loss(drives: LossyDrives, index: int, effort: float, speed: float, direction: float) -> float:
    share, net = (
        drives.shares[index],
        effort - friction_effort(drives.laws[index], speed, direction),
    )
    load = load_of(share, net, np.sign(net) * direction)
    loss: float = load_friction_effort(share, load, direction)
    return loss
