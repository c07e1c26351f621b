"""Scalar integer operators, from the language's meaning to C's."""

from typing import Any

from tvm import ir, tirx
from tvm.ir import prim

from ascend_lang.hardware.dtypes import ElementType
from ascend_lang.tir_passes.ir.bounds import Bounds, is_index
from ascend_lang.tir_passes.ir.lowered import FUNCTION, UB_ADDRESS, helper_call, with_function_body
from ascend_lang.tir_passes.ir.maths import operation_name
from ascend_lang.tir_passes.ir.ops import op_name
from ascend_lang.tir_passes.ir.remember import remembered
from ascend_lang.tir_passes.ir.traverse import mutate
from ascend_lang.tir_passes.ir.values import as_index, element_type, known_int
from ascend_lang.tir_passes.numerics import Unit
from ascend_lang.tir_passes.numerics.outline import expand
from ascend_lang.tir_passes.options import Options

_ANY_UNIT = Unit("exact", frozenset())  # no definition on integers depends on the unit


def lower_integers(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Leaves: C's division, or a helper, for floor division; helpers for extremes and shifts."""
    return _Lowering(Bounds.of_kernel(func)).run(func)


class _Lowering:
    def __init__(self, bounds: Bounds) -> None:
        self.bounds = bounds

    def run(self, node: Any) -> Any:
        return mutate(
            node,
            (tirx.For, self._loop),
            (tirx.AllocBuffer, self._allocation),
            ((tirx.FloorDiv, tirx.FloorMod), self._floor_division),
            ((prim.LShift, prim.RShift), self._shift),
            ((tirx.Max, tirx.Min), self._extreme),
            (ir.Call, self._call),
            (ir.Var, lambda var, _: var),  # a tensor's sizes stay as they are declared
        )

    def _extreme(self, node: ir.Expr, mutator: Any) -> ir.Expr:
        node = mutator.default_mutate(node)
        return _expanded(node, node.a, node.b)

    def _call(self, node: ir.Call, mutator: Any) -> ir.Expr:
        node = mutator.default_mutate(node)
        return with_function_body(node, _definition) if op_name(node) == FUNCTION else node

    def _loop(self, loop: tirx.For, mutator: Any) -> tirx.Stmt:
        extent, outer = mutator.mutate(loop.extent), self.bounds
        self.bounds = outer.inside(loop)
        body = mutator.mutate(loop.body)
        self.bounds = outer
        if loop.thread_binding is not None:  # the host evaluates the block count
            extent = loop.extent
        head = (loop.loop_var, loop.min, extent, loop.kind)
        return tirx.For(*head, body, loop.thread_binding, loop.annotations, loop.step, loop.span)

    def _allocation(self, stmt: tirx.AllocBuffer, mutator: Any) -> tirx.Stmt:
        if UB_ADDRESS not in stmt.annotations:
            return stmt
        address = mutator.mutate(as_index(stmt.annotations[UB_ADDRESS]))
        return tirx.AllocBuffer(stmt.buffer, {**stmt.annotations, UB_ADDRESS: address}, stmt.span)

    def _lowest(self, expr: ir.Expr) -> int:
        if (known := known_int(expr)) is not None:
            return known
        return self.bounds.extremes(expr)[0] if is_index(expr) else int(element_type(expr).lowest)

    def _floor_division(self, node: ir.Expr, mutator: Any) -> ir.Expr:
        a, b = mutator.mutate(node.a), mutator.mutate(node.b)
        if self._lowest(node.b) > 0 and self._lowest(node.a) >= 0:
            return (tirx.Div if isinstance(node, tirx.FloorDiv) else tirx.Mod)(a, b, node.span)
        return _expanded(node, a, b)

    def _shift(self, node: ir.Expr, mutator: Any) -> ir.Expr:
        node, element = mutator.default_mutate(node), element_type(node)
        if known_int(node.b) in range(element.bits):
            return node
        name = "shift_left" if isinstance(node, prim.LShift) else "shift_right"
        return _helper(name, element, node.a, node.b)


@remembered
def _definition(body: ir.Expr) -> ir.Expr:
    """Lower a definition from `numerics`, about whose operands nothing is known."""
    return _Lowering(Bounds()).run(body)


def _expanded(node: ir.Expr, *operands: ir.Expr) -> ir.Expr:
    return expand(str(operation_name(node)), operands, element_type(node), _ANY_UNIT, _definition)


def _helper(name: str, result: ElementType, *args: ir.Expr) -> ir.Expr:
    return helper_call(name, result.name, args)
