"""Works out how a table was saved: its encoding, its separator and its header."""

import codecs
import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from mb_dynamics.tables import units

#: The last stands for any run of blanks.
_SEPARATORS = ",;\t| "
_TIME_NAMES = ("time", "timestamp")
_WITH_UNIT = re.compile(r"(.*?)\s*[(\[]([^()\[\]]*)[)\]]")
_LONGEST_HEADING = 300


class Heading(NamedTuple):
    #: A known column's own spelling, or else the text as it stands.
    name: str
    unit: str = ""


class Layout(NamedTuple):
    separator: str
    #: The number of the header's line, from 1.
    line: int
    headings: list[Heading]


def encoding_of(start: bytes) -> str:
    """From the first bytes of a file."""
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if 4 * start.count(0) > len(start):
        return "utf-16-le" if start[0] else "utf-16-be"
    try:
        codecs.getincrementaldecoder("utf-8")().decode(start)
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8-sig"


def split(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's cells, with the number of its last line."""
    if separator == " ":
        yield from enumerate(map(str.split, lines), 1)
        return
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        yield from ((reader.line_num, cells) for cells in reader)
    except csv.Error as error:
        raise csv.Error(reader.line_num, str(error)) from None


def uncommented(line: str) -> str:
    return line.lstrip("#%\ufeff ").removeprefix("//")


def find_layout(lines: Sequence[str], known: Mapping[str, str]) -> Layout | None:
    """The header is the line that names the most known columns, or else the first one."""
    names = _Names(known)
    best, most = None, -1
    for number, line in enumerate(lines, 1):
        text = uncommented(line)
        # No search goes past the first row of numbers.
        if most > 0 and re.fullmatch(r'[-+.,;|\seE"\d]*\d[,;|\s"]*', text[:200]):
            break
        for separator in _SEPARATORS if text.strip() else "":
            with suppress(csv.Error):
                spaced = re.sub(r"\s([(\[])", r"\1", text) if separator == " " else text
                headings = [names.heading(cell) for cell in next(split([spaced], separator))[1]]
                if (count := len({h.name for h in headings} & known.keys())) > most:
                    best, most = Layout(separator, number, headings), count
    return best and best._replace(headings=_with_time(best.headings))


def _with_time(headings: list[Heading]) -> list[Heading]:
    """`time` stands for `t`, unless `t` is there too."""
    for name in _TIME_NAMES:
        if all(heading.name != "t" for heading in headings):
            headings = [h._replace(name="t") if h.name == name else h for h in headings]
    return headings


class _Names:
    def __init__(self, known: Mapping[str, str]) -> None:
        self._units = {**dict.fromkeys(_TIME_NAMES, "s"), **known}
        self._folded: dict[str, list[str]] = {}
        for name in self._units:
            self._folded.setdefault(_fold(name), []).append(name)

    def heading(self, cell: str) -> Heading:
        text = cell.strip().removeprefix("'")[:_LONGEST_HEADING]
        if name := self._match(text):
            return Heading(name)
        if (parts := _WITH_UNIT.fullmatch(text)) and (name := self._match(parts[1])):
            return Heading(name, parts[2].strip())
        for gap in re.finditer(r" in |\s*[_/ ]\s*", text):
            name, unit = self._match(text[: gap.start()]), text[gap.end() :]
            # `x_in` is sooner an input than inches.
            if name and unit != "in" and units.factor(unit, self._units[name]):
                return Heading(name, unit)
        return Heading(text)

    def _match(self, text: str) -> str | None:
        alike = self._folded.get(_fold(text), [])
        return text if text in self._units else alike[0] if len(alike) == 1 else None


def _fold(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.casefold())
