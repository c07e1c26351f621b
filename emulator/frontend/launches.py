"""The functions where code starts: kernels, and the vector functions that they launch."""

from __future__ import annotations

from ascend_lang.emulator.frontend import (
    constants,
    conversions,
    functions,
    overloads,
    places,
    vendor_names,
)
from ascend_lang.emulator.frontend.cursor import Span, split
from ascend_lang.emulator.frontend.parser import Parser
from ascend_lang.emulator.frontend.symbols import Argument, Functions, Signature, Value
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.ir.ctype import Space
from ascend_lang.emulator.source import Location, invalid, unsupported
from ascend_lang.hardware.programming_model import MAX_THREADS

_REACH = {
    CodeContext.SCALAR: (Space.GM,),
    CodeContext.SIMD: (Space.UB,),
    CodeContext.SIMT: (Space.GM, Space.UB),
}


def vf_call(p: Parser, given: tuple[Argument, ...], arguments: list[Value], at: Location) -> Value:
    """`asc_vf_call<function>(arguments...)`."""
    if len(given) != 1 or not isinstance(target := given[0], Functions) or not target.declared:
        raise invalid("`asc_vf_call` takes a vector function as its template argument", at)
    threads = None
    if "__simt_vf__" in target.declared[0].words:
        if not arguments:
            raise invalid("a SIMT vector function needs a `dim3` of threads first", at)
        threads, *arguments = arguments
    elif "__simd_vf__" not in target.declared[0].words:
        raise invalid(f"`{target.name}` is neither `__simd_vf__` nor `__simt_vf__`", at)
    chosen = overloads.choose(p, target, arguments, at)
    return launch(p, chosen, overloads.definition(p, target, chosen, at), arguments, threads, at)


def launch(
    p: Parser,
    chosen: Signature,
    defined: Signature,
    arguments: list[Value],
    threads: Value | None,
    at: Location,
) -> Value:
    if p.out.context is not CodeContext.SCALAR:
        raise invalid(f"`{defined}` cannot be launched from {p.out.context.value}", at)
    if defined.declaration.owner and "static" not in chosen.declaration.words:
        raise invalid("a vector function cannot be a non-static method", at)
    function = entry_point(p, defined, at)
    if function.context is CodeContext.SIMT and threads is None:
        raise invalid(f"`{defined}` must be launched with `asc_vf_call` and a `dim3`", at)
    extents = []
    if threads is not None:
        dim3 = conversions.implicit(p, threads, vendor_names.built_in_type(p, "dim3"))
        if not isinstance(dim3, tree.Aggregate) or places.has_effects(dim3):
            dim3 = p.out.temporary(dim3)
        extents = [places.part(dim3, axis, at) for axis in range(3)]
    values = [value.expr for value in functions.passed(p, chosen, arguments, at)]
    p.out.emit(tree.Launch(at, function, values, extents))
    return Value(tree.Undefined(ctype.VOID, at), at)


def entry_point(p: Parser, signature: Signature, at: Location) -> tree.Function:
    """The typed tree of a kernel or a vector function."""
    declaration = signature.declaration
    location = declaration.name.location
    context = functions.context_of(declaration)
    if context is None:
        raise invalid(f"the qualifiers of `{signature}` contradict each other", location)
    if "__global__" in declaration.words:
        _require_vector_core(p, signature)
    if signature.result.type != ctype.VOID:
        raise invalid(f"`{signature}` must return void", location)
    for name, written, _ in signature.parameters:
        if written.reference or not _can_cross(written.type, context):
            pointers = " and ".join(f"`{space.qualifier}`" for space in _REACH[context])
            raise invalid(
                f"`{signature}` cannot take `{written}`: only scalars and {pointers} pointers",
                name.location if name else location,
            )
    function = functions.instance(p, signature, context, at)
    if declaration.max_threads:
        function.max_threads = _constants(p, signature, declaration.max_threads)[0]
        if not 0 < function.max_threads <= MAX_THREADS:
            raise invalid(f"`__launch_bounds__` must be 1 to {MAX_THREADS}", location)
    return function


def _constants(p: Parser, signature: Signature, span: Span) -> list[int]:
    q = p.apart(signature.scope)
    return [constants.integer_in(q.at(part), "this") for part in split(span) or [span]]


def _require_vector_core(p: Parser, signature: Signature) -> None:
    declaration = signature.declaration
    cube_cores = _constants(p, signature, declaration.mix)[0] if declaration.mix else 0
    if cube_cores or "__cube__" in declaration.words:
        raise unsupported(f"`{signature}` runs on the cube unit", declaration.name.location)
    p.out.kernel.vector_only = not declaration.words.isdisjoint(("__vector__", "__mix__"))


def _can_cross(type_: ctype.Type, context: CodeContext) -> bool:
    if isinstance(type_, ctype.Struct):
        return all(_can_cross(field.type, context) for field in type_.fields)
    if isinstance(type_, ctype.Array):
        return _can_cross(type_.item, context)
    if isinstance(type_, ctype.Pointer):
        return conversions.is_pointer(type_) and type_.space in _REACH[context]
    return isinstance(type_, ctype.Scalar | ctype.Enum)
