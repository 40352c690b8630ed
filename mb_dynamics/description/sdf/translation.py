"""Translates an SDF document into URDF with this package's tags. Its root link is the world."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from lxml import etree

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import listing
from mb_dynamics.description import limits
from mb_dynamics.description.document import Document, Element, children
from mb_dynamics.description.sdf import extensions, omissions, plugins, record, versions
from mb_dynamics.description.sdf.couplings import MimicWriter
from mb_dynamics.description.sdf.frames import FrameGraph
from mb_dynamics.description.sdf.includes import inline_includes
from mb_dynamics.description.sdf.joints import SdfConnection, read_connection
from mb_dynamics.description.sdf.links import add_link, has_default_inertia
from mb_dynamics.description.sdf.selection import joint_ends, select_models, weld_ends
from mb_dynamics.description.sdf.tree import add_tree
from mb_dynamics.description.sdf.values import WORLD, vector_in
from mb_dynamics.description.writing import add, add_joint, add_origin, remove, settings_of, words
from mb_dynamics.model.spatial import Pose

_DEFAULT_GRAVITY = np.array([0.0, 0.0, -9.8])


def translate_sdf(document: Document) -> Document:
    inline_includes(document)
    world = document.optional_child(document.root, "world")
    graph = FrameGraph(document, document.root if world is None else world)
    _check_counts(document, graph)
    models = select_models(document, graph)
    gravity = None if world is None else vector_in(document, world, "gravity", _DEFAULT_GRAVITY)
    omissions.check_world(document, graph, models)
    omissions.check_plugins(document, graph, _parts(graph, models, "plugin"))
    is_alone = len(models) == 1 and not children(graph.world, "joint")
    if is_alone and record.is_unedited(models[0]):
        robot = record.recorded_robot(document, models[0])
        assert robot is not None
        document.root = robot
        for own in () if gravity is None else robot.findall("{*}mb_dynamics/{*}gravity"):
            remove(own)
    else:
        main = models[0] if graph.main is None else graph.main
        document.root = etree.Element("robot", name=document.attribute(main, "name"))
        document.root.sourceline = main.sourceline
        _translate_models(document, graph, models, gravity is None or bool(gravity.any()))
        for model in graph.parts(graph.world, "model"):
            if model is graph.main:
                record.complete_edited(document, model)
            else:
                record.warn_if_recorded(document, model)
    if gravity is not None:
        _add_gravity(document, gravity, graph.world)
    return document


def _check_counts(document: Document, graph: FrameGraph) -> None:
    """Refuse early what would exceed the limits once it is translated."""
    links, frames, joints = (list(graph.parts(graph.world, t)) for t in ("link", "frame", "joint"))
    moving = [
        each for each in joints if each.get("type") in ("revolute", "continuous", "prismatic")
    ]
    limits.check_count(document, links + frames, limits.MAX_LINKS, "links")
    limits.check_count(document, moving, limits.MAX_MOVING_JOINTS, "moving joints")
    limits.check_count(document, joints, limits.MAX_LINKS + limits.MAX_LOOPS, "joints")


def _parts(graph: FrameGraph, models: Sequence[Element], tag: str) -> list[Element]:
    own = (part for model in models for part in graph.parts(model, tag))
    return [*own, *children(graph.world, tag)]


def _translate_models(
    document: Document, graph: FrameGraph, models: Sequence[Element], has_gravity: bool
) -> None:
    links = {graph.name_of(link): link for link in _parts(graph, models, "link")}
    links.pop(WORLD, None)
    for model in models:
        omissions.check_model(document, model, links)
        versions.drop_obsolete(document, graph, model)
        extensions.copy_settings(document, graph, model)
    poses = {WORLD: Pose()} | {name: graph.pose_of(link) for name, link in links.items()}
    add(document.root, "link", name=WORLD)
    for link in links.values():
        add_link(document, graph, link)

    systems = _parts(graph, models, "plugin")
    connections = _connections(document, graph, models, links)
    joints = [each for each in connections if each.kind != "gearbox"]
    joints += _joints_of_plugins(document, graph, systems, joints)
    stated = (graph.link_of(model) for model in models if model.get("canonical_link"))
    moving = add_tree(document, links, poses, joints, list(map(graph.name_of, stated)))
    _add_frames(document, graph, _parts(graph, models, "frame"), set(poses))
    limits.check_counts(document)

    writer = MimicWriter(document, joints)
    for each in joints:
        writer.add_axis_mimics(each, partial(graph.joint, each.source))
        writer.add_drake_mimic(each, partial(graph.joint, each.source))
    for plugin in systems:
        writer.add_plugin(plugin, partial(graph.joint, plugin))
    for each in connections:
        if each.kind == "gearbox":
            writer.add_gearbox(each, graph)
        omissions.check_joint(document, graph, each)
        extensions.add_drake_rotor(document, graph, each.source)
    extensions.add_motors(document, graph, systems)
    extensions.add_drake_loops(document, graph, _parts(graph, models, "drake:ball_constraint"))
    _check_moving_links(document, {n: e for n, e in links.items() if n in moving}, has_gravity)


def _connections(
    document: Document, graph: FrameGraph, models: Sequence[Element], links: dict[str, Element]
) -> list[SdfConnection]:
    """Return the joints that touch a link which is not static, and a mount for each static link."""
    static = {link: name for name, link in links.items() if graph.is_static(link)}
    free = set(links.values()).difference(static)
    leaders = {
        graph.joint(mimic, mimic.get("joint", ""))
        for joint in _parts(graph, models, "joint")
        for mimic in joint.iter("{*}mimic")
    }
    found = [
        SdfConnection(f"{WORLD}_to_{n}", "fixed", WORLD, n, link) for link, n in static.items()
    ]
    for joint in _parts(graph, models, "joint"):
        if not free.isdisjoint(joint_ends(document, graph, joint)):
            each = read_connection(document, joint, graph.name_of(joint), graph)
            found.append(replace(each, is_referenced=each.name in leaders))
    return found


def _joints_of_plugins(
    document: Document,
    graph: FrameGraph,
    systems: Sequence[Element],
    joints: Sequence[SdfConnection],
) -> list[SdfConnection]:
    adding = [each for each in systems if plugins.is_weld(each) or plugins.is_closing_hinge(each)]
    limits.check_count(document, adding, limits.MAX_LOOPS, "loops")
    found = []
    for plugin in adding:
        if plugins.is_closing_hinge(plugin):
            found.append(plugins.closing_hinge(document, plugin, graph, joints))
        elif ends := weld_ends(document, graph, plugin):
            parent, child = map(graph.name_of, ends)
            found.append(SdfConnection(f"{parent}-{child}", "fixed", parent, child, plugin))
        else:
            document.warn(plugin, "ignored: its child link is in a model that the file lacks")
    return found


def _add_frames(
    document: Document, graph: FrameGraph, frames: Sequence[Element], links: set[str]
) -> None:
    """Make each <frame> a massless link, so that it can be the task link."""
    for frame in frames:
        name, carrier = graph.name_of(frame), graph.link_of(frame)
        if name not in links and (parent := graph.name_of(carrier)) in links:
            add(document.root, "link", frame, name=name)
            joint = add_joint(document.root, f"{name}_frame", "fixed", parent, name, frame)
            add_origin(joint, graph.pose_of(carrier).inverse() @ graph.pose_of(frame))


def _check_moving_links(document: Document, links: dict[str, Element], has_gravity: bool) -> None:
    for link in links.values():
        omissions.check_moving_link(document, link, has_gravity)
    if defaulted := [name for name, link in links.items() if has_default_inertia(link)]:
        reason = f"a <mass> or an <inertia> is missing in {listing(defaulted)}"
        document.warn(links[defaulted[0]], f"{reason}, and is SDF's default of 1 kg or 1 kg m²")


def _add_gravity(document: Document, gravity: Floats, world: Element) -> None:
    """Add the world's gravity, unless the model's <mb_dynamics> overrides it."""
    if not children(settings := settings_of(document.root), "gravity"):
        source = next(iter(children(world, "gravity")), world)
        add(settings, "gravity", source, xyz=words(gravity))
