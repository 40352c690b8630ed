"""Names that SDF accepts: one namespace for links, joints and frames, with some words reserved."""

import re
from collections.abc import Iterator
from itertools import count

from mb_dynamics.gazebo.parts import SdfJoint, SdfLink, SdfModel


class SdfNames:
    """The description's joints choose first, then its links, then the parts that were added."""

    def __init__(self, linkage: SdfModel) -> None:
        self._taken = {"world"}
        self._parts: dict[SdfLink | SdfJoint, str] = {}
        for pair in sorted(linkage.pairs, key=lambda pair: _legal(pair.name) != pair.name):
            if pair.joint:
                self._parts[pair] = self.claim(pair.name)
        #: Of the description's links.
        self.links = {link: self.claim(link) for body in linkage.bodies for link in body.links}
        self._parts.update({body: self.links[body.name] for body in linkage.bodies if body.links})
        parts: list[SdfLink | SdfJoint] = [*linkage.pairs, *linkage.bodies]
        for part in parts:
            if part not in self._parts:
                self._parts[part] = self.claim(part.name)

    def __getitem__(self, part: SdfLink | SdfJoint) -> str:
        return self._parts[part]

    def claim(self, wanted: str) -> str:
        name = next(name for name in _variants(_legal(wanted)) if name not in self._taken)
        self._taken.add(name)
        return name


def model_name(name: str) -> str:
    """A weld subscribes to topics that hold this name, and lets go if they are not valid."""
    plain = _legal(re.sub(r"[^A-Za-z0-9_-]", "_", name))
    return "robot" if plain == "world" else plain


def valid_topic(topic: str) -> str:
    """What Gazebo's plugins make of a topic's name."""
    return re.sub("@|~|//|:=", "", topic.replace(" ", "_"))


def _legal(name: str) -> str:
    plain = re.sub(r"::+|\s\s+|[\t\r\n]", "_", name.strip().strip(":").strip())
    return (plain.strip("_") if plain.startswith("__") and plain.endswith("__") else plain) or "x"


def _variants(name: str) -> Iterator[str]:
    yield name
    yield from (f"{name}_{number}" for number in count(2))
