"""A robot in Pinocchio. `rnea` on its cut-open tree closes no loop and finds no motor torque."""

import ctypes
import subprocess
from functools import cache
from hashlib import sha256
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pinocchio

import mb_dynamics as mb
from benchmarks.connections import connections
from mb_dynamics.core.arrays import Floats

_SOURCE = Path(__file__).with_name("rnea.cpp")
_ROWS = 100


def tree_model(robot: mb.Robot) -> pinocchio.Model:
    """Continuous joints become revolute, so that each has one position."""
    root = ElementTree.fromstring(robot.urdf)
    for joint in root.findall("joint[@type='continuous']"):
        joint.set("type", "revolute")
        ElementTree.SubElement(joint, "limit", effort="1", velocity="1")
    return pinocchio.buildModelFromXML(ElementTree.tostring(root, encoding="unicode"))


class CompiledRnea:
    def __init__(self, robot: mb.Robot) -> None:
        model, joints = tree_model(robot), {j.name: j for j in robot.mechanism.moving_joints}
        table = []
        for index, name in list(enumerate(model.names))[1:]:
            placement, body = model.jointPlacements[index], model.inertias[index]
            kind = model.parents[index], joints[name].kind.value == "prismatic", *joints[name].axis
            pose = *placement.rotation.flat, *placement.translation
            table.append([*kind, *pose, body.mass, *body.lever, *body.inertia.flat])
        self._peer = ctypes.c_void_p(_library().new_peer(np.array(table).ctypes, len(table)))
        self._states = np.random.default_rng(0).uniform(-1, 1, (3, _ROWS, model.nv))
        self._efforts = np.empty((_ROWS, model.nv))
        self.run(_ROWS)
        expected = pinocchio.rnea(model, model.createData(), *self._states[:, -1])
        np.testing.assert_allclose(self._efforts[-1], expected, atol=1e-10)

    def run(self, calls: int) -> None:
        arrays = (array.ctypes for array in (*self._states, self._efforts))
        _library().run_rnea(self._peer, *arrays, _ROWS, calls // _ROWS)


class ConstrainedPeer:
    """`constraintDynamics` and its derivatives, with the points of `connections` as constraints."""

    def __init__(self, robot: mb.Robot) -> None:
        self._robot, self._model = robot, (model := tree_model(robot))
        self._order = [robot.joints.index(name) for name in list(model.names)[1:]]
        model.armature[:] = self.ordered(robot.system.tree.rotor_inertia)
        self._data, self._constraints = model.createData(), pinocchio.StdVec_RigidConstraintModel()
        for ends in connections(robot):
            frames = (model.frames[model.getFrameId(end.link, pinocchio.BODY)] for end in ends)
            places = [
                (frame.parentJoint, frame.placement * pinocchio.SE3(np.eye(3), end.origin.position))
                for frame, end in zip(frames, ends, strict=True)
            ]
            kind = pinocchio.ContactType.CONTACT_3D
            self._constraints.append(
                pinocchio.RigidConstraintModel(kind, model, *places[0], *places[1])
            )
        self._states = pinocchio.StdVec_RigidConstraintData()
        self._states.extend([constraint.createData() for constraint in self._constraints])
        self._settings = pinocchio.ProximalSettings(1e-10, 1e-10, 3)
        pinocchio.initConstraintDynamics(model, self._data, self._constraints, self._states)

    def ordered(self, by_joint: Floats) -> Floats:
        return by_joint[self._order]

    def arguments(self, positions: Floats, velocities: Floats, efforts: Floats) -> list[Floats]:
        applied = np.zeros(len(positions))
        applied[self._robot.mechanism.actuated] = efforts
        return [*map(self.ordered, (positions, velocities, applied))]

    def derivatives(self, q: Floats, v: Floats, efforts: Floats) -> Floats:
        model, data, loops = (
            self._model,
            self._data,
            (self._constraints, self._states, self._settings),
        )
        accelerations = pinocchio.constraintDynamics(model, data, q, v, efforts, *loops)
        pinocchio.computeConstraintDynamicsDerivatives(model, data, *loops)
        return accelerations


@cache
def _library() -> ctypes.CDLL:
    digest = sha256(_SOURCE.read_bytes() + pinocchio.__version__.encode()).hexdigest()[:12]
    built = _SOURCE.parent.parent / "build" / f"rnea-{digest}.so"
    if not built.exists():
        built.parent.mkdir(exist_ok=True)
        include = next(p for p in Path(pinocchio.__file__).parents if (p / "include").is_dir())
        flags = ["-std=c++17", "-O3", "-march=native", "-DNDEBUG", "-w", "-fPIC", "-shared"]
        flags += ["-fvisibility-inlines-hidden", "-fno-semantic-interposition"]
        flags += ["-DBOOST_MPL_LIMIT_LIST_SIZE=30", "-DBOOST_MPL_LIMIT_VECTOR_SIZE=30"]
        flags += ["-DBOOST_MPL_CFG_NO_PREPROCESSED_HEADERS", "-DBOOST_FUSION_INVOKE_MAX_ARITY=12"]
        flags += [f"-I{include / folder}" for folder in ("include", "include/eigen3")]
        subprocess.run(["c++", *flags, _SOURCE, "-o", built], check=True)
    library = ctypes.CDLL(str(built))
    library.new_peer.restype = ctypes.c_void_p
    return library
