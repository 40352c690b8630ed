"""Parameters, declared once as the fields of a dataclass, which also gives their docs."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from math import inf, isfinite
from typing import Any, TypeVar, cast

import numpy as np

from mb_dynamics.core.arrays import Floats

Value = TypeVar("Value")
Values = TypeVar("Values")

_KINDS = {bool: "true or false", int: "an integer", float: "a number", str: "a string"}


@dataclasses.dataclass(frozen=True)
class Rule:
    kind: type
    is_list: bool
    description: str
    bounds: tuple[float, float] | None
    choices: tuple[str, ...]
    live: bool

    def __str__(self) -> str:
        allowed = " or ".join(f"`{choice}`" for choice in self.choices) or _KINDS[self.kind]
        if self.is_list:
            allowed = {int: "integers", float: "numbers", str: "strings"}[self.kind]
        if self.bounds:
            low, high = self.bounds
            allowed += f" from {low:g}" + (f" to {high:g}" if high < inf else "")
        return allowed

    def parse(self, name: str, value: Any) -> Any:
        """Take an integer for a number, and one value or a text with commas for a list."""
        if not self.is_list:
            items = [value]
        elif isinstance(value, str):
            items = value.replace(",", " ").split()
        else:
            items = list(value) if isinstance(value, Iterable) else [value]
        items = [float(item) if (self.kind, type(item)) == (float, int) else item for item in items]
        if not all(map(self._allows, items)):
            is_guessed = self.kind is str and not all(isinstance(item, str) for item in items)
            hint = "; ROS takes a bare y, n, on or 1e3 for no text, so quote it" * is_guessed
            raise ValueError(f"parameter {name} must be {self}, not {value!r}{hint}")
        return tuple(items) if self.is_list else items[0]

    def _allows(self, item: Any) -> bool:
        has_kind = type(item) is self.kind
        if has_kind and self.bounds:
            return isfinite(item) and bool(self.bounds[0] <= item <= self.bounds[1])
        return has_kind and (not self.choices or item in self.choices)


def parameter(
    default: Value,
    description: str,
    bounds: tuple[float, float] | None = None,
    *,
    choices: tuple[str, ...] = (),
    items: type | None = None,
    live: bool = False,
) -> Value:
    """Declare a field. A list has a tuple as its default, and names the type of its `items`."""
    rule = Rule(items or type(default), items is not None, description, bounds, choices, live)
    return dataclasses.field(default=default, metadata={"rule": rule})


def rules_of(layout: type) -> dict[str, Rule]:
    return {field.name: field.metadata["rule"] for field in _fields(layout)}


def values_from(layout: type[Values], given: Mapping[str, Any]) -> Values:
    """Parse and check the given values, and fill in the defaults."""
    rules = rules_of(layout)
    return layout(**{name: rules[name].parse(name, value) for name, value in given.items()})


def for_each(actuators: Sequence[str], name: str, values: Sequence[float]) -> Floats:
    """Expand a parameter that has one value for each actuator, or one for all."""
    if len(values) not in (1, len(actuators)):
        raise ValueError(
            f"parameter {name} has {len(values)} values; give one, "
            f"or one for each of {', '.join(actuators)}"
        )
    return np.full(len(actuators), values, dtype=np.float64)


def parameter_table(layout: type) -> str:
    """Return a Markdown table of the parameters that `layout` itself adds."""
    lines = ["| Parameter | Default | Allowed | Meaning |", "|---|---|---|---|"]
    for field in _fields(layout):
        if field.name in vars(layout):
            rule, default = field.metadata["rule"], cast(Any, field.default)
            shown = str(list(default) if rule.is_list else default)
            shown = f"`{shown.lower()}`" if default not in ("", ()) else "none"
            name = f"`{field.name}`" + (" (live)" if rule.live else "")
            lines.append(f"| {name} | {shown} | {rule} | {rule.description} |")
    return "\n".join(lines)


def _fields(layout: Any) -> "tuple[dataclasses.Field[Any], ...]":
    return dataclasses.fields(layout)
