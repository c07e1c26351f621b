"""Makes scalar accesses to GM bypass the scalar unit's cache, for tensors that the kernel writes.

That cache does not see what copies or other cores write. It also writes back whole 64-byte lines,
which would overwrite what other cores have put in them.
"""

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import BOOL, ELEMENT_TYPES, ElementType
from ascend_lang.tir_passes.analysis.accesses import is_written
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.walk import rewrite_scalar_side
from ascend_lang.tir_passes.ir.buffers import GM, element_offset, scope_of, view_bases
from ascend_lang.tir_passes.ir.ops.lowered import api_call, api_stmt, pointer
from ascend_lang.tir_passes.ir.ops.maths import maths_call
from ascend_lang.tir_passes.ir.regions import is_region
from ascend_lang.tir_passes.ir.traverse import rewrite
from ascend_lang.tir_passes.ir.values import converted, element_type
from ascend_lang.tir_passes.options import Options


def bypass_scalar_cache(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    context = Context(view_bases(func))

    def load(node: ir.TensorLoad) -> ir.Expr:
        is_cached = scope_of(node.source) == GM
        return _load(node) if is_cached and is_written(func.body, node.source, context) else node

    def bypass(stmt: tirx.Stmt, facts: Facts) -> tirx.Stmt:
        if is_region(stmt):
            return stmt
        stmt = rewrite(stmt, (ir.TensorLoad, load))
        stores = isinstance(stmt, tirx.BufferStore) and scope_of(stmt.buffer) == GM
        return _store(stmt) if stores else stmt

    return rewrite_scalar_side(func, bypass)


def _address(tensor: ir.Var, indices: list[ir.Expr]) -> tuple[ElementType, ir.Expr]:
    """The type that carries an element, and a pointer to it. The vendor's calls take integers."""
    element = element_type(tensor)
    carrier = element if element.is_integer else ELEMENT_TYPES[f"uint{element.bits}"]
    return carrier, pointer(tensor, element_offset(tensor, indices), carrier.c_name)


def _as(value: ir.Expr, element: ElementType) -> ir.Expr:
    if element_type(value) is element or BOOL in (element, element_type(value)):
        return converted(value, element)
    return maths_call("reinterpret", value, dtype=element.name, span=value.span)


def _load(load: ir.TensorLoad) -> ir.Expr:
    carrier, address = _address(load.source, load.indices)
    bits = api_call("ReadGmByPassDCache", [carrier.c_name], [address], carrier.name, load.span)
    return _as(bits, element_type(load.source))


def _store(store: tirx.BufferStore) -> tirx.Stmt:
    carrier, address = _address(store.buffer, store.indices)
    operands = [address, _as(store.value, carrier)]
    return api_stmt("WriteGmByPassDCache", [carrier.c_name], operands, store.span)
