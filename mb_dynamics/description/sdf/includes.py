"""Replaces each <include> by its model."""

import os
from copy import deepcopy
from pathlib import Path

from mb_dynamics.description import limits
from mb_dynamics.description.document import Document, Element, children, tag_of, text_of
from mb_dynamics.description.lenient_xml import in_known_encoding
from mb_dynamics.description.parsing import parse_xml
from mb_dynamics.description.sdf.resources import find_resource
from mb_dynamics.description.sdf.versions import minor_version, upgrade
from mb_dynamics.description.writing import remove

_NOT_FOUND = (
    "cannot find '{}' on this machine. Add the directory above the model to GZ_SIM_RESOURCE_PATH"
)
#: The children of an <include> that replace the model's own, and those that become attributes.
_OVERRIDES, _ATTRIBUTES = ("pose", "static"), ("name", "placement_frame")


def inline_includes(document: Document) -> None:
    """Afterwards, messages name the file and the element that each element came from."""
    inliner = _Inliner(document)
    inliner.inline(document, ())
    document.keep_sources([inliner.places[element] for element in document.root.iter("*")])


class _Inliner:
    """Counts a file each time that it is included, so that the limits hold for the whole."""

    def __init__(self, top: Document) -> None:
        self._top = top
        #: The `file:line` of each element.
        self.places: dict[Element, str] = {}
        self._files: dict[tuple[str, Path], tuple[Document, int] | None] = {}
        self._includes, self._bytes = 0, len(top.text)

    def inline(self, document: Document, above: tuple[Path, ...]) -> None:
        """`above` are the files that include this one, directly or not."""
        upgrade(document)
        self._top.likely_mistakes |= document.likely_mistakes
        self.places.update((each, document.place(each)) for each in document.root.iter("*"))
        self._relocate_meshes(document)
        for include in list(document.root.iter("{*}include")):
            if all(tag_of(each) in ("world", "model", "sdf") for each in include.iterancestors()):
                if (model := self._model(document, include, above)) is not None:
                    include.addprevious(model)
                remove(include)

    def _model(
        self, document: Document, include: Element, above: tuple[Path, ...]
    ) -> Element | None:
        uri = text_of(document.child(include, "uri"))
        self._includes += 1
        if self._includes > limits.MAX_LINKS:
            raise document.error(include, f"there are more includes than {limits.MAX_LINKS}")
        # Text may have come from the network, so it opens no files.
        found = document.path and self._open(document, include, uri, document.path.parent)
        if not found:
            reason = _NOT_FOUND.format(uri) if document.path else "XML text can include no file"
            if any(tag_of(each) == "model" for each in include.iterancestors()):
                raise document.error(include, reason)
            self._top.warnings.append(f"{document.location(include)}: left out: {reason}")
            return None
        original, size = found
        self._bytes += size
        assert original.path
        self._check_limits(document, include, original.path, above)
        included = Document(deepcopy(original.root), original.label, original.path)
        self.inline(included, (*above, original.path))
        models = children(included.root, "model")
        if len(models) > 1 or children(included.root, "world"):
            raise document.error(include, f"{included.label} must hold one <model>, and no <world>")
        for model in models:
            _override(include, model)
        return models[0] if models else None  # A light or an actor has none.

    def _check_limits(
        self, document: Document, include: Element, path: Path, above: tuple[Path, ...]
    ) -> None:
        if path in above:
            raise document.error(include, f"{path} includes itself")
        for count, limit, what in (
            (len(above), limits.MAX_DEPTH, "levels"),
            (self._bytes, limits.MAX_BYTES, "bytes"),
            (len(self.places), limits.MAX_ELEMENTS, "elements"),
        ):
            if count > limit:
                raise document.error(include, f"the includes exceed the limit of {limit} {what}")

    def _open(
        self, document: Document, include: Element, uri: str, near: Path
    ) -> tuple[Document, int] | None:
        """Return the file and its size."""
        if (uri, near) not in self._files:
            path = find_resource(uri, near)
            try:
                path = _model_file(path) if path and path.is_dir() else path
                self._files[uri, near] = _read(path.resolve()) if path and path.is_file() else None
            except OSError as error:
                raise document.error(include, f"cannot read '{uri}': {error.strerror}") from None
        found = self._files[uri, near]
        if found and (tag := tag_of(found[0].root)) != "sdf":
            raise document.error(include, f"only SDF can be included, but '{uri}' is a <{tag}>")
        return found

    def _relocate_meshes(self, document: Document) -> None:
        """Name the meshes that exist from the top file's directory, as URDF does."""
        if document.path and self._top.path:
            found: dict[str, Path | None] = {}
            for element in document.root.iterfind(".//{*}mesh/{*}uri"):
                if (uri := text_of(element)) not in found:
                    found[uri] = find_resource(uri, document.path.parent)
                if path := found[uri]:
                    relative = os.path.relpath(path.resolve(), self._top.path.parent.resolve())
                    element.text = str(path) if uri.startswith(("/", "file:///")) else relative


def _read(path: Path) -> tuple[Document, int]:
    content = limits.read_file(path)
    root = parse_xml(*in_known_encoding(content), str(path))
    return Document(root, str(path), path), len(content)


def _model_file(directory: Path) -> Path:
    """Return the file of the newest version that the directory's model.config lists."""
    config = directory / "model.config"
    listed = children(_read(config)[0].root, "sdf") if config.is_file() else []
    newest = max(listed, key=minor_version, default=None)
    return directory / (text_of(newest) or "model.sdf")


def _override(include: Element, model: Element) -> None:
    for child in children(include):
        if (tag := tag_of(child)) in _ATTRIBUTES:
            model.set(tag, text_of(child) or model.get(tag, ""))
        elif tag not in ("uri", "namespace"):
            for own in children(model, tag) if tag in _OVERRIDES else ():
                remove(own)
            model.append(child)
    model.set("merge", include.get("merge", "false"))
