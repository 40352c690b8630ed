"""Edits XML as text, which preserves comments, quotes, spacing and line ends."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from html import escape, unescape

_TOKEN = re.compile(
    r"<!--.*?-->|<!\[CDATA\[.*?\]\]>|<[?!].*?>"
    r"""|<(/?)([^\s/>]+)((?:\s+[^\s=]+\s*=\s*(?:"[^"]*"|'[^']*'))*)\s*(/?)>""",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""([^\s=]+)\s*=\s*(["'])(.*?)\2""", re.DOTALL)


@dataclass
class Tag:
    name: str
    token: re.Match[str] | None = None  # its start tag in the text; None for a new tag
    attributes: dict[str, str] = field(default_factory=dict)
    children: list["Tag"] = field(default_factory=list)
    end: int | None = None  # where its end tag starts, if it has one
    changes: dict[str, str] = field(default_factory=dict)

    def all(self, name: str) -> list["Tag"]:
        return [child for child in self.children if child.name == name]

    def find(self, name: str, attributes: Mapping[str, str] = {}) -> "Tag | None":
        alike = (tag for tag in self.all(name) if attributes.items() <= tag.attributes.items())
        return next(alike, None)

    def child(self, name: str, attributes: Mapping[str, str] = {}) -> "Tag":
        """Return the first matching child, adding it if there is none."""
        if (found := self.find(name, attributes)) is None:
            self.children.append(found := Tag(name, attributes=dict(attributes)))
        return found


class Markup:
    """A well-formed XML text. To edit it, add children to its tags or set their `changes`."""

    def __init__(self, text: str) -> None:
        self._text, self._newline = text, "\r\n" if "\r\n" in text else "\n"
        path = [Tag("")]
        for token in _TOKEN.finditer(text):
            closes, name, attributes, is_empty = token.groups()
            if closes:
                path.pop().end = token.start()
            elif name:
                values = {key: unescape(value) for key, _, value in _ATTRIBUTE.findall(attributes)}
                path[-1].children.append(tag := Tag(name, token, values))
                path += [] if is_empty else [tag]
        self.root = path[0].children[0]

    def edited(self) -> str:
        pieces, done = [], 0
        for start, end, text in sorted(self._edits(self.root), key=lambda edit: edit[0]):
            pieces += [self._text[done:start], text]
            done = end
        return "".join([*pieces, self._text[done:]])

    def _edits(self, tag: Tag) -> list[tuple[int, int, str]]:
        if not (token := tag.token):
            return []
        edits = [
            (*found.span(3), escape(tag.changes[found[1]]))
            for found in _ATTRIBUTE.finditer(self._text, *token.span(3))
            if found[1] in tag.changes
        ]
        added = {key: value for key, value in tag.changes.items() if key not in tag.attributes}
        edits.append((token.end(3), token.end(3), _attribute_text(added)))
        if new := [_element_text(child) for child in tag.children if not child.token]:
            if tag.end is None:
                edits.append((token.end(3), token.end(), f">{''.join(new)}</{tag.name}>"))
            else:
                place = len(self._text[: tag.end].rstrip())
                edits.append((place, place, "".join(self._indentation(tag) + each for each in new)))
        return edits + [edit for child in tag.children for edit in self._edits(child)]

    def _indentation(self, tag: Tag) -> str:
        """Return the line break and indentation before the last child, if it starts a line."""
        for token in [child.token for child in tag.children if child.token][-1:]:
            _, newline, indent = self._text[: token.start()].rpartition("\n")
            return self._newline + indent if newline and not indent.strip() else ""
        return ""


def _attribute_text(attributes: Mapping[str, str]) -> str:
    return "".join(f' {key}="{escape(value)}"' for key, value in attributes.items())


def _element_text(tag: Tag) -> str:
    start = tag.name + _attribute_text(tag.attributes | tag.changes)
    inner = "".join(map(_element_text, tag.children))
    return f"<{start}>{inner}</{tag.name}>" if inner else f"<{start}/>"
