"""SDF's frame semantics: what a name refers to, where a frame lies, and what it is attached to.

A frame is the element of a link, a joint, a <frame> or a model, or else the world.
"""

from collections.abc import Collection, Iterator

from mb_dynamics.core.errors import unknown_name
from mb_dynamics.description.document import Document, Element, children, tag_of, text_of
from mb_dynamics.description.sdf.values import MODEL, WORLD, boolean, flag_in, pose_in
from mb_dynamics.model.spatial import Pose

#: Before SDF 1.7 these could share a name. The first then has it.
_FRAMES = ("link", "model", "frame", "joint")


class FrameGraph:
    """It is the `FrameLookup` of an SDF file, whose includes are inlined."""

    def __init__(self, document: Document, world: Element) -> None:
        self._document, self.world = document, world
        #: The model whose name is left out of the names of its parts.
        self.main: Element | None = None
        self._members: dict[Element, dict[tuple[str, str], Element]] = {}
        self._static: dict[Element, bool] = {}
        self._poses = {world: Pose()}
        self._links = {world: world}

    def link(self, element: Element, name: str) -> str:
        return self.name_of(self.link_of(self.find(element, name)))

    def pose(self, element: Element, name: str) -> Pose:
        return self.pose_of(self.find(element, name))

    def joint(self, element: Element, name: str) -> str:
        """Return the full name of a joint. An unknown name stays, for its user to refuse."""
        found = self.search(element, name, ("joint",))
        return name if found is None else self.name_of(found)

    def name_of(self, frame: Element) -> str:
        if frame is self.world:
            return WORLD
        outer = (m for m in self.models_above(frame) if m is not self.main and not self._merges(m))
        return "::".join(self._document.attribute(e, "name") for e in [frame, *outer][::-1])

    def models_above(self, element: Element) -> list[Element]:
        """Return the models that hold the element, from the inside out."""
        return list(element.iterancestors("{*}model"))

    def is_static(self, element: Element) -> bool:
        for model in (models := self.models_above(element)):
            if model not in self._static:
                self._static[model] = flag_in(self._document, model, "static")
        return any(self._static[model] for model in models)

    def parts(self, scope: Element, tag: str) -> Iterator[Element]:
        """Yield the children `tag` of a world or a model, and those of the models in it."""
        for child in children(scope):
            if tag_of(child) == tag:
                yield child
            if tag_of(child) == "model":
                yield from self.parts(child, tag)

    def find(self, element: Element, name: str) -> Element:
        if (found := self.search(element, name)) is None:
            valid = (known for _, known in self._members_of(self._scopes(element)[0]))
            raise self._document.error(element, unknown_name("link or frame", name, valid))
        return found

    def search(
        self, element: Element, name: str, tags: Collection[str] = _FRAMES
    ) -> Element | None:
        """Look in the element's own model first. Gazebo Classic also finds names outside it."""
        if name == WORLD and "link" in tags:
            return self.world
        found = (self._search_in(scope, name, tags) for scope in self._scopes(element))
        return next((each for each in found if each is not None), None)

    def pose_of(self, frame: Element) -> Pose:
        """Return the frame's pose in the world."""
        steps: dict[Element, Pose] = {}
        while frame not in self._poses:
            self._refuse_cycle(frame, steps, "its pose is relative to itself")
            steps[frame], frame = self._relative_pose(frame)
        pose = self._poses[frame]
        for each, step in reversed(steps.items()):
            pose = self._poses[each] = pose @ step
        return pose

    def link_of(self, frame: Element) -> Element:
        """Return the link that the frame is attached to, or the world."""
        steps: dict[Element, None] = {}
        while frame not in self._links and tag_of(frame) != "link":
            self._refuse_cycle(frame, steps, "it is attached to itself")
            steps[frame], frame = None, self._carrier(frame)
        link = self._links.get(frame, frame)
        self._links.update(dict.fromkeys(steps, link))
        return link

    def _scopes(self, element: Element) -> list[Element]:
        return [*self.models_above(element), self.world]

    def _merges(self, model: Element) -> bool:
        return boolean(self._document, model, model.get("merge", "false"))

    def _members_of(self, scope: Element) -> dict[tuple[str, str], Element]:
        """Return the frames of a world or a model by their tags and names."""
        if scope not in self._members:
            members = self._members[scope] = {}
            for child in children(scope):
                if (tag := tag_of(child)) == "model" and self._merges(child):
                    own = self._members_of(child)
                elif tag in _FRAMES:
                    own = {(tag, self._document.attribute(child, "name")): child}
                else:
                    continue
                for key, member in own.items():
                    if members.setdefault(key, member) is not member:
                        raise self._document.error(member, f"another {key[0]} has this name")
        return self._members[scope]

    def _search_in(self, scope: Element, name: str, tags: Collection[str]) -> Element | None:
        if name == MODEL:
            return scope
        members = self._members_of(scope)
        if (own := next((tag for tag in tags if (tag, name) in members), None)) is not None:
            return members[own, name]
        outer, _, inner = name.partition("::")
        model = members.get(("model", outer))
        return None if model is None or not inner else self._search_in(model, inner, tags)

    def _carrier(self, frame: Element) -> Element:
        """Return the frame that a joint, a <frame> or a model moves with."""
        if tag_of(frame) == "joint":
            child = self._document.child(frame, "child")
            return self.find(child, text_of(child))
        if tag_of(frame) == "frame":
            return self.find(frame, frame.get("attached_to") or MODEL)
        if name := frame.get("canonical_link"):
            return self._inside(frame, name)
        return next(iter([*children(frame, "link"), *children(frame, "model")]), self.world)

    def _inside(self, model: Element, name: str) -> Element:
        if (found := self._search_in(model, name, _FRAMES)) is None:
            valid = (known for _, known in self._members_of(model))
            raise self._document.error(model, unknown_name("link or frame", name, valid))
        return found

    def _relative_pose(self, frame: Element) -> tuple[Pose, Element]:
        """Return a frame's pose in another, and that other frame."""
        pose, name = pose_in(self._document, frame)
        if placed := tag_of(frame) == "model" and frame.get("placement_frame"):
            pose = pose @ self._pose_in_model(self._inside(frame, placed), frame).inverse()
        if name or tag_of(frame) in ("link", "model"):
            return pose, self.find(frame, name or MODEL)
        return pose, self._carrier(frame)

    def _pose_in_model(self, frame: Element, model: Element) -> Pose:
        pose, seen = Pose(), set[Element]()
        while frame is not model:
            self._refuse_cycle(frame, seen, "its pose is relative to itself")
            if model not in self.models_above(frame):
                raise self._document.error(model, "its placement_frame depends on another model")
            seen.add(frame)
            step, frame = self._relative_pose(frame)
            pose = step @ pose
        return pose

    def _refuse_cycle(self, frame: Element, seen: Collection[Element], reason: str) -> None:
        if frame in seen:
            raise self._document.error(frame, f"{reason}, through other frames or directly")
