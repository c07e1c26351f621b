"""Type names as kernels write them: `T.float32`, "float32", or numpy's and torch's own."""

import re
from typing import TYPE_CHECKING, Any

import numpy as np

from ascend_lang.hardware.dtypes import ALL_TYPES, E2M1X2, STORAGE_TYPES, ElementType
from ascend_lang.hardware.programming_model import REGISTER_BYTES
from ascend_lang.language.builder import mistake

if TYPE_CHECKING:
    from ascend_lang.language.value import Value

_ALIASES = {
    "float": "float32",
    "half": "float16",
    "int": "int32",
    "uint": "uint32",
    "long": "int64",
    "short": "int16",
    "float8_e4m3": "float8_e4m3fn",
    "float4_e2m1fn_x2": "float4_e2m1fn",
}
_NAME = re.compile(r"(?P<element>\w+?)(?:x(?P<lanes>[1-9]\d{0,2}))?")


class DType(str):
    """A type's name. Calling it casts: `T.float32(x)`."""

    element: ElementType
    lanes: int

    def __new__(cls, name: Any) -> "DType":
        spelling = _spelling(name)
        if (parsed := parse_dtype(spelling)) is None:
            known = ", ".join(ALL_TYPES)
            raise mistake("bad-dtype", f"the chip has no type {spelling!r}", help=f"use {known}")
        element, lanes = parsed
        if element is E2M1X2 and lanes > REGISTER_BYTES:  # counted in values, not in pairs
            lanes //= 2
        self = super().__new__(cls, element.name if lanes == 1 else f"{element}x{lanes}")
        self.element, self.lanes = element, lanes
        return self

    @property
    def bits(self) -> int:
        return self.element.bits // self.per_element

    @property
    def per_element(self) -> int:
        """How many values share one element of a buffer: 2 for fp4, and otherwise 1."""
        return 2 if self.element is E2M1X2 else 1

    @property
    def bytes(self) -> int:
        return self.element.bytes * self.lanes

    itemsize = bytes

    def __call__(self, value: Any) -> "Value":
        from ascend_lang.language.maths import cast  # values have a DType, so this comes last

        return cast(float(value) if isinstance(value, str) else value, self)


def parse_dtype(name: str) -> tuple[ElementType, int] | None:
    """The element type and lane count that `name` spells, if any."""
    match = _NAME.fullmatch(name)
    element = match and ALL_TYPES.get(_ALIASES.get(match["element"], match["element"]))
    return (element, int(match["lanes"] or 1)) if match and element else None


def scalar_dtype(name: Any) -> DType:
    dtype = DType(name)
    if dtype.lanes != 1:
        raise mistake("bad-dtype", f"{dtype} is a register type; this needs an element type")
    return dtype


def require_arithmetic(element: ElementType) -> None:
    if element.name in STORAGE_TYPES:
        hint = "use T.simd.vcvt, or T.view the buffer as uint8"
        raise mistake("type-mismatch", f"{element} can only be stored and copied", help=hint)


def _spelling(name: Any) -> str:
    if isinstance(name, type):
        return np.dtype(name).name if issubclass(name, np.generic) else name.__name__
    return str(name).removeprefix("torch.")
