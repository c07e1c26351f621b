"""What C++'s operators and casts do to checked operands."""

from dataclasses import replace

from ascend_lang.emulator.frontend import keywords
from ascend_lang.emulator.frontend.typecheck import conversions, initializers, overloads, places
from ascend_lang.emulator.frontend.typecheck.checker import Checker
from ascend_lang.emulator.frontend.typecheck.constants import constant_or, is_constant
from ascend_lang.emulator.frontend.types import classes, deduction, lookup
from ascend_lang.emulator.frontend.types.symbols import Class, Invocation, OverloadSet
from ascend_lang.emulator.frontend.types.values import Braces, CValue, Qualified, UnionPart, void
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.ctype import Enum, Pointer, Scalar, Space, TensorHandle, Type
from ascend_lang.emulator.numerics.elements import HALF_BYTES
from ascend_lang.emulator.ops import vendor
from ascend_lang.emulator.semantics import folding, nodes, promotion
from ascend_lang.emulator.semantics.operators import COMPARISONS
from ascend_lang.emulator.source import Location, SourceError, invalid, unsupported

_ON_TENSORS = frozenset(("+", "-", "*", "/", "&", "|", *COMPARISONS))
_INTEGER_ONLY = frozenset(("%", "&", "|", "^", "<<", ">>", "~"))


def _overloaded(c: Checker, symbol: str, operands: list[CValue], at: Location) -> CValue | None:
    """The result of the program's own `operator`, if it has one for these operands."""
    if not any(isinstance(operand.type, Class | Enum) for operand in operands):
        return None
    name = f"operator{symbol}"
    found = c.find(name)
    visible = found.declared if isinstance(found, OverloadSet) else ()
    outside = OverloadSet(name, tuple(each for each in visible if not each.owner), unqualified=True)
    calls = [Invocation(lookup.with_associated(c.unit.root, outside, operands), operands, at)]
    if methods := classes.special_member(operands[0].type, name):
        calls.insert(0, Invocation(methods, operands[1:], at, operands[0]))
    for call in calls:
        written = (each for each in call.functions.declared if "default" not in each.words)
        if any(overloads.accepts(c, each, call, construct=True) for each in written):
            return c.call(call)
    is_mistake = methods and symbol in ("[]", "->")  # the call then says what is wrong
    return c.call(calls[0]) if is_mistake else None


def arrow(c: Checker, value: CValue, at: Location) -> CValue:
    """The object that `value->` leads to."""
    return unary(c, "*", _overloaded(c, "->", [value], at) or value, at)


def _mismatch(symbol: str, operands: list[CValue], at: Location) -> SourceError:
    types = " and ".join(f"`{operand.type}`" for operand in operands)
    return invalid(f"`{symbol}` cannot be applied to {types}", at)


def _number_type(value: CValue, symbol: str) -> Scalar | None:
    """The operand's type as a number, if it is one that the operator takes."""
    scalar = promotion.scalar_of(value.type)
    if scalar is None or scalar.element.is_fp8:
        return None
    return None if scalar.element.is_float and symbol in _INTEGER_ONLY else scalar


def unary(c: Checker, symbol: str, operand: CValue, at: Location) -> CValue:
    if result := _overloaded(c, symbol, [operand], at):
        return result
    if symbol == "&":
        if not operand.lvalue and not operand.const:
            raise invalid("a temporary has no address", at)
        place = operand if operand.lvalue else places.materialised(c, operand)
        return CValue(places.address_of(place), at)
    if symbol == "*":
        if isinstance(operand.type, ctype.Struct) and is_constant(operand.expr):
            return operand  # a template's pointer parameter stands for the constant itself
        pointer = places.decayed(c, operand)
        if not conversions.is_pointer(pointer.type):
            raise _mismatch(symbol, [operand], at)
        direct = isinstance(pointer.expr, tree.AddressOf)
        return places.dereference(pointer.expr if direct else places.load(c, pointer), at)
    if symbol == "!":
        return CValue(folding.negated(conversions.condition(c, operand), at), at)
    operand = conversions.as_operand(c, operand)
    scalar = _number_type(operand, symbol)
    if scalar is None:
        raise _mismatch(symbol, [operand], at)
    type_ = promotion.promote(scalar)
    expr = conversions.standard(c, operand, type_)
    if symbol != "+":
        expr = nodes.folded(tree.Unary(type_, at, "-" if symbol == "-" else "~", expr))
    return CValue(expr, at)


