"""Symbols whose arithmetic records an expression graph, and simplifies it as it grows.

The simplifier is randomized identity testing, as for polynomials. Every node carries its *probes*,
which are its values at a few random inputs. Analytic functions that agree at random points are the
same function, so a new node that matches a constant or an earlier node, up to sign, is replaced by
it. That one rule folds constants, shares common subexpressions, and finds identities such as
R(α) R(-α) = 1. It applies to sums, products, sines and cosines only. After a division, a term that
is negligible at the probes need not be so elsewhere, so such nodes have NaN probes and are kept.

A node has one SIMD lane, or one for each limb of a block. Scalars broadcast.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import reduce
from math import isnan, log
from operator import attrgetter
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mb_dynamics.core.arrays import Floats

#: Relative differences below this are the rounding of a description's numbers.
ROUNDING = 1e-11

_PROBES = 6
_BUCKETS_PER_E = 1e8

_PROBED: dict[str, Callable[..., Floats]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "sin": np.sin,
    "cos": np.cos,
}


class Node:
    """An operation in the graph. Nodes are numbered as they are added, operands first."""

    __slots__ = "detail", "lanes", "magnitude", "number", "operands", "operation", "probes"

    def __init__(
        self, operation: str, operands: tuple[Expr, ...], probes: Floats, detail: Any = None
    ) -> None:
        self.number, self.operation, self.operands = 0, operation, operands
        #: The probes are (probes, lanes). The detail is where a `load` reads, or a `lane`'s index.
        self.probes, self.detail = probes, detail
        self.lanes: int = probes.shape[1]
        self.magnitude = _largest(probes)


class Expr:
    """A node or its negative. Signs are kept apart, because most cancel or become subtractions.

    There is one object for each node and sign, so expressions compare and hash by identity.
    """

    __slots__ = "_opposite", "graph", "is_zero", "negated", "node"

    def __init__(self, graph: Graph, node: Node, opposite: Expr | None = None) -> None:
        self.graph, self.node, self._opposite = graph, node, opposite
        self.negated, self.is_zero = opposite is not None, node.magnitude == 0

    def __neg__(self) -> Expr:
        if self._opposite is None:
            self._opposite = self if self.is_zero else Expr(self.graph, self.node, self)
        return self._opposite

    def __add__(self, other: Expr | float) -> Expr:
        if isinstance(other, np.ndarray):
            return NotImplemented
        first, second = self, self.graph.lift(other)
        if first.is_zero or second.is_zero:
            return second if first.is_zero else first
        if first.negated and second.negated:
            return -self.graph.apply("add", -first, -second)
        if first.negated or second.negated:
            plus, minus = (second, first) if first.negated else (first, second)
            return self.graph.apply("subtract", plus, -minus)
        return self.graph.apply("add", first, second)

    def __mul__(self, other: Expr | float) -> Expr:
        if isinstance(other, np.ndarray):
            return NotImplemented
        graph, second = self.graph, self.graph.lift(other)
        if self.is_zero or second.is_zero:
            return graph.zero
        left, right = self.unsigned(), second.unsigned()
        if left is graph.one or right is graph.one:
            product = right if left is graph.one else left
        else:
            product = graph.apply("multiply", left, right)
        return -product if self.negated != second.negated else product

    def __truediv__(self, other: Expr | float) -> Expr:
        return self * self.graph.reciprocal(self.graph.lift(other))

    def __abs__(self) -> Expr:
        if self.is_constant:
            return self.graph.constant(np.abs(self.probes[0]))
        return self.graph.apply("abs", self.unsigned())

    def __sub__(self, other: Expr | float) -> Expr:
        return self + -other

    def __rsub__(self, other: float) -> Expr:
        return -self + other

    __radd__ = __add__
    __rmul__ = __mul__

    def unsigned(self) -> Expr:
        return -self if self.negated else self

    @property
    def is_constant(self) -> bool:
        return self.node.operation == "constant"

    @property
    def probes(self) -> Floats:
        return -self.node.probes if self.negated else self.node.probes


#: A vector or matrix of expressions.
Exprs: TypeAlias = NDArray[Any]


class Graph:
    """Makes all expressions of one program, and finds those that are equal."""

    def __init__(self) -> None:
        self._random = np.random.default_rng(0)
        self._weights = self._random.uniform(0.5, 1.5, 64 * _PROBES)
        self._count = 0
        self._by_form: dict[Hashable, Expr] = {}
        self._by_value: dict[tuple[int, int], list[Expr]] = {}
        self.zero = self._add(Node("constant", (), np.zeros((_PROBES, 1))))
        self.one = self.constant(1.0)

    def lift(self, value: Expr | float) -> Expr:
        return value if isinstance(value, Expr) else self.constant(value)

    def constant(self, lanes: ArrayLike) -> Expr:
        """Return a number, or one for each lane, as an expression."""
        values = np.asarray(lanes, dtype=np.float64).reshape(1, -1)
        if (form := values.tobytes()) not in self._by_form:
            if np.ptp(values) <= ROUNDING * _largest(values):
                values = values[:, :1]
            node = Node("constant", (), values.repeat(_PROBES, axis=0))
            self._by_form[form] = self._find_or_add(node) if node.magnitude else self.zero
        return self._by_form[form]

    def constants(self, lanes: ArrayLike, scale: float) -> Exprs:
        """Merge one array per lane into one, and round to 0 what is negligible beside `scale`."""
        values = np.moveaxis(np.asarray(lanes, dtype=np.float64), 0, -1)
        values = np.where(np.abs(values) < ROUNDING * scale, 0.0, values)
        entries = [self.constant(entry) for entry in values.reshape(-1, values.shape[-1])]
        return np.array(entries, dtype=object).reshape(values.shape[:-1])

    def symbol(
        self, operation: str, detail: Hashable, scale: ArrayLike, about: ArrayLike = 0
    ) -> Expr:
        """Add an input. `scale`, for each lane, is how far it typically lies from `about`."""
        probes = self._noise(np.atleast_1d(np.asarray(scale, dtype=np.float64))) + np.asarray(about)
        return self._find_or_add(Node(operation, (), np.asarray(probes, np.float64), detail), True)

    def apply(self, operation: str, *operands: Expr) -> Expr:
        """Return the result of an operation, or a simpler expression that equals it."""
        first, last = operands[0], operands[-1]
        is_swapped = operation in ("add", "multiply") and id(last) < id(first)
        form = (operation, last, first) if is_swapped else (operation, first, last)
        if (result := self._by_form.get(form)) is None:
            if operation in _PROBED:
                probes = _PROBED[operation](*[operand.probes for operand in operands])
            else:
                probes = np.full((_PROBES, max(first.node.lanes, last.node.lanes)), np.nan)
            scale = float(operation in ("sin", "cos"))
            if operation in ("add", "subtract"):
                # Cancellation leaves the rounding error of the terms, not of their sum.
                scale = max(first.node.magnitude, last.node.magnitude)
            result = self._by_form[form] = self._simplest(Node(operation, operands, probes), scale)
        return result

    def reciprocal(self, value: Expr) -> Expr:
        if value.is_constant and not value.is_zero:
            return self.constant(1 / value.probes[0])
        return self.apply("reciprocal", value)

    def cut(self, value: Expr, scale: float) -> Expr:
        """Return the same value as a new symbol, with new probes. Derivatives stop at it."""
        if value.is_constant:
            return value
        probes = self._noise(np.full(value.node.lanes, scale))
        return self._find_or_add(Node("cut", (value,), probes), True)

    def least(self, values: Iterable[Expr]) -> Expr:
        return reduce(lambda a, b: a if a == b else self.apply("min", a, b), values)

    def lane(self, value: Expr, index: int) -> Expr:
        if value.node.lanes == 1:
            return value
        form = ("lane", value.node, index)
        if form not in self._by_form:
            node = Node("lane", (value.unsigned(),), value.node.probes[:, [index]], index)
            self._by_form[form] = self._simplest(node, value.node.magnitude)
        return -self._by_form[form] if value.negated else self._by_form[form]

    def pack(self, scalars: Sequence[Expr]) -> Expr:
        """Return a vector with one scalar in each lane."""
        if len(set(scalars)) == 1:
            return scalars[0]
        return self._simplest(Node("pack", tuple(scalars), np.hstack([s.probes for s in scalars])))

    def total(self, value: Expr, lanes: int) -> Expr:
        """Sum over a block's lanes, in an order that is the same for every CPU."""
        if value.node.lanes == 1:
            return value * float(lanes)
        return self.sum_in_pairs([self.lane(value, index) for index in range(lanes)])

    def sum(self, terms: Iterable[Expr]) -> Expr:
        return sum(terms, self.zero)

    def sum_in_pairs(self, terms: Sequence[Expr]) -> Expr:
        """Sum pairwise, so that the CPU can overlap the additions."""
        if len(terms) == 1:
            return terms[0]
        half = (len(terms) + 1) // 2
        return self.sum_in_pairs(terms[:half]) + self.sum_in_pairs(terms[half:])

    def _simplest(self, node: Node, scale: float = 0.0) -> Expr:
        """Return a constant or an earlier node if one equals `node`, and else add it."""
        if isnan(node.magnitude):
            return self._add(node)
        probes, noise = node.probes, ROUNDING * max(scale, node.magnitude)
        # Two probes are enough to tell most nodes from a constant.
        if abs(probes[1, 0] - probes[0, 0]) <= noise and _largest(probes - probes[0]) <= noise:
            return self.constant(np.where(np.abs(probes[0]) <= noise, 0.0, probes[0]))
        return self._find_or_add(node)

    def _find_or_add(self, node: Node, is_symbol: bool = False) -> Expr:
        """Nodes are hashed by a weighted 1-norm of their probes, on a logarithmic scale."""
        probes, tolerance = node.probes, ROUNDING * node.magnitude
        norm = np.abs(probes).ravel().dot(self._weights[: probes.size])
        bucket = round(log(norm) * _BUCKETS_PER_E)
        for neighbour in () if is_symbol else (bucket, bucket - 1, bucket + 1):
            for earlier in self._by_value.get((node.lanes, neighbour), ()):
                if _largest(probes - earlier.probes) <= tolerance:
                    return earlier
                if _largest(probes + earlier.probes) <= tolerance:
                    return -earlier
        added = self._add(node)
        self._by_value.setdefault((node.lanes, bucket), []).append(added)
        return added

    def _add(self, node: Node) -> Expr:
        node.number = self._count = self._count + 1
        return Expr(self, node)

    def _noise(self, scale: Floats) -> Floats:
        shape = (_PROBES, len(scale))
        signs = self._random.choice([-1.0, 1.0], shape)
        return np.asarray(scale * self._random.uniform(0.3, 1.3, shape) * signs)


def _largest(values: Floats) -> float:
    """Return max |values|. On a few numbers, `argmax` is several times as fast as `max`."""
    magnitudes = np.abs(values)
    return float(magnitudes.item(magnitudes.argmax()))


def nodes_under(
    roots: Iterable[Expr], known: Iterable[Node] = (), past_cuts: bool = True
) -> list[Node]:
    """Return the nodes that `roots` need, operands first. The search stops at `known` nodes."""
    seen, found = set(known), []
    waiting = [root.node for root in roots]
    while waiting:
        node = waiting.pop()
        if node not in seen and (past_cuts or node.operation != "cut"):
            seen.add(node)
            found.append(node)
            waiting += [operand.node for operand in node.operands]
    return sorted(found, key=attrgetter("number"))


def cross(a: Exprs, b: Exprs) -> Exprs:
    return np.array([a[i - 2] * b[i - 1] - a[i - 1] * b[i - 2] for i in range(3)], dtype=object)
