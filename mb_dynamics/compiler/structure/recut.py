"""Rewrites a robot as the equivalent mechanism that its kernels solve.

That has only hinges and sliders, all 0 at home. Every coordinate is one of its joints, because the
task link hangs on a free joint from the root. Idle degrees of freedom are locked, unless the
coordinates include them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mb_dynamics.compiler.structure.body_graph import ROOT, BodyGraph, Edge, EdgeKind, graph_of
from mb_dynamics.compiler.structure.frames import with_own_frames
from mb_dynamics.compiler.structure.limbs import split
from mb_dynamics.core.arrays import Floats
from mb_dynamics.model.mechanism import (
    Coupling,
    Joint,
    JointKind,
    LinkFrame,
    Loop,
    LoopKind,
    Mechanism,
)
from mb_dynamics.model.spatial import Inertia, Pose
from mb_dynamics.solver.angles import rpy_axes
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.idle import depends_on_locks
from mb_dynamics.solver.independent import idle_joints, includes_spins, with_joints_locked
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.system import Configuration, System, null_space

TRUNK = 0


@dataclass(frozen=True, eq=False)
class Recut:
    home: Configuration
    #: For each joint, and for each loop: `TRUNK`, or the number of its limb.
    joint_pieces: list[int]
    loop_pieces: list[int]
    #: The joint that stands for each coordinate.
    coordinates: list[int]
    #: Each joint's position at home, as the user measures it.
    offsets: Floats
    task: LinkFrame | None
    #: For each joint, the one that carries the same body in the description; "" if there is none.
    carriers: list[str]
    #: For each joint, the described links of the body that it carries, in that body's frame.
    links: list[dict[str, Inertia]]


def recut(robot: Robot, coordinates: Coordinates, keep_joints: bool) -> Recut:
    task = robot.mechanism.task
    task_pose = robot.home_configuration.pose(LinkFrame(task.link)) if task else Pose()
    pose_slots = [slot for slot in coordinates.slots if slot < 6]
    rpy = coordinates.angle_origin.at_home if max(pose_slots, default=0) >= 3 else None
    named = [robot.joints[slot - 6] for slot in coordinates.slots if slot >= 6]
    # Where the results depend on it, the same idle joints stay at home as in the general solver.
    has_spins = includes_spins(robot, coordinates)
    same_locks = not has_spins and (keep_joints or depends_on_locks(robot.freedoms))
    locked = [robot.joints[joint] for joint in idle_joints(robot)] if same_locks else []
    graph = graph_of(robot, robot.joints if keep_joints else named + locked, has_spins)
    if keep_joints:
        # Otherwise identical limbs would differ by which joints the description cuts.
        graph.edges = [replace(edge, keeps_position=True) for edge in graph.edges]
    graph.join_hinges_into_balls(robot.system.size)

    builder, pose_joints = _Builder(graph), []
    for number, piece in enumerate(split(graph, bool(pose_slots))):
        builder.piece = number
        for edge in piece.tree:
            if edge.kind is EdgeKind.FREE and pose_slots and edge.ends[1] == graph.task_body:
                pose_joints = builder.add_task_joint(edge, task_pose, rpy)
            else:
                builder.add_tree_edge(edge)
        for edge in piece.cuts:
            builder.add_cut(edge)
    mechanism = with_own_frames(builder.mechanism(robot.mechanism))

    index = mechanism.joint_index
    given = [index[pose_joints[s] if s < 6 else robot.joints[s - 6]] for s in coordinates.slots]
    at_home = dict(zip(robot.joints, robot.home, strict=True))
    offsets = np.array([at_home.get(name, 0.0) for name in index])
    offsets[given] = coordinates.at(robot.home_configuration)
    idle, zeros = [index[name] for name in locked], np.zeros(len(index))
    home = with_joints_locked(System(mechanism), idle, zeros).at(zeros)
    home = _with_idle_locked(home, given, builder.twists)
    task_frame = None
    if graph.task_body is not None:
        link = str(graph.task_body)
        task_frame = LinkFrame(link, home.pose(LinkFrame(link)).inverse() @ task_pose)
    names = {str(body): name for body, name in enumerate(robot.joints, start=ROOT + 1)}
    carriers = [names.get(joint.child, "") for joint in mechanism.moving_joints]
    pieces = builder.joint_pieces, builder.loop_pieces
    links = _links_by_body(robot, graph, home)
    return Recut(home, *pieces, given, offsets, task_frame, carriers, links)


def _links_by_body(robot: Robot, graph: BodyGraph, home: Configuration) -> list[dict[str, Inertia]]:
    links: list[dict[str, Inertia]] = [{} for _ in home.system.tree.mass]
    for name, inertia in robot.mechanism.links.items():
        if not inertia.is_zero:
            body = home.system.sites.of(LinkFrame(str(graph.link_bodies[name]))).body
            frame = Pose(home.bodies.rotation[body], home.bodies.position[body])
            pose = frame.inverse() @ robot.home_configuration.pose(LinkFrame(name))
            links[body][name] = inertia.moved(pose)
    return links


def _with_idle_locked(
    home: Configuration, given: list[int], twists: Sequence[str]
) -> Configuration:
    """For each idle motion, lock the joint that moves most in it, preferring a ball's twist."""
    mechanism = home.system.mechanism
    names = list(mechanism.joint_index)
    idle = home.tangents @ null_space(home.tangents[given + mechanism.actuated])
    idle *= np.where(np.isin(names, twists), 10.0, 1.0)[:, None]
    locked = []
    for _ in range(idle.shape[1]):
        locked.append(int(np.linalg.norm(idle, axis=1).argmax()))
        idle = idle @ null_space(idle[locked[-1:]])
    return with_joints_locked(home.system, locked, home.positions).at(home.positions)


