"""Estimates from its digits how coarsely the geometry in a description was rounded."""

from math import pi

from mb_dynamics.description.document import Document, children, tag_of
from mb_dynamics.model.rounding import Rounding


def rounding_of(document: Document) -> Rounding:
    lengths: set[float] = set()
    angles: set[float] = set()
    for part in (*children(document.root, "joint"), *children(document.root, "loop")):
        for element in part.iter("{*}origin", "{*}axis", "{*}axis2"):
            if not element.prefix:
                kind = lengths if tag_of(element) == "origin" else angles
                kind.update(_magnitudes(element.get("xyz", "")))
                angles.update(_magnitudes(element.get("rpy", "")))
    minimum = Rounding()
    return Rounding(
        max(minimum.length, _half_of_last_place(lengths)),
        max(minimum.angle, _half_of_last_place(angles), *map(_error_in_pi, angles)),
    )


def _magnitudes(text: str) -> list[float]:
    try:
        return [abs(float(word)) for word in text.split() if abs(float(word)) < 1e12]
    except ValueError:  # Only an unused element, such as a fixed joint's axis, can be malformed.
        return []


def _half_of_last_place(numbers: set[float]) -> float:
    """Return the rounding error if the numbers look rounded to 3 or 4 decimals, and else 0."""
    three, four = (
        sum(round(n, places) == n and round(n * 10**places) % 5 != 0 for n in numbers)
        for places in (3, 4)
    )
    # A single 0.301 may be exact. Several such numbers, with few finer ones, have been rounded.
    if three >= max(3, 2 * sum(round(n, 3) != n for n in numbers)):
        return 5e-4
    return 5e-5 if four >= 2 else 0.0


def _error_in_pi(angle: float) -> float:
    """Return the error of a rounded multiple of π/6, such as 1.57 or 3.142, and else 0."""
    intended = round(angle / (pi / 6)) * pi / 6
    return abs(angle - intended) if angle in (round(intended, 2), round(intended, 3)) else 0.0
