"""How coarsely a description's geometry was rounded, as far as its digits show."""

from math import pi

from mb_dynamics.description.document import Document, children, tag_of
from mb_dynamics.model.rounding import Rounding


def rounding_of(document: Document) -> Rounding:
    lengths: set[float] = set()
    angles: set[float] = set()
    for part in (*children(document.root, "joint"), *children(document.root, "loop")):
        for element in part.iter("{*}origin", "{*}axis", "{*}axis2"):
            if not element.prefix:
                (lengths if tag_of(element) == "origin" else angles).update(
                    _magnitudes(element.get("xyz", ""))
                )
                angles.update(_magnitudes(element.get("rpy", "")))
    least = Rounding()
    return Rounding(
        max(least.length, _half_of_last_place(lengths)),
        max(least.angle, _half_of_last_place(angles), *map(_shortfall_from_pi, angles)),
    )


def _magnitudes(text: str) -> list[float]:
    try:
        return [abs(float(word)) for word in text.split() if abs(float(word)) < 1e12]
    except ValueError:  # in an element that bears on nothing, such as a fixed joint's axis
        return []


def _half_of_last_place(numbers: set[float]) -> float:
    """0 unless they look cut to three or four decimals."""
    three, four = (
        sum(round(n, places) == n and round(n * 10**places) % 5 != 0 for n in numbers)
        for places in (3, 4)
    )
    # One number such as 0.301 is a dimension; several, and few finer ones, are rounded.
    if three >= max(3, 2 * sum(round(n, 3) != n for n in numbers)):
        return 5e-4
    return 5e-5 if four >= 2 else 0.0


def _shortfall_from_pi(angle: float) -> float:
    """The error in the likes of 1.57 and 3.142."""
    meant = round(angle / (pi / 6)) * pi / 6
    return abs(angle - meant) if angle in (round(meant, 2), round(meant, 3)) else 0.0
