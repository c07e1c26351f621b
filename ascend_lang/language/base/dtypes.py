"""Type names as kernels write them: `T.float32`, "float32", or numpy's and torch's own."""

import functools
import re
from typing import Any

import numpy as np

from ascend_lang.hardware.dtypes import ALL_TYPES, PAIRS, ElementType
from ascend_lang.hardware.programming_model import REGISTER_BYTES
from ascend_lang.language.base.builder import mistake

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


def resolve_dtype(name: Any) -> tuple[ElementType, int]:
    """The element type and lane count of a type that the user gave."""
    spelling = _spelling(name)
    if (parsed := parse_dtype(spelling)) is None:
        known = ", ".join(ALL_TYPES)
        raise mistake("bad-dtype", f"the chip has no type {spelling!r}", help=f"use {known}")
    element, lanes = parsed
    is_counted_in_values = element in PAIRS and lanes > REGISTER_BYTES  # and not in pairs
    return element, lanes // 2 if is_counted_in_values else lanes


@functools.lru_cache(maxsize=256)
def parse_dtype(name: str) -> tuple[ElementType, int] | None:
    """The element type and lane count that `name` spells, if any."""
    match = _NAME.fullmatch(name)
    element = match and ALL_TYPES.get(_ALIASES.get(match["element"], match["element"]))
    return (element, int(match["lanes"] or 1)) if match and element else None


def require_arithmetic(element: ElementType) -> None:
    if element.is_small:
        hint = "T.copy it to a float32 tile, read its elements, or use T.simd.vcvt on a register"
        raise mistake("type-mismatch", f"this operation cannot compute in {element}", help=hint)


def _spelling(name: Any) -> str:
    if isinstance(name, type):
        return np.dtype(name).name if issubclass(name, np.generic) else name.__name__
    return str(name).removeprefix("torch.")
