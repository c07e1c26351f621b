"""The conversions that run no constructor: between numbers, between pointers, and to a base."""

import enum
import math
from dataclasses import replace

from ascend_lang.emulator.frontend import keywords
from ascend_lang.emulator.frontend.typecheck import places
from ascend_lang.emulator.frontend.typecheck.checker import Checker
from ascend_lang.emulator.frontend.types import classes
from ascend_lang.emulator.frontend.types.symbols import Class, Invocation, NamedOnly, OverloadSet
from ascend_lang.emulator.frontend.types.values import NULL, Braces, CValue
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.ir.ctype import Enum, Pointer, Scalar, Space, Type
from ascend_lang.emulator.semantics import folding, nodes, promotion
from ascend_lang.emulator.source import Location, SourceError, invalid, unsupported


class Rank(enum.IntEnum):
    """How well an argument fits a parameter. Lower is better."""

    EXACT = 0
    ADDS_CONST = 1
    PROMOTION = 2
    CONVERSION = 3
    CONSTRUCTOR = 4  # or a conversion operator
    ELLIPSIS = 5


def decayed_type(value: CValue) -> Type:
    if isinstance(value.type, ctype.Array):
        return Pointer(value.type.item, tree.space_of(value.expr), value.const)
    return value.type


def is_pointer(type_: Type) -> bool:
    """Whether it is a pointer in C++'s eyes, which a tensor is not."""
    return type(type_) is Pointer


def is_text(type_: Type) -> bool:
    """Whether it is `const char*`."""
    return type(type_) is Pointer and type_.pointee == ctype.S8 and type_.const


def is_null(value: CValue) -> bool:
    zero = isinstance(value.expr, tree.Constant) and value.expr.value == 0
    return value.type is NULL or (zero and promotion.is_integral(value.type))


def rank(value: CValue, target: Type) -> Rank | None:
    """How good the standard conversion of a value to a type is, or None if there is none."""
    source = decayed_type(value)
    if source == target or (source == ctype.STRING and is_text(target)):
        return Rank.EXACT
    if isinstance(target, Scalar):
        if scalar := promotion.scalar_of(source):
            promoted = ctype.F64 if scalar == ctype.F32 else promotion.promote(scalar)
            return Rank.PROMOTION if target in (scalar, promoted) else Rank.CONVERSION
        return Rank.CONVERSION if target == ctype.BOOL and is_pointer(source) else None
    if type(target) is not Pointer:
        return Rank.CONVERSION if classes.derives(source, target) else None
    if type(source) is not Pointer:
        return Rank.CONVERSION if is_null(value) else None
    drops_qualifier = source.const > target.const or source.volatile > target.volatile
    if drops_qualifier or source.space is not target.space:
        return None
    if source.pointee == target.pointee:
        return Rank.ADDS_CONST
    widens = target.pointee == ctype.VOID or classes.derives(source.pointee, target.pointee)
    return Rank.CONVERSION if widens else None


def standard(c: Checker, value: CValue, target: Type) -> tree.Expr:
    """Load a value, and apply its standard conversion to a type."""
    source = value.type
    if source == target:
        return places.load(c, value)
    if isinstance(source, Scalar) and isinstance(target, Scalar):
        return folding.converted(places.load(c, value), target, value.location)
    if source == ctype.STRING and is_text(target):
        raise unsupported("a string that is not a constant", value.location)
    if rank(value, target) is None:
        if c.stream.is_pure_simt and is_pointer(decayed_type(value)) and is_pointer(target):
            raise unsupported(f"using a `{decayed_type(value)}` as a `{target}`", value.location)
        if operator := operator_to(c, value, target):
            return standard(c, c.call(Invocation(operator, [], value.location, value)), target)
        raise no_conversion(value, target, "cannot convert")
    if isinstance(target, ctype.Struct):
        return places.load(c, places.as_base(value, target))
    if isinstance(target, Pointer) and is_null(value):
        return tree.Constant(target, value.location, 0)
    return explicit(c, places.decayed(c, value), target)


