"""Comparisons of robots that were described in different ways."""

import numpy as np


def numbers_of(robot):
    """All that bears on the dynamics, to be compared exactly."""

    def plain(thing):
        if isinstance(thing, np.ndarray):
            return thing.tolist()
        if isinstance(thing, dict):
            return {key: plain(value) for key, value in thing.items()}
        if isinstance(thing, tuple):
            return [plain(item) for item in thing]
        names = getattr(thing, "__dataclass_fields__", None)
        return {name: plain(getattr(thing, name)) for name in names} if names else thing

    return plain((robot.mechanism, robot.home))


def pose_of(robot, link, positions):
    """A link's 4×4 pose, by multiplying out the tree."""
    from scipy.spatial.transform import Rotation

    pose, values = np.eye(4), dict(zip(robot.joints, positions, strict=True))
    for joint in robot.mechanism.joints_above(link):
        origin, motion = np.eye(4), np.eye(4)
        origin[:3, :3], origin[:3, 3] = joint.origin.rotation, joint.origin.position
        if joint.kind.value == "revolute":
            motion[:3, :3] = Rotation.from_rotvec(values[joint.name] * joint.axis).as_matrix()
        elif joint.kind.value == "prismatic":
            motion[:3, 3] = values[joint.name] * joint.axis
        pose = pose @ origin @ motion
    return pose
