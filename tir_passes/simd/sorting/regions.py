"""Moves sorts from SIMD regions to the sort instructions, where those are faster than loops.

Scalar code issues these instructions, so the region is cut in two around them, and loops and
branches around the sort become scalar code. If a register would have to live across the cut, the
region stays whole.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.walk import is_index, rewrite_scalar_side, scalar_bodies
from ascend_lang.tir_passes.ir import traverse
from ascend_lang.tir_passes.ir.buffers import UB, region_of, scope_of, view_bases
from ascend_lang.tir_passes.ir.ops.tile import Sort, tile_op, tile_ops_in, tiles_of
from ascend_lang.tir_passes.ir.regions import (
    SIMD,
    is_region,
    loop,
    regions,
    simd_region,
    with_regions,
)
from ascend_lang.tir_passes.ir.traverse import defined_variables, sequence, statements, variables
from ascend_lang.tir_passes.ir.values import INDEX, as_index, known_int
from ascend_lang.tir_passes.loops.operands import TileOperand
from ascend_lang.tir_passes.loops.sorting import loop_cycles
from ascend_lang.tir_passes.loops.sorting.lines import Lines
from ascend_lang.tir_passes.loops.tile_loops import is_in_place, with_input_aside, with_scalars_read
from ascend_lang.tir_passes.options import Options
from ascend_lang.tir_passes.simd.regions import lanes_in
from ascend_lang.tir_passes.simd.sorting.records import RUN, RecordSort, Step

_BATCH = 2048  # short lines are sorted together, up to this many records. Each takes 16 bytes


def use_sort_instructions(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Needs: no jumps in regions. Loops take less scratch, so they sort if the UB is too full."""
    if options.fill_stacks or not _has_sort(func.body):
        return func
    bases = view_bases(func)

    def on_statement(stmt: tirx.Stmt, facts: Facts) -> tirx.Stmt:
        if not is_region(stmt, SIMD) or not _has_sort(stmt):
            return stmt
        steps = list(_steps(stmt.body, Context(bases, facts), options))
        if all(step.is_vector for step in steps):
            return stmt
        cut = _in_regions(steps, stmt.span)
        return stmt if _shares_registers(cut) else cut

    return rewrite_scalar_side(func, on_statement, SIMD)


def _has_sort(stmt: tirx.Stmt) -> bool:
    return any(isinstance(op, Sort) for op in tile_ops_in(stmt))


def _steps(block: tirx.Stmt, context: Context, options: Options) -> Iterator[Step]:
    for stmt in statements(block):
        bodies = scalar_bodies(stmt, context.facts)
        if isinstance(op := tile_op(stmt), Sort):
            yield from _sort_steps(op, context, options) or [Step(stmt, True)]
            continue
        if bodies and _has_sort(stmt) and is_index(traverse.header(stmt)):
            inner = [list(_steps(body, replace(context, facts=at), options)) for body, at in bodies]
            if not all(step.is_vector for steps in inner for step in steps):
                parts = [_in_regions(steps, stmt.span) for steps in inner]
                yield Step(traverse.with_bodies(stmt, parts), False)
                continue
        yield Step(stmt, True)


def _sort_steps(op: Sort, context: Context, options: Options) -> list[Step] | None:
    """None if loops are faster."""
    lines, span = Lines.of(op, context.facts, UB), op.span
    sorter, _ = _batch(op, context.facts)
    if sorter.cycles() * lines.count / sorter.lines.count >= loop_cycles(lines):
        return None
    first, ready = with_scalars_read(op, context)
    if is_in_place(ready, context):
        aside, ready = with_input_aside(ready, context, options.target, UB)
        first += statements(aside)
    assert isinstance(ready, Sort)
    sorter, loops = _batch(ready, context.facts)
    steps = list(sorter.steps())
    for counter, extent in reversed(loops):
        steps = [Step(loop(counter, extent, _in_regions(steps, span), span), False)]
    return [*(Step(stmt, True) for stmt in first), *steps]


def _batch(op: Sort, facts: Facts) -> tuple[RecordSort, list[tuple[ir.Var, ir.Expr]]]:
    """A sort of a fixed, small number of lines, and the loops that make it cover all of `op`."""
    lines = Lines.of(op, facts, UB)
    room = max(1, _BATCH // (lines.longest + -lines.longest % RUN))
    loops: list[tuple[ir.Var, ir.Expr]] = []
    parts: list[tuple[ir.Expr, int]] = []  # of each axis that is not sorted: a start and an extent
    for extent in reversed(lines.src.extents[:-1]):
        count = known_int(extent)
        size = max(n for n in range(1, room + 1) if (count or 1) % n == 0)
        room //= size
        start = as_index(0)
        if size != count:
            loops.insert(0, (counter := ir.Var("batch", INDEX), extent // size))
            start = counter * size
        parts.insert(0, (start, size))

    def part_of(side: TileOperand) -> ir.TensorRegion:
        starts = side.indices([*(start for start, _ in parts), as_index(0)])
        sizes = dict(zip(side.axes, (size for _, size in parts), strict=False))
        extents = [sizes.get(k, axis.extent) for k, axis in enumerate(side.region.region)]
        return region_of(side.region.source, starts, extents)

    sides = zip(tiles_of(op), (lines.src, *lines.targets), strict=True)
    batch = replace(op, **{name: part_of(side) for name, side in sides})
    return RecordSort(Lines.of(batch, facts, UB)), loops


def _in_regions(steps: list[Step], span: ir.Span | None) -> tirx.Stmt:
    """One region for each run of vector steps, after the declarations that others may share."""
    parts: list[tirx.Stmt] = []
    for is_vector, group in groupby(steps, lambda step: step.is_vector):
        stmts = [step.stmt for step in group]
        own: set[ir.Var] = set()  # what the region defines
        inside = []
        for stmt in stmts:
            if not is_vector or (_is_shareable(stmt) and own.isdisjoint(variables(stmt))):
                parts.append(stmt)
            else:
                inside.append(stmt)
                own |= defined_variables(stmt)
        parts += [simd_region(sequence(inside), span)] if inside else []
    return sequence(parts)


def _is_shareable(stmt: tirx.Stmt) -> bool:
    if isinstance(stmt, tirx.AllocBuffer | tirx.DeclBuffer):
        return scope_of(stmt.buffer) == UB
    return isinstance(stmt, tirx.Bind) and lanes_in(stmt.var) == 1 and is_index(stmt.value)


def _shares_registers(cut: tirx.Stmt) -> bool:
    """Whether something that one of the new regions defines is used outside that region."""
    found = regions(cut)
    private = {var for region in found for var in defined_variables(region)}
    outside = with_regions(cut, SIMD, lambda _: sequence([]))
    used = [*variables(outside), *(var for each in found for var in traverse.free_variables(each))]
    return not private.isdisjoint(used)
