"""Numbers, strings and comments as C++ text."""

import math

import numpy as np

from ascend_lang.errors import PythonLine
from ascend_lang.hardware.dtypes import BOOL, F32, S32, S64, U32, U64, ElementType

_INTEGER_SUFFIXES = {S32: "", U32: "u", S64: "L", U64: "UL"}
_STRING_ESCAPES = {"\n": "\\n", "\t": "\\t", '"': '\\"', "\\": "\\\\"}
_MAX_COMMENT = 120


def number(value: float, element: ElementType) -> str:
    if element is BOOL:
        return "true" if value else "false"
    if element.is_float:
        return _float32(value) if element is F32 else f"({element.c_name}){_float32(value)}"
    if element not in _INTEGER_SUFFIXES:
        return f"({element.c_name}){value}"
    suffix = _INTEGER_SUFFIXES[element]
    if value < 0 and value == element.lowest:  # its digits alone would need a wider type
        return f"({value + 1}{suffix} - 1)"
    return f"{value}{suffix}"


def _float32(value: float) -> str:
    if math.isnan(value):
        return '__builtin_nanf("")'
    if math.isinf(value):
        return "-__builtin_inff()" if value < 0 else "__builtin_inff()"
    return f"{np.float32(value)!s}f"


def string(text: str) -> str:
    def escaped(byte: int) -> str:
        is_plain = 32 <= byte < 127 and chr(byte) != "?"  # `??` could start a trigraph
        return _STRING_ESCAPES.get(chr(byte), chr(byte) if is_plain else f"\\{byte:03o}")

    return '"' + "".join(map(escaped, text.encode(errors="replace"))) + '"'


def comment_text(text: str) -> str:
    """Text for after `//`, whatever the user wrote: a final backslash would swallow a line."""
    line = "".join(char if char.isprintable() else " " for char in text)
    return line.rstrip("\\ ").replace("??/", "?? /")


def origin_comment(location: PythonLine) -> str:
    return "// " + comment_text(str(location)[:_MAX_COMMENT])
