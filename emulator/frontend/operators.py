"""What C++'s operators do to checked operands."""

from __future__ import annotations

from ascend_lang.emulator.frontend import (
    classes,
    constants,
    conversions,
    functions,
    names,
    places,
    typenames,
)
from ascend_lang.emulator.frontend.parser import Parser
from ascend_lang.emulator.frontend.symbols import Braces, Class, Functions, UnionPart, Value
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.ctype import Pointer, Scalar, Type
from ascend_lang.emulator.semantics import nodes, promotion
from ascend_lang.emulator.semantics.operators import COMPARISONS
from ascend_lang.emulator.source import Location, SourceError, invalid, unsupported

_INTEGER_ONLY = frozenset(("%", "&", "|", "^", "<<", ">>", "~"))


def overloaded(p: Parser, symbol: str, operands: list[Value], at: Location) -> Value | None:
    """The result of the program's own `operator`, if it has one for these operands."""
    if not any(isinstance(operand.type, Class) for operand in operands):
        return None
    name = f"operator{symbol}"
    if methods := classes.special(operands[0].type, name):
        return functions.call(p, methods, operands[1:], at, operands[0])
    found = names.find(p, name)
    free = Functions(name, found.declared if isinstance(found, Functions) else (), unqualified=True)
    free = functions.with_associated(free, operands)
    if free.declared and not any(declaration.owner for declaration in free.declared):
        return functions.call(p, free, operands, at)
    return None


def _mismatch(symbol: str, operands: list[Value], at: Location) -> SourceError:
    types = " and ".join(f"`{operand.type}`" for operand in operands)
    return invalid(f"`{symbol}` cannot be applied to {types}", at)


def _number_type(value: Value, symbol: str) -> Scalar | None:
    scalar = promotion.scalar_of(value.type)
    if scalar is not None and scalar.element.is_float:
        is_storage_only = scalar.element.bytes == 1  # fp8 has no scalar arithmetic
        return None if is_storage_only or symbol in _INTEGER_ONLY else scalar
    return scalar


def unary(p: Parser, symbol: str, operand: Value, at: Location) -> Value:
    if (result := overloaded(p, symbol, [operand], at)) is not None:
        return result
    if symbol == "&":
        if not operand.lvalue and not operand.const:
            raise invalid("a temporary has no address", at)
        place = operand if operand.lvalue else places.materialised(p, operand)
        return Value(places.address_of(place), at)
    if symbol == "*":
        if isinstance(operand.type, ctype.Struct) and constants.is_constant(operand.expr):
            return operand  # a template's pointer parameter stands for the constant itself
        pointer = places.decayed(p, operand)
        if not conversions.is_pointer(pointer.type):
            raise _mismatch(symbol, [operand], at)
        direct = isinstance(pointer.expr, tree.AddressOf)
        return places.dereference(pointer.expr if direct else places.load(p, pointer), at)
    if symbol == "!":
        return Value(negated(conversions.condition(p, operand), at), at)
    scalar = _number_type(operand, symbol)
    if scalar is None:
        raise _mismatch(symbol, [operand], at)
    type_ = promotion.promote(scalar)
    expr = conversions.implicit(p, operand, type_)
    if symbol != "+":
        expr = nodes.folded(tree.Unary(type_, at, "-" if symbol == "-" else "~", expr))
    return Value(expr, at)


def negated(condition: tree.Expr, at: Location) -> tree.Expr:
    return nodes.folded(tree.Unary(ctype.BOOL, at, "!", condition))


def binary(p: Parser, symbol: str, left: Value, right: Value, at: Location) -> Value:
    a, b = _number_type(left, symbol), _number_type(right, symbol)
    if a is None or b is None:
        result = overloaded(p, symbol, [left, right], at)
        return result or Value(_on_addresses(p, symbol, left, right, at), left.location)
    if symbol in ("<<", ">>"):
        a, b = promotion.promote(a), promotion.promote(b)
    else:
        a = b = promotion.common_type(a, b)
    if a is None or b is None:
        raise _mismatch(symbol, [left, right], at)
    x, y = conversions.implicit(p, left, a), conversions.implicit(p, right, b)
    return Value(places.folded(symbol, x, y, at), left.location)


