"""Recognises two reads of one element as the same value, as in `x[row:row + 1]`.

Reads are the same if they have the same indices and are made in the same gap, since no statement
comes between them.
"""

from tvm import ir, sym, tirx

from ascend_lang.language.builder import Gap, active_builder
from ascend_lang.tir_passes.ir.traverse import rewrite, same, variables
from ascend_lang.tir_passes.ir.values import element_type, known_int

_DEEPEST = 3  # names inside names that are looked through; a long chain could double at each step


def read_once(load: ir.TensorLoad, gap: Gap, name: str) -> ir.Var:
    """The name that `gap` binds to `load`. The first call adds it."""
    for stmt in gap:
        if isinstance(stmt, tirx.Bind) and same(stmt.value, load):
            return stmt.var
    gap.append(tirx.Bind(ir.Var(name, load.ty, load.span), load, load.span))
    return gap[-1].var


def known_after_cancelling(expr: ir.Expr) -> int | None:
    """The value of an integer, if it is a constant once equal reads cancel each other."""
    builder, element = active_builder(), element_type(expr)
    if builder is None or not variables(expr):
        return None
    gaps = (gap for block in builder.blocks for gap in (*block.parts, block.gap))
    definitions = {
        stmt.var: (stmt.value, gap)
        for gap in gaps
        if isinstance(gap, list)
        for stmt in gap
        if isinstance(stmt, tirx.Bind) and element_type(stmt.var).is_integer
    }
    reads: list[tuple[ir.TensorLoad, Gap, ir.Var]] = []

    def expanded(value: ir.Expr, gap: Gap, depth: int) -> ir.Expr:
        def on_name(var: ir.Var) -> ir.Expr:
            return expanded(*definitions[var], depth - 1) if depth and var in definitions else var

        def on_load(load: ir.TensorLoad) -> ir.Expr:
            for earlier, where, symbol in reads:
                if where is gap and same(earlier, load):
                    return symbol
            reads.append((load, gap, ir.Var("read", load.ty)))
            return reads[-1][2]

        return rewrite(value, (ir.Var, on_name), (ir.TensorLoad, on_load))

    known = known_int(sym.Analyzer().simplify(_widened(expanded(expr, builder.gap, _DEEPEST))))
    return known if known is not None and element.lowest <= known <= element.highest else None


def _widened(expr: ir.Expr) -> ir.Expr:
    """The same sums and products in int64: TVM cancels nothing in narrow or unsigned types."""
    if isinstance(expr, tirx.Add | tirx.Sub | tirx.Mul):
        return type(expr)(_widened(expr.a), _widened(expr.b))
    return tirx.Cast("int64", expr)