def _operators(c: Checker, type_: Type, explicit: bool) -> dict[Type, OverloadSet]:
    """The conversion operators of a class and its bases, by their results."""
    found: dict[Type, OverloadSet] = {}
    for class_ in classes.with_bases(type_) if isinstance(type_, Class) else ():
        for name, functions in class_.scope.symbols.items():
            if name.startswith("operator ") and isinstance(functions, OverloadSet):
                first = functions.declared[0]
                if first.template:
                    raise unsupported(
                        "a conversion operator that is a template", first.name.location
                    )
                if explicit or "explicit" not in first.words:
                    result = c.unit.parser.declaration(c.detached(first.scope), first.result, False)
                    found.setdefault(result.type.type, functions)
    return found


def operator_to(
    c: Checker, value: CValue, target: Type, explicit: bool = False
) -> OverloadSet | None:
    """The conversion operator whose result fits the target best."""
    if not isinstance(value.type, Class):
        return None
    offered = _operators(c, value.type, explicit=False)
    if explicit and (exact := _operators(c, value.type, explicit=True).get(target)):
        return exact
    ranks = {
        t: rank(CValue(tree.Undefined(t, value.location), value.location), target) for t in offered
    }
    best = min((each for each in ranks.values() if each is not None), default=None)
    fitting = [offered[type_] for type_, each in ranks.items() if each is best is not None]
    return fitting[0] if len(fitting) == 1 else None


def as_operand(c: Checker, value: CValue) -> CValue:
    """For a built-in operator: what the class's only conversion operator gives, if it has one."""
    offered = list(_operators(c, value.type, explicit=False).values())
    return c.call(Invocation(offered[0], [], value.location, value)) if len(offered) == 1 else value


def no_conversion(value: CValue, target: Type, verb: str) -> SourceError:
    if isinstance(target, NamedOnly):
        return target.refusal(value.location)
    return invalid(f"{verb} `{decayed_type(value)}` to `{target}`", value.location)


def condition(c: Checker, value: CValue) -> tree.Expr:
    if value.type == ctype.STRING:  # never null, as in `assert(holds && "message")`
        return tree.Constant(ctype.BOOL, value.location, True)
    if operator := operator_to(c, value, ctype.BOOL, explicit=True):
        value = c.call(Invocation(operator, [], value.location, value))
    return standard(c, value, ctype.BOOL)


def index(c: Checker, value: CValue) -> tree.Expr:
    value = as_operand(c, value)
    scalar = promotion.scalar_of(value.type)
    if scalar is None or scalar.element.is_float:
        raise invalid(f"an index must be an integer, not `{value.type}`", value.location)
    return standard(c, value, ctype.S32 if scalar == ctype.BOOL else scalar)


def refuse_narrowing(value: CValue, target: Type) -> None:
    """Braces and template arguments may not lose information."""
    source = promotion.scalar_of(value.type)
    if source is None or not isinstance(target, Scalar) or source == target:
        return
    old, new = source.element, target.element
    if old.is_float and not new.is_float:
        keeps = False
    elif isinstance(value.expr, tree.Constant) and not isinstance(value.expr.value, str):
        number = value.expr.value
        fitted = nodes.fit(number, target)
        overflows = math.isinf(fitted) and not math.isinf(number)
        keeps = not overflows if old.is_float else fitted == number
    else:
        keeps = old.is_float == new.is_float
        keeps = keeps and new.lowest <= old.lowest and old.highest <= new.highest
    if not keeps:
        raise invalid(f"narrowing `{source}` to `{target}` here needs a cast", value.location)


def explicit(c: Checker, value: CValue, target: Type) -> tree.Expr:
    """Convert between numbers, pointers or registers. The caller has checked that C++ allows it."""
    at = value.location
    if isinstance(target, Pointer):
        if isinstance(value.type, Pointer):
            return _pointer_cast(c, value, target)
        return _from_address(places.load(c, value), target, at)
    expr = places.load(c, value)
    if isinstance(expr.type, Pointer):
        if target == ctype.BOOL and expr.type.space is Space.LOCAL:
            return folding.converted(expr, ctype.BOOL, at)
        expr = address_bits(expr, at)
    if isinstance(target, Scalar | Enum):
        return folding.converted(expr, target, at)
    return folding.reinterpreted(expr, target, at)