def binary(c: Checker, symbol: str, left: CValue, right: CValue, at: Location) -> CValue:
    if not (type(left.type) is type(right.type) is Scalar):
        if result := _overloaded(c, symbol, [left, right], at):
            return result
        if isinstance(left.type, TensorHandle) and symbol in _ON_TENSORS:
            return c.call_built_in("__operate", [left, right], at, int.from_bytes(symbol.encode()))
        if left.type in vendor.PAIRS_OF_HALVES and left.type is right.type and symbol in "+-*/":
            return _on_pairs(c, symbol, left, right, at)
        left, right = conversions.as_operand(c, left), conversions.as_operand(c, right)
    a, b = _number_type(left, symbol), _number_type(right, symbol)
    if a is None or b is None:
        return CValue(_on_addresses(c, symbol, left, right, at), left.location)
    if symbol in ("<<", ">>"):
        a, b = promotion.promote(a), promotion.promote(b)
    else:
        a = b = promotion.common_type(a, b)
    if a is None or b is None:
        raise _mismatch(symbol, [left, right], at)
    x, y = conversions.standard(c, left, a), conversions.standard(c, right, b)
    return CValue(folding.binary(symbol, x, y, at), left.location)


def _on_pairs(c: Checker, symbol: str, left: CValue, right: CValue, at: Location) -> CValue:
    """Arithmetic on two short vectors, part by part."""
    a, b = (places.materialised(c, operand) for operand in (left, right))
    parts = (
        binary(c, symbol, places.part_place(a, n), places.part_place(b, n), at) for n in (0, 1)
    )
    item = ctype.part_types(left.type)[0]
    return CValue(
        tree.Aggregate(left.type, at, [conversions.standard(c, x, item) for x in parts]), at
    )


def _on_addresses(c: Checker, symbol: str, left: CValue, right: CValue, at: Location) -> tree.Expr:
    """A binary operator on pointers or scoped enums."""
    left, right = places.decayed(c, left), places.decayed(c, right)
    a, b = left.type, right.type
    if symbol in COMPARISONS and isinstance(a, ctype.Enum) and a is b:
        x, y = (folding.converted(places.load(c, v), a.underlying, at) for v in (left, right))
        return folding.binary(symbol, x, y, at)
    if symbol == "+" and conversions.is_pointer(b) and promotion.is_integral(a):
        return advanced(c, right, left, at)
    if symbol in ("+", "-") and conversions.is_pointer(a) and promotion.is_integral(b):
        if symbol == "-":
            right = unary(c, "-", CValue(initializers.convert(c, right, ctype.S64), at), at)
        return advanced(c, left, right, at)
    common = _common_type(c, left, right)
    if type(common) is not Pointer or symbol not in (*COMPARISONS, "-"):
        raise _mismatch(symbol, [left, right], at)
    for pointer, other in ((left, right), (right, left)):
        if symbol in ("==", "!=") and conversions.is_null(other):
            is_set = conversions.condition(c, CValue(initializers.convert(c, pointer, common), at))
            return is_set if symbol == "!=" else folding.negated(is_set, at)
    x, y = (conversions.address_bits(initializers.convert(c, v, common), at) for v in (left, right))
    if symbol != "-":
        return folding.binary(symbol, x, y, at)
    distance = folding.converted(folding.binary("-", x, y, at), ctype.S64, at)
    return folding.scaled("/", distance, ctype.size_of(common.pointee), at)


def advanced(c: Checker, pointer: CValue, count: CValue, at: Location) -> tree.Expr:
    """`pointer + count`, for a pointer or a tensor."""
    classes.require_object(tree.pointer_type(pointer.expr).pointee, at)
    is_folded = is_constant(pointer.expr) and is_constant(count.expr)
    start = pointer.expr if is_folded else places.load(c, pointer)
    return places.offset(start, conversions.index(c, count), at)


def subscript(c: Checker, base: CValue, position: CValue, at: Location) -> CValue:
    type_ = base.type
    if type_ == ctype.STRING:
        raise unsupported("a character of a string", at)
    if promotion.is_integral(type_) and isinstance(position.type, ctype.Array | Pointer):  # `1[a]`
        return subscript(c, position, base, at)
    if isinstance(type_, ctype.TensorHandle):
        if ctype.element_of(type_.pointee) in HALF_BYTES:
            position = CValue(folding.scaled("/", conversions.index(c, position), 2, at), at)
        return CValue(advanced(c, base, position, at), base.location)
    if isinstance(type_, ctype.Array) and not tree.is_in_memory(base.expr):
        count = conversions.index(c, position)
        if isinstance(count, tree.Constant) and 0 <= int(count.value) < type_.length:
            item = places.part(base.expr, int(count.value), at)
        elif isinstance(base.expr, UnionPart):
            item = places.within_union(base.expr, count, ctype.size_of(type_.item), type_.item)
        else:
            item = tree.Item(type_.item, at, base.expr, count)
        return CValue(item, base.location, base.lvalue, base.const)
    pointer = places.decayed(c, base)
    if conversions.is_pointer(pointer.type):
        return places.dereference(advanced(c, pointer, position, at), base.location)
    if result := _overloaded(c, "[]", [base, position], at):
        return result
    raise _mismatch("[]", [base], at)


