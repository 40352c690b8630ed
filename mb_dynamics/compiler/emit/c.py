"""Writes a program as the body of a C99 function, with scalar statements for each lane."""

from mb_dynamics.compiler.emit.walk import Writer
from mb_dynamics.compiler.signature import MOST_ITERATIONS, SET_POINT, Status
from mb_dynamics.compiler.symbolic.expressions import Expr, Node
from mb_dynamics.compiler.symbolic.program import AtMost, Check, Place, Program

_SPELLINGS = {
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "reciprocal": "1.0 / {0}",
    "abs": "fabs({0})",
    "min": "{0} < {1} ? {0} : {1}",
    "sign": "fabs({0}) > {1} ? copysign(1.0, {0}) : 0.0",
    "final": "is_final",
    "iterations": "iterations",
    **dict.fromkeys(("cut", "lane", "pack"), "{0}"),
    **{function: function + "({0})" for function in ("sin", "cos", "sqrt", "tanh")},
}


def to_c(program: Program, prefix: str) -> str:
    """Return the function's body. `prefix` goes before the name of each status."""
    writer = _CWriter(program, prefix)
    writer.write_body()
    return "\n".join([*writer.lines, f"        return {prefix}{Status.SUCCESS.name};", "    }"])


def _inputs(node: Node, lane: int) -> list[tuple[Expr, int]]:
    """Return the operands that one lane of a node reads, and which lane of each."""
    if node.operation == "pack":
        return [(node.operands[lane], 0)]
    source = node.detail if node.operation == "lane" else lane
    return [(operand, source) for operand in node.operands]


def _needed_lanes(program: Program) -> set[tuple[Node, int]]:
    """Return the lanes that are read, since C compilers warn of unused variables."""
    needed = set()
    waiting = [(value, lane) for value in program.roots for lane in range(value.node.lanes)]
    while waiting:
        value, lane = waiting.pop()
        if (entry := (value.node, min(lane, value.node.lanes - 1))) not in needed:
            needed.add(entry)
            waiting += _inputs(*entry)
    return needed


class _CWriter(Writer):
    def __init__(self, program: Program, prefix: str) -> None:
        super().__init__(program)
        self._prefix = prefix
        self._needed = _needed_lanes(program)
        self._indent = "    "
        #: The line at which the Newton loop begins, while it is being written.
        self._loop_start: int | None = None
        self._turns: dict[str, str] = {}

    def node(self, node: Node) -> None:
        for lane in range(node.lanes) if node.operation != "constant" else ():
            if (node, lane) in self._needed:
                formula = _formula(node, lane)
                if node.operation in ("cos", "sin") and self._loop_start is not None:
                    formula = f"{self._turn(_value(node.operands[0], lane))}.{node.operation}"
                self._line(f"const double {_name(node, lane)} = {formula};")

    def begin_loop(self) -> None:
        for symbol, first, _ in self.program.unknowns:
            for lane in range(symbol.node.lanes):
                self._line(f"double {_name(symbol.node, lane)} = {_value(first, lane)};")
        self._loop_start = len(self.lines)
        self._line("for (int iterations = 0;; ++iterations) {")
        self._indent *= 2

    def end_loop(self) -> None:
        turns = (
            f"    {self._prefix}turn {turn} = {{HUGE_VAL, 0, 0}};" for turn in self._turns.values()
        )
        self.lines[self._loop_start : self._loop_start], self._loop_start = turns, None
        self._line(f"if (!({self._all_hold(self.program.converged)})) {{")
        failure = self._prefix + Status.NOT_REACHED.name
        self._line(f"    if (iterations == {MOST_ITERATIONS}) return {failure};")
        for symbol, _, following in self.program.unknowns:
            for lane in range(symbol.node.lanes):
                self._line(f"    {_name(symbol.node, lane)} = {_value(following, lane)};")
        self._line("    continue;")
        self._line("}")

    def check(self, check: Check) -> None:
        applies = "is_final > 0.0 && " if check.applies_from == SET_POINT else ""
        failure = self._prefix + check.status.name
        self._line(f"if ({applies}!({self._all_hold(check.conditions)})) return {failure};")

    def store(self, place: Place, value: Expr) -> None:
        for lane in range(place.lanes):
            self._line(f"{place.array}[{place.offset + lane}] = {_value(value, lane)};")

    def _turn(self, angle: str) -> str:
        """Return the variable that carries an angle's cosine and sine through the Newton loop."""
        if angle not in self._turns:
            self._turns[angle] = turn = f"turn{len(self._turns)}"
            self._line(f"{self._prefix}turn_to(&{turn}, {angle});")
        return self._turns[angle]

    def _all_hold(self, conditions: list[AtMost]) -> str:
        comparisons = [
            f"{_value(value, lane)} <= {_value(bound, lane)}"
            for value, bound in conditions
            for lane in range(max(value.node.lanes, bound.node.lanes))
        ]
        return f"\n{self._indent}    && ".join(comparisons) or "1"

    def _line(self, text: str) -> None:
        self.lines.append(self._indent + text)


def _name(node: Node, lane: int) -> str:
    return f"t{node.number}" + (f"_{lane}" if node.lanes > 1 else "")


def _value(value: Expr, lane: int) -> str:
    lane = min(lane, value.node.lanes - 1)
    if value.is_constant:
        return repr(float(value.probes[0, lane]))
    return "-" * value.negated + _name(value.node, lane)


def _formula(node: Node, lane: int) -> str:
    if node.operation == "load":
        return f"{node.detail.array}[{node.detail.offset + lane}]"
    return _SPELLINGS[node.operation].format(*(_value(*source) for source in _inputs(node, lane)))
