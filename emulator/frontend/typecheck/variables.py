"""Variables and constants: local ones, global ones, and those that lie in a memory."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.frontend import keywords
from ascend_lang.emulator.frontend.typecheck import (
    constants,
    conversions,
    generic_pointers,
    initializers,
    places,
)
from ascend_lang.emulator.frontend.typecheck.checker import Checker
from ascend_lang.emulator.frontend.types import classes, values
from ascend_lang.emulator.frontend.types.values import CValue, Declaration, Qualified
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.ir.ctype import Array, Pointer, Space
from ascend_lang.emulator.source import Location, invalid, unsupported


def local(
    c: Checker,
    declared: Declaration,
    arguments: values.Arguments,
    direct: bool,
    at: Location,
    prepared: Iterable[tree.Stmt] = (),
) -> CValue:
    """What a new local variable stands for.

    `prepared` are the statements that its arguments need. They are dropped if it is a constant.
    """
    assert declared.name is not None
    name, words = declared.name.text, declared.words
    with c.out.collecting() as block:
        block += prepared
        written = _completed(declared, arguments, at)
        if arguments and c.stream.is_pure_simt:
            written = generic_pointers.following(written, arguments[0])
        value = _initial_value(c, written, arguments, direct, at)
    is_fixed = written.const and not written.reference and not written.volatile
    if (is_fixed and not block and constants.is_constant(value.expr)) or value.type == ctype.STRING:
        return CValue(value.expr, at, const=True)
    if "constexpr" in words:
        return _constant(c, block, value, name)
    if ("static" in words and not written.const) or "extern" in words:
        raise unsupported("a static or extern variable", at)
    c.out.block += block
    if written.reference:
        return replace(places.stabilised(c, value), declared=written)
    if not value.lvalue:
        value = CValue(c.out.temporary(c.out.inline_temporary(value.expr)), at, True)
    assert isinstance(value.expr, tree.Variable)
    value.expr.name, value.expr.location = name, at
    if classes.needs_destruction(value.type):
        c.frame.cleanups.append(value)
    return replace(value, const=written.const)


def global_constant(
    c: Checker, declared: Declaration, arguments: values.Arguments, direct: bool
) -> CValue:
    """What a variable outside functions means to device code."""
    assert declared.name is not None
    name, at = declared.name.text, declared.name.location
    written = _completed(declared, arguments, at)
    if not written.const and not conversions.is_text(written.type):
        raise invalid(f"`{name}` is a host variable; device code can use only constants", at)
    return _constant(c, c.out.block, _initial_value(c, written, arguments, direct, at), name)


def gm_table(
    c: Checker, declared: Declaration, arguments: values.Arguments, direct: bool
) -> CValue:
    """An array of numbers in GM that has an initial value."""
    assert declared.name is not None
    name, at = declared.name.text, declared.name.location
    written = replace(_completed(declared, arguments, at), space=Space.LOCAL)
    type_ = written.type
    if not (written.const and isinstance(type_, Array) and isinstance(type_.item, ctype.Scalar)):
        raise unsupported("a variable in GM that is not a constant array of numbers", at)
    whole = _constant(c, c.out.block, _initial_value(c, written, arguments, direct, at), name).expr
    numbers = [item.value for item in tree.walk(whole) if isinstance(item, tree.Constant)]
    data = np.array(numbers, type_.item.element.numpy)
    pointer = Pointer(type_.item, Space.GM, const=True)
    start = tree.GmTable(pointer, at, name, data.tobytes(), data.itemsize)
    return CValue(tree.Deref(type_, at, start), at, True, True)


def _completed(declared: Declaration, arguments: values.Arguments, at: Location) -> Qualified:
    """The declared type, with `auto` and `[]` filled in from the initial value."""
    written = declared.type
    if "constexpr" in declared.words:
        written = replace(written, const=True)
    type_ = written.type
    is_auto = type_ == values.AUTO or (isinstance(type_, Pointer) and type_.pointee == values.AUTO)
    is_const_scalar = written.const and isinstance(type_, ctype.Scalar)
    if (is_auto or written.reference or is_const_scalar) and (not arguments or len(arguments) > 1):
        raise invalid(f"a `{written}` needs one initial value", at)
    if not arguments:
        return written
    first = arguments[0]
    items = first.expr.items if isinstance(first.expr, values.Braces) else []
    if is_auto:
        if items and len(items) > 1:
            raise unsupported("`std::initializer_list`", at)
        return deduced(written, items[0] if items else first)
    if isinstance(type_, Array) and type_.length == values.UNSIZED and items:
        is_flat = isinstance(type_.item, Array) and not isinstance(items[0].expr, values.Braces)
        length = -(-len(items) // (ctype.scalar_count(type_.item) if is_flat else 1))
        return replace(written, type=Array(type_.item, length))
    return written


def deduced(written: Qualified, value: CValue) -> Qualified:
    """What `auto`, `auto&` or `auto*` means for this value."""
    if written.reference:
        reference = "&" if value.lvalue and not value.expiring else written.reference
        space = tree.space_of(value.expr)
        return Qualified(value.type, written.const or value.const, False, space, reference)
    type_ = conversions.decayed_type(value)
    if isinstance(written.type, Pointer):
        if type(type_) is not Pointer:
            raise invalid(f"`auto*` cannot hold a `{type_}`", value.location)
        type_ = replace(type_, const=type_.const or written.type.const)
    return replace(written, type=type_)


def _initial_value(
    c: Checker, written: Qualified, arguments: values.Arguments, direct: bool, at: Location
) -> CValue:
    """A value; or a place, for a reference and for an object that is built where it lives."""
    type_ = written.type
    if arguments and arguments[0].type == ctype.STRING:
        is_array = isinstance(type_, Array) and type_.item == ctype.S8
        if is_array or type_ == ctype.STRING or conversions.is_text(type_):
            return CValue(arguments[0].expr, at)
    if arguments and written.reference:
        return initializers.bind_reference(c, arguments[0], written)
    item = ctype.innermost_item(type_)
    if isinstance(item, ctype.Register) and item.count == 2 and not item.element.is_wide:
        raise invalid(f"there is no `{item}`", at)  # it may be named, as in `std::conditional`
    if ctype.is_register(item) and not _may_declare_registers(c):
        raise invalid(f"a `{item}` exists only in a SIMD vector function", at)
    if not classes.is_constructed_in_place(type_):
        return CValue(initializers.value_of(c, type_, arguments, at, direct), at)
    return initializers.new_object(c, type_, arguments, at, direct)


def _may_declare_registers(c: Checker) -> bool:
    """Scalar code may, ahead of the `__VEC_SCOPE__` that uses them."""
    if c.out.context is CodeContext.SIMD:
        return True
    body = c.frame.signature.declaration.body if c.frame.signature else None
    return body is not None and any(token.text == keywords.VECTOR_SCOPE for token in body.tokens)


def _constant(c: Checker, block: tree.Block, value: CValue, name: str) -> CValue:
    """The value of a `constexpr` variable, which `block` and then `value` compute."""
    problem = f"the value of `{name}` is not a constant expression"
    try:
        constant = constants.evaluate_strictly(c.unit, block, value.expr)
    except Fault as fault:
        raise invalid(f"{problem}: {fault.reason}", value.location) from None
    if constant is None:
        raise invalid(problem, value.location)
    return CValue(constant, value.location, const=True)


def is_in_memory(declared: Declaration) -> bool:
    """Whether the variable itself lies in a memory, as `__ubuf__ float a[8]` does."""
    return declared.type.space is not Space.LOCAL and not declared.type.reference


def in_memory(c: Checker, declared: Declaration, key: object, at: Location) -> CValue:
    """A static array in an on-chip memory. If it is `extern`, the dynamic region after them all.

    `key` is the same for all the uses that share one array.
    """
    written, type_ = declared.type, declared.type.type
    assert declared.name is not None and written.space.memory is not None
    memory, arrays = written.space.memory, c.out.kernel.static_arrays[written.space]
    spec = c.unit.target.memories[memory]
    if spec.bytes is None:
        raise unsupported(f"a variable in {memory}", at)
    item = type_.item if isinstance(type_, Array) else type_
    pointer = Pointer(item, written.space, written.const, written.volatile)
    if "extern" in declared.words:
        start, length = arrays.end(at), None
    else:
        classes.require_object(type_, at)
        size = ctype.size_of(type_)
        address = arrays.address(key, size, declared.alignment, spec)
        if address + size > spec.bytes:
            need = f"static arrays need {address + size:,} bytes of {memory}"
            raise invalid(f"{need}, and the chip has {spec.bytes:,}", at)
        start, length = tree.Constant(ctype.U32, at, address), tree.Constant(ctype.U32, at, size)
    buffer = tree.BufferStart(pointer, at, declared.name.text, start, length)
    return CValue(tree.Deref(type_, at, buffer), at, True, written.const)
