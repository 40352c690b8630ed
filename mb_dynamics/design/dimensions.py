"""The named dimensions of a design."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from mb_dynamics.core.errors import unknown_name
from mb_dynamics.design.formulas import Formula, Substitution
from mb_dynamics.design.parts import Parts
from mb_dynamics.model.shapes import as_number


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


def checked_values(values: Mapping[str, Any]) -> dict[str, float]:
    for name, value in values.items():
        if not re.fullmatch(r"[A-Za-z](\w*[A-Za-z0-9])?", name, re.ASCII):
            raise ValueError(f"'{name}' cannot name a dimension: use letters, digits and inner _")
        if isinstance(value, Formula):
            raise ValueError(f"the dimension '{name}' takes a number; a formula needs no name")
    return {name: as_number(name, value) for name, value in values.items()}


def changed(parts: Parts, values: Mapping[str, Any]) -> Parts:
    """With other values for some dimensions."""
    _require_known(parts, values)
    return replace(parts, values=parts.values | checked_values(values))


def with_arguments(parts: Parts, arguments: Mapping[str, Any]) -> Parts:
    """With some dimensions replaced for good, by numbers or by another design's formulas."""
    if not arguments:
        return parts
    _require_known(parts, arguments)
    substitution = Substitution({name: as_number(name, value) for name, value in arguments.items()})
    left = {name: value for name, value in parts.values.items() if name not in arguments}
    return replace(substitution.within(parts), values=left)


def _require_known(parts: Parts, values: Mapping[str, Any]) -> None:
    for name in values:
        if name not in parts.values:
            raise ValueError(unknown_name("dimension", name, parts.values))
