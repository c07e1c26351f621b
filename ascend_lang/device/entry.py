"""A kernel as a device sees it, and the bytes of its arguments."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from ascend_lang.hardware.dtypes import ElementType

# ACL starts each argument at a multiple of its size and of 4, and pads the whole to 8 bytes.
_LEAST_ALIGNMENT = 4
_TOTAL_ALIGNMENT = 8

_UNSIGNED_CODES = {1: "B", 2: "H", 4: "I", 8: "Q"}
_OTHER_CODES = {"bool": "?", "float16": "e", "float32": "f"}


class EntryParameter(NamedTuple):
    name: str
    element: ElementType | None = None  # of a scalar; None for a pointer to GM

    @property
    def is_packed_as_bytes(self) -> bool:
        """Whether it is a float that `struct` lacks: bfloat16 or fp8."""
        element = self.element
        return element is not None and element.is_float and element.name not in _OTHER_CODES

    def packable(self, value: Any) -> Any:
        """An address or a number, as `EntryPoint.layout` takes it."""
        if self.element is None or not self.is_packed_as_bytes:
            return value
        return self.element.numpy.type(value).tobytes()


@dataclass(frozen=True)
class EntryPoint:
    """An `extern "C" __global__` function, with the whole text of its file."""

    source: str
    name: str
    parameters: tuple[EntryParameter, ...]
    ub_bytes: int = 0  # the dynamic UB that a launch asks for
    is_cooperative: bool = False  # its blocks wait for others, so each needs a core of its own
    flags: tuple[str, ...] = ()  # more words for the compiler's command line, such as "-DN=4"
    cores_per_block: int = 1  # vector cores; a block that has a cube core takes two

    @cached_property
    def layout(self) -> struct.Struct:
        """The block of arguments that a launch hands to ACL."""
        codes = "<"
        for parameter in self.parameters:
            code = _struct_code(parameter)
            alignment = max(struct.calcsize(f"<{code}"), _LEAST_ALIGNMENT)
            codes += "x" * (-struct.calcsize(codes) % alignment) + code
        size = struct.calcsize(codes)
        return struct.Struct(codes + "x" * (-size % _TOTAL_ALIGNMENT if size else _TOTAL_ALIGNMENT))

    def pack(self, values: Sequence[Any]) -> bytes:
        """`values` has an address for each pointer, and a number for each scalar."""
        if len(values) != len(self.parameters):
            names = ", ".join(parameter.name for parameter in self.parameters)
            wanted = f"{len(self.parameters)} arguments ({names})"
            raise TypeError(f"`{self.name}` takes {wanted}, got {len(values)}")
        try:
            return self.layout.pack(*map(EntryParameter.packable, self.parameters, values))
        except (struct.error, OverflowError) as error:
            raise ValueError(f"an argument of `{self.name}` does not fit: {error}") from None


def _struct_code(parameter: EntryParameter) -> str:
    if (element := parameter.element) is None:
        return "Q"
    if parameter.is_packed_as_bytes:
        return f"{element.bytes}s"
    code = _OTHER_CODES.get(element.name) or _UNSIGNED_CODES[element.bytes]
    return code.lower() if element.is_signed else code
