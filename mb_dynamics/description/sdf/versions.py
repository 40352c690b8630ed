"""Brings the files of all SDF versions to one form, as SDFormat does."""

import re

import numpy as np

from mb_dynamics.description.document import Document, Element, children, tag_of, text_of
from mb_dynamics.description.sdf.frames import FrameGraph
from mb_dynamics.description.sdf.joints import AXES
from mb_dynamics.description.sdf.values import MODEL, boolean, flag_in, vector_in
from mb_dynamics.description.writing import add, remove
from mb_dynamics.model.spatial import Z_AXIS

_IN_MODEL = "use_parent_model_frame"


def minor_version(sdf: Element) -> int:
    found = re.fullmatch(r"1\.(\d{1,2})(\.\d+)?", sdf.get("version", "").strip())
    return int(found[1]) if found else 0


def upgrade(document: Document) -> None:
    root = document.root
    if (minor := minor_version(root)) < 3:
        raise document.error(root, 'it needs a version from 1.3 on, as in version="1.11"')
    if minor < 6:
        for world in children(root, "world"):
            if not children(world, "gravity"):
                world.extend(world.findall("{*}physics/{*}gravity")[:1])
    if minor < 7:
        for pose in root.iterfind(".//{*}pose[@frame]"):
            if frame := pose.attrib.pop("frame", ""):
                pose.set("relative_to", frame)
        for axis in (a for tag in AXES for a in root.iterfind(f".//{{*}}joint/{{*}}{tag}")):
            _upgrade_axis(document, axis, is_in_model=minor < 5)


def _upgrade_axis(document: Document, axis: Element, is_in_model: bool) -> None:
    given = children(axis, _IN_MODEL)
    values = [boolean(document, each, text_of(each) or "false") for each in given]
    if len(set(values)) > 1:
        reason = "ignored: it is given twice, with different values"
        document.flag_mistake(given[-1], "ignored", reason)
    for each in given:
        remove(each)
    if is_in_model or any(values[:1]):
        if not children(axis, "xyz"):
            add(axis, "xyz").text = "0 0 1"
        for xyz in children(axis, "xyz"):
            xyz.set("expressed_in", MODEL)


def drop_obsolete(document: Document, graph: FrameGraph, model: Element) -> None:
    """Ignore the older spellings in a file from 1.7 on, as Gazebo does. Flag those that matter."""

    def flag(element: Element, old: str, new: str) -> None:
        reason = f"ignored: from SDF 1.7 on, Gazebo ignores {old}; write {new}"
        document.flag_mistake(element, "ignored", reason)

    for pose in model.iterfind(".//{*}pose[@frame]"):
        owner = tag_of(next(pose.iterancestors()))
        if pose.attrib.pop("frame", "") and owner in ("model", "link", "joint", "frame"):
            flag(pose, "the attribute 'frame'", "relative_to")
    for joint in graph.parts(model, "joint"):
        for axis in children(joint):
            if flag_in(document, axis, _IN_MODEL):
                turn = graph.pose_of(joint).rotation - graph.pose(axis, MODEL).rotation
                if np.abs(turn @ vector_in(document, axis, "xyz", Z_AXIS)).max() > 1e-9:
                    flag(axis, f"<{_IN_MODEL}>", f'<xyz expressed_in="{MODEL}">')
                remove(document.child(axis, _IN_MODEL))
