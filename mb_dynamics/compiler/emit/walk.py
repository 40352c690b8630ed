"""Visits a program in execution order, so that a back end only has to write each step."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable

from mb_dynamics.compiler.symbolic.expressions import Expr, Node, nodes_under
from mb_dynamics.compiler.symbolic.program import AtMost, Check, Place, Program


class Writer(ABC):
    def __init__(self, program: Program) -> None:
        self.program = program
        self.lines: list[str] = []
        self._written: set[Node] = set()

    def write_body(self) -> None:
        program = self.program
        self._compute(unknown.first for unknown in program.unknowns)
        self.begin_loop()
        self._written.update(unknown.symbol.node for unknown in program.unknowns)
        self._compute([*(unknown.next for unknown in program.unknowns), *_sides(program.converged)])
        self.end_loop()
        checks = [check for check in program.checks if check.conditions]
        conditions = [condition for check in checks for condition in check.conditions]
        self._compute([*_sides(conditions), *program.stores.values()])
        for check in checks:
            self.check(check)
        for place, value in program.stores.items():
            self.store(place, value)

    @abstractmethod
    def node(self, node: Node) -> None:
        """Write the computation of a node, whose operands are written already."""

    @abstractmethod
    def begin_loop(self) -> None: ...

    @abstractmethod
    def end_loop(self) -> None: ...

    @abstractmethod
    def check(self, check: Check) -> None: ...

    @abstractmethod
    def store(self, place: Place, value: Expr) -> None: ...

    def _compute(self, values: Iterable[Expr]) -> None:
        for node in nodes_under(values, self._written):
            self._written.add(node)
            self.node(node)


def use_counts(program: Program) -> Counter[Node]:
    operands = (operand for node in nodes_under(program.roots) for operand in node.operands)
    return Counter(value.node for value in (*program.roots, *operands))


def operation_counts(program: Program) -> dict[str, int]:
    """Count the arithmetic of one Newton iteration and the outputs, in vectors and in scalars."""
    free = ("constant", "load", "unknown", "final", "iterations", "cut", "lane", "pack")
    nodes = [node for node in nodes_under(program.roots) if node.operation not in free]
    return {"vector": len(nodes), "scalar": sum(node.lanes for node in nodes)}


def _sides(conditions: Iterable[AtMost]) -> list[Expr]:
    return [side for condition in conditions for side in condition]
