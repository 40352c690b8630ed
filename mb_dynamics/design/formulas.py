"""Arithmetic on named dimensions, which is recorded so that it can be redone with other values."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from numbers import Number, Real
from typing import Any, NoReturn, TypeVar

import numpy as np

from mb_dynamics.core.errors import DescriptionError, unknown_name

T = TypeVar("T")

# By their spelling in Python, which is xacro's too, with how tightly each binds.
_OPERATORS: dict[str, tuple[Callable[..., Any], int]] = {
    "+": (operator.add, 1),
    "-": (operator.sub, 1),
    "*": (operator.mul, 2),
    "/": (operator.truediv, 2),
    "**": (operator.pow, 3),
}
_TIGHTEST = 4
_OF_NUMPY = (
    {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "true_divide": "/", "power": "**"}
    | {name: name for name in ("sin", "cos", "tan", "hypot", "sqrt", "exp", "log", "radians")}
    | {f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "tan2")}
    | {"deg2rad": "radians", "absolute": "fabs", "minimum": "min", "maximum": "max"}
)


def _binary(operation: str) -> tuple[Callable[[Any, Any], Any], Callable[[Any, Any], Any]]:
    """An operator's method, and its reflected one."""

    def method(*operands: Any) -> Any:
        are_numbers = all(isinstance(operand, Real | Formula) for operand in operands)
        return apply(operation, *operands) if are_numbers else NotImplemented

    return method, lambda self, other: method(other, self)


class Formula(Number):
    """An operation on numbers and other formulas or, with no operands, a dimension's name."""

    def __init__(self, operation: str, *operands: float | Formula) -> None:
        self.operation, self.operands = operation, operands

    __add__, __radd__ = _binary("+")
    __sub__, __rsub__ = _binary("-")
    __mul__, __rmul__ = _binary("*")
    __truediv__, __rtruediv__ = _binary("/")
    __pow__, __rpow__ = _binary("**")

    def __neg__(self) -> Any:
        return apply("*", -1.0, self)

    def __abs__(self) -> Any:
        return apply("fabs", self)

    def __array_ufunc__(self, function: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if function is np.negative:
            return -self
        if method != "__call__" or options or function.__name__ not in _OF_NUMPY:
            raise TypeError(unknown_name("function of a dimension", function.__name__, _OF_NUMPY))
        operation = _OF_NUMPY[function.__name__]
        each = np.frompyfunc(lambda *operands: apply(operation, *operands), len(inputs), 1)
        return each(*(np.asarray(operand, dtype=object) for operand in inputs))

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError(
            f"'{self!r}' has no value until the design is built, so it cannot be compared, "
            "formatted or made a float. Use arithmetic, and numpy's functions in place of math's"
        )

    __float__ = __bool__ = __format__ = __eq__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse

    def __hash__(self) -> int:
        return id(self)

    def __repr__(self) -> str:
        return spelled(self, lambda part: None if part.operands else part.operation)


def apply(operation: str, *operands: Any) -> Any:
    """A number if the result is one whatever the dimensions, else a formula."""
    values = [value if isinstance(value, Formula) else float(value) for value in operands]
    known = [None if isinstance(value, Formula) else value for value in values]
    match operation, *known:
        case _ if None not in known:
            return _function(operation)(*values)
        case ("*", 0, _) | ("*", _, 0) | ("/", 0, _):
            return 0.0
        case ("+" | "-", _, 0) | ("*" | "/", _, 1):
            return values[0]
        case ("+", 0, _) | ("*", 1, _):
            return values[1]
        case ("hypot", _, 0) | ("hypot", 0, _):
            return abs(values[known.index(None)])
        case ("fabs", _) if _is_never_negative(values[0]):
            return values[0]
    return Formula(operation, *values)


def is_zero(*values: Any) -> bool:
    """Whatever the dimensions."""
    return not any(isinstance(value, Formula) or value for value in values)


def spelled(formula: Formula, name_of: Callable[[Formula], str | None]) -> str:
    """As Python that does the same operations in the same order. A part may go by a name."""

    def spell(value: float | Formula, binding: int = 0) -> str:
        if not isinstance(value, Formula):
            text = repr(value).removesuffix(".0")
            return f"({text})" if value < 0 and binding == _TIGHTEST else text
        if name := name_of(value):
            return name
        if value.operation not in _OPERATORS:
            return f"{value.operation}({', '.join(map(spell, value.operands))})"
        (left, right), own = value.operands, _OPERATORS[value.operation][1]
        first = spell(left, _TIGHTEST if value.operation == "**" else own)
        text = f"{first} {value.operation} {spell(right, own + 1)}"
        return f"({text})" if own < binding else text

    return spell(formula)


class Substitution:
    """Puts numbers or other formulas in the place of dimensions."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = values
        #: The dimensions that it has met.
        self.used: set[str] = set()
        self._done: dict[Formula, Any] = {}

    def __call__(self, value: Any) -> Any:
        if not isinstance(value, Formula):
            return value
        if not value.operands:
            self.used.add(value.operation)
            return self._values.get(value.operation, value)
        if value not in self._done:
            self._done[value] = self._redo(value)
        return self._done[value]

    def within(self, thing: T) -> T:
        """A copy of nested tuples, dictionaries and dataclasses, with each formula redone."""
        copy: Any
        if isinstance(thing, tuple):
            copy = tuple(map(self.within, thing))
        elif isinstance(thing, dict):
            copy = {key: self.within(value) for key, value in thing.items()}
        elif is_dataclass(thing) and not isinstance(thing, type):
            changes = {f.name: self.within(getattr(thing, f.name)) for f in fields(thing)}
            copy = replace(thing, **changes)
        else:
            copy = self(thing)
        return copy  # type: ignore[no-any-return]

    def _redo(self, formula: Formula) -> Any:
        operands = [self(operand) for operand in formula.operands]
        try:
            result = apply(formula.operation, *operands)
            if isinstance(result, Formula) or math.isfinite(result):
                return result
        except (ArithmeticError, TypeError, ValueError):  # a complex power gives a TypeError
            pass
        failed = Formula(formula.operation, *operands)
        raise DescriptionError(f"{formula!r} is {failed!r}, which is no real number")


def dimensions_in(formula: Formula) -> Iterator[str]:
    if not formula.operands:
        yield formula.operation
    for operand in formula.operands:
        if isinstance(operand, Formula):
            yield from dimensions_in(operand)


def _function(operation: str) -> Any:
    if operation in _OPERATORS:
        return _OPERATORS[operation][0]
    return {"min": min, "max": max}.get(operation) or getattr(math, operation)


def _is_never_negative(value: Any) -> bool:
    return bool(value.operands) and value.operation in ("fabs", "hypot", "sqrt")
