"""LLVM instructions on doubles and vectors of them, as text."""

from collections.abc import Iterable, Sequence

from mb_dynamics.compiler.signature import CONSTANTS


class Value:
    """An LLVM value. It prints with its type, as an operand is written."""

    __slots__ = "element", "name", "type", "width"

    def __init__(self, name: str, width: int, element: str = "double") -> None:
        self.name, self.width, self.element = name, width, element
        self.type = f"<{width} x {element}>" if width > 1 else element

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


class Instructions:
    """Appends instructions to `lines`. Operands of one lane are broadcast as needed."""

    def __init__(self, lines: list[str]) -> None:
        self._lines = lines
        #: All constants, in the order in which the code expects them in `CONSTANTS`.
        self.table: list[float] = []
        self._offsets: dict[tuple[float, ...], int] = {}
        self._declarations: dict[str, None] = {}

    def function(self, head: str) -> str:
        """Return a module that has one function, with this `head` and the instructions so far."""
        kind = f"[{len(self.table)} x double]"
        # With constants in the code, LLVM would give each one a 64-bit address of its own.
        table = f"@{CONSTANTS} = global {kind} zeroinitializer, align 64"
        entry = f"{head} {{\nentry:\n%table = bitcast {kind}* @{CONSTANTS} to double*"
        return "\n".join([table, *self._declarations, entry, *self._lines, "}"])

    def emit(self, text: str, width: int, element: str = "double") -> Value:
        value = Value(f"%t{len(self._lines)}", width, element)
        self._lines.append(f"{value.name} = {text}")
        return value

    def phi(self, first: Value, first_block: str, later: str, later_block: str) -> Value:
        sources = f"[{first.name}, %{first_block}], [%{later}, %{later_block}]"
        return self.emit(f"phi {first.type} {sources}", first.width)

    def define(self, name: str, value: Value) -> None:
        self._lines.append(f"%{name} = bitcast {value} to {value.type}")

    def constant(self, lanes: Sequence[float]) -> Value:
        key = tuple(lanes)
        if key not in self._offsets:
            self.table += [0.0] * (-len(self.table) % len(key))
            self._offsets[key] = len(self.table)
            self.table += key
        return self.load("%table", self._offsets[key], len(key))

    def like(self, model: Value, number: float) -> Value:
        """Return a constant with as many lanes as `model` has."""
        return self.constant([number] * model.width)

    def load(self, array: str, offset: int, width: int) -> Value:
        kind = Value("", width).type
        return self.emit(f"load {kind}, {self._address(array, offset, kind)}, align 8", width)

    def store(self, value: Value, array: str, offset: int) -> None:
        self._lines.append(f"store {value}, {self._address(array, offset, value.type)}, align 8")

    def widened(self, value: Value, width: int) -> Value:
        return value if value.width == width else self.pack([value] * width)

    def pack(self, scalars: Sequence[Value]) -> Value:
        vector = Value("undef", len(scalars))
        for lane, scalar in enumerate(scalars):
            vector = self.emit(f"insertelement {vector}, {scalar}, i32 {lane}", vector.width)
        return vector

    def lane(self, vector: Value, lane: int) -> Value:
        return self.emit(f"extractelement {vector}, i32 {lane}", 1) if vector.width > 1 else vector

    def negated(self, value: Value) -> Value:
        return self.emit(f"fneg {value}", value.width)

    def binary(self, instruction: str, a: Value, b: Value) -> Value:
        a, b = self._alike(a, b)
        element = "i1" if instruction.startswith("fcmp") else a.element
        return self.emit(f"{instruction} {a}, {b.name}", a.width, element)

    def select(self, condition: Value, a: Value, b: Value) -> Value:
        a, b = self.widened(a, condition.width), self.widened(b, condition.width)
        return self.emit(f"select {condition}, {a}, {b}", a.width)

    def all_of(self, conditions: Iterable[Value]) -> Value:
        """Return whether every condition holds in every lane."""
        by_width: dict[int, Value] = {}
        for condition in conditions:
            earlier = by_width.get(condition.width)
            both = self.binary("and", earlier, condition) if earlier else condition
            by_width[condition.width] = both
        holds = by_width.pop(1, Value("true", 1, "i1"))
        for width, lanes in by_width.items():
            bits = self.emit(f"bitcast {lanes} to i{width}", 1, f"i{width}")
            holds = self.binary("and", holds, self.emit(f"icmp eq {bits}, -1", 1, "i1"))
        return holds

    def intrinsic(self, name: str, *operands: Value) -> Value:
        alike = self._alike(*operands)
        width = alike[0].width
        return self.call(f"llvm.{name}.{f'v{width}' if width > 1 else ''}f64", *alike)

    def call(self, function: str, *operands: Value) -> Value:
        kind, width = operands[0].type, operands[0].width
        parameters = ", ".join([kind] * len(operands))
        self._declarations[f"declare {kind} @{function}({parameters})"] = None
        return self.emit(f"call {kind} @{function}({', '.join(map(str, operands))})", width)

    def _alike(self, *values: Value) -> list[Value]:
        width = max([value.width for value in values])
        return [self.widened(value, width) for value in values]

    def _address(self, array: str, offset: int, kind: str) -> Value:
        """Use typed pointers, which older versions of LLVM need and newer ones still accept."""
        entry = self.emit(f"getelementptr double, double* {array}, i64 {offset}", 1, "double*")
        return self.emit(f"bitcast {entry} to {kind}*", 1, f"{kind}*")
