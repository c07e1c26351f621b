"""The calls that are part of the language rather than instructions, such as `printf`."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator

from ascend_lang.emulator.frontend import (
    check_macros,
    constants,
    conversions,
    expressions,
    launches,
    operators,
    places,
)
from ascend_lang.emulator.frontend.cursor import split
from ascend_lang.emulator.frontend.keywords import UNDEFINED_MACRO
from ascend_lang.emulator.frontend.lexer import spell
from ascend_lang.emulator.frontend.parser import Parser
from ascend_lang.emulator.frontend.symbols import Argument, Functions, Qualified, Value
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.source import Location, invalid, unsupported

Handler = Callable[[Parser, tuple[Argument, ...], list[Value], Location], Value]

ASSERTIONS = ("assert", "ascendc_assert")
_MARKABLE = {
    CodeContext.SCALAR: (ctype.Space.UB,),
    CodeContext.SIMT: (ctype.Space.UB, ctype.Space.LOCAL),
    CodeContext.SIMD: (),
}
_CONVERSION = re.compile(
    r"%([-+ #0]*[0-9]{0,3}(?:\.[0-9]{0,3})?)(?:hh|h|ll|l|z|j|t|)(.?)", re.DOTALL
)


def takes_text(functions: Functions) -> bool:
    return functions.name in ASSERTIONS and not functions.declared


def assertion(p: Parser, at: Location) -> Value:
    """Parse the arguments of `assert`, whose message is its own text unless one is given."""
    parts = split(p.group("("))
    if not parts:
        raise invalid("`assert` needs a condition", at)
    values = []
    for part in parts:
        q = p.at(part)
        values.append(expressions.assignment(q))
        q.finish()
    message = constants.known(values[1].expr) if len(values) > 1 else None
    text = spell(parts[0].tokens)
    if isinstance(message, str):
        given = zip(values[2:], parts[2:], strict=True)
        text = _filled(message, (_shown(value, spell(part.tokens)) for value, part in given))
    return p.out.void_call(tree.Assert(at, conversions.condition(p, values[0]), text))


def _shown(value: Value, source: str) -> str:
    """A constant as itself, and a run-time value by its source."""
    known = constants.known(value.expr)
    return f"`{source}`" if known is None else str(known)


def _filled(message: str, arguments: Iterator[str]) -> str:
    def fill(match: re.Match[str]) -> str:
        return "%" if match[2] == "%" else next(arguments, match[0])

    return _CONVERSION.sub(fill, message).strip()


def _trap(p: Parser, given: tuple[Argument, ...], arguments: list[Value], at: Location) -> Value:
    return p.out.void_call(
        tree.Assert(at, tree.Constant(ctype.BOOL, at, False), "the kernel trapped")
    )


def _printf(p: Parser, given: tuple[Argument, ...], arguments: list[Value], at: Location) -> Value:
    text = constants.known(arguments[0].expr) if arguments else None
    if not isinstance(text, str):
        raise invalid("`printf` takes a string constant first", at)
    pending = arguments[:0:-1]
    values: list[tree.Expr] = []

    def translate(match: re.Match[str]) -> str:
        flags, kind = match.groups()
        if kind == "%":
            return "%%"
        if not kind or kind not in "diuxXocfFeEgGsp":
            raise invalid(f"`{match[0]}` is not a conversion of `printf`", at)
        if not pending:
            raise invalid(f"`printf` has no argument for `{match[0]}`", at)
        value = places.decayed(p, pending.pop())
        if kind == "s" and isinstance(string := constants.known(value.expr), str):
            return (f"%{flags}s" % string).replace("%", "%%")
        values.append(_printed(p, value, kind))
        return "0x%x" if kind == "p" else f"%{flags}{kind}"

    format_ = _CONVERSION.sub(translate, text)
    for unused in pending:
        conversions.discard(p, unused)
    return p.out.void_call(tree.Print(at, format_, values))


def _printed(p: Parser, value: Value, kind: str) -> tree.Expr:
    expr, at = places.load(p, value), value.location
    if conversions.is_pointer(expr.type) and kind in "pxX":
        return conversions.address_bits(expr, at)
    scalar = expr.type.underlying if isinstance(expr.type, ctype.Enum) else expr.type
    if (
        kind == "s"
        or not isinstance(scalar, ctype.Scalar)
        or scalar.element.is_float != (kind in "fFeEgG")
    ):
        raise invalid(f"`%{kind}` cannot print a `{expr.type}`", at)
    if scalar.element.is_float:
        return places.converted(expr, ctype.F64 if scalar == ctype.F64 else ctype.F32, at)
    is_wide = scalar.element.bytes == 8  # the device goes by the argument, not by `l`
    if kind in "di":
        return places.converted(expr, ctype.S64, at)
    return places.converted(
        expr, ctype.U8 if kind == "c" else ctype.U64 if is_wide else ctype.U32, at
    )


def _mark_undefined(
    p: Parser, given: tuple[Argument, ...], arguments: list[Value], at: Location
) -> Value:
    match [places.decayed(p, argument) for argument in arguments]:
        case [Value(tree.Expr(ctype.Pointer(space=space))) as start, count]:
            if space in _MARKABLE[p.out.context]:
                marker = tree.MarkUndefined(at, places.load(p, start), operators.index(p, count))
                return p.out.void_call(marker)
    raise invalid(f"`{UNDEFINED_MACRO}` takes a place in UB and a count, outside SIMD code", at)


def _bit_cast(
    p: Parser, given: tuple[Argument, ...], arguments: list[Value], at: Location
) -> Value:
    match given, arguments:
        case (Qualified(ctype.Scalar() as target),), [Value(tree.Expr(ctype.Scalar() as source))]:
            if source.element.bytes == target.element.bytes:
                return Value(places.reinterpreted(places.load(p, arguments[0]), target, at), at)
    raise invalid("a bit cast needs two scalar types of one size", at)


def _float_constant(value: float, type_: ctype.Scalar) -> Handler:
    return lambda p, given, arguments, at: Value(tree.Constant(type_, at, value), at)


def _task_type(
    p: Parser, given: tuple[Argument, ...], arguments: list[Value], at: Location
) -> Value:
    """`KERNEL_TASK_TYPE_DEFAULT`."""
    kind = constants.known(arguments[0].expr) if arguments else None
    if kind not in ("KERNEL_TYPE_AIV_ONLY", "KERNEL_TYPE_MIX_AIV_1_0"):
        raise unsupported(f"a kernel of type `{kind}` runs on the cube unit", at)
    p.out.kernel.vector_only = True
    return Value(tree.Undefined(ctype.VOID, at), at)


def _core_state(
    p: Parser, given: tuple[Argument, ...], arguments: list[Value], at: Location
) -> Value:
    """The one object of a built-in type that each core has. It starts as zeros."""
    match given:
        case (Qualified(type_),) if p.stream.built_in and p.out.context is CodeContext.SCALAR:
            return places.dereference(
                p.out.core_state(ctype.Pointer(type_, ctype.Space.LOCAL), at), at
            )
    raise invalid("this can be used only in scalar code", at)


def _emulated(
    p: Parser, given: tuple[Argument, ...], arguments: list[Value], at: Location
) -> Value:
    """`__emulated(condition, what)` is true, or refuses `what`."""
    match [constants.known(argument.expr) for argument in arguments]:
        case [True, _]:
            return arguments[0]
        case [_, str(what)]:
            raise unsupported(what, at)
    raise invalid("`__emulated` takes a condition and a string", at)


def _vf_call(p: Parser, given: tuple[Argument, ...], arguments: list[Value], at: Location) -> Value:
    return launches.vf_call(p, given, arguments, at)


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(("asc_vf_call", "AscendC::VF_CALL", "AscendC::Simt::VF_CALL"), _vf_call),
    **dict.fromkeys(("printf", "PRINTF", "AscendC::printf", "AscendC::PRINTF"), _printf),
    **dict.fromkeys(("__trap", "AscendC::Trap"), _trap),
    UNDEFINED_MACRO: _mark_undefined,
    **check_macros.HANDLERS,
    "__bit_cast": _bit_cast,
    "__emulated": _emulated,
    "__core_state": _core_state,
    "__task_type": _task_type,
    "__builtin_inf": _float_constant(math.inf, ctype.F64),
    "__builtin_inff": _float_constant(math.inf, ctype.F32),
    "__builtin_huge_valf": _float_constant(math.inf, ctype.F32),
    "__builtin_nan": _float_constant(math.nan, ctype.F64),
    "__builtin_nanf": _float_constant(math.nan, ctype.F32),
}