def _on_addresses(p: Parser, symbol: str, left: Value, right: Value, at: Location) -> tree.Expr:
    """A binary operator on pointers or scoped enums."""
    left, right = places.decayed(p, left), places.decayed(p, right)
    a, b = left.type, right.type
    if symbol in COMPARISONS and isinstance(a, ctype.Enum) and a is b:
        x, y = (places.converted(places.load(p, v), a.underlying, at) for v in (left, right))
        return places.folded(symbol, x, y, at)
    if symbol == "+" and conversions.is_pointer(b) and promotion.is_integral(a):
        return advanced(p, right, left, at)
    if symbol in ("+", "-") and conversions.is_pointer(a) and promotion.is_integral(b):
        if symbol == "-":
            right = unary(p, "-", Value(conversions.implicit(p, right, ctype.S64), at), at)
        return advanced(p, left, right, at)
    common = _common_type(p, left, right)
    if type(common) is not Pointer or symbol not in (*COMPARISONS, "-"):
        raise _mismatch(symbol, [left, right], at)
    for pointer, other in ((left, right), (right, left)):
        if symbol in ("==", "!=") and conversions.is_null(other):
            is_set = conversions.condition(p, Value(conversions.implicit(p, pointer, common), at))
            return is_set if symbol == "!=" else negated(is_set, at)
    x, y = (conversions.address_bits(conversions.implicit(p, v, common), at) for v in (left, right))
    if symbol != "-":
        return places.folded(symbol, x, y, at)
    distance = places.converted(places.folded("-", x, y, at), ctype.S64, at)
    return places.folded(
        "/", distance, tree.Constant(ctype.S64, at, ctype.size_of(common.pointee)), at
    )


def advanced(p: Parser, pointer: Value, count: Value, at: Location) -> tree.Expr:
    """`pointer + count`, for a pointer or a tensor."""
    typenames.require_object(places.pointer_type(pointer.expr).pointee, at)
    return places.offset(places.load(p, pointer), index(p, count), at)


def index(p: Parser, value: Value) -> tree.Expr:
    scalar = promotion.scalar_of(value.type)
    if scalar is None or scalar.element.is_float:
        raise invalid(f"an index must be an integer, not `{value.type}`", value.location)
    return conversions.implicit(p, value, ctype.S32 if scalar == ctype.BOOL else scalar)


def subscript(p: Parser, base: Value, position: Value, at: Location) -> Value:
    type_ = base.type
    if isinstance(type_, ctype.TensorHandle):
        return Value(advanced(p, base, position, at), base.location)
    if isinstance(type_, ctype.Array) and places.space_of(base.expr) is ctype.Space.LOCAL:
        count = index(p, position)
        if isinstance(count, tree.Constant) and 0 <= int(count.value) < type_.length:
            item = places.part(base.expr, int(count.value), at)
        elif isinstance(base.expr, UnionPart):
            item = places.within_union(base.expr, count, ctype.size_of(type_.item), type_.item)
        else:
            item = tree.Item(type_.item, at, base.expr, count)
        return Value(item, base.location, base.lvalue, base.const)
    pointer = places.decayed(p, base)
    if conversions.is_pointer(pointer.type):
        return places.dereference(advanced(p, pointer, position, at), base.location)
    if (result := overloaded(p, "[]", [base, position], at)) is None:
        raise _mismatch("[]", [base], at)
    return result


