"""The last SIMD pass: instruction selection, then register allocation."""

from tvm import tirx

from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.walk import rewrite_regions
from ascend_lang.tir_passes.ir.regions import SIMD
from ascend_lang.tir_passes.ir.traverse import variables
from ascend_lang.tir_passes.options import Options
from ascend_lang.tir_passes.simd.allocate.colouring import assign_variables
from ascend_lang.tir_passes.simd.allocate.pressure import relieve_pressure
from ascend_lang.tir_passes.simd.allocate.program import MachineFunction
from ascend_lang.tir_passes.simd.allocate.rendering import render
from ascend_lang.tir_passes.simd.select.builder import MachineBuilder
from ascend_lang.tir_passes.simd.select.fusion import fuse_instructions
from ascend_lang.tir_passes.simd.select.statements import StatementSelector


def legalise(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Turn each SIMD region into named registers and `Reg::` calls.

    Needs: vector TIR, with its barriers in place.
    Leaves: only instructions and types that the instruction table lists.
    """
    return rewrite_regions(func, SIMD, lambda region, at: _legalised(region, at.facts, options))


def _legalised(region: tirx.AttrStmt, facts: Facts, options: Options) -> tirx.Stmt:
    kept = (v for v in variables(region) if (v if tirx.is_buffer_var(v) else v.ty).dtype.lanes == 1)
    function = MachineFunction(taken_names={str(var.name) for var in kept})
    StatementSelector(MachineBuilder(function, options, region.span)).block(region.body, facts)
    if options.optimise and options.precision != "exact":
        fuse_instructions(function.body)
    live = relieve_pressure(function.body, options.target)
    declared = assign_variables(function.body, live, options.target)
    return render(function, declared)