def address_bits(pointer: tree.Expr, at: Location) -> tree.Expr:
    """A pointer as a uint64_t."""
    if isinstance(pointer, tree.Constant):
        return tree.Constant(ctype.U64, at, pointer.value)
    if isinstance(pointer, tree.Convert) and pointer.operand.type == ctype.U64:
        return pointer.operand
    if tree.pointer_type(pointer).space is Space.LOCAL:
        raise unsupported("using the address of a variable as a number", at)
    return tree.Convert(ctype.U64, at, pointer)


def _from_address(address: tree.Expr, target: Pointer, at: Location) -> tree.Expr:
    """An integer as a pointer. If it came from one, as from `GetPhyAddr`, its buffer is kept."""
    match address:
        case tree.Convert(ctype.U64 | ctype.S64, _, tree.Expr(Pointer(space=space)) as pointer):
            # A tensor's address has the UB's type, even if the tensor is in a memory of the cube.
            if space is not target.space and not (space is Space.UB and target.space.is_cube):
                problem = f"cannot convert a `{space.qualifier}` address to `{target}`"
                raise invalid(problem, at)
            return places.retyped(pointer, target)
        case tree.Binary(_, _, "+", tree.Convert(ctype.U64, _, tree.Expr(Pointer())) as base, step):
            start = _from_address(base, Pointer(ctype.U8, target.space), at)
            count = folding.converted(step, ctype.S64, at)
            return places.retyped(places.offset(start, count, at), target)
    if target.space is Space.LOCAL and target.pointee != ctype.VOID:
        spaces = " or ".join(f"`{qualifier}`" for qualifier in keywords.SPACES)
        raise invalid(f"`{target}` lacks an address space: {spaces}", at)
    return tree.Convert(target, at, folding.converted(address, ctype.U64, at))


def _pointer_cast(c: Checker, value: CValue, target: Pointer) -> tree.Expr:
    source = tree.pointer_type(value.expr)
    is_related = isinstance(source.pointee, Class) and classes.derives(
        source.pointee, target.pointee
    )
    if (target.space is not Space.LOCAL and not is_related) or source.pointee == target.pointee:
        return places.retyped(places.load(c, value), target)
    if source.pointee == ctype.VOID:
        raise unsupported(f"casting `{source}` to `{target}`", value.location)
    object_ = places.dereference(value.expr, value.location)
    if classes.derives(source.pointee, target.pointee):
        return places.retyped(places.pointer_to(c, places.as_base(object_, target.pointee)), target)
    if classes.derives(target.pointee, source.pointee):
        return places.retyped(
            places.pointer_to(c, places.downcast(object_, target.pointee)), target
        )
    classes.completed(source.pointee)
    is_struct = isinstance(source.pointee, ctype.Struct)
    if is_struct and set(ctype.part_types(source.pointee)) == {target.pointee}:  # as an array
        first = replace(object_, expr=places.part(object_.expr, 0, value.location))
        return places.retyped(places.pointer_to(c, first), target)
    is_words = is_struct and isinstance(target.pointee, Scalar)
    if is_words and ctype.is_plain_data(source.pointee) and c.out.context is CodeContext.SCALAR:
        return tree.Convert(target, value.location, c.out.temporary(places.load(c, value)))
    if c.out.context is CodeContext.SCALAR and (view := _array_view(c, value, target)):
        return view
    if not isinstance(value.expr, tree.AddressOf):
        raise unsupported(f"casting `{source}` to `{target}`", value.location)
    return tree.AddressOf(target, value.location, punned(c, object_, target.pointee))