def logical(
    p: Parser, symbol: str, left: tree.Expr, block: tree.Block, right: tree.Expr, at: Location
) -> Value:
    """`left && right` or `left || right`, where `right` needs `block` to run first."""
    if isinstance(left, tree.Constant):
        if left.value == (symbol == "||"):
            return Value(left, at)
        p.out.block += block
        return Value(right, at)
    if not block:
        return Value(tree.Binary(ctype.BOOL, at, symbol, left, right), at)
    result = p.out.temporary(left)
    undecided = result if symbol == "&&" else negated(result, at)
    p.out.emit(tree.If(at, undecided, [*block, tree.Assign(at, result, right)], []))
    return Value(result, at)


def _common_type(p: Parser, left: Value, right: Value) -> Type | None:
    a, b = conversions.decayed_type(left), conversions.decayed_type(right)
    if a == b:
        return a
    if (x := promotion.scalar_of(a)) and (y := promotion.scalar_of(b)):
        return promotion.common_type(x, y)
    for value, target in ((left, b), (right, a)):
        if not isinstance(target, Scalar) and conversions.rank(p, value, target) is not None:
            return target
    return None


def conditional(
    p: Parser, condition: tree.Expr, arms: list[tuple[tree.Block, Value]], at: Location
) -> Value:
    """`condition ? a : b`. Each arm comes with the statements that it needs."""
    values = [value for _, value in arms]
    type_ = _common_type(p, *values)
    if type_ is None or type_ == ctype.BRACES:
        raise _mismatch("?:", values, at)
    if isinstance(condition, tree.Constant):
        block, value = arms[not condition.value]
        p.out.block += block
        return value if value.type == type_ else Value(conversions.implicit(p, value, type_), at)
    if type_ == ctype.STRING:
        raise unsupported("a string that is not a constant", at)
    if all(v.lvalue and v.type == type_ for v in values) and not (arms[0][0] or arms[1][0]):
        return places.either(p, condition, values[0], values[1], at)
    blocks, results = [], []
    for block, value in arms:
        with p.out.aside() as converting:
            converting += block
            if type_ == ctype.VOID:
                conversions.discard(p, value)
            else:
                results.append(conversions.implicit(p, value, type_))
        blocks.append(converting)
    if results and not any(blocks):
        return Value(tree.Conditional(type_, at, condition, *results), at)
    result: tree.Expr = tree.Undefined(type_, at)
    if results:
        result = p.out.temporary(result)
        for block, expr in zip(blocks, results, strict=True):
            block.append(tree.Assign(at, result, expr))
    p.out.emit(tree.If(at, condition, *blocks))
    return Value(result, at)


def _require_assignable(target: Value, at: Location) -> None:
    if target.const:
        raise invalid("a constant cannot be assigned to", at)
    if not target.lvalue or isinstance(target.type, ctype.Array):
        raise invalid(f"this `{target.type}` cannot be assigned to", at)


def assign(p: Parser, symbol: str, target: Value, value: Value, at: Location) -> Value:
    """`=`, or a compound assignment such as `+=`."""
    if (result := overloaded(p, symbol, [target, value], at)) is not None:
        return result
    _require_assignable(target, at)
    target = places.pinned(p, target, only_effects=True)
    if symbol != "=":
        if isinstance(value.expr, Braces):
            raise _mismatch(symbol, [target, value], at)
        value = binary(p, symbol[:-1], target, value, at)
    expr = conversions.implicit(p, value, target.type)
    places.store(p, target.expr, expr if value.lvalue else p.out.reclaim(expr), target.location)
    return target


def step(p: Parser, symbol: str, target: Value, at: Location, postfix: bool) -> Value:
    """`++` or `--`."""
    one = Value(tree.Constant(ctype.S32, at, 1), at)
    if (result := overloaded(p, symbol, [target, one][: 1 + postfix], at)) is not None:
        return result
    _require_assignable(target, at)
    if target.type == ctype.BOOL:
        raise _mismatch(symbol, [target], at)
    target = places.pinned(p, target, only_effects=True)
    before = Value(p.out.temporary(places.load(p, target)), at) if postfix else None
    after = assign(p, f"{symbol[0]}=", target, one, at)
    return before or after
