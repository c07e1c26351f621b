"""The Python side of a kernel's `T.inspect` calls. The text names each only by its number."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

from tvm import tirx

from ascend_lang.hardware.dtypes import ElementType

_KEY = "ascend.inspections"  # a function's attribute cannot hold Python objects, so it has a number


class Shown(NamedTuple):
    """One argument. An "array" is a thread's own. Of a tile's shape only the rank is known here."""

    element: ElementType | None
    kind: Literal["constant", "scalar", "array", "tile"]
    shape: tuple[int, ...] = ()
    constant: Any = None


class Inspection(NamedTuple):
    function: Callable[..., Any]
    arguments: tuple[Shown, ...]


_registered: list[tuple[Inspection, ...]] = []


def with_inspections(func: tirx.PrimFunc, inspections: Sequence[Inspection]) -> tirx.PrimFunc:
    if not inspections:
        return func
    _registered.append(tuple(inspections))
    return func.with_attr(_KEY, len(_registered) - 1)


def inspections_of(func: tirx.PrimFunc) -> tuple[Inspection, ...]:
    return _registered[int(func.attrs[_KEY])] if _KEY in func.attrs else ()
