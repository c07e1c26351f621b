"""Notes before each region what it reads and writes, for the pass that places flags.

That pass runs after the regions are lowered, when their indices are hard to read.
"""

from tvm import tirx

from ascend_lang.tir_passes.analysis import boxes
from ascend_lang.tir_passes.analysis.effects import EffectAnalysis
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.walk import rewrite_scalar_side
from ascend_lang.tir_passes.ir.ops import notes
from ascend_lang.tir_passes.ir.regions import is_region
from ascend_lang.tir_passes.ir.traverse import defined_variables, free_variables, sequence
from ascend_lang.tir_passes.options import Options


def declare_accesses(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    analysis = EffectAnalysis(func)

    def declare(stmt: tirx.Stmt, facts: Facts) -> tirx.Stmt:
        if not is_region(stmt):
            return stmt
        effects = analysis.of(stmt, facts)
        outer = set(map(analysis.context.base, free_variables(stmt))) - defined_variables(stmt)
        reads, writes = (
            [boxes.as_region(each.buffer, each.box) for each in found if each.buffer in outer]
            for found in (effects.reads, effects.writes)
        )
        return sequence([notes.accesses(reads, writes, stmt.span), stmt])

    return rewrite_scalar_side(func, declare)
