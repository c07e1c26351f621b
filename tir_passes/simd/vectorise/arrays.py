"""Give each element of a `T.alloc_local` array a variable, since registers cannot be indexed."""

from typing import Any

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.accesses import element_accesses
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.ir import buffers, traverse
from ascend_lang.tir_passes.ir.buffers import LOCAL, VARIABLE, new_buffer, scope_of
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import mutate, sequence, variables
from ascend_lang.tir_passes.ir.values import as_index, element_type, known_int
from ascend_lang.tir_passes.loops.nests import is_parallel, with_fresh_names
from ascend_lang.tir_passes.simd.regions import has_intrinsics

_MOST_ELEMENTS = 1024  # about as many vectors as the registers and the UB hold together
_SHORT_LOOP = 64  # is unrolled whatever its body
_MOST_STATEMENTS = 8192  # that a longer one may unroll into


def split_local_arrays(body: tirx.Stmt) -> tirx.Stmt:
    if not (elements := _element_variables(body)):
        return body

    def on_loop(loop: tirx.For, mutator: Any) -> tirx.Stmt:
        outer = elements.keys() - (traverse.defined_variables(loop) if is_parallel(loop) else set())
        indices = [list(each.indices) for each in element_accesses(loop) if each.buffer in outer]
        count = known_int(loop.extent)
        if count is None or count > _MOST_ELEMENTS or loop.loop_var not in set(variables(indices)):
            return mutator.default_mutate(loop)
        inner = mutate(loop.body, (tirx.For, on_loop))
        unrolled = count * len(traverse.collect(inner, tirx.Stmt))
        if count > _SHORT_LOOP and unrolled > _MOST_STATEMENTS:
            message = "this loop indexes an array in registers, and is too long to unroll"
            raise error_at(loop, "too-large", message, help="use `T.alloc_shared` for the array")
        return sequence(with_fresh_names(inner, {loop.loop_var: as_index(k)}) for k in range(count))

    def element(array: ir.Var, access: Any) -> ir.TensorLoad:
        position = Facts().offset(access.indices, buffers.strides_of(array)).known
        if position is None or not 0 <= position < len(elements[array]):
            name = array.name
            message = f"`{name}` lives in registers, so its index must be a constant inside it"
            hint = "index it by a loop with a constant extent, or use `T.alloc_shared`"
            raise error_at(access.span or array.span, "unsupported", message, help=hint)
        return elements[array][position][0]

    def on_alloc(alloc: tirx.AllocBuffer) -> tirx.Stmt:
        if alloc.buffer not in elements:
            return alloc
        return sequence(tirx.AllocBuffer(var, span=alloc.span) for var in elements[alloc.buffer])

    body = mutate(body, (tirx.For, on_loop))
    elements = _element_variables(body)  # unrolling has copied the arrays inside those loops
    body = buffers.relocated(body, elements, element)
    return traverse.rewrite(body, (tirx.AllocBuffer, on_alloc))


def _element_variables(body: tirx.Stmt) -> dict[ir.Var, list[ir.Var]]:
    allocs = [a for a in traverse.collect(body, tirx.AllocBuffer) if scope_of(a.buffer) == LOCAL]
    return {a.buffer: _elements(a) for a in allocs if not has_intrinsics(a)}


def _elements(alloc: tirx.AllocBuffer) -> list[ir.Var]:
    array, element = alloc.buffer, element_type(alloc.buffer)
    count = buffers.storage_bytes(array) // element.bytes
    if count > _MOST_ELEMENTS:
        message = f"`{array.name}` has {count} elements; T.SimdVF holds {_MOST_ELEMENTS} at most"
        raise error_at(alloc, "unsupported", message, help="use `T.alloc_shared`")
    return [new_buffer(f"{array.name}_{k}", [1], element.name, VARIABLE) for k in range(count)]
