"""Assembles the report as one HTML file that contains its script, style and data."""

import json
from base64 import b64encode
from collections.abc import Callable
from hashlib import sha256
from importlib.resources import files
from string import Template
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import MechanismError
from mb_dynamics.report.energy import energy
from mb_dynamics.report.markup import Section, caution, html, not_shown, note, tag
from mb_dynamics.report.motors import motors
from mb_dynamics.report.positions import positions, violations
from mb_dynamics.report.reactions import reactions
from mb_dynamics.report.recording import JointHistory
from mb_dynamics.report.scene import AMBIENT, LIGHT, Scene
from mb_dynamics.report.singularities import singularities
from mb_dynamics.report.structure import structure
from mb_dynamics.report.units import counted
from mb_dynamics.report.workspace import workspace

_SCRIPTS = ("clock.js", "raster.js", "viewer.js", "charts.js", "start.js")
_MAX_CAUTIONS = 8
#: The viewer's buttons, by the labels of their actions in `page/viewer.js`.
_BUTTONS = ("Front", "Side", "Top", "Reset", "+", "−")


def document(recording: JointHistory, scene: Scene) -> str:
    makers: dict[str, Callable[[JointHistory], Section]] = {
        "Motion": lambda _: Section([tag("div", "stage", _viewer(scene), positions(recording))]),
        "Motors": motors,
        "Energy": energy,
        "Joint reactions": reactions,
        "Singularities": singularities,
        "Workspace": workspace,
        "Structure": lambda _: structure(recording.robot),
    }
    sections = {}
    for title, make in makers.items():
        try:
            sections[title] = make(recording)
        except MechanismError as error:
            sections[title] = Section([not_shown(error)])
    parts = (
        tag("section", "", tag("h2", "", title), *section.contents, id=_anchor(title))
        for title, section in sections.items()
    )
    script = '"use strict";\n' + "\n".join(map(_source, _SCRIPTS))
    return Template(_source("template.html")).substitute(
        title=html(tag("title", "", f"{recording.robot.name}: mb_dynamics report")),
        style=_source("style.css"),
        header=html(_header(recording, sections)),
        sections="\n".join(map(html, parts)),
        data=json.dumps(_scene_data(scene), separators=(",", ":")),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


def _anchor(title: str) -> str:
    return title.split()[-1].lower()


def _source(name: str) -> str:
    return (files("mb_dynamics.report") / "page" / name).read_text(encoding="utf-8")


def _header(recording: JointHistory, sections: dict[str, Section]) -> Element:
    robot = recording.robot
    counts = (
        counted(len(robot.joints), "joint"),
        counted(len(robot.mechanism.loops), "loop"),
        counted(len(robot.actuators), "actuator"),
        counted(robot.mobility, "degree") + " of freedom",
    )
    beyond = list(map(caution, violations(recording)))
    if len(beyond) > _MAX_CAUTIONS:
        more = tag("summary", "", counted(len(beyond) - _MAX_CAUTIONS, "more limit violation"))
        beyond[_MAX_CAUTIONS:] = [tag("details", "", more, *beyond[_MAX_CAUTIONS:])]
    return tag(
        "header",
        "",
        tag("h1", "", robot.name),
        note(f"{', '.join(counts)}. Computed by mb_dynamics."),
        tag("p", "", recording.origin, id="origin"),
        tag("div", "tiles", *(tile for section in sections.values() for tile in section.tiles)),
        *map(caution, (*recording.cautions, *robot.warnings)),
        *beyond,
        tag("nav", "", *(tag("a", "", title, href=f"#{_anchor(title)}") for title in sections)),
    )


def _viewer(scene: Scene) -> Element:
    buttons = (tag("button", "", text, type="button") for text in _BUTTONS)
    canvas = tag("canvas", role="img", aria_label="the moving mechanism")
    controls = tag("div", "", *buttons, id="views")
    hint = (
        "Drag to rotate, Shift+drag to pan, Ctrl+wheel to zoom. "
        "Drag the bar below, or any time plot, to move through the motion."
    )
    viewer = tag("div", "", canvas, controls, tag("span", id="angles"), id="viewer")
    return tag("div", "", viewer, note(hint), *map(caution, scene.cautions))


def _scene_data(scene: Scene) -> dict[str, Any]:
    """Return the viewer's data. It holds no names, so nothing can close its script element."""

    def matrix(rotation: Floats, position: Floats) -> list[float]:
        return [float(entry) for entry in np.column_stack([rotation, position]).flat]

    def packed(numbers: Floats) -> str:
        return b64encode(numbers.astype("<f4").tobytes()).decode()

    tree = scene.system.tree
    joints = [
        {
            "parent": int(tree.parent[joint]),
            "slides": bool(tree.slides[joint]),
            "scale": float(scene.system.joint_scale[joint]),
            "mount": matrix(tree.mount_rotation[joint], tree.mount_position[joint]),
        }
        for joint in range(scene.system.joint_count)
    ]
    return {
        "joints": joints,
        "order": tree.order.tolist(),
        "root": matrix(scene.root.rotation, scene.root.position),
        "parts": [part._asdict() | {"triangles": packed(part.triangles)} for part in scene.parts],
        "times": scene.times.round(9).tolist(),
        "positions": packed(scene.positions),
        "grid": scene.grid.round(6).tolist(),
        "extent": scene.extent.tolist(),
        "light": LIGHT.tolist(),
        "ambient": AMBIENT,
        **{name: getattr(scene, name) for name in ("speed", "view", "floor", "grid_step")},
    }