def logical(
    c: Checker, symbol: str, left: tree.Expr, block: tree.Block, right: tree.Expr, at: Location
) -> CValue:
    """`left && right` or `left || right`, where `right` needs `block` to run first."""
    if isinstance(left, tree.Constant):
        if left.value == (symbol == "||"):
            return CValue(left, at)
        c.out.block += block
        return CValue(right, at)
    if not block:
        return CValue(tree.Binary(ctype.BOOL, at, symbol, left, right), at)
    result = c.out.temporary(left)
    undecided = result if symbol == "&&" else folding.negated(result, at)
    c.out.emit(tree.If(at, undecided, [*block, tree.Assign(at, result, right)], []))
    return CValue(result, at)


def _common_type(c: Checker, left: CValue, right: CValue) -> Type | None:
    a, b = conversions.decayed_type(left), conversions.decayed_type(right)
    if a == b:
        return a
    if (x := promotion.scalar_of(a)) and (y := promotion.scalar_of(b)):
        return promotion.common_type(x, y)
    for value, target in ((left, b), (right, a)):
        if not isinstance(target, Scalar) and overloads.rank(c, value, target) is not None:
            return target
    return None


def conditional(
    c: Checker, condition: tree.Expr, arms: list[tuple[tree.Block, CValue]], at: Location
) -> CValue:
    """`condition ? a : b`. Each arm comes with the statements that it needs."""
    values = [value for _, value in arms]
    type_ = _common_type(c, *values)
    if type_ is None or type_ == ctype.BRACES:
        raise _mismatch("?:", values, at)
    if isinstance(condition, tree.Constant):
        block, value = arms[not condition.value]
        c.out.block += block
        return value if value.type == type_ else CValue(initializers.convert(c, value, type_), at)
    if type_ == ctype.STRING:
        raise unsupported("a string that is not a constant", at)
    if all(v.lvalue and v.type == type_ for v in values) and not (arms[0][0] or arms[1][0]):
        return places.conditional_place(c, condition, values[0], values[1], at)
    blocks, results = [], []
    for block, value in arms:
        with c.out.collecting() as converting:
            converting += block
            if type_ == ctype.VOID:
                conversions.discard(c, value)
            else:
                results.append(initializers.convert(c, value, type_))
        blocks.append(converting)
    if results and not any(blocks):
        return CValue(tree.Conditional(type_, at, condition, *results), at)
    result: tree.Expr = tree.Undefined(type_, at)
    if results:
        result = c.out.temporary(result)
        for block, expr in zip(blocks, results, strict=True):
            block.append(tree.Assign(at, result, expr))
    c.out.emit(tree.If(at, condition, *blocks))
    return CValue(result, at)


def _require_assignable(target: CValue, at: Location) -> None:
    if target.const:
        raise invalid("a constant cannot be assigned to", at)
    if not target.lvalue or isinstance(target.type, ctype.Array):
        raise invalid(f"this `{target.type}` cannot be assigned to", at)


def assign(c: Checker, symbol: str, target: CValue, value: CValue, at: Location) -> CValue:
    """`=`, or a compound assignment such as `+=`."""
    if result := _overloaded(c, symbol, [target, value], at):
        return result
    is_operation = isinstance(value.type, Class) and value.type.name == "__TensorOperation"
    if is_operation and symbol == "=" and isinstance(target.type, TensorHandle):
        return c.call_built_in("__assign", [target, value], at)
    _require_assignable(target, at)
    target = places.stabilised(c, target, only_effects=True)
    if symbol != "=":
        if isinstance(value.expr, Braces):
            raise _mismatch(symbol, [target, value], at)
        value = binary(c, symbol[:-1], target, value, at)
    expr = initializers.convert(c, value, target.type)
    expr = expr if value.lvalue else c.out.inline_temporary(expr)
    places.store(c, target.expr, expr, target.location)
    return target


def step(c: Checker, symbol: str, target: CValue, at: Location, postfix: bool) -> CValue:
    """`++` or `--`."""
    one = CValue(tree.Constant(ctype.S32, at, 1), at)
    if result := _overloaded(c, symbol, [target, one][: 1 + postfix], at):
        return result
    _require_assignable(target, at)
    if target.type == ctype.BOOL:
        raise _mismatch(symbol, [target], at)
    target = places.stabilised(c, target, only_effects=True)
    before = CValue(c.out.temporary(places.load(c, target)), at) if postfix else None
    after = assign(c, f"{symbol[0]}=", target, one, at)
    return before or after


