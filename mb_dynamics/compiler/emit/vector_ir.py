"""LLVM instructions on doubles and vectors of them, as text."""

from collections.abc import Sequence
from math import factorial, pi
from typing import NamedTuple

import numpy as np

# 2π in three parts. The first two have 33 bits, so that whole turns subtract exactly.
_TURN = (6.2831853069365025, 2.4308402025215864e-10, 8.089064995183803e-21)
# Enough terms of Taylor's series for the last bit, up to a quarter turn.
_TERMS = 11
_SINE = [(-1) ** k / factorial(2 * k + 1) for k in range(_TERMS)]
_COSINE = [(-1) ** k / factorial(2 * k) for k in range(_TERMS)]


class Value(NamedTuple):
    name: str
    width: int
    element: str = "double"

    @property
    def type(self) -> str:
        return f"<{self.width} x {self.element}>" if self.width > 1 else self.element

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


class Instructions:
    """Appends instructions to `lines`. Operands of one lane are broadcast as needed."""

    def __init__(self, lines: list[str]) -> None:
        self._lines = lines
        self._table: list[float] = []
        self._offsets: dict[tuple[float, ...], int] = {}
        self._declarations: dict[str, None] = {}

    def preamble(self) -> str:
        """What the instructions so far refer to."""
        entries = ", ".join(
            f"double 0x{bits:016X}" for bits in np.array(self._table).view(np.uint64)
        )
        # A variable, or LLVM would give every constant a 64-bit address of its own.
        table = f"@table = global {self._table_type} [{entries}], align 64"
        return "\n".join([table, *self._declarations])

    def prologue(self) -> str:
        """The first instruction of the function."""
        return f"%table = bitcast {self._table_type}* @table to double*"

    @property
    def _table_type(self) -> str:
        return f"[{len(self._table)} x double]"

    def emit(self, text: str, width: int, element: str = "double") -> Value:
        value = Value(f"%t{len(self._lines)}", width, element)
        self._lines.append(f"{value.name} = {text}")
        return value

    def constant(self, lanes: Sequence[float]) -> Value:
        key = tuple(lanes)
        if key not in self._offsets:
            self._table += [0.0] * (-len(self._table) % len(key))
            self._offsets[key] = len(self._table)
            self._table += key
        return self.load("%table", self._offsets[key], len(key))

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

    def all_lanes(self, condition: Value) -> Value:
        if condition.width == 1:
            return condition
        bits = self.emit(f"bitcast {condition} to i{condition.width}", 1, f"i{condition.width}")
        return self.emit(f"icmp eq {bits}, -1", 1, "i1")

    def intrinsic(self, name: str, *operands: Value) -> Value:
        operands = self._alike(*operands)
        width = operands[0].width
        return self.call(f"llvm.{name}.{f'v{width}' if width > 1 else ''}f64", *operands)

    def call(self, function: str, *operands: Value) -> Value:
        kind = operands[0].type
        self._declarations[f"declare {kind} @{function}({', '.join([kind] * len(operands))})"] = (
            None
        )
        return self.emit(
            f"call {kind} @{function}({', '.join(map(str, operands))})", operands[0].width
        )

    def cos_and_sin(self, angle: Value) -> tuple[Value, Value]:
        """From the half angle, which needs no branch on the quadrant."""
        width = angle.width
        turns = self.intrinsic(
            "rint", self.binary("fmul", angle, self.constant([0.5 / pi] * width))
        )
        for part in _TURN:
            angle = self.intrinsic("fmuladd", turns, self.constant([-part] * width), angle)
        square = self.binary("fmul", angle, angle)
        # 2 sin(α/2) / α and cos(α/2), as polynomials in α².
        chord = self._polynomial([c / 4**k for k, c in enumerate(_SINE)], square)
        half_cos = self._polynomial([c / 4**k for k, c in enumerate(_COSINE)], square)
        chord_part = self.binary(
            "fmul", chord, self.binary("fmul", square, self.constant([-0.5] * width))
        )
        cos = self.intrinsic("fmuladd", chord_part, chord, self.constant([1.0] * width))
        return cos, self.binary("fmul", self.binary("fmul", chord, angle), half_cos)

    def _polynomial(self, coefficients: Sequence[float], x: Value) -> Value:
        """By Estrin's scheme, whose steps do not wait for each other as Horner's do."""
        terms = [self.constant([coefficient] * x.width) for coefficient in coefficients]
        while len(terms) > 1:
            pairs = zip(terms[::2], terms[1::2], strict=False)
            odd_one = terms[-1:] * (len(terms) % 2)
            terms = [self.intrinsic("fmuladd", high, x, low) for low, high in pairs] + odd_one
            x = self.binary("fmul", x, x)
        return terms[0]

    def _alike(self, *values: Value) -> tuple[Value, ...]:
        width = max(value.width for value in values)
        return tuple(self.widened(value, width) for value in values)

    def _address(self, array: str, offset: int, kind: str) -> Value:
        """Typed pointers, which older LLVMs need and newer ones still read."""
        entry = self.emit(f"getelementptr double, double* {array}, i64 {offset}", 1, "double*")
        return self.emit(f"bitcast {entry} to {kind}*", 1, f"{kind}*")
