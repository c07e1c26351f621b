"""Makes accesses to GM bypass a core's data caches, wherever those could be stale.

The scalar unit's cache does not see what copies, threads or other cores write. It also writes back
whole 64-byte lines, which would overwrite what others have put in them. So scalar code bypasses it
for every tensor that the kernel writes. The threads' cache writes through, so only loads bypass it.

Leaves: no cache line that needs to be flushed or invalidated.
"""

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import BOOL, ELEMENT_TYPES, F32, ElementType
from ascend_lang.tir_passes.analysis.accesses import is_written
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.thread_cache import changed_behind_cache
from ascend_lang.tir_passes.analysis.walk import rewrite_scalar_side
from ascend_lang.tir_passes.ir.buffers import GM, element_offset, scope_of, view_bases
from ascend_lang.tir_passes.ir.ops.lowered import api_call, api_stmt, pointer
from ascend_lang.tir_passes.ir.ops.maths import maths_call
from ascend_lang.tir_passes.ir.regions import SIMT, is_region, regions
from ascend_lang.tir_passes.ir.traverse import rewrite
from ascend_lang.tir_passes.ir.values import converted, element_type
from ascend_lang.tir_passes.options import Options


def bypass_caches(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    context = Context(view_bases(func))
    stale = changed_behind_cache(func, context) if regions(func.body, SIMT) else set()

    def by_scalar_code(load: ir.TensorLoad) -> ir.Expr:
        is_stale = scope_of(load.source) == GM and is_written(func.body, load.source, context)
        return _scalar_load(load) if is_stale else load

    def by_threads(load: ir.TensorLoad) -> ir.Expr:
        return _thread_load(load) if context.base(load.source) in stale else load

    def bypass(stmt: tirx.Stmt, facts: Facts) -> tirx.Stmt:
        if is_region(stmt):
            may_be_stale = stale and is_region(stmt, SIMT)
            return rewrite(stmt, (ir.TensorLoad, by_threads)) if may_be_stale else stmt
        stmt = rewrite(stmt, (ir.TensorLoad, by_scalar_code))
        stores = isinstance(stmt, tirx.BufferStore) and scope_of(stmt.buffer) == GM
        return _scalar_store(stmt) if stores else stmt

    return rewrite_scalar_side(func, bypass)


def _address(
    tensor: ir.Var, indices: list[ir.Expr], *floats: ElementType
) -> tuple[ElementType, ir.Expr]:
    """The type that carries an element, and a pointer to it. A call takes integers and `floats`."""
    element = element_type(tensor)
    is_taken = element.is_integer or element in floats
    carrier = element if is_taken else ELEMENT_TYPES[f"uint{element.bits}"]
    return carrier, pointer(tensor, element_offset(tensor, indices), carrier.c_name)


def _as(value: ir.Expr, element: ElementType) -> ir.Expr:
    if element_type(value) is element or BOOL in (element, element_type(value)):
        return converted(value, element)
    return maths_call("reinterpret", value, dtype=element.name, span=value.span)


def _thread_load(load: ir.TensorLoad) -> ir.Expr:
    carrier, address = _address(load.source, load.indices, F32)
    bits = api_call("asc_ldcg", (), [address], carrier.name, load.span)
    return _as(bits, element_type(load.source))


def _scalar_load(load: ir.TensorLoad) -> ir.Expr:
    carrier, address = _address(load.source, load.indices)
    bits = api_call("ReadGmByPassDCache", [carrier.c_name], [address], carrier.name, load.span)
    return _as(bits, element_type(load.source))


def _scalar_store(store: tirx.BufferStore) -> tirx.Stmt:
    carrier, address = _address(store.buffer, store.indices)
    operands = [address, _as(store.value, carrier)]
    return api_stmt("WriteGmByPassDCache", [carrier.c_name], operands, store.span)
