"""A rough count of the instructions in a loop's body, for choices that come before selection."""

from typing import Any

from tvm import ir, tirx

from ascend_lang.tir_passes.ir.buffers import UB, scope_of
from ascend_lang.tir_passes.ir.ops.maths import FLOAT_DIVISIONS, maths_name
from ascend_lang.tir_passes.ir.traverse import visit
from ascend_lang.tir_passes.numerics import FLOAT_FUNCTIONS

# The functions that take a sequence of instructions.
_SEQUENCES = {*FLOAT_FUNCTIONS, *FLOAT_DIVISIONS} - {"exp", "log", "sqrt"}
_SEQUENCE_WEIGHT = 5


def weight(body: tirx.Stmt) -> int:
    """About how many instructions one register's worth of `body` takes."""
    weights: list[int] = []

    def on_value(node: ir.Expr, visitor: Any) -> None:
        if isinstance(node, ir.TensorLoad):
            weights.append(scope_of(node.source) == UB)
        elif not isinstance(node, ir.Var | tirx.IntImm | tirx.FloatImm):
            weights.append(_SEQUENCE_WEIGHT if maths_name(node) in _SEQUENCES else 1)
            visitor.default_visit(node)

    def on_store(store: tirx.BufferStore, visitor: Any) -> None:
        weights.append(scope_of(store.buffer) == UB)
        visitor.visit(store.value)

    visit(body, (tirx.BufferStore, on_store), (ir.Expr, on_value))
    return sum(weights)