class _Builder:
    """Collects links, joints and loops, with all their geometry in the root's frame."""

    def __init__(self, graph: BodyGraph) -> None:
        self._graph = graph
        self._links = {str(ROOT): Inertia()}
        self._joints: list[Joint] = []
        self._loops: list[Loop] = []
        self._couplings: list[Coupling] = []
        self.piece = TRUNK
        self.joint_pieces: list[int] = []
        self.loop_pieces: list[int] = []
        #: The last hinge of each ball.
        self.twists: list[str] = []

    def mechanism(self, original: Mechanism) -> Mechanism:
        couplings = [replace(coupling, offset=0.0) for coupling in original.couplings]
        return Mechanism(
            name=original.name,
            links=self._links,
            joints=tuple(self._joints),
            loops=tuple(self._loops),
            couplings=(*couplings, *self._couplings),
            actuators=original.actuators,
            unpowered=original.unpowered,
            motors=original.motors,
            gravity=original.gravity,
        )

    def add_tree_edge(self, edge: Edge) -> None:
        if edge.kind in (EdgeKind.HINGE, EdgeKind.SLIDER):
            self._add_joint(edge, str(edge.ends[0]), edge.ends[1])
        else:
            slides = np.eye(3)[: 3 * (edge.kind is EdgeKind.FREE)]
            self._tie_ball(self._add_chain(edge, list(slides), self._graph.ball_axes(edge)))

    def add_task_joint(self, edge: Edge, pose: Pose, rpy: Floats | None) -> list[str]:
        """Return the joints for x, y and z and, given their values at home, roll, pitch and yaw."""
        edge = replace(edge, point=pose.position)
        if rpy is None:
            self.add_tree_edge(edge)
            return [joint.name for joint in self._joints[-7:-4]]
        turns = rpy_axes(rpy).T[::-1]
        names = self._add_chain(edge, list(np.eye(3)), list(turns))
        return names[:3] + names[:2:-1]

    def add_cut(self, edge: Edge) -> None:
        first, second = map(str, edge.ends)
        kind = LoopKind.SPHERICAL if edge.kind is EdgeKind.BALL else LoopKind.REVOLUTE
        if edge.kind is EdgeKind.SLIDER or (edge.kind is EdgeKind.HINGE and edge.keeps_position):
            # The joint keeps its position: it carries a massless link, welded to the other end.
            first, kind = self._add_joint(edge, first).child, LoopKind.FIXED
        origin = Pose(position=edge.point)
        ends = LinkFrame(second, origin), LinkFrame(first, origin)
        self._loops.append(Loop("", kind, *ends, edge.axis))
        self.loop_pieces.append(self.piece)

    def _add_chain(self, edge: Edge, slides: list[Floats], turns: list[Floats]) -> list[str]:
        steps = [(EdgeKind.SLIDER, axis) for axis in slides] + [(EdgeKind.HINGE, a) for a in turns]
        link, names = str(edge.ends[0]), []
        for count, (kind, axis) in enumerate(steps, start=1):
            body = edge.ends[1] if count == len(steps) else None
            joint = self._add_joint(replace(edge, kind=kind, axis=axis), link, body)
            link = joint.child
            names.append(joint.name)
        return names

    def _tie_ball(self, names: list[str]) -> None:
        first, _, third, twist = names[-4:]
        self._couplings.append(Coupling(third, {third: 1.0, first: -1.0}))
        self.twists.append(twist)

    def _add_joint(self, edge: Edge, parent: str, body: int | None = None) -> Joint:
        invented = f"\0{len(self._joints)}"  # XML has no NUL, so no description has this name
        child = invented if body is None else str(body)
        self._links[child] = Inertia() if body is None else self._graph.bodies[body].inertia
        kind = JointKind.SLIDER if edge.kind is EdgeKind.SLIDER else JointKind.HINGE
        joint, origin = edge.joint or Joint(invented, kind, "", ""), Pose(position=edge.point)
        joint = replace(joint, parent=parent, child=child, origin=origin, axis=edge.axis)
        self._joints.append(joint)
        self.joint_pieces.append(self.piece)
        return joint
