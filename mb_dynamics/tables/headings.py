"""Matches the headings of a table, and the names given with `--columns`, to known columns."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from mb_dynamics.core.errors import listing, unknown_name
from mb_dynamics.tables import units

_TIME_NAMES = ("time", "timestamp")
_WITH_UNIT = re.compile(r"(.*?)\s*[(\[]([^()\[\]]*)[)\]]")
_LONGEST_HEADING = 300
# A heading that is probably a time: by a word, or by a unit after its name.
_LIKE_TIME = re.compile(r"(?i)time|zeit|stamp|elapsed|[(\[]([mun]?s|sec\w*)[)\]]")


class Heading(NamedTuple):
    #: The canonical name of a known column, or else the text as it was written.
    name: str
    unit: str
    written: str


class HeadingParser:
    def __init__(self, known: Mapping[str, str], columns: str = "") -> None:
        """`known` gives each column's SI unit, and `columns` is the text of `--columns`."""
        self.known = known
        self._units = {**dict.fromkeys(_TIME_NAMES, "s"), **known}
        self._spellings: dict[str, list[str]] = {}
        for name in self._units:
            self._spellings.setdefault(_normalized(name), []).append(name)
        self._renamed = dict(self._pairs(columns))

    def count_known(self, cells: Sequence[str]) -> int:
        names = {self.heading(cell).name for cell in cells}
        return len({self._canonical(name) for name in names & self._units.keys()})

    def header(self, path: str, cells: Sequence[str]) -> list[Heading]:
        """Return the headings of a header. Those named by `--columns` displace any others."""
        matches = [self._renaming(_text(cell), cells) for cell in cells]
        if absent := [theirs for theirs in self._renamed if theirs not in matches]:
            raise ValueError(
                f"--columns names {listing(absent)}, but {path} has the columns "
                f"{listing(filter(None, map(_text, cells)))}"
            )
        taken = {self._renamed[theirs].name for theirs in matches if theirs}
        headings = []
        for cell, theirs in zip(cells, matches, strict=True):
            own = self._own(_text(cell))
            if theirs:
                headings.append(self._as_renamed(own, theirs))
            else:
                headings.append(own._replace(name="") if own.name in taken else own)
        return headings if "t" in taken else _with_time(headings)

    def heading(self, cell: str) -> Heading:
        own = self._own(_text(cell))
        theirs = self._renaming(own.written, ())
        return self._as_renamed(own, theirs) if theirs else own

    def column_named(self, text: str) -> str | None:
        name = self._canonical(self.heading(text).name)
        return name if name in self.known else None

    def _canonical(self, name: str) -> str:
        return "t" if name in _TIME_NAMES and name not in self.known else name

    def _own(self, text: str) -> Heading:
        if name := self._match(text):
            return Heading(name, "", text)
        if (parts := _WITH_UNIT.fullmatch(text)) and (name := self._match(parts[1])):
            return Heading(name, parts[2].strip(), text)
        for boundary in re.finditer(r" in |\s*[_/ ]\s*", text):
            name, unit = self._match(text[: boundary.start()]), text[boundary.end() :]
            # `x_in` more probably means an input than inches.
            if name and unit != "in" and units.factor(unit, self._units[name]):
                return Heading(name, unit, text)
        return Heading(text, "", text)

    def _match(self, text: str) -> str | None:
        candidates = self._spellings.get(_normalized(text), [])
        return text if text in self._units else candidates[0] if len(candidates) == 1 else None

    def _renaming(self, text: str, cells: Sequence[str]) -> str | None:
        """Return the name under which `--columns` gives this heading, one of `cells`."""
        if text in self._renamed or not self._renamed:
            return text if self._renamed else None
        parts, own = _WITH_UNIT.fullmatch(text), self._own(text).name
        spellings = {_normalized(each) for each in (text, parts[1] if parts else text, own)}
        loose = (theirs for theirs in self._renamed if theirs not in map(_text, cells))
        is_only_time = self._canonical(own) == "t" and len(self._times_in(cells)) < 2
        spellings |= {"t"} if is_only_time else set()
        return next((theirs for theirs in loose if _normalized(theirs) in spellings), None)

    def _times_in(self, cells: Sequence[str]) -> list[str]:
        return [cell for cell in cells if self._canonical(self._own(_text(cell)).name) == "t"]

    def _as_renamed(self, own: Heading, theirs: str) -> Heading:
        """The unit is that of the option, or else that of the heading."""
        name, unit, _ = self._renamed[theirs]
        if name and not (unit or own.unit):
            text, si_unit = own.written, self.known[name]
            ends = (text[each.end() :] for each in re.finditer(r" in |\s*[_/ ]\s*", text))
            found = (end for end in ends if len(end) > 1 and end != "in")
            parts = _WITH_UNIT.fullmatch(text)
            is_unit = parts and not parts[2].isdigit()  # as the index in `position[0]` is not
            unit = (
                parts[2].strip()
                if parts and is_unit
                else next((end for end in found if units.factor(end, si_unit)), "")
            )
        return Heading(name, unit or own.unit, own.written)

    def _pairs(self, columns: str) -> Iterator[tuple[str, Heading]]:
        """Yield the file's name and ours. The file's name may have commas and equal signs."""
        pending = ""
        for piece in filter(str.strip, columns.split(",")):
            theirs, equals, ours = map(str.strip, (pending + piece).rpartition("="))
            own = self._own(ours)
            name = self._canonical(own.name)
            if not equals and not (name in self.known and own.unit):
                pending += piece + ","
                continue
            if ours and name not in self.known:
                bare = re.split(r"\s*[(\[]", ours)[0]
                raise ValueError(f"--columns: {unknown_name('column', bare, self.known)}")
            pending = ""
            yield theirs if equals else name, own._replace(name=name)
        if pending:
            raise ValueError(f"--columns: '{pending[:-1]}' is not THEIRS=OURS, as in Zeit=t [ms]")


def _with_time(headings: list[Heading]) -> list[Heading]:
    """Choose the time: `t`, else `time` or `timestamp`, else `T`, which may be a temperature.

    `T` is no time if another heading looks like one. The user then has to name that column.
    """

    def rank(heading: Heading) -> int:
        if heading.name in _TIME_NAMES:
            return 1 + _TIME_NAMES.index(heading.name)
        is_time = units.factor(heading.unit, "s") if heading.unit else "t" in heading.written
        return 0 if is_time else 1 + len(_TIME_NAMES)

    ranks = {h: rank(h) for h in headings if h.name in ("t", *_TIME_NAMES)}
    best = min(ranks.values(), default=0)
    if any(_LIKE_TIME.search(h.name) for h in headings if h.name == h.written):
        best = min(best, len(_TIME_NAMES))
    names = {h: "t" if own == best else h.written for h, own in ranks.items()}
    return [heading._replace(name=names.get(heading, heading.name)) for heading in headings]


def _text(cell: str) -> str:
    return cell.strip().removeprefix("'")[:_LONGEST_HEADING]


def _normalized(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.casefold()).lstrip("_")
