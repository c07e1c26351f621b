"""Sorts as parallel loops, for the SIMD unit and threads alike. docs/sorting.md has the methods."""

from tvm import tirx

from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.ir.ops.tile import Sort
from ascend_lang.tir_passes.loops.sorting.lines import Lines
from ascend_lang.tir_passes.loops.sorting.merging import merge_cycles, merge_sort
from ascend_lang.tir_passes.loops.sorting.tournament import tournament, tournament_cycles


def sort_as_loops(op: Sort, facts: Facts, scratch_scope: str) -> tirx.Stmt:
    """Needs: no result overlaps the input."""
    lines = Lines.of(op, facts, scratch_scope)
    return (
        tournament(lines) if tournament_cycles(lines) <= merge_cycles(lines) else merge_sort(lines)
    )


def loop_cycles(lines: Lines) -> float:
    """A rough estimate of the time that `sort_as_loops` takes on the SIMD unit."""
    return min(tournament_cycles(lines), merge_cycles(lines))
