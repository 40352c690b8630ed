"""Finds the edges that close the loops of a graph."""

from collections.abc import Hashable, Iterable, Iterator
from typing import TypeVar

Edge = TypeVar("Edge")


def closing_edges(edges: Iterable[tuple[Edge, Hashable, Hashable]]) -> Iterator[Edge]:
    """Yield each edge whose two ends the earlier ones connect already (Kruskal's algorithm)."""
    groups: dict[Hashable, set[Hashable]] = {}
    for edge, *ends in edges:
        small, large = sorted((groups.setdefault(end, {end}) for end in ends), key=len)
        if small is large:
            yield edge
        else:
            large |= small
            groups.update(dict.fromkeys(small, large))