def _array_view(c: Checker, pointer: CValue, target: Pointer) -> tree.Expr | None:
    """A pointer that may lead into a local array of numbers, as one to numbers of another type."""
    source, at = tree.pointer_type(pointer.expr).pointee, pointer.location
    place = pointer.expr.place if isinstance(pointer.expr, tree.AddressOf) else None
    is_numbers = isinstance(source, Scalar) and isinstance(target.pointee, Scalar)
    if not is_numbers or not isinstance(place, tree.Item | None):
        return None
    if not _has_size_of(source, target.pointee):
        if place is None or not (isinstance(place.index, tree.Constant) and place.index.value == 0):
            return None
        whole = CValue(place.base, at)
        is_constant = places.is_constant(whole.expr)
        pointer = CValue(
            places.address_of(places.materialised(c, whole) if is_constant else whole), at
        )
    return tree.Convert(target, at, c.out.temporary(places.load(c, pointer)))


def is_start_of(value: CValue, target: Type) -> bool:
    """Whether it is an item of an array of integers, where a wider number may begin."""
    is_item = isinstance(value.expr, tree.Item) and promotion.is_integral(value.type)
    is_wider = isinstance(target, Scalar) and ctype.size_of(target) > ctype.size_of(value.type)
    return is_item and is_wider


def joined(c: Checker, first: CValue, target: Type) -> CValue:
    """The number whose bytes are those of an array's item and of the items after it."""
    item, at = places.stabilised(c, first).expr, first.location
    assert isinstance(item, tree.Item)
    size, start = ctype.size_of(item.type), folding.converted(item.index, ctype.S64, at)
    bits: tree.Expr = tree.Constant(ctype.U64, at, 0)
    for step in range(ctype.size_of(target) // size):
        index = folding.binary("+", start, tree.Constant(ctype.S64, at, step), at)
        part = folding.converted(replace(item, index=index), ctype.UNSIGNED[size], at)
        shift = tree.Constant(ctype.S32, at, 8 * size * step)
        moved = folding.binary("<<", folding.converted(part, ctype.U64, at), shift, at)
        bits = folding.binary("|", bits, moved, at)
    bits = folding.converted(bits, ctype.UNSIGNED[ctype.size_of(target)], at)
    return places.materialised(c, CValue(folding.reinterpreted(bits, target, at), at))


def _is_address(type_: Type) -> bool:
    """Whether it is a pointer into a memory, a tensor, or an integer that may hold an address."""
    return type_.space is not Space.LOCAL if isinstance(type_, Pointer) else type_ == ctype.U64


def _has_size_of(a: Type, b: Type) -> bool:
    return ctype.size_of(a) == ctype.size_of(b)


def punned(c: Checker, value: CValue, target: Type) -> tree.Expr:
    """A variable, seen as another type."""
    source = value.type
    spaces = {type_.space for type_ in (source, target) if isinstance(type_, Pointer)}
    are_addresses = _is_address(source) and _is_address(target) and len(spaces) == 1
    are_tensors = [isinstance(type_, ctype.TensorHandle) for type_ in (source, target)]
    if are_addresses and are_tensors[0] == are_tensors[1] and c.out.context is not CodeContext.SIMT:
        return tree.Reinterpret(target, value.location, value.expr)
    classes.completed(target)
    is_number = isinstance(source, Scalar) and source != ctype.BOOL
    if is_number and ctype.is_plain_data(target):
        is_inside = ctype.size_of(target) <= ctype.size_of(source)
        if is_inside and not (isinstance(target, Scalar) and _has_size_of(target, source)):
            return places.low_bytes(value.expr, target, value.location)
    alike = type(source) is type(target) and isinstance(source, Scalar | ctype.Register)
    if isinstance(source, Pointer) and isinstance(target, Pointer):  # as in `(__ubuf__ T*&)p`
        alike = source.space is target.space is Space.UB
    if not alike or not _has_size_of(target, source):
        raise unsupported(f"viewing a `{source}` as a `{target}`", value.location)
    return folding.reinterpreted(value.expr, target, value.location)


def discard(c: Checker, value: CValue) -> None:
    """Keep only an expression's effects."""
    if isinstance(value.expr, Braces):
        places.load(c, value)  # which refuses it
    expr = c.out.inline_temporary(value.expr)
    if places.has_effects(expr) and value.lvalue:
        places.stabilised(c, value, only_effects=True)
    elif places.has_effects(expr):
        c.out.emit(tree.Evaluate(value.location, expr))
