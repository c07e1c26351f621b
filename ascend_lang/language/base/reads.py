"""Compares integers that read memory, such as the two ends of `x[Row[0] : Row[0] + 1]`.

Two reads give the same value if they have the same indices and are made in the same gap, since no
store comes between them.
"""

from tvm import ir

from ascend_lang.language.base.builder import Gap, active_builder, known_facts
from ascend_lang.tir_passes.analysis.integers.affine import Affine
from ascend_lang.tir_passes.ir.traverse import rewrite, same
from ascend_lang.tir_passes.ir.values import element_type

# How many levels of variables are replaced by their definitions. Each could double the size.
MAX_INLINE_DEPTH = 3


def comparable_forms(a: ir.Expr, b: ir.Expr) -> tuple[Affine, Affine]:
    """The affine forms of two integers. Equal reads are one atom, so they cancel in `a - b`."""
    builder, affine = active_builder(), known_facts().affine
    if builder is None or (affine(a) - affine(b)).known is not None:
        return affine(a), affine(b)
    reads: list[tuple[ir.TensorLoad, Gap, ir.Var]] = []

    def expanded(value: ir.Expr, gap: Gap, depth: int) -> ir.Expr:
        def on_name(var: ir.Var) -> ir.Expr:
            is_open = depth and var in builder.definitions and element_type(var).is_integer
            return expanded(*builder.definitions[var], depth - 1) if is_open else var

        def on_load(load: ir.TensorLoad) -> ir.Expr:
            for earlier, where, symbol in reads:
                if where is gap and same(earlier, load):
                    return symbol
            reads.append((load, gap, ir.Var("read", load.ty)))
            return reads[-1][2]

        return rewrite(value, (ir.Var, on_name), (ir.TensorLoad, on_load))

    first, second = (affine(expanded(each, builder.gap, MAX_INLINE_DEPTH)) for each in (a, b))
    return first, second
