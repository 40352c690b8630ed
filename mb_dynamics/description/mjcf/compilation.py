"""Has MuJoCo compile a document, and finds the user's element for each of its objects and errors.

MuJoCo knows only line numbers, so it is given one element on each line.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any
from warnings import catch_warnings, simplefilter, warn
from xml.sax.saxutils import quoteattr

import mujoco

from mb_dynamics.description.document import Document, Element, children, tag_of
from mb_dynamics.description.mjcf.meshes import MeshFile, replace_massless_meshes

# These bear on no effort, and may need files, plugins or any amount of memory.
_LEFT_OUT = {
    *("size", "visual", "statistic", "custom", "sensor", "contact", "extension"),
    *("texture", "layer", "skin", "light", "camera"),
}
_LEFT_OUT_UNDER = {("default", "flex"), ("geom", "plugin"), ("mesh", "plugin")}
# Attributes that do so too. MuJoCo has retired the last ones, which older files have.
_LEFT_OUT_ATTRIBUTES = {
    "material": ("texture",),
    "model": ("content_type",),
    "hfield": ("content_type", "file", "elevation"),
    "compiler": ("convexhull",),
    "option": ("apirate", "collision", "mpr_iterations", "mpr_tolerance"),
    "flag": ("sensornoise",),
}
_REFUSED = {
    "plugin": "MuJoCo's plugins are not run, so what this one adds is unknown; remove it",
    "flexcomp": "deformable bodies are not modelled; remove it",
    "flex": "deformable bodies are not modelled; remove it",
}


@dataclass(frozen=True)
class CompiledModel:
    spec: Any
    model: Any
    #: The element on each line of what MuJoCo has read.
    lines: list[Element]
    meshes: dict[str, MeshFile]

    def element_of(self, item: Any) -> Element:
        """Return the element of an object of the `spec`, or else that of its body."""
        body = getattr(item, "parent", None)
        return _element_in(item.info or (body.info if body else ""), self.lines)


def compile_model(document: Document) -> CompiledModel:
    lines: list[Element] = []
    attached: dict[str, bytes] = {}
    text = _model_text(document, document.root, lines, attached)
    with messages_of_mujoco(document, lines):
        spec = mujoco.MjSpec.from_string(text, include=attached)
        meshes = replace_massless_meshes(document, spec, lambda i: _element_in(i.info, lines))
        rescales_fused = spec.compiler.fusestatic and spec.compiler.settotalmass > 0
        _keep_to_the_dynamics(spec)
        model = spec.compile()
    if rescales_fused and model.body_mass[model.body_weldid == 0].any():
        reason = "with fusestatic, it is unclear which fixed bodies settotalmass counts; remove one"
        raise document.error(children(document.root, "compiler")[-1], reason)
    return CompiledModel(spec, model, lines, meshes)


@contextmanager
def messages_of_mujoco(document: Document, lines: list[Element]) -> Iterator[None]:
    """Give its errors and warnings a place in the document. It would write them to a log file."""
    handler = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(warn)
    try:
        with catch_warnings(record=True) as caught:
            simplefilter("always")
            yield
    except (ValueError, mujoco.FatalError) as error:
        where = _element_in(str(error), lines)
        raise document.error(where, f"MuJoCo refuses it: {_reason(str(error))}") from None
    finally:
        mujoco.set_mju_user_warning(handler)
    for said in dict.fromkeys(str(each.message) for each in caught):
        document.warn(_element_in(said, lines), f"MuJoCo says of its own model: {_reason(said)}")


def _reason(message: str) -> str:
    """Remove the place, whose line number is not the user's."""
    return " ".join(re.sub(r"\nElement .*|^(XML )?Error: ", "", message).split())


def _keep_to_the_dynamics(spec: Any) -> None:
    """Keep every body and shape, and spare MuJoCo the convex hulls and trial simulations."""
    spec.compiler.fusestatic = spec.compiler.discardvisual = spec.compiler.usethread = False
    spec.compiler.LRopt.mode = mujoco.mjtLRMode.mjLRMODE_NONE
    spec.option.enableflags = 0
    spec.option.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONTACT)
    for geom in spec.geoms:
        geom.contype = geom.conaffinity = 0


def _element_in(message: str, lines: list[Element]) -> Element:
    numbers = [int(number) for number in re.findall(r"(?:^|Element .*\b)line (\d+)", message)]
    return lines[numbers[0] - 1 if numbers and 0 < numbers[0] <= len(lines) else 0]


def _model_text(
    document: Document, root: Element, lines: list[Element], attached: dict[str, bytes]
) -> str:
    """An attached model starts with empty lines, so that no two elements share a number."""
    models: dict[str, Element] = {}

    def text_of(element: Element, parent: str) -> str:
        tag, attributes = tag_of(element), _attributes(element)
        if tag in _LEFT_OUT or (parent, tag) in _LEFT_OUT_UNDER:
            return ""
        if tag in _REFUSED:
            raise document.error(element, _REFUSED[tag])
        lines.append(element)
        inner = children(element)
        if tag == "model":
            attributes["file"] = f"attached-{len(lines)}.xml"
            models[attributes["file"]] = inner.pop()
        words = "".join(f" {name}={quoteattr(value)}" for name, value in attributes.items())
        return f"<{tag}{words}>\n{''.join(text_of(child, tag) for child in inner)}</{tag}>"

    text = "\n" * len(lines) + text_of(root, "")
    for name, model in models.items():
        attached[name] = _model_text(document, model, lines, attached).encode()
    return text


def _attributes(element: Element) -> dict[str, str]:
    left_out = _LEFT_OUT_ATTRIBUTES.get(tag_of(element), ())
    given = {str(name): str(value) for name, value in element.attrib.items()}
    if element.tag == "hfield":  # Only its size bears on its mass.
        given = {"name": PurePath(given.get("file", "")).stem, **given, "nrow": "2", "ncol": "2"}
    return {k: v for k, v in given.items() if k not in left_out and not k.startswith("{")}
