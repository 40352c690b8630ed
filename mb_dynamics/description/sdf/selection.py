"""Selects the robot in a world: the models that can move, and those that are joined to them."""

from collections.abc import Iterator

from mb_dynamics.description.document import Document, Element, children, text_of
from mb_dynamics.description.sdf.frames import FrameGraph
from mb_dynamics.description.sdf.plugins import is_weld
from mb_dynamics.description.sdf.values import MODEL


def select_models(document: Document, graph: FrameGraph) -> list[Element]:
    """Return those of the world's models, and set the graph's main model if just one can move."""
    moving: set[Element] = set()
    neighbours: dict[Element, list[Element]] = {m: [] for m in children(graph.world, "model")}
    for source, ends in _joined_links(document, graph):
        tops = [graph.models_above(link)[-1] for link in ends if link is not graph.world]
        for top in tops:
            neighbours[top] += tops
        if source.get("type", "fixed").lower() != "fixed":
            free = (end for end in ends if end is not graph.world and not graph.is_static(end))
            moving.update(graph.models_above(link)[-1] for link in free)
    if not moving:
        reason = "no model has a joint that can move; a <static> one has none"
        raise document.error(graph.world, "; ".join([reason, *document.warnings[-3:]]))
    graph.main = next(iter(moving)) if len(moving) == 1 else None
    pending = list(moving)
    for model in pending:
        pending += (joined := set(neighbours[model]) - moving)
        moving |= joined
    return [model for model in neighbours if model in moving]


def joint_ends(document: Document, graph: FrameGraph, joint: Element) -> list[Element]:
    ends = (document.child(joint, tag) for tag in ("parent", "child"))
    return [graph.link_of(graph.find(end, text_of(end) or end.get("link", ""))) for end in ends]


def weld_ends(document: Document, graph: FrameGraph, plugin: Element) -> list[Element]:
    """Return the links that a DetachableJoint joins, or none if the world lacks its child."""
    parent, child = (document.child(plugin, tag) for tag in ("parent_link", "child_link"))
    model = text_of(document.optional_child(plugin, "child_model")) or MODEL
    name = text_of(child) if model == MODEL else f"{model}::{text_of(child)}"
    if model != MODEL and graph.search(plugin, model, ("model",)) is None:
        return []
    return [graph.link_of(graph.find(*end)) for end in ((parent, text_of(parent)), (child, name))]


def _joined_links(document: Document, graph: FrameGraph) -> Iterator[tuple[Element, list[Element]]]:
    for joint in graph.parts(graph.world, "joint"):
        yield joint, joint_ends(document, graph, joint)
    for plugin in filter(is_weld, graph.parts(graph.world, "plugin")):
        yield plugin, weld_ends(document, graph, plugin)
