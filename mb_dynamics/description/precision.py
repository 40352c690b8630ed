"""How coarsely a description's geometry was rounded, as far as its digits show."""

from math import pi

from mb_dynamics.description.document import Document, children, tag_of
from mb_dynamics.model.rounding import Rounding

_THREE_DECIMALS = 5e-4


def rounding_of(document: Document) -> Rounding:
    """Four decimals' worth, which also covers CAD's tolerances, unless the file shows less."""
    lengths: set[float] = set()
    angles: set[float] = set()
    for part in (*children(document.root, "joint"), *children(document.root, "loop")):
        for element in part.iter("{*}origin", "{*}axis", "{*}axis2"):
            if not element.prefix:
                (lengths if tag_of(element) == "origin" else angles).update(
                    _magnitudes(element.get("xyz", ""))
                )
                angles.update(_magnitudes(element.get("rpy", "")))
    usual = Rounding()
    length, angle = (
        _THREE_DECIMALS if _has_three_decimals(numbers) else least
        for numbers, least in ((lengths, usual.length), (angles, usual.angle))
    )
    return Rounding(length, max([angle, *map(_shortfall_from_pi, angles)]))


def _magnitudes(text: str) -> list[float]:
    try:
        return [abs(float(word)) for word in text.split() if abs(float(word)) < 1e12]
    except ValueError:  # in an element that bears on nothing, such as a fixed joint's axis
        return []


def _has_three_decimals(numbers: set[float]) -> bool:
    """One number such as 0.301 is a dimension; several, and few finer ones, are rounded."""
    finer = [number for number in numbers if round(number, 3) != number]
    filled = [number for number in numbers.difference(finer) if round(number * 1000) % 5]
    return len(filled) >= max(3, 2 * len(finer))


def _shortfall_from_pi(angle: float) -> float:
    """The error in the likes of 1.57 and 3.142."""
    meant = round(angle / (pi / 6)) * pi / 6
    return abs(angle - meant) if angle in (round(meant, 2), round(meant, 3)) else 0.0
