"""The functions where code starts: kernels, and the vector functions that they launch."""

from ascend_lang.emulator.frontend.functions import instances
from ascend_lang.emulator.frontend.parse import expressions
from ascend_lang.emulator.frontend.preprocess.cursor import TokenSpan, split
from ascend_lang.emulator.frontend.typecheck import initializers, overloads, places, signatures
from ascend_lang.emulator.frontend.typecheck.checker import Checker
from ascend_lang.emulator.frontend.types.symbols import BoundSignature, Invocation, OverloadSet
from ascend_lang.emulator.frontend.types.values import CValue
from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.ir.ctype import Space
from ascend_lang.emulator.source import Location, invalid, unsupported
from ascend_lang.hardware.programming_model import MAX_THREADS

# The address spaces that a pointer among their parameters may have.
_PARAMETER_SPACES = {
    CodeContext.SCALAR: (Space.GM,),
    CodeContext.SIMD: (Space.UB,),
    CodeContext.SIMT: (Space.GM, Space.UB),
}


def vf_call(c: Checker, call: Invocation) -> CValue:
    """`asc_vf_call<function>(arguments...)`."""
    given, arguments, at = call.template_arguments, call.arguments, call.at
    if len(given) != 1 or not isinstance(target := given[0], OverloadSet) or not target.declared:
        raise invalid("`asc_vf_call` takes a vector function as its template argument", at)
    threads = None
    if "__simt_vf__" in target.declared[0].words:
        if not arguments:
            raise invalid("a SIMT vector function needs a `dim3` of threads first", at)
        threads, *arguments = arguments
    elif "__simd_vf__" not in target.declared[0].words:
        raise invalid(f"`{target.name}` is neither `__simd_vf__` nor `__simt_vf__`", at)
    inner = Invocation(target, arguments, at)
    return launch(c, inner, overloads.choose(c, inner), threads)


def launch(c: Checker, call: Invocation, chosen: BoundSignature, threads: CValue | None) -> CValue:
    defined, at = signatures.definition(c, call.functions, chosen, call.at), call.at
    if c.out.context is not CodeContext.SCALAR:
        raise invalid(f"`{defined}` cannot be launched from {c.out.context.value}", at)
    if defined.declaration.owner and "static" not in chosen.declaration.words:
        raise invalid("a vector function cannot be a non-static method", at)
    function = entry_point(c, defined, at)
    if function.context is CodeContext.SIMT and threads is None:
        raise invalid(f"`{defined}` must be launched with `asc_vf_call` and a `dim3`", at)
    extents = []
    if threads is not None:
        dim3 = initializers.convert(c, threads, c.unit.dim3)
        if not isinstance(dim3, tree.Aggregate) or places.has_effects(dim3):
            dim3 = c.out.temporary(dim3)
        extents = [places.part(dim3, axis, at) for axis in range(3)]
    values = [value.expr for value in instances.passed(c, chosen, call.arguments, at)]
    return c.out.void_call(tree.Launch(at, function, values, extents))


def entry_point(c: Checker, signature: BoundSignature, at: Location) -> tree.Function:
    """The typed tree of a kernel or a vector function."""
    declaration = signature.declaration
    location = declaration.name.location
    context = signatures.context_of(declaration)
    if context is None:
        raise invalid(f"the qualifiers of `{signature}` contradict each other", location)
    if "__global__" in declaration.words:
        _require_vector_core(c, signature)
    if signature.result.type != ctype.VOID:
        raise invalid(f"`{signature}` must return void", location)
    for name, written, _ in signature.parameters:
        if written.reference or not _can_be_passed(written.type, context):
            pointers = " and ".join(f"`{space.qualifier}`" for space in _PARAMETER_SPACES[context])
            raise invalid(
                f"`{signature}` cannot take `{written}`: only scalars and {pointers} pointers",
                name.location if name else location,
            )
    function = instances.instance(c, signature, context, at)
    if declaration.max_threads:
        function.max_threads = _constants(c, signature, declaration.max_threads)[0]
        if not 0 < function.max_threads <= MAX_THREADS:
            raise invalid(f"`__launch_bounds__` must be 1 to {MAX_THREADS}", location)
    return function


def _constants(c: Checker, signature: BoundSignature, span: TokenSpan) -> list[int]:
    inner = c.detached(signature.scope)
    return [expressions.integer_in(inner, part, "this") for part in split(span) or [span]]


def _require_vector_core(c: Checker, signature: BoundSignature) -> None:
    declaration = signature.declaration
    cube_cores = _constants(c, signature, declaration.mix)[0] if declaration.mix else 0
    if cube_cores or "__cube__" in declaration.words:
        raise unsupported(f"`{signature}` runs on the cube unit", declaration.name.location)
    c.out.kernel.vector_only = not declaration.words.isdisjoint(("__vector__", "__mix__"))


def _can_be_passed(type_: ctype.Type, context: CodeContext) -> bool:
    return all(
        isinstance(leaf, ctype.Scalar | ctype.Enum)
        or (type(leaf) is ctype.Pointer and leaf.space in _PARAMETER_SPACES[context])
        for leaf in ctype.leaf_types(type_)
    )
