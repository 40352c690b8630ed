"""Named dimensions, and arithmetic on them that is recorded to be evaluated with other values."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from numbers import Number, Real
from typing import Any, NoReturn

import numpy as np

from mb_dynamics.core.errors import DescriptionError, unknown_name

# Operations go by their names in Python and in xacro. Those that are not here are from `math`.
_FUNCTIONS: dict[str, Callable[..., Any]] = {"+": operator.add, "-": operator.sub, "min": min}
_FUNCTIONS |= {"*": operator.mul, "/": operator.truediv, "**": operator.pow, "max": max}
_PRECEDENCE, _HIGHEST_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "**": 3}, 4
_FROM_NUMPY = (
    {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "true_divide": "/", "power": "**"}
    | {name: name for name in ("sin", "cos", "tan", "hypot", "sqrt", "exp", "log", "radians")}
    | {f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "tan2")}
    | {"deg2rad": "radians", "absolute": "fabs", "minimum": "min", "maximum": "max"}
)


def _binary(operation: str) -> tuple[Callable[[Any, Any], Any], Callable[[Any, Any], Any]]:
    """Return the method of a binary operator and its reflected method."""

    def method(*operands: Any) -> Any:
        are_numbers = all(isinstance(operand, Real | Formula) for operand in operands)
        return apply(operation, *operands) if are_numbers else NotImplemented

    return method, lambda self, other: method(other, self)


class Formula(Number):
    """An operation on numbers and formulas. Without operands, `operation` names a dimension."""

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
        if method != "__call__" or options or function.__name__ not in _FROM_NUMPY:
            raise TypeError(unknown_name("function of a dimension", function.__name__, _FROM_NUMPY))
        operation = _FROM_NUMPY[function.__name__]
        elementwise = np.frompyfunc(lambda *operands: apply(operation, *operands), len(inputs), 1)
        return elementwise(*(np.asarray(operand, dtype=object) for operand in inputs))

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError(
            f"'{self!r}' has no value until the design is built, so it cannot be compared, "
            "formatted or made a float. Use arithmetic, and numpy's functions in place of math's"
        )

    __float__ = __bool__ = __format__ = __eq__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse

    def __hash__(self) -> int:
        return id(self)

    def __repr__(self) -> str:
        return to_python(self, lambda part: None if part.operands else part.operation)


def apply(operation: str, *operands: Any) -> Any:
    """Apply an operation. The result is a number if it depends on no dimension, else a formula."""
    values = [value if isinstance(value, Formula) else float(value) for value in operands]
    known = [None if isinstance(value, Formula) else value for value in values]
    first: Any = values[0]
    match operation, *known:
        case _ if None not in known:
            return (_FUNCTIONS.get(operation) or getattr(math, operation))(*values)
        case ("*", 0, _) | ("*", _, 0) | ("/", 0, _):
            return 0.0
        case ("+" | "-", _, 0) | ("*" | "/", _, 1):
            return first
        case ("+", 0, _) | ("*", 1, _):
            return values[1]
        case ("hypot", _, 0) | ("hypot", 0, _):
            return abs(values[known.index(None)])
        case ("fabs", _) if first.operands and first.operation in ("fabs", "hypot", "sqrt"):
            return first
    return Formula(operation, *values)


def is_zero(*values: Any) -> bool:
    """Return whether all the values are 0, whatever values the dimensions take."""
    return not any(isinstance(value, Formula) or value for value in values)


def to_python(formula: Formula, name_of: Callable[[Formula], str | None]) -> str:
    """Write a formula as Python, in the same order of operations. `name_of` may name a part."""

    def render(value: float | Formula, precedence: int = 0) -> str:
        if not isinstance(value, Formula):
            text = repr(value).removesuffix(".0")
            return f"({text})" if value < 0 and precedence == _HIGHEST_PRECEDENCE else text
        if name := name_of(value):
            return name
        if value.operation not in _PRECEDENCE:
            return f"{value.operation}({', '.join(map(render, value.operands))})"
        (left, right), own = value.operands, _PRECEDENCE[value.operation]
        first = render(left, _HIGHEST_PRECEDENCE if value.operation == "**" else own)
        text = f"{first} {value.operation} {render(right, own + 1)}"
        return f"({text})" if own < precedence else text

    return render(formula)


class Substitution:
    """Replaces dimensions by numbers or by other formulas."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = values
        #: The dimensions that have occurred so far.
        self.used: set[str] = set()
        self._cache: dict[Formula, Any] = {}

    def __call__(self, value: Any) -> Any:
        if not isinstance(value, Formula):
            return value
        if not value.operands:
            self.used.add(value.operation)
            return self._values.get(value.operation, value)
        if value not in self._cache:
            self._cache[value] = self._evaluate(value)
        return self._cache[value]

    def nested(self, value: Any) -> Any:
        """Copy nested tuples, dictionaries and dataclasses, and substitute in every formula."""
        if isinstance(value, tuple):
            return tuple(map(self.nested, value))
        if isinstance(value, dict):
            return {key: self.nested(item) for key, item in value.items()}
        if is_dataclass(value) and not isinstance(value, type):
            changes = {f.name: self.nested(getattr(value, f.name)) for f in fields(value)}
            return replace(value, **changes)
        return self(value)

    def _evaluate(self, formula: Formula) -> Any:
        operands = [self(operand) for operand in formula.operands]
        try:
            result = apply(formula.operation, *operands)
            if isinstance(result, Formula) or math.isfinite(result):
                return result
        except (ArithmeticError, TypeError, ValueError):  # A complex power raises TypeError.
            pass
        failed = Formula(formula.operation, *operands)
        raise DescriptionError(f"{formula!r} is {failed!r}, which is not a real number")


class Dimensions:
    """Has an attribute for each dimension, to use as a number. `dict()` of it gives the values."""

    def __init__(self, values: Callable[[], Mapping[str, float]]) -> None:
        self._values = values

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self._values():
            raise AttributeError(unknown_name("dimension", name, self._values()))
        return Formula(name)

    def __dir__(self) -> list[str]:
        return list(self._values())

    def __iter__(self) -> Iterator[tuple[str, float]]:
        return iter(self._values().items())

    def __repr__(self) -> str:
        return f"Dimensions({', '.join(f'{name}={value}' for name, value in self)})"
