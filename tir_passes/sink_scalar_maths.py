"""Moves maths that the scalar unit lacks into the regions that use its result."""

from typing import Any

from tvm import ir, tirx

from ascend_lang.tir_passes.ir.regions import is_region
from ascend_lang.tir_passes.ir.traverse import (
    collect,
    mutate,
    sequence,
    substitute,
    variables,
    with_body,
)
from ascend_lang.tir_passes.lower_scalars import needs_vector_unit
from ascend_lang.tir_passes.options import Options


def sink_scalar_maths(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """`decay = T.exp(-rate)` before a region is computed at the start of that region.

    Its loads stay where they were. A use outside any region keeps the maths on the scalar unit,
    and is refused when scalars are lowered.
    """
    sunk: dict[ir.Var, tirx.Bind] = {}  # in program order

    def needed_by(node: Any) -> list[tirx.Bind]:
        wanted = set(variables(node))
        for var in reversed(sunk):
            if var in wanted:
                wanted.update(variables(sunk[var].value))
        return [bind for var, bind in sunk.items() if var in wanted]

    def on_bind(bind: tirx.Bind, _: Any) -> tirx.Stmt:
        nodes = collect(bind.value, ir.Expr)
        if not any(
            node in sunk if isinstance(node, ir.Var) else needs_vector_unit(node) for node in nodes
        ):
            return bind
        loads: list[tirx.Stmt] = []

        def kept(load: ir.TensorLoad, _: Any) -> ir.Var:
            var = ir.Var(f"{load.source.name}_value", load.ty, bind.span)
            loads.append(tirx.Bind(var, load, bind.span))
            return var

        sunk[bind.var] = tirx.Bind(bind.var, mutate(bind.value, (ir.TensorLoad, kept)), bind.span)
        return sequence(loads)

    def on_region(region: tirx.AttrStmt, mutator: Any) -> tirx.Stmt:
        if not is_region(region):
            return mutator.default_mutate(region)
        binds = needed_by(region) if sunk else []
        copies = {bind.var: ir.Var(bind.var.name, bind.var.ty, bind.span) for bind in binds}
        body = substitute(sequence([*binds, region.body]), copies)
        return with_body(region, body) if binds else region

    def on_scalar_use(var: ir.Var, mutator: Any) -> ir.Expr:
        return mutator.mutate(sunk[var].value) if var in sunk else var

    if not collect(func.body, tirx.Bind):
        return func
    rules = (tirx.Bind, on_bind), (tirx.AttrStmt, on_region), (ir.Var, on_scalar_use)
    return with_body(func, mutate(func.body, *rules))
