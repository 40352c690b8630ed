"""Symbols whose arithmetic records a graph, and simplifies it on the way.

Every node carries its values at a few random inputs, its probes. Analytic functions that agree at
random points are the same function, so a new node that matches a constant or an earlier node, up
to sign, is replaced by it. That one rule folds constants, shares common terms, and finds
identities such as R(α) R(-α) = 1. It is for sums, products, sines and cosines only. After a
division, a term that is negligible at the probes need not be so elsewhere; such nodes have NaN for
probes, and are kept as written.

A node has one lane, or one for each limb of a block. Scalars broadcast.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from math import log
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mb_dynamics.core.arrays import Floats

#: Relative differences below this are the rounding of a description's numbers.
ROUNDING = 1e-11

_PROBES = 6
_BUCKETS_PER_E = 1e8

_COMMUTATIVE = ("add", "multiply")
_PROBED: dict[str, Callable[..., Floats]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "sin": np.sin,
    "cos": np.cos,
}


@dataclass(frozen=True, eq=False)
class Node:
    #: Nodes are numbered as they are made, so each comes after its operands.
    number: int
    operation: str
    operands: tuple[Expr, ...]
    #: (probes, lanes)
    probes: Floats
    #: Where a `load` reads, or which `lane` is taken.
    detail: Any = None

    @property
    def lanes(self) -> int:
        return int(self.probes.shape[1])


@dataclass(frozen=True)
class Expr:
    """A node or its negative: signs are carried along, since most cancel or become subtractions."""

    graph: Graph
    node: Node
    negated: bool = False

    def __neg__(self) -> Expr:
        return self if self.is_zero else Expr(self.graph, self.node, not self.negated)

    def __add__(self, other: Expr | float) -> Expr:
        if isinstance(other, np.ndarray):
            return NotImplemented
        first, second = self, self.graph.lift(other)
        if first.is_zero or second.is_zero:
            return second if first.is_zero else first
        if first.negated and second.negated:
            return -(-first + -second)
        if first.negated or second.negated:
            plus, minus = (second, first) if first.negated else (first, second)
            return self.graph.apply("subtract", plus, -minus)
        return self.graph.apply("add", first, second)

    def __mul__(self, other: Expr | float) -> Expr:
        if isinstance(other, np.ndarray):
            return NotImplemented
        first, second = self, self.graph.lift(other)
        if first.is_zero or second.is_zero:
            return self.graph.zero
        left, right, one = (
            Expr(self.graph, first.node),
            Expr(self.graph, second.node),
            self.graph.one,
        )
        if one in (left, right):
            product = right if left == one else left
        else:
            product = self.graph.apply("multiply", left, right)
        return -product if first.negated != second.negated else product

    def __abs__(self) -> Expr:
        if self.is_constant:
            return self.graph.constant(np.abs(self.probes[0]))
        return self.graph.apply("abs", Expr(self.graph, self.node))

    def __sub__(self, other: Expr | float) -> Expr:
        return self + -other

    def __rsub__(self, other: float) -> Expr:
        return -self + other

    __radd__ = __add__
    __rmul__ = __mul__

    @property
    def is_zero(self) -> bool:
        return self.node is self.graph.zero.node

    @property
    def is_constant(self) -> bool:
        return self.node.operation == "constant"

    @property
    def probes(self) -> Floats:
        return -self.node.probes if self.negated else self.node.probes


#: A vector or matrix of expressions.
Exprs: TypeAlias = NDArray[Any]


class Graph:
    def __init__(self) -> None:
        self._random = np.random.default_rng(0)
        self._weights = self._random.uniform(0.5, 1.5, 64 * _PROBES)
        self._count = 0
        self._by_form: dict[Hashable, Expr] = {}
        self._by_value: dict[tuple[int, int], list[Node]] = {}
        self.zero = Expr(self, self._node("constant", (), np.zeros((_PROBES, 1))))
        self.one = self.constant(1.0)

    def lift(self, value: Expr | float) -> Expr:
        return value if isinstance(value, Expr) else self.constant(value)

    def constant(self, lanes: ArrayLike) -> Expr:
        """A number, or one for each lane."""
        values = np.atleast_1d(np.asarray(lanes, dtype=np.float64))
        largest = np.abs(values).max()
        if largest == 0:
            return self.zero
        if np.ptp(values) <= ROUNDING * largest:
            values = values[:1]
        probes = np.tile(values, (_PROBES, 1))
        return self._match(probes) or self._remember(self._node("constant", (), probes))

    def constants(self, lanes: ArrayLike, scale: float) -> Exprs:
        """An array for each lane, as one array. Entries that are 0 on this `scale` become so."""
        values = np.moveaxis(np.asarray(lanes, dtype=np.float64), 0, -1)
        values = np.where(np.abs(values) < ROUNDING * scale, 0.0, values)
        entries = [self.constant(entry) for entry in values.reshape(-1, values.shape[-1])]
        return np.array(entries, dtype=object).reshape(values.shape[:-1])

    def symbol(
        self, operation: str, detail: Hashable, scale: ArrayLike, about: ArrayLike = 0
    ) -> Expr:
        """A new input. `scale`, for each lane, is how far it typically lies from `about`."""
        probes = self._noise(np.atleast_1d(np.asarray(scale, dtype=np.float64))) + np.asarray(about)
        return self._remember(
            self._node(operation, (), np.asarray(probes, dtype=np.float64), detail)
        )

    def apply(self, operation: str, *operands: Expr) -> Expr:
        """An operation, or whatever simpler thing it equals."""
        form = (operation, frozenset(operands) if operation in _COMMUTATIVE else operands)
        if form not in self._by_form:
            inputs = [operand.probes for operand in operands]
            if operation in _PROBED:
                probes = _PROBED[operation](*inputs)
            else:
                probes = np.full(np.broadcast(*inputs).shape, np.nan)
            # What a sum cancels leaves the rounding of its terms, not of its result.
            terms = inputs if operation in ("add", "subtract") else []
            scale = max((np.abs(term).max() for term in terms), default=0.0)
            scale = 1.0 if operation in ("sin", "cos") else scale
            self._by_form[form] = self._simplest(operation, operands, probes, scale)
        return self._by_form[form]

    def reciprocal(self, value: Expr) -> Expr:
        if value.is_constant:
            return self.constant(1 / value.probes[0])
        return self.apply("reciprocal", value)

    def cut(self, value: Expr, scale: float) -> Expr:
        """The same value as a symbol of its own: it has new probes, and derivatives stop at it."""
        if value.is_constant:
            return value
        probes = self._noise(np.full(value.node.lanes, scale))
        return self._remember(self._node("cut", (value,), probes))

    def least(self, values: Iterable[Expr]) -> Expr:
        return reduce(lambda a, b: a if a == b else self.apply("min", a, b), values)

    def lane(self, value: Expr, index: int) -> Expr:
        if value.node.lanes == 1:
            return value
        form = ("lane", value.node, index)
        if form not in self._by_form:
            vector, probes = Expr(self, value.node), value.node.probes
            self._by_form[form] = self._simplest(
                "lane", (vector,), probes[:, [index]], np.abs(probes).max(), index
            )
        return -self._by_form[form] if value.negated else self._by_form[form]

    def pack(self, scalars: Sequence[Expr]) -> Expr:
        """One scalar in each lane."""
        if len(set(scalars)) == 1:
            return scalars[0]
        return self._simplest("pack", tuple(scalars), np.hstack([s.probes for s in scalars]), 0.0)

    def total(self, value: Expr, lanes: int) -> Expr:
        """The sum over a block's lanes, in an order that no CPU's vector width changes."""
        if value.node.lanes == 1:
            return value * float(lanes)
        return self.sum_in_pairs([self.lane(value, index) for index in range(lanes)])

    def sum(self, terms: Iterable[Expr]) -> Expr:
        return sum(terms, self.zero)

    def sum_in_pairs(self, terms: Sequence[Expr]) -> Expr:
        """The additions of a long sum then need not wait for each other."""
        half = (len(terms) + 1) // 2
        return (
            self.sum_in_pairs(terms[:half]) + self.sum_in_pairs(terms[half:])
            if terms[1:]
            else terms[0]
        )

    def _simplest(
        self,
        operation: str,
        operands: tuple[Expr, ...],
        probes: Floats,
        scale: float,
        detail: Any = None,
    ) -> Expr:
        if np.isnan(probes).any():
            return Expr(self, self._node(operation, operands, probes, detail))
        noise = ROUNDING * max(scale, np.abs(probes).max())
        if np.abs(probes - probes[0]).max() <= noise:
            return self.constant(np.where(np.abs(probes[0]) <= noise, 0.0, probes[0]))
        return self._match(probes) or self._remember(
            self._node(operation, operands, probes, detail)
        )

    def _match(self, probes: Floats) -> Expr | None:
        lanes, bucket = self._bucket(probes)
        for neighbour in (bucket, bucket - 1, bucket + 1):
            for node in self._by_value.get((lanes, neighbour), ()):
                for sign in (1.0, -1.0):
                    if np.abs(probes - sign * node.probes).max() <= ROUNDING * np.abs(probes).max():
                        return Expr(self, node, sign < 0)
        return None

    def _remember(self, node: Node) -> Expr:
        self._by_value.setdefault(self._bucket(node.probes), []).append(node)
        return Expr(self, node)

    def _bucket(self, probes: Floats) -> tuple[int, int]:
        digest = float(np.abs(probes).ravel() @ self._weights[: probes.size])
        return probes.shape[1], round(log(digest) * _BUCKETS_PER_E)

    def _noise(self, scale: Floats) -> Floats:
        shape = (_PROBES, len(scale))
        signs = self._random.choice([-1.0, 1.0], shape)
        return np.asarray(scale * self._random.uniform(0.3, 1.3, shape) * signs)

    def _node(
        self, operation: str, operands: tuple[Expr, ...], probes: Floats, detail: Any = None
    ) -> Node:
        self._count += 1
        return Node(self._count, operation, operands, probes, detail)


def nodes_under(
    roots: Iterable[Expr], known: Iterable[Node] = (), past_cuts: bool = True
) -> list[Node]:
    """The nodes that `roots` need, operands first, without those below or among the `known`."""
    seen, found = set(known), []
    waiting = [root.node for root in roots]
    while waiting:
        node = waiting.pop()
        if node not in seen and (past_cuts or node.operation != "cut"):
            seen.add(node)
            found.append(node)
            waiting += [operand.node for operand in node.operands]
    return sorted(found, key=lambda node: node.number)


def cross(a: Exprs, b: Exprs) -> Exprs:
    return np.array([a[i - 2] * b[i - 1] - a[i - 1] * b[i - 2] for i in range(3)], dtype=object)
