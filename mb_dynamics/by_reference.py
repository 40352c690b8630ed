"""Named tuples that `inner` functions take by address.

Numba passes a tuple as one argument for each word of each array in it. For a tree of a hundred
arrays, that makes most of the code and of the time to compile it. An `inner` function can only read
the fields of such a tuple by name, and cannot unpack or return it.
"""

from typing import Any, TypeVar

from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import lower_cast, lower_getattr_generic, models, register_model

Class = TypeVar("Class", bound=type)

_CLASSES: set[type] = set()


def by_reference(layout: Class) -> Class:
    _CLASSES.add(layout)
    return layout


def passed_as(kind: Any) -> Any:
    """The numba type in which an `inner` function gets a value of this type."""
    return _Address(kind) if getattr(kind, "instance_class", None) in _CLASSES else kind


class _Address(types.Type):  # type: ignore[misc]
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"&{target}")

    @property
    def key(self) -> Any:
        return self.target

    @property
    def mangling_args(self) -> Any:
        return self.target.instance_class.__name__, ()

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if other == self.target else None


@register_model(_Address)
class _AddressModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Address) -> None:
        super().__init__(manager, kind, manager.lookup(kind.target).get_value_type().as_pointer())


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = _Address

    def generic_resolve(self, kind: _Address, name: str) -> Any:
        fields = kind.target.fields
        return passed_as(kind.target[fields.index(name)]) if name in fields else None


@lower_getattr_generic(_Address)  # type: ignore[untyped-decorator]
def _field(context: Any, builder: Any, kind: _Address, address: Any, name: str) -> Any:
    index = kind.target.fields.index(name)
    field = cgutils.gep_inbounds(builder, address, 0, index)
    return field if isinstance(passed_as(kind.target[index]), _Address) else builder.load(field)


@lower_cast(types.BaseNamedTuple, _Address)  # type: ignore[untyped-decorator]
def _address_of(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    return cgutils.alloca_once_value(builder, value)
