"""A `Program` is one control cycle, as a trace records it and a back end reads it. It runs as:

    set each unknown to its first guess
    until all of `converged` hold:  set each unknown to its next value
    return the status of the first check that fails
    make the stores, and return SUCCESS

Nothing is stored before every check has passed, so a failure changes nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mb_dynamics.compiler.signature import SET_POINT, Ports, Status
from mb_dynamics.compiler.symbolic.expressions import Expr, Exprs, Graph


class Place(NamedTuple):
    array: str
    offset: int
    lanes: int = 1


class Unknown(NamedTuple):
    symbol: Expr
    first: Expr
    next: Expr


class AtMost(NamedTuple):
    """The condition value ≤ bound in every lane. It is false for NaN."""

    value: Expr
    bound: Expr


class Check(NamedTuple):
    status: Status
    conditions: list[AtMost]
    #: The least value of the argument `final` at which it applies.
    applies_from: float = SET_POINT


def finite(value: Expr) -> AtMost:
    return AtMost(abs(value), value.graph.constant(1e300))


@dataclass
class Program:
    #: The number of lanes of each block of limbs.
    lanes: tuple[int, ...] = ()
    graph: Graph = field(default_factory=Graph)
    inputs: Ports = field(default_factory=Ports)
    outputs: Ports = field(default_factory=Ports)
    unknowns: list[Unknown] = field(default_factory=list)
    converged: list[AtMost] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    stores: dict[Place, Expr] = field(default_factory=dict)
    #: The state's values at home.
    state: list[float] = field(default_factory=list)

    def load(self, array: str, offset: int, scale: float, about: float = 0.0) -> Expr:
        return self.graph.symbol("load", Place(array, offset), scale, about)

    def input(self, name: str, scales: ArrayLike) -> Exprs:
        """Add an input port, and return its symbols. `scales` has its entries' typical sizes."""
        start = self.inputs.add(name, np.shape(scales)).start
        symbols = [self.load("inputs", *entry) for entry in enumerate(np.ravel(scales), start)]
        return np.array(symbols, dtype=object).reshape(np.shape(scales))

    def output(
        self, name: str, values: Expr | Sequence[Expr] | Exprs, is_sparse: bool = False
    ) -> None:
        """Add an output port, of one scalar or an array. A sparse one relies on zeroed memory."""
        array = np.array(values, dtype=object)
        start = self.outputs.add(name, array.shape).start
        for index, value in enumerate(array.flat, start):
            if not (is_sparse and value.is_zero):
                self.stores[Place("outputs", index)] = value

    def remembered(self, initial: ArrayLike, scale: float) -> Expr:
        """Add a state variable with the lanes of `initial`. `remember` sets its next value."""
        values = np.atleast_1d(np.asarray(initial, dtype=np.float64))
        place = Place("state", len(self.state), len(values))
        self.state += values.take(range(padded(len(values))), mode="clip").tolist()
        return self.graph.symbol("load", place, np.full(len(values), scale), values)

    def remember(self, slot: Expr, value: Expr) -> None:
        self.stores[slot.node.detail] = value

    @property
    def roots(self) -> list[Expr]:
        """Every expression that the program uses directly."""
        guesses = [value for unknown in self.unknowns for value in (unknown.first, unknown.next)]
        conditions = self.converged + [c for check in self.checks for c in check.conditions]
        return [*guesses, *(side for c in conditions for side in c), *self.stores.values()]


def padded(lanes: int) -> int:
    """Return the vector width for this many lanes. The spare lanes repeat the last."""
    return 1 << (lanes - 1).bit_length()
