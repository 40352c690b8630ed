"""Closed-loop inverse dynamics on Pinocchio's tree algorithms, with no code of mb_dynamics."""

from xml.etree import ElementTree

import numpy as np
import pinocchio as pin


def joint_of(frame):
    """Pinocchio 2, the last to work with numpy 1, has another name for it."""
    return frame.parentJoint if hasattr(frame, "parentJoint") else frame.parent


class Oracle:
    def __init__(self, design):
        wide = '<limit lower="-99" upper="99" effort="1" velocity="1"/>'
        root = ElementTree.fromstring(design.urdf(welded=True))
        for joint in root.findall("joint[@type='continuous']"):  # so that angles stay angles
            joint.set("type", "revolute")
            if joint.find("limit") is None:
                joint.append(ElementTree.fromstring(wide))
        self.model = model = pin.buildModelFromXML(ElementTree.tostring(root, encoding="unicode"))
        model.gravity.linear = design.gravity
        self.welds = [[self._frame(end) for end in loop[:2]] for loop in root.findall("loop")]
        self.data = model.createData()
        self.actuated = [model.joints[model.getJointId(name)].idx_v for name in design.actuators]
        self.rotors = np.zeros(model.nv)
        for index, tag in zip(self.actuated, root.iter("actuator"), strict=True):
            ratio, inertia = float(tag.get("gear_ratio", 1)), float(tag.get("rotor_inertia", 0))
            self.rotors[index] = ratio**2 * inertia
        self.springs = np.zeros((2, model.nv))
        for name, spring in design.springs.items():
            self.springs[:, model.joints[model.getJointId(name)].idx_v] = spring
        self.positions = np.zeros(model.nq)

    def conditioning(self):
        """How firmly the actuators fix all other joints, at zero."""
        return np.linalg.svd(self._equations(len(self.actuated)), compute_uv=False)[
            self.model.nv - 1
        ]

    def efforts(self, x, v, a, wrench=None, payload=None):
        """For a motion of the first `len(x)` actuators, which must be near the last one."""
        model, data, given = self.model, self.data, self.actuated[: len(x)]
        for _ in range(12):
            equations = self._equations(len(x))
            gaps = [pin.log6(data.oMf[b].actInv(data.oMf[a])).vector for a, b in self.welds]
            residual = np.concatenate([*gaps, self.positions[given] - x])
            self.positions = self.positions - np.linalg.lstsq(equations, residual, rcond=1e-9)[0]
        assert np.abs(residual).max() < 1e-12
        closed = len(equations) - len(x)
        velocities = np.linalg.lstsq(equations, np.r_[np.zeros(closed), v], rcond=1e-9)[0]
        pin.forwardKinematics(model, data, self.positions, velocities, np.zeros(model.nv))
        drift = [
            (
                pin.getFrameAcceleration(model, data, b) - pin.getFrameAcceleration(model, data, a)
            ).vector
            for a, b in self.welds
        ]
        accelerations = np.linalg.lstsq(equations, np.concatenate([*drift, a]), rcond=1e-9)[0]
        needed = self._tree_efforts(velocities, accelerations, wrench, payload)
        motions = np.linalg.lstsq(equations, np.eye(len(equations))[:, closed:], rcond=1e-9)[0]
        return np.linalg.lstsq(motions[self.actuated].T, needed @ motions, rcond=None)[0]

    def tool(self, x, v, a):
        """The tool's x y z roll pitch yaw, for the actuators at `x`."""
        self.efforts(x, v, a)
        pose = self.data.oMf[self.model.getFrameId("tool")]
        return np.r_[pose.translation, pin.rpy.matrixToRpy(pose.rotation)]

    def _tree_efforts(self, velocities, accelerations, wrench, payload):
        model = self.model.copy()
        tool = model.getFrameId("tool")
        if payload is not None:
            frame = model.frames[tool]
            inertia = pin.Inertia(payload.mass, np.array(payload.center), np.array(payload.inertia))
            model.appendBodyToJoint(joint_of(frame), inertia, frame.placement)
        data = model.createData()
        needed = pin.rnea(model, data, self.positions, velocities, accelerations).copy()
        moving = np.abs(velocities) > 1e-9 * np.abs(velocities).max()
        needed += self.rotors * accelerations + model.damping * velocities
        needed += model.friction * np.sign(velocities) * moving
        needed += self.springs[0] * (self.positions - self.springs[1])
        if wrench is not None:
            axes = pin.LOCAL_WORLD_ALIGNED
            needed -= wrench @ pin.computeFrameJacobian(model, data, self.positions, tool, axes)
        return needed

    def _equations(self, given):
        model, data = self.model, self.data
        pin.computeJointJacobians(model, data, self.positions)
        pin.updateFramePlacements(model, data)
        rows = [
            pin.getFrameJacobian(model, data, a, pin.LOCAL)
            - pin.getFrameJacobian(model, data, b, pin.LOCAL)
            for a, b in self.welds
        ]
        return np.vstack([*rows, np.eye(model.nv)[self.actuated[:given]]])

    def _frame(self, end):
        link = self.model.frames[self.model.getFrameId(end.get("link"), pin.BODY)]
        xyz, rpy = (np.array(end[0].get(name).split(), dtype=float) for name in ("xyz", "rpy"))
        placement = link.placement * pin.SE3(pin.rpy.rpyToMatrix(rpy), xyz)
        name = f"weld{self.model.nframes}"
        return self.model.addFrame(pin.Frame(name, joint_of(link), 0, placement, pin.OP_FRAME))
