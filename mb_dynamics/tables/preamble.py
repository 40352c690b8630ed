"""Reads the lines above a table's numbers: the header, and the units that other lines state."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from mb_dynamics.tables import units
from mb_dynamics.tables.headings import Heading, HeadingParser
from mb_dynamics.tables.layout import Layout, cells_of, uncommented

_NUMBER = re.compile(r'[\s"]*[-+\u2212]?[.,]?\d')
_WORD = re.compile(r"[\w°][\w°/^*·⁻.-]*(?<![.-])")
_LONGEST_REMARK = 2000
# Units that are ordinary words or symbols too. They count only after "in", a colon or a bracket.
_ALSO_WORDS = re.compile(r"in|mins?|minutes?|hours?|seconds?|us|um|revs?|[^°]|[A-Z]+")
_INTRODUCTION = re.compile(r"(\bin|[:=(\[])\s*$")
# A unit next to a number belongs to that number, as in "every 2 ms" and "Period [ms]: 2".
_AFTER_NUMBER = re.compile(r"(?<!\w)[\d.,]*\d(\s*|[,;])$")
_BEFORE_NUMBER = re.compile(r"([)\]][\s:=;,]*|\s*[:=]\s*|[,;\t])\d")
_CLOCK_FORMAT = re.compile(r"(?i)\b(hh?:mm(:ss)?|mm:ss)\b[.\w]*")
# What a remark calls all the columns that a unit fits.
_WHOLE_KINDS = re.compile(
    r"(?i)all|units?|values|times?|lengths|positions?|coordinates|distances|angles|"
    r"velocit(y|ies)|speeds|accelerations?|efforts?|torques?|forces?"
)
_JOINING = re.compile(r"(?i)and|are|is|in|given|all|the")


class Statement(NamedTuple):
    line: int
    unit: str
    #: False if the line does not say which columns have the unit.
    is_certain: bool


class Preamble(NamedTuple):
    headings: list[Heading]
    #: For a column without a unit, one that it may be in.
    unsettled: dict[str, Statement]
    #: The number of lines before the rows.
    length: int
    #: Whether each channel has a time column of its own on its left, as in an oscilloscope's file.
    is_paired: bool


def read_preamble(
    path: str, lines: Sequence[str], layout: Layout, parser: HeadingParser
) -> Preamble:
    cells = list(layout.cells)
    while len(cells) > 1 and not cells[-1].strip():
        cells.pop()
    is_paired = len(cells) % 2 == 0 and set(cells[::2]) == {"Name"}
    if is_paired:
        cells[::2] = ["t"] + [""] * (len(cells) // 2 - 1)
    headings = parser.header(path, cells)
    known = {i: parser.known[h.name] for i, h in enumerate(headings) if h.name in parser.known}
    columns = {headings[index].name: si_unit for index, si_unit in known.items()}

    length, statements = layout.line, {name: list[Statement]() for name in columns}
    for number, line in enumerate(lines, 1):
        row = cells_of(line, layout.separator)
        is_comment = uncommented(line) != line.lstrip(" ")
        is_numeric = any(_NUMBER.match(row[i]) for i in (known, [0])[is_paired] if i < len(row))
        if number > layout.line and is_numeric and not is_comment:
            break
        if number == layout.line:
            continue
        if is_paired:  # Each line is a property, whose name stands in the time column.
            length = max(length, number)
            row[:1] = re.findall(r"(?i)time\s*\[(\w+)\]", "".join(row[:1]))[:1] or [""]
            row[1:] = row[1:] if line.startswith("Unit") else [""] * len(row)
        if (stated := _row_of_units(row, known, layout.separator)) is not None:
            length = max(length, number)
            for index, unit in stated.items():
                statements[headings[index].name].append(Statement(number, unit, True))
        elif not is_paired:
            for name, unit, is_certain in _remarks(uncommented(line), columns, parser):
                statements[name].append(Statement(number, unit, is_certain))

    unsettled = {}
    for index, si_unit in known.items():
        name = headings[index].name
        certain = [each for each in statements[name] if each.is_certain]
        if headings[index].unit:
            continue
        if len({units.factor(each.unit, si_unit) for each in certain}) == 1:
            headings[index] = headings[index]._replace(unit=certain[0].unit)
        elif others := [s for s in statements[name] if units.factor(s.unit, si_unit) != 1]:
            unsettled[name] = others[0]
    return Preamble(headings, unsettled, length, is_paired)


def _row_of_units(
    row: list[str], known: Mapping[int, str], separator: str
) -> dict[int, str] | None:
    """Return the units by column, or None if this is no row of units.

    The row may be short, provided that it reaches every known column.
    """
    cells = [re.sub(r"(?i)^units?\b:?\s*|^none$", "", cell.strip().strip("()[]- ")) for cell in row]
    if len(cells) <= max(known, default=0) or any(_NUMBER.match(cells[i]) for i in known):
        return None
    stated = {index: cells[index] for index in known if cells[index]}
    fits = [units.factor(unit, known[index]) for index, unit in stated.items()]
    # Spaces split any sentence into cells, and commas a title such as "Run 1 (ms, mm, mm)".
    may_be_text = separator == " " or any(set(unit) & set("([") for unit in stated.values())
    is_units = any(fits) and (all(fits) or not may_be_text)
    return stated if is_units or not any(cells) else None


def _remarks(
    text: str, columns: Mapping[str, str], parser: HeadingParser
) -> Iterator[tuple[str, str, bool]]:
    """Yield each column that a unit in a title or comment may be meant for, and whether surely.

    A unit is meant for the names just before it, as in "x and z in mm" or "Units: ms, mm".
    """
    text = re.sub(r"_(?=(mm|cm|ms|us|ns|deg)\b)", " ", text[:_LONGEST_REMARK])
    text = _CLOCK_FORMAT.sub("clock", text)
    subjects: list[str] = []
    follows_unit = False
    for match in _WORD.finditer(text):
        word, before = match[0], text[: match.start()]
        name, slash, rest = word.partition("/")
        if slash and parser.column_named(name):  # as in x/mm
            subjects, word, before, follows_unit = [name], rest, ":", False
        fitting = [name for name, si_unit in columns.items() if units.factor(word, si_unit)]
        is_introduced = _INTRODUCTION.search(before) or (follows_unit and word != "in")
        if fitting and (is_introduced or not _ALSO_WORDS.fullmatch(word)):
            if _AFTER_NUMBER.search(before) or _BEFORE_NUMBER.match(text, match.end()):
                subjects, follows_unit = [], False
                continue
            follows_unit = True
            named = [name for name in map(parser.column_named, subjects) if name in fitting]
            is_certain = bool(named) or any(map(_WHOLE_KINDS.fullmatch, subjects))
            yield from ((name, word, is_certain) for name in named or fitting)
        elif not _JOINING.fullmatch(word) or _WHOLE_KINDS.fullmatch(word):
            is_subject = parser.column_named(word) or _WHOLE_KINDS.fullmatch(word)
            subjects = [*([] if follows_unit else subjects), word] if is_subject else []
            follows_unit = False
