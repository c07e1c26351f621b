"""The macros with which a text asks for checks on its indices."""

from __future__ import annotations

from ascend_lang.emulator.frontend import constants, conversions, operators, places
from ascend_lang.emulator.frontend.parser import Parser
from ascend_lang.emulator.frontend.symbols import Argument, Value
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.source import Location, invalid


def _axis(arguments: list[Value], counts: tuple[int, ...], at: Location) -> tree.Axis:
    match [constants.known(argument.expr) for argument in arguments[:2]]:
        case [str(name), int(number)] if len(arguments) - 2 in counts:
            return tree.Axis(name, number)
    raise invalid(f"this check takes a name, an axis and {counts[0]} more arguments", at)


def _wide(p: Parser, value: Value) -> tree.Expr:
    return places.converted(operators.index(p, value), ctype.S64, value.location)


def _index(p: Parser, given: tuple[Argument, ...], arguments: list[Value], at: Location) -> Value:
    axis, one = _axis(arguments, (2,), at), tree.Constant(ctype.S64, at, 1)
    index = operators.index(p, arguments[2])
    assert isinstance(index.type, ctype.Scalar)
    start = places.converted(index, ctype.S64, at)
    checked = tree.Checked(ctype.S64, at, axis, start, one, _wide(p, arguments[3]))
    return Value(places.converted(checked, index.type, at), at)


def _range(p: Parser, given: tuple[Argument, ...], arguments: list[Value], at: Location) -> Value:
    axis, operands = _axis(arguments, (3,), at), [_wide(p, value) for value in arguments[2:]]
    return p.out.void_call(tree.Evaluate(at, tree.Checked(ctype.S64, at, axis, *operands)))


def _lanes(p: Parser, given: tuple[Argument, ...], arguments: list[Value], at: Location) -> Value:
    axis = _axis(arguments, (3, 4), at)
    *words, sizes, mask = arguments[2:]
    are_words = all(value.type == ctype.Register(ctype.S32.element) for value in (*words, sizes))
    if p.out.context is not CodeContext.SIMD or not are_words or mask.type != ctype.MASK:
        raise invalid("this check takes registers of int32_t and a mask, in SIMD code", at)
    operands = [conversions.implicit(p, value, value.type) for value in (mask, sizes, *words)]
    return p.out.void_call(tree.CheckLanes(at, axis, operands))


def _for_checks(
    p: Parser, given: tuple[Argument, ...], arguments: list[Value], at: Location
) -> Value:
    """It stands before and after the statement in `ASCEND_LANG_FOR_CHECKS`."""
    p.out.is_for_checks = not p.out.is_for_checks
    return Value(tree.Undefined(ctype.VOID, at), at)


HANDLERS = {
    "ASCEND_LANG_INDEX": _index,
    "ASCEND_LANG_CHECK_RANGE": _range,
    "ASCEND_LANG_CHECK_LANES": _lanes,
    "__for_checks": _for_checks,
}
