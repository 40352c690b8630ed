"""Writes what couples SDF's joints as <mimic>: gearboxes, <mimic> in an axis, and mimic plugins."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from mb_dynamics.core.errors import unknown_name
from mb_dynamics.description.document import Document, Element, children, text_of
from mb_dynamics.description.sdf.chains import chain_of
from mb_dynamics.description.sdf.joints import AXES, FrameLookup, SdfConnection
from mb_dynamics.description.sdf.values import number_in
from mb_dynamics.description.writing import add

#: The sine of the largest angle between a gearbox's axis and that of its hinge.
_PARALLEL = 1e-2


class MimicWriter:
    """Couples the `connections`, which the document has as URDF joints already."""

    def __init__(self, document: Document, connections: Iterable[SdfConnection]) -> None:
        self._document = document
        self._connections = {each.name: each for each in connections}
        joints = document.named("joint").items()
        self._moving = {name: joint for name, joint in joints if joint.get("type") != "fixed"}
        self._touching: dict[str, list[tuple[SdfConnection, str]]] = {}
        for each in self._connections.values():
            self._touching.setdefault(each.parent, []).append((each, each.child))
            self._touching.setdefault(each.child, []).append((each, each.parent))

    def add_axis_mimics(self, follower: SdfConnection, scoped: Callable[[str], str]) -> None:
        """Add follower = multiplier · (leader − reference) + offset, for each axis that says so."""
        document = self._document
        for name, _, axis in chain_of(follower):
            for mimic in () if axis.source is None else children(axis.source, "mimic"):
                document.allow_only(mimic, ("joint", "axis"), ("multiplier", "offset", "reference"))
                leader = scoped(document.attribute(mimic, "joint"))
                if leader not in self._connections:
                    raise document.error(mimic, unknown_name("joint", leader, self._connections))
                count = len(self._connections[leader].axes)
                if (tag := mimic.get("axis", "axis")) not in AXES[:count]:
                    raise document.error(mimic, f"the joint '{leader}' has no <{tag}>")
                leader = chain_of(self._connections[leader])[AXES.index(tag)].name
                multiplier = number_in(document, mimic, "multiplier", 1.0)
                offset = number_in(document, mimic, "offset", 0.0)
                offset -= multiplier * number_in(document, mimic, "reference", 0.0)
                self._add(mimic, name, leader, multiplier, offset)

    def add_drake_mimic(self, follower: SdfConnection, scoped: Callable[[str], str]) -> None:
        document = self._document
        for mimic in children(follower.source, "drake:mimic"):
            document.allow_only(mimic, ("joint", "multiplier", "offset"))
            numbers = (
                document.number(mimic, "multiplier", 1.0),
                document.number(mimic, "offset", 0.0),
            )
            self._add(mimic, follower.name, scoped(document.attribute(mimic, "joint")), *numbers)

    def add_plugin(self, plugin: Element, scoped: Callable[[str], str]) -> None:
        """Add the coupling of Gazebo Classic's mimic plugins, unless the joint has a <mimic>."""
        document = self._document
        names = [text_of(document.optional_child(plugin, tag)) for tag in ("mimicJoint", "joint")]
        follower, leader = map(scoped, names)
        if not all(names) or self._is_follower(follower):
            return
        if unknown := [name for name in (follower, leader) if name not in self._moving]:
            # The plugin then does nothing in Gazebo either.
            reason = unknown_name("moving joint", unknown[0], self._moving)
            document.warn(plugin, f"ignored: {reason}")
        else:
            multiplier = number_in(document, plugin, "multiplier", 1.0)
            offset = number_in(document, plugin, "offset", 0.0)
            self._add(plugin, follower, leader, multiplier, offset)

    def add_gearbox(self, gearbox: SdfConnection, frames: FrameLookup) -> None:
        """Add θ₂ = −ratio · θ₁, the angles of its child and its parent from the reference body."""
        document, source = self._document, gearbox.source
        element = document.child(source, "gearbox_reference_body")
        reference = self._rigid_body(frames.link(element, text_of(element)))
        (first, sign), (second, other_sign) = (
            self._hinge(gearbox, reference, link, axis.direction.tolist())
            for link, axis in zip((gearbox.parent, gearbox.child), gearbox.axes, strict=True)
        )
        if any(axis.is_resisted for axis in gearbox.axes):
            reason = "ignored: a gearbox has no friction, damping or spring; give them to a hinge"
            document.flag_mistake(source, "ignored", reason)
        ratio = -number_in(document, source, "gearbox_ratio", 1.0) * sign * other_sign
        if not (self._is_follower(second) and ratio):
            self._add(source, second, first, ratio, 0.0)
        elif not self._is_follower(first):
            self._add(source, first, second, 1 / ratio, 0.0)
        else:
            raise document.error(source, f"'{first}' and '{second}' both follow other joints")

    def _hinge(
        self,
        gearbox: SdfConnection,
        reference: Mapping[str, None],
        link: str,
        axis: Sequence[float],
    ) -> tuple[str, float]:
        """Return the hinge that turns `link` about `axis`, and the sign of its angle."""
        for member in self._rigid_body(link):
            for each, other in self._touching.get(member, ()):
                if each.kind in ("revolute", "continuous") and other in reference:
                    direction = each.axes[0].direction * (1 if each.child == member else -1)
                    if np.linalg.norm(np.cross(direction, axis)) < _PARALLEL:
                        return each.name, float(np.sign(direction @ axis))
        raise self._document.error(
            gearbox.source,
            f"no hinge joins '{link}' to the reference body about the gearbox's axis. "
            "Only a gearbox between two such hinges can be read",
        )

    def _rigid_body(self, link: str) -> dict[str, None]:
        """Return the links that are fixed to `link`, in a repeatable order."""
        found, pending = {link: None}, [link]
        for member in pending:
            for each, other in self._touching.get(member, ()):
                if other not in found and all(j.kind == "fixed" for j in chain_of(each)):
                    found[other] = None
                    pending.append(other)
        return found

    def _is_follower(self, joint: str) -> bool:
        return joint in self._moving and bool(children(self._moving[joint], "mimic"))

    def _add(
        self, source: Element, follower: str, leader: str, multiplier: float, offset: float
    ) -> None:
        for name in (follower, leader):
            if name not in self._moving:
                raise self._document.error(source, unknown_name("moving joint", name, self._moving))
        numbers = {"multiplier": repr(multiplier), "offset": repr(offset)}
        add(self._moving[follower], "mimic", source, joint=leader, **numbers)
