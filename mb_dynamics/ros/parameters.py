"""Node parameters, declared once as the fields of a dataclass, which also gives their docs."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from math import inf, isfinite
from typing import Any, Generic, TypeVar, cast

import numpy as np
from rcl_interfaces.msg import FloatingPointRange, ParameterDescriptor, SetParametersResult
from rclpy.node import Node

from mb_dynamics.arrays import Floats
from mb_dynamics.errors import unknown_name

Value = TypeVar("Value")
Values = TypeVar("Values")

_KINDS = {bool: "true or false", int: "an integer", float: "a number", str: "a string"}


@dataclasses.dataclass(frozen=True)
class _Rule:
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
            raise ValueError(f"parameter {name} must be {self}, not {value!r}")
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
    """A field. A list has a tuple for its default and names the type of its `items`."""
    rule = _Rule(items or type(default), items is not None, description, bounds, choices, live)
    return dataclasses.field(default=default, metadata={"rule": rule})


class Parameters(Generic[Values]):
    """Declares the fields of `layout` on a node, and keeps `values` valid and up to date."""

    def __init__(self, node: Node, layout: type[Values]) -> None:
        #: While set, only live parameters may change.
        self.in_use = True
        #: Told of each change before it counts. It refuses one by raising ValueError.
        self.on_change: Callable[[Values, Values], None] = lambda old, new: None
        self._rules = {field.name: field.metadata["rule"] for field in _fields(layout)}
        self.values = layout(
            **{field.name: self._declare(node, field) for field in _fields(layout)}
        )
        node.add_on_set_parameters_callback(self._on_set)
        # rclpy drops a misspelt name without a word, and offers no public way to find one.
        for name in getattr(node, "_parameter_overrides", ()):
            if not node.has_parameter(name) and not name.startswith("qos_overrides"):
                node.get_logger().warning(f"ignored {unknown_name('parameter', name, self._rules)}")

    def _declare(self, node: Node, field: "dataclasses.Field[Any]") -> Any:
        rule = self._rules[field.name]
        descriptor = ParameterDescriptor(
            description=rule.description, additional_constraints=str(rule), dynamic_typing=True
        )
        default = list(cast(Any, field.default)) if rule.is_list else field.default
        value = rule.parse(
            field.name, node.declare_parameter(field.name, default, descriptor).value
        )
        if rule.kind is float and rule.bounds and rule.bounds[1] < inf and not rule.is_list:
            low, high = map(float, rule.bounds)
            descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
            node.set_descriptor(field.name, descriptor)
        return value

    def _on_set(self, changes: list[Any]) -> Any:
        try:
            parsed = {}
            for change in changes:
                rule = self._rules.get(change.name)
                if change.name == "use_sim_time" or (rule and self.in_use and not rule.live):
                    raise ValueError(f"parameter {change.name} cannot change while it is in use")
                if rule:
                    parsed[change.name] = rule.parse(change.name, change.value)
            values = dataclasses.replace(cast(Any, self.values), **parsed)
            self.on_change(self.values, values)
        except ValueError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self.values = values
        return SetParametersResult(successful=True)


def values_from(layout: type[Values], given: Mapping[str, Any]) -> Values:
    """What a node makes of these values of its parameters."""
    rules = {field.name: field.metadata["rule"] for field in _fields(layout)}
    return layout(**{name: rules[name].parse(name, value) for name, value in given.items()})


def for_each(actuators: Sequence[str], name: str, values: Sequence[float]) -> Floats:
    """A parameter that has one value for each actuator, or one for all."""
    if len(values) not in (1, len(actuators)):
        raise ValueError(
            f"parameter {name} has {len(values)} values; give one, "
            f"or one for each of {', '.join(actuators)}"
        )
    return np.full(len(actuators), values, dtype=np.float64)


def parameter_table(layout: type) -> str:
    """The parameters that `layout` itself adds, in Markdown."""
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
