"""An f-string in `T.print`, whose run-time fields are filled in as the kernel runs."""

from typing import Any, NamedTuple

from ascend_lang.language.base.tile import Tile
from ascend_lang.language.base.value import Value


class Field(NamedTuple):
    value: Value
    spec: str


class Formatted(str):
    """To any other function it is text, with the names of those values."""

    parts: tuple[Any, ...]

    def __new__(cls, *parts: Any) -> "Formatted":
        text = super().__new__(
            cls, "".join(str(p[0] if isinstance(p, Field) else p) for p in parts)
        )
        text.parts = parts
        return text


def field(value: Any, conversion: int, spec: str) -> Any:
    """One `{value!conversion:spec}`. The conversion is a character's code, or -1."""
    if isinstance(value, Value):
        return Field(value, spec)
    if isinstance(value, Tile | list | tuple):  # it may hold run-time values
        return value
    return format(value if conversion < 0 else f"{{!{conversion:c}}}".format(value), spec)
