"""The types and values of number, character and string literals."""

import math
import re

from ascend_lang.emulator.frontend.preprocess.lexer import Token
from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.ir.tree import Constant
from ascend_lang.emulator.semantics import nodes
from ascend_lang.emulator.source import invalid

_INTEGER = re.compile(r"(0x[0-9a-f]+|0b[01]+|0[0-7]*|[1-9][0-9]{0,30})(u?l{0,2}|l{1,2}u)")
_DECIMAL = re.compile(r"((?:[0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=e))(?:e[+-]?[0-9]+)?)([fhl]?)")
_HEXADECIMAL = re.compile(r"(0x(?:[0-9a-f]+\.?[0-9a-f]*|\.[0-9a-f]+)p[+-]?[0-9]{1,5})([fhl]?)")
_FLOAT_SUFFIXES = {"f": ctype.F32, "h": ctype.F16, "l": ctype.F64, "": ctype.F64}
_ESCAPE = re.compile(rb"\\(?:(x[0-9a-fA-F]{1,2}|[0-7]{1,3})|u([0-9a-fA-F]{4})|(.))", re.DOTALL)
_ESCAPES = bytes.maketrans(b"ntrabfve", b"\n\t\r\a\b\f\v\x1b")


def numeric(token: Token) -> Constant:
    """A number, or a character, which C++ treats as one."""
    if token.kind == "char":
        if len(data := _bytes(token)) != 1:
            raise invalid(f"{token.text[:40]} is not a single byte", token.location)
        return Constant(ctype.S8, token.location, nodes.fit(data[0], ctype.S8))
    text = token.text.lower().replace("'", "")
    if match := _INTEGER.fullmatch(text):
        return _integer(token, *match.groups())
    if match := _DECIMAL.fullmatch(text):
        value = float(match[1])
    elif match := _HEXADECIMAL.fullmatch(text):
        try:
            value = float.fromhex(match[1])
        except OverflowError:
            value = math.inf
    else:
        raise invalid(f"`{token.text[:40]}` is not a number", token.location)
    type_ = _FLOAT_SUFFIXES[match[2]]
    return Constant(type_, token.location, nodes.fit(value, type_))


def _integer(token: Token, digits: str, suffix: str) -> Constant:
    octal = digits[0] == "0" and digits.isdigit()
    value = int(digits, 8 if octal else 0)
    for type_ in (ctype.S32, ctype.U32, ctype.S64, ctype.U64):
        unsigned = type_.element.kind == "uint"
        if ("l" in suffix and not type_.element.is_wide) or ("u" in suffix and not unsigned):
            continue
        if type_ is ctype.U32 and "u" not in suffix and digits[0] != "0":
            continue  # a decimal literal goes straight from int to long
        if value >> (type_.element.bits - (not unsigned)) == 0:
            return Constant(type_, token.location, value)
    raise invalid(f"`{token.text[:40]}` is too large for any integer type", token.location)


def string(tokens: list[Token]) -> str:
    """The text of adjacent string literals."""
    return b"".join(map(_bytes, tokens)).decode(errors="replace")


def _bytes(token: Token) -> bytes:
    return _ESCAPE.sub(_unescape, token.text[1:-1].encode(errors="replace"))


def _unescape(match: re.Match[bytes]) -> bytes:
    digits, code_point, other = match.groups()
    if digits:
        return bytes([(int(digits[1:], 16) if digits.startswith(b"x") else int(digits, 8)) & 0xFF])
    if code_point:
        return chr(int(code_point, 16)).encode(errors="replace")
    return other.translate(_ESCAPES)
