"""The device's rules for the scalar code of a vector function, as the verifier checks them.

A loop holds no scalar work but address arithmetic and plain reads of the UB. No bound changes in
an enclosing loop. Nothing divides 64-bit integers.
"""

from collections.abc import Iterator

from tvm import ir, tirx

from ascend_lang.tir_passes.ir.buffers import is_memory
from ascend_lang.tir_passes.ir.calls import attribute, calls_of, op_name
from ascend_lang.tir_passes.ir.memoise import memoised
from ascend_lang.tir_passes.ir.ops import checks, lowered
from ascend_lang.tir_passes.ir.traverse import (
    collect,
    defined_variables,
    statements,
    variables,
    walk,
)
from ascend_lang.tir_passes.ir.values import element_type

_LEAVES = (ir.Var, tirx.IntImm, ir.StringImm, ir.TensorLoad)
_ARITHMETIC = (tirx.Add, tirx.Sub, tirx.Mul, tirx.LShift, tirx.RShift)
_DIVISIONS = (tirx.Div, tirx.Mod, tirx.FloorDiv, tirx.FloorMod)
_PLAIN_CALLS = (lowered.POINTER, lowered.REFERENCE, lowered.SYMBOL, checks.CHECKED)


@memoised
def broken_rule(body: tirx.Stmt) -> str | None:
    """How the instructions of a SIMD region break a rule, if they do."""
    if any(element_type(node).is_wide for node in _divisions(body)):
        return "divides 64-bit integers"
    loops = (stmt for stmt in statements(body) if isinstance(stmt, tirx.For))
    return next(filter(None, (broken_loop_rule(loop, body) for loop in loops)), None)


def broken_loop_rule(loop: tirx.For, body: tirx.Stmt) -> str | None:
    """The same for one outermost loop of `body`."""
    assigned = {store.buffer for store in collect(loop, tirx.BufferStore)}
    if scalars := assigned - _vendor_variables(body):
        return f"assigns the scalar `{scalars.pop().name}` in a loop"
    if collect(loop.body, (tirx.IfThenElse, tirx.While)):
        return "has a branch in a loop"
    changing = assigned | defined_variables(loop)
    for inner in collect(loop.body, tirx.For):
        if any(var in changing or is_memory(var) for var in variables(inner.extent)):
            return f"has a bound for `{inner.loop_var.name}` that changes in an outer loop"
    for node in walk(loop.body, ir.Expr):
        if not _is_plain(node):
            return f"computes a scalar {op_name(node) or type(node).__name__} in a loop"
    return None


def _divisions(node: object) -> Iterator[ir.Expr]:
    yield from collect(node, _DIVISIONS)
    for call in calls_of(node, lowered.FUNCTION):
        yield from _divisions(attribute(call, "body"))


@memoised
def _vendor_variables(body: tirx.Stmt) -> frozenset[ir.Var]:
    """The masks, and the counts and pointers that the vendor's own calls advance."""
    allocations = collect(body, tirx.AllocBuffer)
    return frozenset(each.buffer for each in allocations if lowered.C_TYPE in each.annotations)


def _is_plain(node: ir.Expr) -> bool:
    if isinstance(node, ir.Call):
        is_api = op_name(node) == lowered.API
        name = attribute(node, "name") if is_api else ""
        is_vector = name.startswith("Reg::") or name in (
            lowered.CHECK_LANES_MACRO,
            lowered.SHOW_MACRO,
        )
        return is_vector or op_name(node) in _PLAIN_CALLS
    if isinstance(node, tirx.FloatImm):
        return not element_type(node).is_fp8
    if isinstance(node, tirx.Cast):
        return element_type(node).is_integer and not element_type(node.value).is_float
    if isinstance(node, _ARITHMETIC):
        return element_type(node).is_integer
    return isinstance(node, _LEAVES)
