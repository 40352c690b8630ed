"""Reads the springs, SDF joints and plugins in <gazebo> tags.

As in Gazebo, their loops are closed when every joint is at 0.
"""

from collections.abc import Iterator

from mb_dynamics.core.errors import unknown_name
from mb_dynamics.description.document import Document, Element, children, text_of
from mb_dynamics.description.sdf import plugins
from mb_dynamics.description.sdf.chains import add_chain, add_spring, as_loop, is_plain
from mb_dynamics.description.sdf.couplings import MimicWriter
from mb_dynamics.description.sdf.joints import SPRING, JointAxis, SdfConnection, read_connection
from mb_dynamics.description.sdf.values import MODEL, WORLD
from mb_dynamics.description.writing import remove
from mb_dynamics.model.mechanism import Loop, Mechanism
from mb_dynamics.model.spatial import Pose


class _TreeFrames:
    """Resolves SDF's names in a URDF's tree. A joint's name refers to its child."""

    def __init__(self, document: Document, tree: Mechanism) -> None:
        self._document, self._tree = document, tree

    def link(self, element: Element, name: str) -> str:
        for candidate in (name, name.rpartition("::")[2]):
            if link := self._tree.link_named(candidate):
                return link
        if name in (MODEL, WORLD):
            return self._tree.root
        raise self._document.error(element, unknown_name("link", name, self._tree.links))

    def pose(self, element: Element, name: str) -> Pose:
        return self._tree.poses_at_zero[self.link(element, name)]


def extend_tree(document: Document, tree: Mechanism) -> bool:
    """Add the couplings, and the joints that a <loop> cannot stand for. Return whether any are."""
    joints = _joints(document, tree)
    gearboxes = [each for each in joints if each.kind == "gearbox"]
    moved = [each for each in joints if each.kind != "gearbox" and not is_plain(each)]
    mimics = [plugin for plugin in _plugins(document) if children(plugin, "mimicJoint")]
    if not (moved or gearboxes or mimics):
        return False
    for each in moved:
        add_chain(document, each, tree.poses_at_zero, is_welded=True)
    writer = MimicWriter(document, [*_tree_joints(document, tree), *moved])
    for each in moved:
        writer.add_axis_mimics(each, str)
    for plugin in mimics:
        writer.add_plugin(plugin, str)
    for each in gearboxes:
        writer.add_gearbox(each, _TreeFrames(document, tree))
    for each in (*moved, *gearboxes):
        remove(each.source)
    return True


def add_springs(document: Document, tree: Mechanism) -> None:
    """Turn each spring in <gazebo reference="JOINT"> into a <spring>, unless the joint has one."""
    found: dict[str, dict[str, Element]] = {}
    for gazebo in children(document.root, "gazebo"):
        for name, tag in zip(SPRING, ("springStiffness", "springReference"), strict=True):
            nested = gazebo.findall(f"{{*}}axis/{{*}}dynamics/{{*}}{name}")
            for element in (*nested, *children(gazebo, tag)):
                found.setdefault(gazebo.get("reference", ""), {})[name] = element
    with_spring = {tag.get("joint") for tag in document.root.iterfind("{*}mb_dynamics/{*}spring")}
    for joint, elements in found.items():
        values = {
            name: document.number(element, "value" if element.get("value") else "")
            for name, element in elements.items()
        }
        if values.get("spring_stiffness") and joint not in with_spring:
            source = elements["spring_stiffness"]
            if joint in tree.joint_index:
                add_spring(document.root, joint, values, source)
            elif joint not in document.named("joint"):
                reason = unknown_name("moving joint", joint, tree.joint_index)
                document.flag_mistake(source, "ignored", f"ignored: {reason}")


def loops(document: Document, tree: Mechanism) -> Iterator[tuple[Loop, Element]]:
    for each in _joints(document, tree):
        yield as_loop(each, tree.poses_at_zero), each.source
        remove(each.source)
    for plugin in _plugins(document):
        if joint := _joint_of_plugin(document, plugin, tree):
            yield as_loop(joint, tree.poses_at_zero), plugin
            remove(plugin)


def _joint_of_plugin(document: Document, plugin: Element, tree: Mechanism) -> SdfConnection | None:
    frames = _TreeFrames(document, tree)
    plugins.check_unknown(document, plugin, {*tree.links, WORLD})
    if plugins.is_closing_hinge(plugin):
        return plugins.closing_hinge(document, plugin, frames, _tree_joints(document, tree))
    if not plugins.is_weld(plugin):
        return None
    ends = [document.child(plugin, tag) for tag in ("parent_link", "child_link")]
    if text_of(ends[1]) not in tree.links:
        document.warn(plugin, "ignored: its child link is in another model")
        return None
    if (model := text_of(document.optional_child(plugin, "child_model"))) not in (
        "",
        MODEL,
        tree.name,
    ):
        document.warn(plugin, f"'{model}' is taken to be this robot, which has the child link")
    parent, child = (frames.link(end, text_of(end)) for end in ends)
    point = tree.poses_at_zero[child].position
    return SdfConnection(f"{parent}-{child}", "fixed", parent, child, plugin, point)


def _plugins(document: Document) -> list[Element]:
    return document.root.findall("{*}gazebo/{*}plugin")


def _joints(document: Document, tree: Mechanism) -> list[SdfConnection]:
    frames = _TreeFrames(document, tree)
    return [
        read_connection(document, joint, document.attribute(joint, "name"), frames)
        for joint in document.root.iterfind("{*}gazebo/{*}joint")
        if children(joint, "parent") or children(joint, "child")
    ]


def _tree_joints(document: Document, tree: Mechanism) -> list[SdfConnection]:
    joints = []
    for joint in tree.joints:
        pose, ends = tree.poses_at_zero[joint.child], (joint.parent, joint.child)
        axes = (JointAxis(pose.rotation @ joint.axis),) if joint.name in tree.joint_index else ()
        kind = joint.kind.value
        joints.append(SdfConnection(joint.name, kind, *ends, document.root, pose.position, axes))
    return joints
