"""Writes the numbers of a design: as values for URDF, or as formulas for xacro."""

import builtins
import keyword
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from lxml import etree

from mb_dynamics.core.errors import unknown_name
from mb_dynamics.description.document import Element
from mb_dynamics.design.formulas import Formula, Substitution, to_python
from mb_dynamics.model.shapes import as_size

_XACRO = "http://www.ros.org/wiki/xacro"
# These names mean something to xacro, so the property of such a dimension gets a trailing _.
_RESERVED = {*dir(math), *dir(builtins), *keyword.kwlist, "math", "python", "xacro"}
_RESERVED |= {"load_yaml", "abs_filename", "dotify"}
# This replaces the dollar sign of a formula while all other dollar signs are escaped.
_DOLLAR = "\ue000"
# A longer subexpression gets a property, so that a repeated one is written only once.
_LONGEST_INLINE = 40


class Notation:
    """Writes each formula as its value."""

    def __init__(self, values: Mapping[str, float]) -> None:
        self.values = values
        self._substitution = Substitution(values)

    def __call__(self, *values: Any) -> str:
        """Return the text of an attribute that holds these values."""
        return " ".join(repr(self._value(value) + 0.0).removesuffix(".0") for value in values)

    @property
    def unused(self) -> list[str]:
        """The dimensions that no written value depends on."""
        return [name for name in self.values if name not in self._substitution.used]

    def require_size(self, name: str, value: Any, may_be_zero: bool = False) -> None:
        formula = f", {value!r}," if isinstance(value, Formula) else ""
        as_size(name + formula, self._value(value), may_be_zero)

    def finish(self, root: Element) -> Element:
        return root

    def _value(self, value: Any) -> float:
        if isinstance(result := self._substitution(value), Formula):
            name = min(self._substitution.used - self.values.keys())
            missing = unknown_name("dimension", name, self.values)
            raise ValueError(f"{missing}. It is another design's; name it in this one too")
        return float(result)


class XacroNotation(Notation):
    """Xacro repeats the same operations in the same order, so it gets the same numbers."""

    def __init__(self, values: Mapping[str, float]) -> None:
        super().__init__(values)
        self._texts: dict[Formula, str] = {}
        self._properties: dict[str, str] = {}
        self._checks: dict[str, str] = {}

    def __call__(self, *values: Any) -> str:
        number = super().__call__
        return " ".join(
            f"{_DOLLAR}{{{self._text(value)}}}" if isinstance(value, Formula) else number(value)
            for value in values
        )

    def require_size(self, name: str, value: Any, may_be_zero: bool = False) -> None:
        if isinstance(value, Formula):
            sign, wanted = (">=", "not be negative") if may_be_zero else (">", "be positive")
            message = re.sub(r"['\"{}$\\]", "", f"{name}, {value!r}, must {wanted}")
            self._checks.setdefault(f"{self._text(value)} {sign} 0", message)

    def finish(self, root: Element) -> Element:
        for element in root.iter("*"):
            element.text = element.text and _escaped(element.text)
            element.tail = element.tail and _escaped(element.tail)
            for name, value in element.items():
                element.set(name, _escaped(str(value)))
        document = etree.Element("robot", dict(root.items()), nsmap={"xacro": _XACRO})  # type: ignore[arg-type]
        document.extend([*self._preamble(), *root])
        return document

    def _preamble(self) -> Iterator[Element]:
        for name, value in self.values.items():
            yield _tag("arg", name=name, default=repr(value))
        for name in self.values:
            yield _tag("property", name=_property(name), value=f"${{float('$(arg {name})')}}")
        for text, name in self._properties.items():
            yield _tag("property", name=name, value=f"${{{text}}}")
        for condition, message in self._checks.items():
            element = _tag("unless", value=f"${{{condition}}}")
            element.text = f"${{xacro.fatal('{message}')}}"
            yield element

    def _text(self, formula: Formula) -> str:
        if not formula.operands:
            return _property(formula.operation)
        if formula not in self._texts:
            text = to_python(formula, lambda part: None if part is formula else self._name(part))
            self._texts[formula] = text
        return self._texts[formula]

    def _name(self, part: Formula) -> str | None:
        text = self._text(part)
        if part.operands and len(text) > _LONGEST_INLINE:
            return self._properties.setdefault(text, f"_{len(self._properties) + 1}")
        return None if part.operands else text


def _property(dimension: str) -> str:
    return f"{dimension}_" if dimension in _RESERVED else dimension


def _tag(tag: str, **attributes: str) -> Element:
    return etree.Element(f"{{{_XACRO}}}{tag}", attributes)


def _escaped(text: str) -> str:
    return re.sub(r"\$+[{(]", r"$\g<0>", text).replace(_DOLLAR, "$")
