"""Writes the actuators of n fixed tendons that drive n joints, as in a differential, as <motor>s.

The joints are then the actuators. Any other tendon with an actuator is an actuator itself.
"""

from collections.abc import Iterator, Mapping
from math import isfinite

import numpy as np

from mb_dynamics.description.mjcf.actuators import Drive
from mb_dynamics.description.mjcf.scene import MjcfScene
from mb_dynamics.description.mjcf.target import exact
from mb_dynamics.description.writing import add

_WORST_CONDITION = 1e6


def add_coupled_motors(scene: MjcfScene, drives: Mapping[str, Drive]) -> dict[str, Drive]:
    """Return the drives that are left."""
    left = dict(drives)
    for group in _sharing_joints(drives):
        members = [drives[name] for name in group]
        joints = list(dict.fromkeys(joint for drive in members for joint in drive.joints))
        if group == joints:
            continue
        rows = [[drive.joints.get(joint, 0.0) for joint in joints] for drive in members]
        is_square = len(group) == len(joints) and np.linalg.cond(rows) < _WORST_CONDITION
        if is_square and all(drive.lower == -drive.upper for drive in members):
            for name in group:
                _add_motor(scene, left.pop(name))
        else:
            _warn_of_joint_limits(scene, [joint for joint in joints if joint not in group])
    return left


def _sharing_joints(drives: Mapping[str, Drive]) -> Iterator[list[str]]:
    waiting = [name for name, drive in drives.items() if drive.joints]
    while waiting:
        group = [waiting.pop(0)]
        for name in group:
            joints = drives[name].joints.keys()
            group += (other for other in waiting if not joints.isdisjoint(drives[other].joints))
            waiting = [other for other in waiting if other not in group]
        yield group


def _add_motor(scene: MjcfScene, drive: Drive) -> None:
    target, gear = scene.target, drive.gear
    # Both a motor and a joint head a column of efforts.
    name = target.name("motor", f"{drive.name}_motor" if drive.name in scene.joints else drive.name)
    numbers = {"rotor_inertia": drive.armature / gear**2, "damping": drive.damping / gear**2}
    numbers |= {"effort": drive.upper / abs(gear)} if isfinite(drive.upper) else {}
    motor = add(target.settings, "motor", drive.source, name=name, **exact(**numbers))
    for joint, weight in drive.joints.items():
        add(motor, "joint", name=joint, **exact(ratio=gear * weight))


def _warn_of_joint_limits(scene: MjcfScene, joints: list[str]) -> None:
    for index in map(scene.joints.index, joints):
        if scene.model.jnt_actfrclimited[index]:
            reason = "its actuatorfrcrange does not limit the tendon that drives it"
            scene.target.document.warn(scene.source("joints", index), reason)
