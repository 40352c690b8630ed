"""Reads the sizes of SDF's solids."""

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.description.document import Document, Element, tag_of

#: The elements that give each solid's size, with their defaults.
SIZES: dict[str, dict[str, tuple[float, ...]]] = {
    "box": {"size": (1.0, 1.0, 1.0)},
    "sphere": {"radius": (1.0,)},
    "cylinder": {"radius": (1.0,), "length": (1.0,)},
    "capsule": {"radius": (0.5,), "length": (1.0,)},
    "cone": {"radius": (1.0,), "length": (1.0,)},
    "ellipsoid": {"radii": (1.0, 1.0, 1.0)},
    "mesh": {"scale": (1.0, 1.0, 1.0)},
}


def read_sizes(document: Document, solid: Element) -> dict[str, Floats]:
    sizes = {}
    for tag, default in SIZES[tag_of(solid)].items():
        given = document.optional_child(solid, tag)
        sizes[tag] = (
            np.array(default) if given is None else document.numbers(given, "", len(default))
        )
    return sizes
