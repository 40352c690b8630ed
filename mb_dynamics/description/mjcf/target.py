"""The URDF that a conversion writes: its elements, its unique names, and what it has to omit."""

from collections import defaultdict
from itertools import chain, count

from lxml import etree

from mb_dynamics.description.dialects.onshape import CLOSING
from mb_dynamics.description.document import Document, Element
from mb_dynamics.description.writing import add, add_joint, add_origin
from mb_dynamics.model.spatial import Pose


class UrdfTarget:
    """Each new element takes the place of a `source` element, which messages then name."""

    def __init__(self, document: Document) -> None:
        self.document, self.root = document, document.root
        self._names: defaultdict[str, set[str]] = defaultdict(set)
        for element in self.root.iterchildren("*"):
            self._names[etree.QName(element).localname].add(element.get("name", ""))
        self._omitted: dict[tuple[str, str], dict[Element, None]] = {}
        self.settings = etree.Element("mb_dynamics")

    def name(self, kind: str, wanted: str) -> str:
        """Reserve a name among those of a `kind`. If it is taken, it gets a number."""
        taken = self._names[kind]
        if kind == "link" and wanted.startswith(CLOSING):  # In URDF, the name would close a loop.
            wanted += "_frame"
        numbered = (f"{wanted}_{number}" for number in count(2))
        name = next(each for each in chain([wanted], numbered) if each not in taken)
        taken.add(name)
        return name

    def link(self, name: str, source: Element) -> Element:
        return add(self.root, "link", source, name=name)

    def joint(
        self, name: str, kind: str, parent: str, child: str, origin: Pose, source: Element
    ) -> Element:
        joint = add_joint(self.root, name, kind, parent, child, source)
        add_origin(joint, origin)
        return joint

    def massless_link(self, joint: str, source: Element) -> str:
        self.link(name := self.name("link", f"{joint}_link"), source)
        return name

    def setting(self, tag: str, source: Element, joint: str, **numbers: float) -> None:
        add(self.settings, tag, source, joint=joint, **exact(**numbers))

    def omit(self, source: Element, reason: str, effect: str = "leave it out") -> None:
        """Refuse efforts until the user accepts the `effect`."""
        self._omitted.setdefault((reason, effect), {})[source] = None

    def flag_omissions(self) -> None:
        for (reason, effect), (first, *others) in self._omitted.items():
            more = f" (and in {len(others)} more places)" if others else ""
            self.document.flag_mistake(first, "ignored", reason + more, effect)


def exact(**numbers: float) -> dict[str, str]:
    """Return attributes that keep every digit."""
    return {name: repr(float(value) + 0.0) for name, value in numbers.items()}
