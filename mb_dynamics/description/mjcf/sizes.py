"""Counts what a model will have once MuJoCo has made its copies, before MuJoCo makes them."""

import re
from collections import Counter
from math import prod

from mb_dynamics.description import limits
from mb_dynamics.description.document import Document, Element, children

_KINDS = {
    "body": "links",
    "composite": "links",
    "joint": "moving joints",
    "freejoint": "moving joints",
    "geom": "geoms and sites",
    "site": "geoms and sites",
    "replicate": "copies",
}
_LIMITS = {
    "links": limits.MAX_LINKS,
    "moving joints": limits.MAX_MOVING_JOINTS,
    "geoms and sites": limits.MAX_GEOMS,
    "copies": limits.MAX_LINKS,
    "elements": limits.MAX_ELEMENTS,
}


def check_sizes(document: Document, root: Element) -> Counter[str]:
    """Return the counts of the model `root`. What an <attach> adds is bounded from above."""
    total: Counter[str] = Counter()
    bodies: dict[str | None, Counter[str]] = {}
    models: dict[str | None, Counter[str]] = {
        tag.get("name") or inner.get("model", "MuJoCo Model"): check_sizes(document, inner)
        for tag in root.iterfind("asset/model")
        for inner in children(tag)
    }

    def count(element: Element, copies: int) -> None:
        tag, before = str(element.tag), total.copy()
        if tag in ("replicate", "composite"):
            copies *= _repetitions(element)
        added = Counter({"elements": 1, _KINDS.get(tag, "elements"): 1})
        if tag == "attach" and "model" in element.attrib:
            added += models.get(element.get("model"), Counter())
        elif tag == "attach":
            added += bodies.get(element.get("body") or element.get("frame"), before)
        for kind, amount in added.items():
            total[kind] += amount * copies
            if total[kind] > _LIMITS[kind]:
                reason = f"there are more {kind} than the limit of {_LIMITS[kind]}"
                raise document.error(element, reason)
        for child in children(element):
            count(child, copies)
        if tag in ("body", "frame"):
            grown = total - before
            bodies[element.get("name")] = Counter({k: n // copies for k, n in grown.items()})

    for world in children(root, "worldbody"):
        count(world, 1)
    for tags, limit, kind in (
        (root.findall("equality/*"), limits.MAX_LOOPS + limits.MAX_MOVING_JOINTS, "equalities"),
        (root.findall("keyframe/key"), limits.MAX_LINKS, "keyframes"),
    ):
        limits.check_count(document, tags, limit, kind)
    return total


def _repetitions(element: Element) -> int:
    counts = re.findall(r"\d{1,12}", element.get("count", ""))[:3]
    listed = len(element.get("vertex", "").split()) // 3
    return max(prod(max(int(count), 1) for count in counts), listed)
