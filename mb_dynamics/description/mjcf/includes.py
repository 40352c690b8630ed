"""Gathers a model's files into one document, so that the limits on size hold for all together.

An <include> is replaced by its file's elements, and a <model> asset gets its file as a child.
"""

import os
from pathlib import Path, PurePath

from mb_dynamics.core.errors import DescriptionError
from mb_dynamics.description import limits
from mb_dynamics.description.document import Document, Element, children
from mb_dynamics.description.lenient_xml import in_known_encoding
from mb_dynamics.description.parsing import parse_xml


def inline_files(document: Document) -> None:
    """Also give each mesh a name and an absolute path."""
    files = _ModelFiles(document)
    files.inline_model(document.root, document.path.absolute() if document.path else None, ())
    document.keep_sources([files.places[element] for element in document.root.iter("*")])
    limits.check_nesting(document.root, document.label)


class _ModelFiles:
    def __init__(self, document: Document) -> None:
        self._document = document
        #: The `file:line` of each element.
        self.places = {element: document.place(element) for element in document.root.iter("*")}
        self._count = self._bytes = 0

    def inline_model(self, root: Element, path: Path | None, outer: tuple[Path, ...]) -> None:
        top = path.parent if path else Path.cwd()
        chain = (*outer, path.resolve()) if path else ()
        folders: dict[Element, Path] = {}
        self._inline(root, top, top, chain, folders)
        settings = {k: v for tag in children(root, "compiler") for k, v in tag.attrib.items()}
        meshes = top / _portable(str(settings.get("meshdir") or settings.get("assetdir", "")))
        for mesh in root.iterfind("asset/mesh[@file]"):
            name = PurePath(_portable(mesh.get("file", "")))
            name = PurePath(name.name) if settings.get("strippath") == "true" else name
            mesh.set("name", mesh.get("name") or name.stem)
            mesh.set("file", str(_first_file(meshes / name, folders[mesh] / name)))
        for compiler in children(root, "compiler"):
            compiler.attrib.pop("strippath", "")

    def _inline(
        self,
        root: Element,
        top: Path,
        folder: Path,
        chain: tuple[Path, ...],
        folders: dict[Element, Path],
    ) -> None:
        """MuJoCo looks for a file beside the model's `top` file, and then beside the naming one."""
        folders.update(dict.fromkeys(root.iter("mesh"), folder))
        for element in list(root.iterdescendants("include", "model")):
            if not chain:
                raise self._error(element, "XML text may not name other files; pass its path")
            name = _portable(element.get("file", ""))
            path = _first_file(top / name, folder / name)
            inner = self._read(element, path, chain)
            if element.tag == "model":
                self.inline_model(inner, path, chain)
                element.append(inner)
            elif (parent := element.getparent()) is not None:
                self._inline(inner, top, path.parent, (*chain, path.resolve()), folders)
                index = parent.index(element)
                parent[index : index + 1] = children(inner)

    def _read(self, element: Element, path: Path, chain: tuple[Path, ...]) -> Element:
        label = _shown(path, self._document)
        if not os.path.isfile(path):
            raise self._error(element, f"there is no file '{label}'")
        if path.resolve() in chain:
            raise self._error(element, f"'{label}' includes itself")
        content = limits.read_file(path)
        root = parse_xml(*in_known_encoding(content), label)
        self.places.update({each: f"{label}:{each.sourceline}" for each in root.iter("*")})
        self._count += 1
        self._bytes += len(content)
        for amount, limit, kind in (
            (self._count, limits.MAX_FILES, "files"),
            (self._bytes / 2**20, limits.MAX_BYTES // 2**20, "MiB"),
            (len(self.places), limits.MAX_ELEMENTS, "elements"),
            (len(chain), limits.MAX_DEPTH, "levels"),
        ):
            if amount > limit:
                raise self._error(element, f"the included files exceed the limit of {limit} {kind}")
        return root

    def _error(self, element: Element, reason: str) -> DescriptionError:
        return DescriptionError(f"{self.places[element]}: <{element.tag}>: {reason}")


def _portable(name: str) -> str:
    return name.replace("\\", "/")


def _first_file(*paths: Path) -> Path:
    return next((path for path in paths if os.path.isfile(path)), paths[0])


def _shown(path: Path, document: Document) -> str:
    """Return the path in the manner in which the user gave the top file's."""
    top = document.path or Path()
    return os.path.normpath(top.parent / os.path.relpath(path, top.absolute().parent))
