"""The two ways to write a design's numbers: worked out for URDF, and as formulas for xacro."""

import builtins
import keyword
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from lxml import etree

from mb_dynamics.core.errors import unknown_name
from mb_dynamics.description.document import Element
from mb_dynamics.design.formulas import Formula, Substitution, dimensions_in, spelled
from mb_dynamics.model.shapes import as_size

_XACRO = "http://www.ros.org/wiki/xacro"
# Xacro has a meaning for these, so a dimension of such a name gets a property of another.
_TAKEN = {*dir(math), *dir(builtins), *keyword.kwlist, "math", "python", "xacro"}
_TAKEN |= {"load_yaml", "abs_filename", "dotify"}
# Stands for a formula's dollar sign while the others are escaped.
_DOLLAR = "\ue000"
# A longer part of a formula gets a property, so that what is used often is written once.
_LONGEST_INLINE = 40


class NumericNotation:
    def __init__(self, values: Mapping[str, float]) -> None:
        self.values = values
        self._substitution = Substitution(values)

    def __call__(self, *values: Any) -> str:
        """The text of an attribute."""
        return " ".join(repr(self._value(value) + 0.0).removesuffix(".0") for value in values)

    @property
    def unused(self) -> list[str]:
        """The dimensions on which nothing that was written depends."""
        return [name for name in self.values if name not in self._substitution.used]

    def require_size(self, name: str, value: Any, may_be_zero: bool = False) -> None:
        formula = f", {value!r}," if isinstance(value, Formula) else ""
        as_size(name + formula, self._value(value), may_be_zero)

    def finished(self, root: Element) -> Element:
        return root

    def _value(self, value: Any) -> float:
        if isinstance(result := self._substitution(value), Formula):
            missing = unknown_name("dimension", next(dimensions_in(result)), self.values)
            raise ValueError(f"{missing}. It is another design's; name it in this one too")
        return float(result)


class Formulas(NumericNotation):
    """Xacro does the same operations in the same order, so it finds the same numbers."""

    def __init__(self, values: Mapping[str, float]) -> None:
        super().__init__(values)
        self._texts: dict[Formula, str] = {}
        self._properties: dict[str, str] = {}
        self._conditions: dict[str, str] = {}

    def __call__(self, *values: Any) -> str:
        number = super().__call__
        return " ".join(
            f"{_DOLLAR}{{{self._text(value)}}}" if isinstance(value, Formula) else number(value)
            for value in values
        )

    def require_size(self, name: str, value: Any, may_be_zero: bool = False) -> None:
        if isinstance(value, Formula):
            sign, wanted = (">=", "not be negative") if may_be_zero else (">", "be positive")
            fault = re.sub(r"['\"{}$\\]", "", f"{name}, {value!r}, must {wanted}")
            self._conditions.setdefault(f"{self._text(value)} {sign} 0", fault)

    def finished(self, root: Element) -> Element:
        for element in root.iter("*"):
            element.text = element.text and _escaped(element.text)
            element.tail = element.tail and _escaped(element.tail)
            for name, value in element.items():
                element.set(name, _escaped(str(value)))
        whole = etree.Element("robot", dict(root.items()), nsmap={"xacro": _XACRO})  # type: ignore[arg-type]
        whole.extend([*self._preamble(), *root])
        return whole

    def _preamble(self) -> Iterator[Element]:
        for name, value in self.values.items():
            yield _tag("arg", name=name, default=repr(value))
        for name in self.values:
            yield _tag("property", name=_property(name), value=f"${{float('$(arg {name})')}}")
        for text, name in self._properties.items():
            yield _tag("property", name=name, value=f"${{{text}}}")
        for condition, fault in self._conditions.items():
            check = _tag("unless", value=f"${{{condition}}}")
            check.text = f"${{xacro.fatal('{fault}')}}"
            yield check

    def _text(self, formula: Formula) -> str:
        if not formula.operands:
            return _property(formula.operation)
        if formula not in self._texts:
            text = spelled(formula, lambda part: None if part is formula else self._name(part))
            self._texts[formula] = text
        return self._texts[formula]

    def _name(self, part: Formula) -> str | None:
        text = self._text(part)
        if part.operands and len(text) > _LONGEST_INLINE:
            return self._properties.setdefault(text, f"_{len(self._properties) + 1}")
        return None if part.operands else text


def _property(dimension: str) -> str:
    return f"{dimension}_" if dimension in _TAKEN else dimension


def _tag(tag: str, **attributes: str) -> Element:
    return etree.Element(f"{{{_XACRO}}}{tag}", attributes)


def _escaped(text: str) -> str:
    return re.sub(r"\$+[{(]", r"$\g<0>", text).replace(_DOLLAR, "$")
