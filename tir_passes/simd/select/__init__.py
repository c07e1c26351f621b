"""Legalisation: vector TIR to the instructions that the chip has.

`statements` and `expressions` walk a region. Values are a `Vector`, a `Wide` or a `Mask`, whose
operators emit steps on virtual registers through the `Builder`. Those are then fused, fitted to
the register files, named, and rendered as lowered TIR.
"""

from tvm import tirx

from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.walk import rewrite_scalar_side
from ascend_lang.tir_passes.ir.regions import SIMD, is_region
from ascend_lang.tir_passes.ir.traverse import variables, with_body
from ascend_lang.tir_passes.options import Options
from ascend_lang.tir_passes.simd.allocate.colouring import allocate
from ascend_lang.tir_passes.simd.allocate.pressure import relieve_pressure
from ascend_lang.tir_passes.simd.allocate.rendering import render
from ascend_lang.tir_passes.simd.select.builder import Builder
from ascend_lang.tir_passes.simd.select.fusion import fuse
from ascend_lang.tir_passes.simd.select.statements import Statements


def legalise(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Turn each SIMD region into named registers and `Reg::` calls.

    Needs: vector TIR, with its barriers in place.
    Leaves: only instructions and types that the instruction table lists.
    """

    def rule(stmt: tirx.Stmt, facts: Facts) -> tirx.Stmt:
        return _legalise_region(stmt, facts, options) if is_region(stmt, SIMD) else stmt

    return rewrite_scalar_side(func, rule)


def _legalise_region(region: tirx.AttrStmt, facts: Facts, options: Options) -> tirx.Stmt:
    kept = (v for v in variables(region) if (v if tirx.is_buffer_var(v) else v.ty).dtype.lanes == 1)
    code = Builder(options, {str(var.name) for var in kept})
    code.span = region.span
    Statements(code).block(region.body, facts)
    program = code.scopes[0].block
    if options.optimise and options.precision != "exact":
        fuse(program)
    declared = allocate(program, relieve_pressure(program))
    return with_body(region, render(code, program, declared))