def cast(c: Checker, value: CValue, target: Qualified, kind: str, at: Location) -> CValue:
    """`kind` is the cast's keyword, or "" for C's cast, which may do what any of them does."""
    type_ = target.type
    if deduction.is_dependent(type_) or deduction.is_dependent(value.type):
        raise invalid("nothing is deduced from a cast", at)
    if type_ == ctype.VOID:
        conversions.discard(c, value)
        return void(at)
    if target.reference:
        return _cast_reference(c, value, target, kind, at)
    value = places.decayed(c, value)
    if kind in ("", "static_cast"):
        if overloads.rank(c, value, type_) is not None:
            return CValue(initializers.convert(c, value, type_), at)
        if operator := conversions.operator_to(c, value, type_, explicit=True):
            return c.call(Invocation(operator, [], at, value))
        if classes.special_member(type_, keywords.CONSTRUCTOR):
            return CValue(initializers.value_of(c, type_, [value], at, direct=True), at)
    value = replace(value, location=at)
    if not _can_cast(value.type, type_, kind):
        raise conversions.no_conversion(value, type_, f"{kind or 'a cast'} cannot convert")
    return CValue(conversions.explicit(c, value, type_), at)


def construction(c: Checker, type_: Qualified, given: list[CValue], at: Location) -> CValue:
    """`T(a, b)` or `T{a, b}`. With one argument in parentheses, it is C's cast."""
    is_cast = len(given) == 1 and not isinstance(given[0].expr, Braces)
    if is_cast and not isinstance(type_.type, ctype.Struct):
        return cast(c, given[0], type_, "", at)
    if type_.type == ctype.VOID and not given:
        return void(at)
    classes.refuse_destructor(type_.type, "a temporary", at)
    with c.out.collecting() as block:
        value = initializers.value_of(c, type_.type, given, at, direct=True)
    return CValue(constant_or(c, block, value), at)


def _can_cast(source: Type, target: Type, kind: str) -> bool:
    if isinstance(source, TensorHandle) or isinstance(target, TensorHandle):
        return False
    if isinstance(source, Pointer) and isinstance(target, Pointer):
        if source.space is not target.space:
            return False
        if kind == "const_cast":
            return source.pointee == target.pointee
        keeps_const = source.const <= target.const
        if kind != "static_cast":
            return not kind or keeps_const
        is_downcast = classes.derives(target.pointee, source.pointee)
        return keeps_const and (source.pointee == ctype.VOID or is_downcast)
    if isinstance(source, Scalar | Enum) and isinstance(target, Scalar | Enum):
        return kind in ("", "static_cast") or (source == target and promotion.is_integral(source))
    if kind not in ("", "reinterpret_cast"):
        return False
    if isinstance(source, ctype.Register) and isinstance(target, ctype.Register):
        return source.count == target.count
    if isinstance(source, Pointer):
        return target in (ctype.U64, ctype.S64) or (not kind and promotion.is_integral(target))
    return isinstance(target, Pointer) and promotion.is_integral(source)


def _converts(c: Checker, value: CValue, target: Qualified) -> bool:
    """Whether `(const T&)value` makes a converted copy, which C++ prefers to the same bits."""
    return overloads.reference_rank(c, value, target, construct=True) is not None


def _cast_reference(
    c: Checker, value: CValue, target: Qualified, kind: str, at: Location
) -> CValue:
    same = value.type == target.type
    may_be_static = kind in ("", "static_cast") and value.lvalue
    keeps_const = not kind or value.const <= target.const
    may_be_static &= tree.space_of(value.expr) is target.space
    if may_be_static and keeps_const and classes.derives(value.type, target.type):
        place = places.as_base(value, target.type)
    elif may_be_static and keeps_const and classes.derives(target.type, value.type):
        place = places.downcast(value, target.type)
    elif (
        kind == "static_cast"
        or (same and not value.lvalue)
        or (not kind and _converts(c, value, target))
    ):
        place = initializers.bind_reference(c, value, target)
    elif not value.lvalue:
        raise invalid(f"a temporary cannot be cast to `{target}`", at)
    elif tree.space_of(value.expr) is not target.space or (kind == "const_cast" and not same):
        raise invalid(f"{kind or 'a cast'} cannot convert this to `{target}`", at)
    elif target.space is not Space.LOCAL:
        pointer = places.pointing_to(places.address_of(value), target.type)
        place = places.dereference(pointer, at)
    elif target.const and conversions.is_start_of(value, target.type):
        place = conversions.joined(c, value, target.type)
    else:
        place = value if same else CValue(conversions.punned(c, value, target.type), at)
    return CValue(place.expr, at, True, target.const, expiring=target.reference == "&&")
