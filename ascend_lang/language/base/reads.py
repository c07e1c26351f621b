"""Recognises two reads of one element as the same value, as in `x[row:row + 1]`.

Reads are the same if they have the same indices and are made in the same gap, since no statement
comes between them.
"""

from tvm import ir, tirx

from ascend_lang.language.base.builder import Gap, active_builder, bind_in, known_facts
from ascend_lang.tir_passes.analysis.integers.affine import Affine
from ascend_lang.tir_passes.ir.traverse import rewrite, same
from ascend_lang.tir_passes.ir.values import element_type

DEEPEST_NAME = 3  # names inside names that are looked through; a chain could double at each step


def read_once(load: ir.Expr, gap: Gap, name: str) -> ir.Var:
    """The name that `gap` binds to `load`. The first call adds it."""
    for stmt in gap:
        if isinstance(stmt, tirx.Bind) and same(stmt.value, load):
            return stmt.var
    return bind_in(gap, name, load, load.span)


def after_cancelling(a: ir.Expr, b: ir.Expr) -> tuple[Affine, Affine]:
    """The forms of two integers, for comparing them. Equal reads have become one atom."""
    builder, affine = active_builder(), known_facts().affine
    if builder is None or (affine(a) - affine(b)).known is not None:
        return affine(a), affine(b)
    reads: list[tuple[ir.TensorLoad, Gap, ir.Var]] = []

    def expanded(value: ir.Expr, gap: Gap, depth: int) -> ir.Expr:
        def on_name(var: ir.Var) -> ir.Expr:
            is_open = depth and var in builder.names and element_type(var).is_integer
            return expanded(*builder.names[var], depth - 1) if is_open else var

        def on_load(load: ir.TensorLoad) -> ir.Expr:
            for earlier, where, symbol in reads:
                if where is gap and same(earlier, load):
                    return symbol
            reads.append((load, gap, ir.Var("read", load.ty)))
            return reads[-1][2]

        return rewrite(value, (ir.Var, on_name), (ir.TensorLoad, on_load))

    return affine(expanded(a, builder.gap, DEEPEST_NAME)), affine(
        expanded(b, builder.gap, DEEPEST_NAME)
    )
